"""Checks of a text against its source that need no trained model."""
