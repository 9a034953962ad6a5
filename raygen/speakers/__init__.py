"""Speakers that give the generator whole texts."""
