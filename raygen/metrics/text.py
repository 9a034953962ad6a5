"""The differences between texts that no reader sees."""

import unicodedata


def tidy(text: str) -> str:
    """One line, with single spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def tidy_lines(text: str) -> str:
    """The same for each line that is not blank."""
    return "\n".join(filter(None, map(tidy, text.splitlines())))
