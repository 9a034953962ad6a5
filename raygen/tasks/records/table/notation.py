"""Records, and the `name[value], ...` notation, with or without a dialogue act around it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from raygen.errors import BadRow

Value = str | tuple[str, ...]  # a cell, or the items of a list

ACT = "(act)"  # a dialogue act steers the text like an attribute, but is no fact to check

_ACT = re.compile(r"([^\[\](),]+)\((.*)\)", re.DOTALL)
_NAME = re.compile(r"[\s,]*([^\[\],]+)\[")
_BRACKET = re.compile(r"[\[\]]")

MAX_QUOTED = 80  # characters of a cell in a message, so that it stays one line


@dataclass(frozen=True)
class Record:
    values: Mapping[str, Value]
    act: str | None = None


def parse_record(text: str) -> Record:
    """A value may hold commas and balanced brackets. A repeated name makes a list.

    `name[]` is an empty cell, except in a dialogue act, where it asks about `name`.
    """
    body, act = text.strip(), None
    if match := _ACT.fullmatch(body):
        act, body = match[1].strip(), match[2]
    found: dict[str, list[str]] = {}
    position, stop = 0, len(body.rstrip(", \t\r\n"))
    while position < stop:
        match = _NAME.match(body, position)
        if not match or not match[1].strip():
            raise BadRow(f"expected name[value] at {body[position : position + MAX_QUOTED]!r}")
        name, position = match[1].strip(), _closing_bracket(body, match.end())
        if position < 0:
            raise BadRow(f"the bracket after {name!r} is never closed")
        value = body[match.end() : position].strip()
        if value or act:
            found.setdefault(name, []).append(value)
        position += 1
    return Record({name: v[0] if len(v) == 1 else tuple(v) for name, v in found.items()}, act)


def format_record(record: Record) -> str:
    body = ", ".join(
        f"{name}[{item}]"
        for name, value in record.values.items()
        for item in ((value,) if isinstance(value, str) else value)
    )
    return f"{record.act}({body})" if record.act else body


def quoted(name: str, value: str) -> str:
    return f"{name}[{value[:MAX_QUOTED]}]"


def cell_text(values: Mapping[str, Value], name: str) -> str:
    value = values.get(name, "")
    return value if isinstance(value, str) else ", ".join(value)


def _closing_bracket(text: str, start: int) -> int:
    depth = 1
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if depth == 0:
            return bracket.start()
    return -1
