"""Cells that mark a missing value or a spreadsheet's error, and 0 and 1 for no and yes."""

import re

from raygen.errors import BadRow
from raygen.tasks.records.table.notation import Value
from raygen.tasks.records.table.schema import Attribute
from raygen.text.words import canonical

_EMPTY = re.compile(
    r"[-–—_?.]+|n[/.]?a\.?|<na>|na[nt]|\\n|nil|null|none|\((?:null|none|blank|empty)\)"
    r"|tb[acd]|unknown|uncategori[sz]ed|default title"
    r"|undefined|unspecified|not (?:applicable|available|known|specified|set)",
    re.IGNORECASE,
)
_NAMES = frozenset(["Na", "Nan", "Nat", "Nil"])  # in this case they are names, and not markers
_SPREADSHEET_ERROR = re.compile(
    r"#(?:N/A|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|FIELD|ERROR)!|#{3,})|Err:5\d\d"
)
_DIGITS = {"no": "0", "yes": "1"}
_OTHER_SPELLING = _DIGITS | {digit: word for word, digit in _DIGITS.items()}


def is_marker(item: str) -> bool:
    return bool(_EMPTY.fullmatch(item)) and item not in _NAMES


def without_markers(attribute: Attribute, value: Value) -> Value | None:
    """The value as the model knows it, or None if it is empty. Raises `BadRow`."""
    if isinstance(value, str) and attribute.separator is None:
        return _read(attribute, value)
    items = value.split(attribute.separator) if isinstance(value, str) else value
    typed = [item.strip() for item in items]
    read = [_read(attribute, item) for item in typed]
    return value if read == typed else tuple(filter(None, read)) or None


def _read(attribute: Attribute, item: str) -> str | None:
    if _SPREADSHEET_ERROR.fullmatch(item):
        raise BadRow(f"{attribute.name} is {item}, a spreadsheet's error: fix it, or empty it")
    if is_marker(item):
        return item if _is_stated(attribute, item) else None
    if not attribute.copied and (other := _OTHER_SPELLING.get(canonical(item))):
        known = {canonical(value) for value in attribute.worded if not is_marker(value)} - {""}
        if canonical(item) not in known and other in known and known <= _OTHER_SPELLING.keys():
            return other
    return item


def _is_stated(attribute: Attribute, marker: str) -> bool:
    """Whether the training texts state the marker, as they may `NA` for a region."""
    reworded = attribute.never_copied if attribute.copied else attribute.worded
    stated = {*reworded, *attribute.statistics.unambiguous, *attribute.repeated_markers}
    return canonical(marker) in map(canonical, stated.difference(attribute.unsaid))
