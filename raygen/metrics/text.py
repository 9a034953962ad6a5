"""Texts as the metrics take them: in lists, and without the differences that no reader sees."""

import unicodedata
from collections.abc import Iterable


def as_list(texts: str | Iterable[str]) -> list[str]:
    """A lone string is one text, though Python would iterate over its letters."""
    return [texts] if isinstance(texts, str) else list(texts)


def tidy(text: str) -> str:
    """One line, with single spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def tidy_lines(text: str) -> str:
    """The same for each line that is not blank."""
    return "\n".join(filter(None, map(tidy, text.splitlines())))
