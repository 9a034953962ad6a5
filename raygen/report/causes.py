"""The failed rows of an output, grouped by their cause, with what to do about each."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from raygen.checkers.verdict import NUMBER, REPETITION
from raygen.storage.output_folder import KEPT

COLUMNS = ("row_index", "status", "detail", "missing", "wrong", "added", "unsupported", KEPT)

_MOST_CAUSES = 50  # further ones are counted together
_OTHER = ("other causes", "read the `detail` column, which `raygen export` can write")

_FAULTS = {
    "missing": (
        "the text leaves out {}",
        "add training texts that state it, or take it out of data.attributes",
    ),
    "wrong": (
        "the text misstates {}",
        "add training texts with these values, or list the column in data.copied",
    ),
    "added": (
        "the text states {}, which the row does not have",
        "fill in the cell, or add training rows that have no value there either",
    ),
    "unsupported": (
        "the text claims something that the row does not support",
        "add a column that supports the marked words, or edit them out",
    ),
}
_NOT_COLUMNS = {
    NUMBER: "the text has a number that the row does not have",
    REPETITION: "the text repeats itself",
}
_KEPT_FIX = "edit the text, or empty its cell to have a new one written"
_BAN_FIX = "reword the cell, or ban a longer phrase"
_UNFAITHFUL_FIX = "run with --verify and a larger --beam-size, or edit the text"

# For an error's detail: a pattern, the cause that rows with a match share, and the fix.
_ERRORS = [
    (re.compile(pattern), cause, fix)
    for pattern, cause, fix in [
        (
            r"^.+?, (?:line|item|row) \d+: ",
            "the record is malformed",
            "correct the line that `detail` names, and generate again with --reuse",
        ),
        (
            r"^the (?:input|document) is empty|^the row has nothing|^there is no text",
            "the row is empty",
            "fill it in or remove it; if it continues a product, set data.variants in the job",
        ),
        (
            r"^(.+?) is empty",
            r"\1 is empty",
            "fill it in; if the row continues a product, set data.variants in the job",
        ),
        (
            r"^(.+?)\[.*never seen in training",
            r"\1 has a value that training never had",
            "use a known value, or train again with such rows or with the column in data.copied",
        ),
        (
            r"^(.+?)\[.*is not (?:a number|in )",
            r"\1 is not a number like those in training",
            "write it as the training table does, or empty the cell",
        ),
        (
            r"^(.+?) is #.*spreadsheet",
            r"\1 holds a spreadsheet's error",
            "correct the formula, or empty the cell",
        ),
        (
            r"^(.+?) is (?:longer than|over) ",
            r"\1 is too long",
            "shorten it, or empty the cell",
        ),
        (
            r"^\w+Error\b|crashing its worker",
            "the model failed on the row",
            "run the same command with --retry-errors, and with fewer --workers if memory is short",
        ),
    ]
]
_ERROR_FIX = "correct the row as `detail` says, and generate again with --reuse"
_PARTICULARS = re.compile(r"""\[.*\]|(?<!\w)'.*'|".*"|\d[\d,]*""")  # what differs from row to row


@dataclass
class Cause:
    description: str
    fix: str
    first_row: int
    rows: int = 0


def group_by_cause(rows: Iterable[Mapping[str, Any]]) -> list[Cause]:
    """The commonest first. A row with several faults counts under each."""
    causes: dict[tuple[str, str], Cause] = {}
    for row in rows:
        found = dict.fromkeys(_causes_of(row))
        has_room = len(causes) < _MOST_CAUSES
        for key in dict.fromkeys(key if key in causes or has_room else _OTHER for key in found):
            causes.setdefault(key, Cause(*key, row["row_index"])).rows += 1
    return sorted(causes.values(), key=lambda cause: -cause.rows)


def _causes_of(row: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    detail = row["detail"] or row["status"]
    if row["status"] == "error":
        yield _error_cause(detail)
        return
    faults = [
        (_NOT_COLUMNS[name], _UNFAITHFUL_FIX)
        if kind == "added" and name in _NOT_COLUMNS
        else (cause.format(name), fix)
        for kind, (cause, fix) in _FAULTS.items()
        for name in row.get(kind) or ()
    ]
    faults += [(cause, _BAN_FIX) for cause in detail.split("; ") if cause.startswith("banned: ")]
    for cause, fix in faults or [(_PARTICULARS.sub("…", detail), _UNFAITHFUL_FIX)]:
        yield (f"{cause} (kept text)", _KEPT_FIX) if row.get(KEPT) else (cause, fix)


def _error_cause(detail: str) -> tuple[str, str]:
    for pattern, cause, fix in _ERRORS:
        if match := pattern.search(detail):
            return match.expand(cause), fix
    return _PARTICULARS.sub("…", detail), _ERROR_FIX
