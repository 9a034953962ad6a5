"""The rows that the page shows: each input, with a base and a pragmatic text."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from raygen.errors import BadRow
from raygen.report.outputs import FAILED, Output, Row, split_at_claims
from raygen.tasks.records.table.rows import RECORD, read_notation

_ROWS = 150  # spread over the folder
_FAILED_ROWS = 25  # added for each failing status
_MOST_FACTS = 30
_MOST_CHARACTERS = 1500  # of an input, and of a text
_FAULTS = ("missing", "wrong", "added")


@dataclass(frozen=True)
class Text:
    pieces: list[tuple[str, bool]]  # of the text, each with whether it is an unsupported claim
    status: str
    detail: str
    faults: list[tuple[str, str]]  # each kind of fault, with its fact


@dataclass(frozen=True)
class Shown:
    index: int
    facts: dict[str, str]
    texts: list[Text | None]  # one for each system


def sample(outputs: Mapping[str, Output]) -> list[Shown]:
    """The folders must hold the same inputs in the same order, as those of one run do."""
    wanted: set[int] = set()
    for number, output in enumerate(outputs.values()):
        rows = [] if number else output.sample(_ROWS)
        for status in FAILED:
            rows += output.sample(_FAILED_ROWS, status)
        wanted.update(row["row_index"] for row in rows)
    found = [(output, output.at(sorted(wanted))) for output in outputs.values()]
    shown = []
    for index in sorted(wanted):
        facts = next(_facts(output, rows[index]) for output, rows in found if index in rows)
        texts = [_text(rows[index], facts) if index in rows else None for _, rows in found]
        shown.append(Shown(index, facts, texts))
    return shown


def _facts(output: Output, row: Row) -> dict[str, str]:
    cells, notation = output.inputs(row), output.manifest.columns.get(RECORD)
    facts = {name: _plain(value) for name, value in cells.items()}
    if notation:
        with suppress(BadRow):
            facts = {
                name: _plain(value) for name, value in read_notation(cells.get(notation)).items()
            }
    kept = list(facts.items())[:_MOST_FACTS]
    return {cut(name, 60): cut(value, _MOST_CHARACTERS // len(kept)) for name, value in kept}


def _text(row: Row, facts: Mapping[str, str]) -> Text:
    faults = [
        (kind, cut(f"{name}: {facts[name]}" if name in facts else name, 80))
        for kind in _FAULTS
        if isinstance(row.get(kind), list)
        for name in row[kind][:_MOST_FACTS]
    ]
    shortened = cut(row["generated_text"] or "", _MOST_CHARACTERS)
    pieces = split_at_claims(row | {"generated_text": shortened})
    return Text(pieces, row["status"], "" if faults else cut(row["detail"] or "", 300), faults)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return " · ".join(map(_plain, value.values()))
    return ", ".join(map(_plain, value)) if isinstance(value, list | tuple) else str(value)


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
