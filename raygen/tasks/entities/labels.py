"""A text's entities as a label for each token, in the BIO scheme, for training a tagger."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from raygen.text.words import split

SPANS = "entity_spans"  # the output column


def labelled_tokens(text: str, spans: Iterable[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """The text is cut at its spans first, so that no token lies partly in an entity."""
    done = 0
    for span in spans:
        yield from ((token, "O") for token in _tokens(text[done : span["start"]]))
        kind, done = "_".join(span["type"].split()), span["end"]
        for at, token in enumerate(_tokens(text[span["start"] : done])):
            yield token, f"{'I' if at else 'B'}-{kind}"
    yield from ((token, "O") for token in _tokens(text[done:]))


def as_conll(text: str, spans: Iterable[Mapping[str, Any]]) -> str:
    """A line for each token, and then an empty one."""
    return "".join(f"{token}\t{label}\n" for token, label in labelled_tokens(text, spans)) + "\n"


def _tokens(text: str) -> list[str]:
    # The underscore stands for the entity before, without which its ending 's would be cut in two.
    return [word.lstrip() for word in split(f"_{text}")[1:]]
