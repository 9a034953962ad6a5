"""Texts in the form in which the InjType paper scored them, and the share of entities placed."""

from collections.abc import Sequence

from raygen.metrics.text import tidy
from raygen.tasks.entities.mentions import count_placed, occurrences
from raygen.tasks.treebank import tokenise

PLACED_SIGNATURE = "entities-placed|in-order|case:lc"

_MARK = "\ue000"  # a private-use character that stands in for a mention during tokenisation


def as_scored(mentions: Sequence[str], text: str) -> str:
    """Lower-cased and tokenised, with each mention as one token, its words joined by `_`."""
    text = tidy(text.replace(_MARK, " "))
    found = {span for mention in set(mentions) for span in occurrences(mention, text)}
    masked, kept, done = "", [], 0
    for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
        if start >= done:
            masked += text[done:start] + _MARK
            kept.append(text[start:end].lower().replace(" ", "_"))
            done = end
    between = " ".join(tokenise(masked + text[done:])).split(_MARK)
    return "".join(piece for pair in zip(between, [*kept, ""], strict=True) for piece in pair)


def placed(lists: Sequence[Sequence[str]], texts: Sequence[str]) -> float:
    """The percentage of the mentions that their texts have, in order."""
    return 100 * sum(map(count_placed, lists, texts)) / max(sum(map(len, lists)), 1)
