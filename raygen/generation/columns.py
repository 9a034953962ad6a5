"""The columns of the output: the input's, and raygen's own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa

from raygen.checkers.verdict import UNSUPPORTED
from raygen.errors import Failed, Refused, plain
from raygen.generation.wordings import WORDING, digest
from raygen.storage.output_folder import CONTINUATION, KEPT, PRODUCT_ROW, as_parquet
from raygen.storage.tables import PandasTypes, pandas_metadata
from raygen.tasks.writer import Outcome, Request, Writer

Result = dict[str, Any]  # raygen's columns of one row, but for `row_index`; absent means null
Cells = Mapping[str, Any]  # of one row; `values` makes Python values of them all

FATAL = (Failed, OSError)  # caused by the model or the storage, never by a row

WRITTEN_BY = "written_by"  # a key of a result, which is counted and is no column

ROW_INDEX = pa.field("row_index", pa.int64())
_RESULT_FIELDS = [
    pa.field("generated_text", pa.string()),
    pa.field("status", pa.string()),
    pa.field("detail", pa.string()),
    pa.field("speaker_logprob", pa.float64()),
    pa.field("listener_logprob", pa.float64()),
    pa.field("score", pa.float64()),
]
_MAX_DETAIL = 500


@dataclass(frozen=True)
class Layout:
    carried: pa.Schema  # the input's columns, under the names they have in the output
    results: pa.Schema
    reads: dict[str, str]  # maps the task's name for each column it reads to the output's name
    metadata: dict[str, str] | None = None  # of a part's schema

    @classmethod
    def of(
        cls, schema: pa.Schema, reads: Mapping[str, str], writer: Writer, *, variants: bool = False
    ) -> Self:
        links = [pa.field(PRODUCT_ROW, ROW_INDEX.type)] if variants else []
        results = pa.schema([*_RESULT_FIELDS, *writer.extra_fields, *links])
        names = _carried_names(schema.names, [ROW_INDEX.name, *results.names])
        carried = pa.schema(zip(names, schema.types, strict=True))
        renamed = dict(zip(schema.names, names, strict=True))
        return cls(carried, results, {key: renamed[name] for key, name in reads.items()})

    def require_storable(self) -> None:
        for kind, name in dict(zip(self.carried.types, self.carried.names, strict=True)).items():
            try:
                as_parquet(pa.schema([(name, kind)]).empty_table(), {})
            except pa.ArrowException as error:
                raise Refused(f"Parquet cannot hold the column {name!r} ({kind})") from error

    def with_pandas_types(self, types: PandasTypes) -> Self:
        """`types` has one entry for each of the input's own columns, which come first."""
        return replace(self, metadata=pandas_metadata(self.carried.names[: len(types)], types))

    def results_in(self, format_version: int) -> list[str]:
        """The names of the results that a part of this format has."""
        return [n for n in self.results.names if format_version > 1 or n != UNSUPPORTED.name]

    def lacks_verdict(self, known: Result) -> bool:
        """Whether a text was kept from a part of format 1, and so its claims were never checked."""
        is_checked = UNSUPPORTED.name in self.results.names
        return is_checked and is_written(known) and UNSUPPORTED.name not in known

    def carry(self, table: pa.Table) -> pa.Table:
        return pa.Table.from_arrays(table.columns, schema=self.carried)

    def part(self, start: int, rows: pa.Table, results: Sequence[Result]) -> pa.Table:
        index = pa.array(range(start, start + len(results)), ROW_INDEX.type)
        own = pa.Table.from_pylist(results, self.results)
        schema = pa.schema([ROW_INDEX, *self.carried, *self.results], self.metadata)
        return pa.Table.from_arrays([index, *rows.columns, *own.columns], schema=schema)


def _carried_names(names: Sequence[str], own: Sequence[str]) -> list[str]:
    """Prefix input columns whose names clash with raygen's, ignoring case as SQL engines do."""
    reserved = {name.casefold() for name in own}
    taken = reserved | {name.casefold() for name in names}
    carried = []
    for name in names:
        if name.casefold() in reserved:
            while name.casefold() in taken:
                name = f"input_{name}"
            taken.add(name.casefold())
        carried.append(name)
    return carried


def cells(table: pa.Table, reads: Mapping[str, str]) -> Iterator[Cells]:
    """The cells that the task reads, row by row."""
    columns = [_converted(table[name]) for name in reads.values()]
    rows = zip(*columns, strict=True) if columns else [()] * table.num_rows
    return (dict(zip(reads, row, strict=True)) for row in rows)


def _converted(column: pa.ChunkedArray) -> list[Any]:
    """A column that Python cannot hold stays as Arrow's scalars, so that only its bad rows fail."""
    try:
        return list(column.to_pylist())
    except (pa.ArrowException, ValueError, OverflowError, LookupError):
        return list(column)


def values(row: Cells) -> dict[str, Any]:
    return {key: cell.as_py() if isinstance(cell, pa.Scalar) else cell for key, cell in row.items()}


def parse(writer: Writer, row: Cells) -> Request | Result:
    """The row's request, or its result if it cannot be read."""
    try:
        return writer.parse(values(row))
    except Exception as error:
        return result_of_error(error)


def result(outcome: Outcome) -> Result:
    common = {field.name: getattr(outcome, field.name) for field in _RESULT_FIELDS}
    wording = None if outcome.extra.get(KEPT) else outcome.wording or outcome.generated_text
    return {**common, **outcome.extra, WORDING: digest(wording), WRITTEN_BY: outcome.written_by}


def outcome(result: Result) -> Outcome:
    common = {field.name: result[field.name] for field in _RESULT_FIELDS}
    return Outcome(**common, extra={k: value for k, value in result.items() if k not in common})


def is_written(result: Result) -> bool:
    return result["status"] not in ("error", CONTINUATION)


def continuation(product_row: int) -> Result:
    return {"status": CONTINUATION, PRODUCT_ROW: product_row}


def failure(detail: str) -> Result:
    return {"status": "error", "detail": detail[:_MAX_DETAIL]}


def result_of_error(error: Exception) -> Result:
    """The result of a row that raised `error`. Raises it again if it is not the row's fault."""
    if isinstance(error, FATAL):
        raise error
    return failure(plain(error))
