"""Word splitting for the writing systems that the published, English-only scorers mishandle."""

import unicodedata
from collections.abc import Iterable

import regex

_SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar")
_UNSPACED_SET = "".join(rf"\p{{{script}}}" for script in _SCRIPTS)
_UNSPACED = regex.compile(rf"[{_UNSPACED_SET}]\p{{M}}*")
_LETTER = regex.compile(r"\p{L}")
_LATIN = regex.compile(r"\p{Latin}")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")

# A foreign name in an English reference must not change how a set is scored.
_SHARE_OF_A_TEXT = 1 / 3
_SHARE_OF_ALL_WORDS = 0.03


def spaced_out(text: str) -> str:
    """Put spaces around each character of a script that is written without spaces."""
    return text if text.isascii() else str(_UNSPACED.sub(r" \g<0> ", text))


def are_unspaced(texts: Iterable[str]) -> bool:
    """Whether any of the texts is written in a script that has no spaces."""
    return any(
        len(_UNSPACED.findall(text)) > _SHARE_OF_A_TEXT * len(_LETTER.findall(text))
        for text in texts
        if not text.isascii()
    )


def unicode_words(text: str) -> list[str]:
    return list(_WORD.findall(unicodedata.normalize("NFC", text)))


def need_unicode(texts: Iterable[str]) -> bool:
    """Whether any of the texts is in a non-Latin script, or accented words are common in them."""
    words = accented = 0
    for text in texts:
        text_words = unicode_words(text)
        non_ascii = [word for word in text_words if not word.isascii()]
        if sum(not _LATIN.search(word) for word in non_ascii) > _SHARE_OF_A_TEXT * len(text_words):
            return True
        words, accented = words + len(text_words), accented + len(non_ascii)
    return accented > _SHARE_OF_ALL_WORDS * words
