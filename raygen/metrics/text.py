"""Normalise texts for the metrics: whitespace, Unicode form, and one string given for a list."""

import unicodedata
from collections.abc import Iterable


def as_list(texts: str | Iterable[str]) -> list[str]:
    """Treat a single string as a list of one text, and not as a sequence of characters."""
    return [texts] if isinstance(texts, str) else list(texts)


def tidy(text: str) -> str:
    """The text on one line, with single spaces, in Unicode's composed form (NFC)."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def tidy_lines(text: str) -> str:
    """Apply `tidy` to each line, and drop the blank ones."""
    return "\n".join(filter(None, map(tidy, text.splitlines())))
