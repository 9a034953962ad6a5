"""The distractor of a prompt: the same prompt, filled in otherwise."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from raygen.decoding.texts import Source
from raygen.errors import BadRow, Refused
from raygen.storage.tables import find_column
from raygen.tasks.records.distractors import parse_setting
from raygen.tasks.records.table.notation import format_record, parse_record
from raygen.tasks.summary.sentences import sentences

Values = tuple[str, ...]  # one for each name in the prompt

_MAX_SENTENCES = 200


class Distractors:
    """By `decode.distractor`:

    - `empty`: the prompt with nothing filled in;
    - `column:NAME`: filled from that column;
    - `previous`: each sentence is written about alone, against the one before it;
    - `masked`: a `name[value], ...` record without its values, and any other cell empty;
    - `mask:NAME`: without that column, or that attribute of a record.
    """

    def __init__(self, setting: str, names: Sequence[str]) -> None:
        self._kind, self._name = parse_setting(setting, "previous")
        if self._kind in ("column", "previous") and len(names) > 1:
            raise Refused(f"--distractor {self._kind} needs a prompt with one column in it")
        self._names = names
        self.column = self._name if self._kind == "column" else None

    def sources(self, values: Values, rival: str) -> tuple[Source, ...]:
        if self._kind == "previous":
            said: list[Values] = [(sentence,) for sentence in sentences(values[0])] or [values]
            if len(said) > _MAX_SENTENCES:
                raise BadRow(f"the text is over {_MAX_SENTENCES} sentences")
            return tuple(map(Source, said, [said[0], *said]))
        if self._kind == "column":
            return (Source(values, (rival,)),)
        return (Source(values, tuple(map(self._masked, self._names, values))),)

    def check(self, sample: Sequence[Values]) -> None:
        """Refuse a name that masks nothing, as a misspelt one would."""
        masks = (self.sources(values, "")[0].distractor != values for values in sample)
        if self._kind == "mask" and sample and not any(masks):
            raise Refused(f"mask:{self._name} is neither a column of the prompt nor an attribute")

    def _masked(self, name: str, value: str) -> str:
        if self._kind == "empty" or find_column(self._name, [name]):
            return ""
        with suppress(BadRow):
            record = parse_record(value)
            if self._kind == "masked":
                return format_record(replace(record, values=dict.fromkeys(record.values, "")))
            if masked := find_column(self._name, record.values):
                rest = {key: each for key, each in record.values.items() if key != masked}
                return format_record(replace(record, values=rest))
        return "" if self._kind == "masked" else value
