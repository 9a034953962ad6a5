"""The differences between texts that no reader sees."""

import unicodedata


def tidy(text: str) -> str:
    """One line, with single spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())
