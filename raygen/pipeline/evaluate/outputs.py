"""Read a system's texts from an output folder, a table, or a file with one text a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import pyarrow as pa

from raygen.errors import Refused
from raygen.metrics.text import as_list, tidy
from raygen.pipeline.evaluate.columns import find_text, texts_of
from raygen.storage.location import Location
from raygen.storage.output_folder import PRODUCT_ROW, SUMMARY, OutputFolder
from raygen.storage.tables import ReadOptions, find_column, need_column, read_table
from raygen.storage.tables.files import File, find_files
from raygen.tasks.writer import Status


@dataclass(frozen=True)
class Output:
    text: str  # empty for an error
    status: Status | None = None


@dataclass(frozen=True)
class Outputs:
    file: str  # for messages
    rows: list[Output]
    table: pa.Table | None  # None for a text file, which does not say what its inputs were


def read_outputs(
    path: str, *, column: str | None = None, inputs: Sequence[str] = (), encoding: str = "utf-8"
) -> Outputs:
    """`column` names the texts. By default it is detected among the columns not in `inputs`."""
    location = Location.of(path)
    file, inputs = str(location), as_list(inputs)
    options = ReadOptions(encoding, expected=tuple(inputs))
    if _is_plain_text(location):
        lines = File(location, "csv", location.name).lines(options.encoding)
        return Outputs(file, [Output(tidy(line)) for _, line in lines], None)
    if OutputFolder(location).manifest() and not (location / SUMMARY).exists():
        raise Refused(f"{file} is unfinished: run the command that began it again, then score it")
    table = read_table(path, options)
    if PRODUCT_ROW in table.column_names:  # a continuation row has no text of its own
        table = table.filter(table[PRODUCT_ROW].is_null())
    if not table.num_rows:
        raise Refused(f"{file} has no rows")
    column = column or find_column("generated_text", table.column_names)
    column = column or find_text(table, inputs, file, "--generated-column")
    texts = texts_of(table, need_column(column, table, file))
    rows = [
        Output("" if status == "error" else text, status)
        for text, status in zip(texts, _statuses(table), strict=True)
    ]
    return Outputs(file, rows, table)


def _is_plain_text(location: Location) -> bool:
    """Whether this is a `.txt` file, or any file without the extension of a table format."""
    try:
        find_files(location)
    except Refused:
        if not location.info().is_file:
            raise
        return True
    return location.name.lower().endswith((".txt", ".txt.gz"))


def _statuses(table: pa.Table) -> list[Status | None]:
    """Each row's status. A `status` column with other values than raygen's is ignored."""
    if "status" in table.column_names:
        cells: list[Status | None] = table["status"].to_pylist()
        if all(cell in get_args(Status) for cell in cells):
            return cells
    return [None] * len(table)
