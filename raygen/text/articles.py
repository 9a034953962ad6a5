"""Make an English article agree with the value that is put after it."""

import re

_ARTICLE = re.compile(r"(?<!\S)(an?|the) $", re.IGNORECASE)
# Eight, eleven and eighteen, in any magnitude, and years that are read as 11 or 18 hundred.
_VOWEL_NUMBER = re.compile(r"8|1[18](?:(?:,?\d{3})*|\d\d)(?![,]?\d)")
# Read letter by letter: a short run of capitals, one that starts no word, or a single letter.
_LETTERS = re.compile(
    r"[A-Z]{1,3}(?![^\W\d_])|[B-DF-HJ-NP-TV-XZ]{3}(?!(?<=S.R)[AEIOU])|[a-z](?![^\W\d_])"
)
_CONSONANT_SOUND = re.compile(r"e[uw]|on[ec]e?\b|oui|uni(?![mn]|d)|u[bcfgklrstv][aeiou]|ukr")
_VOWEL_SOUND = re.compile(r"[aeiouàáâäåæèéêëìíîïòóôöøùúûü]|heir|hon(?:est|ou?r)|hour")


def takes_an(value: str) -> bool:
    """Whether English puts "an" before the value, which goes by its sound."""
    start = value.lstrip("\"'“‘([£$€")
    if _LETTERS.match(start):
        return start[0].upper() in "AEFHILMNORSX"
    lower = start.lower()
    if _CONSONANT_SOUND.match(lower):
        return False
    return bool(_VOWEL_NUMBER.match(lower) or _VOWEL_SOUND.match(lower))


def agree(before: str, value: str) -> str:
    """The text `before`, with its final article changed or dropped to suit `value`."""
    match = _ARTICLE.search(before, max(len(before) - len("the "), 0))
    if not match:
        return before
    head, article = before[: match.start()], match[1]
    if article.lower() == "the":
        return head if value.lower().startswith("the ") else before
    return f"{head}{article[0]}{'n' if takes_an(value) else ''} "
