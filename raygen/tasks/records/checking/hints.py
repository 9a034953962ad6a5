"""What a trained model adds to the check of a text: which facts to expect, and its own wording."""

from collections.abc import Iterator

from raygen.checkers.row import Hints, Row
from raygen.checkers.verdict import Findings
from raygen.tasks.records.checking.untrained import as_row, find_subject
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.grounding.alignment import align
from raygen.tasks.records.grounding.claims import is_conversation
from raygen.tasks.records.table.notation import ACT, Value, cell_text
from raygen.tasks.records.table.schema import Values
from raygen.text.clauses import sentences
from raygen.text.language import ENGLISH, language
from raygen.text.words import canonical, key, split


def row_of(codec: Codec, values: Values, support: Values) -> Row:
    """A value that the training texts leave unsaid supports claims, but need not be stated."""
    attributes = codec.table.attributes
    stated: dict[str, Value] = {
        name: items
        for name, attribute in attributes.items()
        if name != ACT and any(items := attribute.items(values.get(name)))
    }
    given = {**support, **values}
    others = {name: value for name, value in given.items() if name not in (ACT, *stated)}
    subject = find_subject(name for name in stated if attributes[name].copied)
    record = as_row(stated | others, [*stated, *_changed(codec, support)], subject)
    empty = (name for name in attributes if name not in given and name not in codec.ignored)
    return record._replace(empty=tuple(name for name in empty if name != ACT))


def hints_for(
    codec: Codec, values: Values, support: Values, text: str, verdict: Findings | None
) -> Hints:
    """`verdict` is the slot classifier's, or None if the row has a value that it does not know."""
    if verdict is None or _changed(codec, support):
        return Hints()
    doubted = {*verdict.missing, *verdict.wrong, *verdict.added}
    return Hints(
        stated=frozenset(values.keys() - doubted),
        trusted=tuple(_trusted(codec, values, text, verdict)),
        units=frozenset(map(key, codec.words)),
    )


def _changed(codec: Codec, support: Values) -> list[str]:
    """Columns that never varied in training but differ here, so learned wording may be false."""
    return [
        name
        for name, usual in codec.constants.items()
        if name in support and canonical(cell_text(support, name)) != canonical(usual)
    ]


def _trusted(
    codec: Codec, values: Values, text: str, verdict: Findings
) -> Iterator[tuple[int, int]]:
    """Clauses in wording that training found supported, and the small talk of a dialogue."""
    alignment = align(codec, values, split(text), foreign=False)
    words, places = alignment.words, []
    if wordings := codec.wordings:
        # A wording is trusted for some value, and only the listener can tell if it is this row's.
        disputed = {*verdict.wrong, *verdict.added} & codec.table.attributes.keys()
        telling = [word for word, name in codec.keywords.items() if name in disputed]
        if disputed <= set(codec.keywords.values()):
            unsupported = wordings.unsupported(wordings.read(words), values.keys())
            doubted = {at for each in unsupported for at in each}
            places += [
                clause
                for clause in wordings.clauses(words)
                if doubted.isdisjoint(clause)
                and not any(key(words[at]) in telling for at in clause)
            ]
    if ACT in values:
        grammar = language(wordings.language if wordings else ENGLISH)
        places += [each for each in sentences(words) if is_conversation(words, each, grammar)]

    # The words have one space between them, and the text may have more.
    letters = [at for at, char in enumerate(text) if not char.isspace()]
    if len(letters) != _letters(alignment.said):
        return  # accents were composed, so the places would not match
    for place in places:
        start, end = (_letters(alignment.said[:at]) for at in (place.start, place.stop))
        if end > start:
            yield letters[start], letters[end - 1] + 1


def _letters(words: list[str]) -> int:
    return len("".join("".join(words).split()))
