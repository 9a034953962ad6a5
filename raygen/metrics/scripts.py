"""Words in scripts that the published scorers, which were made for English, do not split."""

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
    """Each character of a script that has no spaces becomes a word."""
    return text if text.isascii() else str(_UNSPACED.sub(r" \g<0> ", text))


def are_unspaced(texts: Iterable[str]) -> bool:
    """Whether any of them is written in a script that has no spaces."""
    return any(
        len(_UNSPACED.findall(text)) > _SHARE_OF_A_TEXT * len(_LETTER.findall(text))
        for text in texts
        if not text.isascii()
    )


def unicode_words(text: str) -> list[str]:
    return list(_WORD.findall(unicodedata.normalize("NFC", text)))


def need_unicode(texts: Iterable[str]) -> bool:
    """Whether any of them is in another script than Latin, or accents are common in them."""
    words = accented = 0
    for text in texts:
        own = unicode_words(text)
        foreign = [word for word in own if not word.isascii()]
        if sum(not _LATIN.search(word) for word in foreign) > _SHARE_OF_A_TEXT * len(own):
            return True
        words, accented = words + len(own), accented + len(foreign)
    return accented > _SHARE_OF_ALL_WORDS * words
