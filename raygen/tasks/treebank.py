"""Penn Treebank tokenisation: detect it, undo it to make a text readable, and apply it."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

_READABLE = {"``": "“", "''": "”", "`": "‘", "-lrb-": "(", "-rrb-": ")", "--": "—"}
_TOKENS = {readable: token for token, readable in _READABLE.items()}
_OPENING = frozenset("“‘([$£#")
_CLOSING = re.compile(r"[”’)\],;:?!%]|\.+|'(?:s|m|d|re|ve|ll)?|n't", re.IGNORECASE)
_SENTENCE_ENDS = frozenset(".?!")
# Captures the character before each mark. A spaced run of marks, as in ". . .", counts in pairs.
_MARK = re.compile(r"[.,](?<=(.).)(?:\s[.,]?|$)")
_SPLIT_OFF = re.compile(
    r"""``|''|--|\.\.\.|[“”‘—`()\[\];?!$%]|[,:](?!\d)|(?<!\d)[,:]|\.(?=\s|$|[”’"')])"""
    r"""|(?:n't|'(?:s|m|d|re|ve|ll)?)(?![\w'])"""
)


def is_tokenised(texts: Sequence[str]) -> bool:
    """Whether over a quarter of commas and full stops follow a space (abbreviations' never do)."""
    marks = [before for text in texts for before in _MARK.findall(text)]
    return sum(map(str.isspace, marks)) > len(marks) / 4


def readable(tokens: Sequence[str | None]) -> Iterator[tuple[str, str | None]]:
    """Detokenise, giving each token's leading space and printed form. None stands for a mention."""
    space, opens_sentence = "", True
    for token in tokens:
        printed, space, opens_sentence = _print(token, space, opens_sentence)
        yield printed


@lru_cache(maxsize=1 << 15)
def _print(
    token: str | None, space: str, opens_sentence: bool
) -> tuple[tuple[str, str | None], str, bool]:
    """The token as `readable` gives it, and the `space` and `opens_sentence` of the next one."""
    word = token and _READABLE.get(token.lower(), token)
    closes = bool(word and _CLOSING.fullmatch(word))
    if word and opens_sentence and not closes:
        word = word[0].upper() + word[1:]
    next_space = "" if word in _OPENING else " "
    next_opens = word in _SENTENCE_ENDS or (opens_sentence and (closes or not next_space))
    return ("" if closes else space, word), next_space, next_opens


def tokenise(text: str) -> list[str]:
    """Split a text into lower-case tokens. A text that is already tokenised keeps its tokens."""
    text = re.sub(r'(?<![^\s(\[])"', "“", text.lower().replace("’", "'")).replace('"', "”")
    return [_TOKENS.get(token, token) for token in _SPLIT_OFF.sub(r" \g<0> ", text).split()]
