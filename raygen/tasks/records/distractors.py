"""The record that distractor decoding tells an input from."""

from raygen.errors import Refused, suggest
from raygen.models.shape import Facts
from raygen.storage.tables import find_column
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import Schema, Values
from raygen.text.words import canonical


class Distractors:
    """By `decode.distractor`:

    - `masked`, the paper's: the input's attributes dropped, the others at their commonest value;
    - `mask:ATTRIBUTE`: the input without that one;
    - `empty`: no attributes;
    - `column:NAME`: the user's own rival record, as `name[value], ...` in that column.
    """

    def __init__(self, table: Schema, setting: str) -> None:
        self._table = table
        self._kind, name = parse_setting(setting)
        self.column = name if self._kind == "column" else None
        self._masked = find_column(name, table.attributes)
        if self._kind == "mask" and self._masked is None:
            raise Refused(f"the model has no attribute {name!r}; {suggest(name, table.attributes)}")

    def of(self, values: Values, rival: Values) -> Facts:
        attributes = self._table.attributes
        other = {name: value for name, value in values.items() if name == ACT}
        if self._kind == "masked":
            absent = (a for a in attributes.values() if a.name not in values and a.commonest)
            other |= {attribute.name: attribute.commonest for attribute in absent}
        elif self._kind == "mask":
            other = {name: value for name, value in values.items() if name != self._masked}
        elif self._kind == "column":
            for name, value in rival.items():
                theirs, own = (attributes[name].items(v) for v in (value, values.get(name)))
                if items := tuple(item for item in theirs if self._is_usable(name, item, own)):
                    other[name] = items
        return self._table.encode(other)[0]

    def _is_usable(self, name: str, item: str, own: tuple[str, ...]) -> bool:
        if self._table.attributes[name].is_copied(item):
            # Two values look alike as placeholders, so a differing one counts as absent.
            return not own or canonical(item) in map(canonical, own)
        return self._table.worded(name, item) is not None


def parse_setting(setting: str, *other_kinds: str) -> tuple[str, str]:
    """The kind of distractor, and the name that follows it, if any."""
    (kind, _, name), bare = setting.partition(":"), ("masked", "empty", *other_kinds)
    if kind not in (("mask", "column") if name else bare):
        choices = f"{', '.join(bare)}, mask:NAME or column:NAME"
        raise Refused(f"unknown distractor {setting!r}; choose {choices}")
    return kind, name
