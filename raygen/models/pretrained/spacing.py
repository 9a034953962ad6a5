"""Restore spaces for a tokenizer that drops them: WordPiece reads `3.5` as `3 . 5`.

A gap between two words gets a space if most similar gaps in the training texts have one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

Rules = Mapping[str, bool]  # whether a kind of gap has a space

_CONTINUATION = "##"
_SHORT = 3  # words up to this long, such as the "s" of "it's", get rules of their own
_CLOSING = ".,:;?!)"  # with no space before them, unless the texts have one
_WORD = "word"


def forgets_spaces(tokenizer: Any) -> bool:
    model = tokenizer.backend_tokenizer.model if tokenizer.is_fast else None
    return getattr(model, "continuing_subword_prefix", None) == _CONTINUATION


def learn_spacing(tokenizer: Any, texts: Iterable[str]) -> dict[str, bool]:
    """Learn rules from general to specific, keeping only those that correct the earlier ones."""
    gaps = Counter[tuple[tuple[str, ...], bool]]()
    for text in texts:
        found = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        tokens = found.tokens()
        spaced = [
            text[start - 1 : start].isspace()
            for token, (start, _) in zip(tokens, found["offset_mapping"], strict=True)
            if not token.startswith(_CONTINUATION)
        ]
        gaps.update(zip(_kinds(_words(tokens)), spaced, strict=True))

    rules = {_kind(0, [mark]): False for mark in _CLOSING}
    for level in zip(*(kinds for kinds, _ in gaps), strict=True):
        gains = Counter[tuple[str, bool]]()
        for kind, ((kinds, has_space), count) in zip(level, gaps.items(), strict=True):
            now = _has_space(rules, kinds)
            gains[kind, not now] += -count if has_space == now else count
        rules |= dict(rule for rule, gain in gains.items() if gain > 1)
    return rules


def joined(tokens: Sequence[str], rules: Rules) -> str:
    """Join tokens into text that is assumed to follow a word, so it may begin with a space."""
    words = _words(tokens)
    spaces = (" " * _has_space(rules, kinds) for kinds in _kinds(words))
    text = "".join(space + word for space, word in zip(spaces, words, strict=True))
    return text.removeprefix(" ") if tokens[0].startswith(_CONTINUATION) else text


def _words(tokens: Sequence[str]) -> list[str]:
    return " ".join(["", *tokens]).replace(f" {_CONTINUATION}", "").split()


def _kinds(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """The contexts of the gap before each word. A later context's rule overrides earlier ones."""
    padded = [_WORD, _WORD, *words, _WORD]  # plain words are taken to lie before and after a text
    broad = list(map(_shape, padded))
    narrow = [w if len(w) <= _SHORT and w.isalpha() else _shape(w) for w in padded]
    for at in range(2, len(words) + 2):  # the word after the gap
        windows = (
            broad[at : at + 1],
            broad[at - 1 : at + 1],
            broad[at - 2 : at + 2],
            narrow[at - 1 : at + 1],
            narrow[at - 2 : at],
            narrow[at : at + 2],
        )
        yield tuple(_kind(level, window) for level, window in enumerate(windows))


def _kind(level: int, window: Sequence[str]) -> str:
    return " ".join([str(level), *window])


def _shape(word: str) -> str:
    if word[0].isdigit():
        return "number"
    if word[0].isalpha():
        return _WORD if word.lower() != word.upper() else "caseless"  # such as Chinese
    return word


def _has_space(rules: Rules, kinds: Sequence[str]) -> bool:
    return next((rules[kind] for kind in reversed(kinds) if kind in rules), True)
