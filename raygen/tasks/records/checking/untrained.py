"""Read a table's rows as records to check texts against, with no trained model to go by."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from statistics import fmean
from typing import Any

import pyarrow as pa

from raygen.checkers.row import Fact, Row
from raygen.checkers.statements import column_words, is_plural
from raygen.checkers.verdict import FIELDS
from raygen.errors import BadRow, Refused, suggest
from raygen.progress import printable
from raygen.storage.output_folder import KEPT, PRODUCT_ROW
from raygen.storage.tables import find_column, need_column
from raygen.tasks.records.table.notation import ACT, Value
from raygen.tasks.records.table.roles import is_header_of
from raygen.tasks.records.table.rows import (
    RECORD,
    find_notation,
    names_in,
    read_cell,
    read_notation,
    require_short,
)
from raygen.tasks.writer import SCORES, ColumnMapping
from raygen.text.markup import visible
from raygen.text.words import mostly

log = logging.getLogger(__name__)

TEXT = "(text)"
_MAX_FACTS = 200  # the cost of a check grows with the facts times the clauses

# These prefix a column's name in the column mapping, which is how workers learn its role.
_FACT, _SUPPORT = "(fact) ", "(support) "
_CODES = frozenset(
    "id ids uuid guid sku url uri link src handle slug ean upc isbn gtin asin mpn barcode code ref "
    "key index idx image img".split()
)
_BACKGROUND = frozenset("keywords keyword tags description notes remarks comments summary".split())
_ADDRESS = re.compile(r"(?:\w+://|www\.)\S+|\S+\.(?:jpe?g|png|webp|gif|html?|pdf)", re.IGNORECASE)
_EXPORTED_NUMBER = re.compile(r"-?(?:\d(?:\.\d+)?[eE][+-]\d\d|[1-9]\d{0,2}(?: \d{3})+(?:\.\d+)?)")
_EMPTY = frozenset(["nan", "null", "n/a", "#n/a", "<na>", "\\n", "-"])
_OWN = {"row_index", "generated_text", "status", "detail", "candidates", KEPT, PRODUCT_ROW, *SCORES}
_OWN |= {field.name for field in FIELDS}
_MIN_REPEATED = 0.3  # of a column's cells. If texts repeat this many whole, it is a fact to state
_TITLE_WORDS = 4  # on average. A name this long is a description, which texts rephrase
_PROSE_WORDS = 15  # on average. Any other cell this long is prose, and not one fact
_SHORTEST_CODE = 4  # a shorter one would be found in texts by chance


class UntrainedReader:
    def __init__(self, text_column: str | None, attributes: Sequence[str] | None) -> None:
        """Without `text_column`, the texts are yet to be written."""
        self._text_column, self._attributes = text_column, attributes

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        text = None if self._text_column is None else need_column(self._text_column, sample)
        others = [name for name in sample.column_names if name != text]
        # If the input is one of raygen's outputs, the columns that raygen added are not facts.
        own = _OWN if {"row_index", "generated_text"} <= set(sample.column_names) else set()
        table = sample.select([name for name in others if name not in own])
        if not table.column_names:
            raise Refused(f"the input has no column but {text!r}, so it has no facts to check by")

        if record := find_record(table):
            inside = names_in(table[record].to_pylist(), _read_record)
            # Other columns beside a whole record are about the row, as a label or a source is.
            beside = [n for n in table.column_names if n != record and self._attributes]
            columns = {RECORD: record}
        else:
            inside, beside, columns = [], table.column_names, {}
        for name in self._attributes or ():
            if find_column(name, [*inside, *beside]) is None:
                known = suggest(name, [*inside, *beside])
                raise Refused(f"--attributes: the input has no {name!r}; {known}")

        texts = text and [str(cell or "").casefold() for cell in sample[text].to_pylist()]
        stated = [name for name in inside if self._is_required(name)]
        for name in beside:
            is_fact = self._is_required(name) and (
                self._attributes or not _only_supports(name, table[name].to_pylist(), texts or ())
            )
            columns[(_FACT if is_fact else _SUPPORT) + name] = name
            stated += [name] if is_fact else []
        if sample.num_rows and not stated and not any(map(_may_support, [*inside, *beside])):
            raise Refused(
                f"the input's columns ({', '.join(others)}) hold only ids and addresses: "
                "name the facts with --attributes"
            )
        if text and (supporting := [name for name in [*inside, *beside] if name not in stated]):
            log.info("support claims, but need not be stated: %s", printable(", ".join(supporting)))
        carried = [name for name in others if name not in columns.values()]
        return ColumnMapping(({TEXT: text} if text else {}) | columns, stated, carried, [])

    def read(self, row: Mapping[str, Any]) -> Row:
        """Raises `BadRow`."""
        values, required = {}, set()
        if RECORD in row:
            values = _read_record(row[RECORD])
            required = set(filter(self._is_required, values))
        for role, cell in row.items():
            if role.startswith((_FACT, _SUPPORT)):
                name = role.partition(" ")[2]
                values |= (own := _flattened(name, cell))
                required.update(own if role.startswith(_FACT) else ())
        empty = [n for n in values if _is_null(values[n]) and _FACT + n in row]
        values = {name: value for name, value in values.items() if not _is_null(value)}
        subject = find_subject(name for name in values if name in required)
        record = as_row(values, required, subject)
        if not record.everything:
            raise BadRow("the input is empty: it has no facts to check the text by")
        return record._replace(empty=tuple(empty))

    def _is_required(self, name: str) -> bool:
        if self._attributes:
            return any(find_column(each, [name]) for each in self._attributes)
        return _may_support(name) and _last_word(name) not in _BACKGROUND


def find_subject(columns: Iterable[str]) -> str | None:
    """The column that names what a text is about."""
    names = [name for name in columns if is_header_of("name", name)]
    return min(names, key=lambda name: "name" not in name.lower(), default=None)


def as_row(values: Mapping[str, Value], required: Iterable[str], subject: str | None) -> Row:
    """Raises `BadRow`."""
    require_short(values)
    facts, required = [], set(required)
    for name, value in values.items():
        is_whole = name == subject or name not in required
        items = [value] if isinstance(value, str) and is_whole else _items(name, value)
        for item in filter(None, (" ".join(visible(each).split()) for each in items)):
            if name in required or _may_support(name) or len(item) >= _SHORTEST_CODE:
                facts.append(Fact(name, _in_plain_digits(item), name in required))
    if len(facts) > _MAX_FACTS:
        raise BadRow(f"the row has more than {_MAX_FACTS} values")
    own = next((fact for fact in facts if fact.column == subject), None)
    return Row(own, tuple(fact for fact in dict.fromkeys(facts) if fact != own))


def _in_plain_digits(value: str) -> str:
    """Spreadsheets may write 1200 as 1.2E+03 or as "1 200", which a text does not repeat."""
    return f"{Decimal(value.replace(' ', '')):f}" if _EXPORTED_NUMBER.fullmatch(value) else value


def _items(name: str, value: Value) -> Sequence[str]:
    """Each item of a list is a fact, which a text may state in any order."""
    if not isinstance(value, str):
        return value
    commas = is_plural(name) or value.count(", ") > 1 or value.islower()
    return re.split(r"; ?|\||,(?!\d)" if commas else r"; ?|\|", visible(value))


def attributes_of(table: pa.Table) -> list[str]:
    """The table's columns, and the attributes inside a column of whole records."""
    record = find_record(table)
    inside = names_in(table[record].to_pylist(), _read_record) if record else []
    return [*inside, *(name for name in table.column_names if name != record)]


def find_record(table: pa.Table) -> str | None:
    """A column of name[value] lists, or a struct that has more fields than the table has others."""
    structs = (field for field in table.schema if pa.types.is_struct(field.type))
    whole = (
        field.name
        for field in structs
        if field.type.num_fields >= table.num_columns - 1 or field.name == "record"
    )
    return next(whole, None) or find_notation(table)


def _read_record(cell: Any) -> dict[str, Value]:
    values = _flattened("", cell) if isinstance(cell, dict) else read_notation(cell)
    return {name: value for name, value in values.items() if name != ACT}


def _flattened(name: str, cell: Any) -> dict[str, Value]:
    if isinstance(cell, list) and any(isinstance(item, dict) for item in cell):
        raise BadRow(f"{name} is a list of records, which no sentence can be checked against")
    if not isinstance(cell, dict):
        return {name: read_cell(cell)}
    inner = (_flattened(f"{name} {key}".strip(), each) for key, each in cell.items())
    return {key: value for each in inner for key, value in each.items()}


def _only_supports(name: str, cells: Sequence[Any], texts: Sequence[str]) -> bool:
    """Whether the column holds addresses, prose or titles, which texts do not repeat whole."""
    if not texts and is_header_of("name", name):
        return False  # a text that is yet to be written can be asked to repeat a title
    filled = zip(map(read_cell, cells), texts or [""] * len(cells), strict=True)
    pairs = [(value, text) for value, text in filled if value and isinstance(value, str)]
    if not pairs or fmean(value.casefold() in text for value, text in pairs) >= _MIN_REPEATED:
        return False
    if mostly(_ADDRESS.fullmatch(value) for value, _ in pairs):
        return True
    least = _TITLE_WORDS if is_header_of("name", name) else _PROSE_WORDS
    return fmean(len(value.split()) for value, _ in pairs) >= least


def _may_support(name: str) -> bool:
    return _last_word(name) not in _CODES and not name.startswith("Unnamed: ")


def _last_word(name: str) -> str:
    return column_words(name).rpartition(" ")[2]


def _is_null(value: Value) -> bool:
    return not value or (isinstance(value, str) and value.lower() in _EMPTY)
