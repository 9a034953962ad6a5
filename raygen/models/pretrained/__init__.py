"""Hugging Face models as speakers. These modules need the `pretrained` extra."""
