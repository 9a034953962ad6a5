"""Export an output folder as one file, or put its texts into the table that they were made for."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import chain
from pathlib import PurePosixPath
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raygen.errors import Failed, Refused
from raygen.report.outputs import Output
from raygen.storage.exports import CsvWriter, ExcelWriter, JsonLinesWriter
from raygen.storage.location import Location
from raygen.storage.output_folder import (
    CONTINUATION,
    KEPT,
    PRODUCT_ROW,
    InputLayout,
    OutputFolder,
    path_digest,
)
from raygen.storage.tables import find_column, need_column
from raygen.tasks.entities.labels import SPANS, as_conll

log = logging.getLogger(__name__)

_HTML = r"(?i)</(p|div|span|a|b|i|em|strong|ul|ol|li|h[1-6]|table)>|<(p|br|li|img)\b[^<>]*>"
_HTML_ESCAPES = (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\n", "<br>"))


def export(
    folder: str,
    file: str,
    *,
    statuses: Sequence[str] = (),
    columns: Sequence[str] = (),
    into: str | None = None,
    verbatim: bool = False,
) -> str:
    """Write the file whole or not at all, one part at a time. Returns a line on what it holds."""
    output, target = _open_finished(Location.of(folder)), Location.of(file)
    layout = output.manifest.input or _guess_layout(output)
    _refuse_to_overwrite(output, layout, target)
    if target.name.lower().endswith(".conll"):
        if into is not None or columns:
            raise Refused(
                "a .conll file has only tokens and labels: leave out --into and --columns"
            )
        return _export_labels(output, target, statuses or ["ok"])
    writer = _writer_for(target, layout, verbatim)
    filler = None if into is None else _Filler(output, layout, into)

    empty = output.folder.read_part(0).slice(0, 0)
    if (
        filler
        and PRODUCT_ROW in empty.column_names
        and output.manifest.origin.limit == output.expected
    ):
        raise Refused(
            f"{folder} was made with --limit, which may have left out some of a product's "
            "variants, and a shop would delete those: generate without it, or leave out --into"
        )
    if filler and isinstance(writer, CsvWriter) and layout.is_delimited:
        writer.only = filler.column  # the other cells go back exactly as the user's file had them
    empty = filler.fill(empty) if filler else empty
    chosen = [need_column(name, empty, "the export", "--columns") for name in columns]
    names = list(dict.fromkeys(chosen)) or empty.column_names
    if isinstance(writer, ExcelWriter):
        # With --into, --status also takes the continuation rows of the chosen products.
        parts = _parts(output, statuses, whole_products=bool(filler), columns=["status"])
        writer.require_room(sum(map(len, parts)) if statuses else output.expected, len(names))

    written = 0

    def tables() -> Iterator[pa.Table]:
        nonlocal written
        needed = None if filler else names
        for part in _parts(output, statuses, whole_products=bool(filler), columns=needed):
            table = filler.fill(part) if filler else part
            written += table.num_rows
            yield table.select(names)

    with _writing(target) as stream:
        writer.write(stream, names, tables())
    if isinstance(writer, CsvWriter) and writer.guarded:
        log.warning(
            "%s cells begin with =, +, - or @, and were given a leading apostrophe so that a "
            "spreadsheet shows them as text. For a file that is only imported, add --verbatim",
            f"{writer.guarded:,}",
        )
    return f"wrote {target}: {written:,} rows{filler.outcome() if filler else ''}"


def _export_labels(output: Output, target: Location, statuses: Sequence[str]) -> str:
    """Write each text's tokens with their entity labels."""
    if SPANS not in output.folder.read_part(0).column_names:
        raise Refused(f"{output.folder.location} has no entities to label: it needs task: entities")
    written, columns = 0, ["generated_text", SPANS]
    with _writing(target) as stream:
        for part in _parts(output, statuses, whole_products=False, columns=columns):
            rows = [row for row in part.to_pylist() if row["generated_text"]]
            stream.writelines(as_conll(row["generated_text"], row[SPANS]).encode() for row in rows)
            written += len(rows)
    return f"wrote {target}: {written:,} texts"


@contextmanager
def _writing(target: Location) -> Iterator[IO[bytes]]:
    try:
        with target.writing() as stream:
            yield stream
    except OSError as error:
        raise Failed(f"cannot write {target}: {error}") from error


class _Filler:
    """Turns a part back into the input's own rows, with each `ok` text in one column."""

    def __init__(self, output: Output, layout: InputLayout, column: str) -> None:
        self._columns = layout.columns
        self.column = find_column(column, layout.columns.values()) or column
        stored = [name for name, own in layout.columns.items() if own == self.column]
        if not stored:
            _refuse_misspelling(column, list(layout.columns.values()))
            log.info("the input has no column %r, so it is added", column)
        self._is_html = "html" in self.column.casefold() or _holds_html(output, stored)
        self._filled = self._not_ok = self._malformed = 0

    def fill(self, part: pa.Table) -> pa.Table:
        rows = part.select(list(self._columns)).rename_columns(list(self._columns.values()))
        is_new = pc.not_equal(part["status"], CONTINUATION)
        if KEPT in part.column_names and KEPT not in self._columns:
            is_new = pc.and_not(is_new, part[KEPT].fill_null(False))
        is_filled = pc.and_(is_new, pc.equal(part["status"], "ok"))
        texts = part["generated_text"]
        for character, escape in _HTML_ESCAPES if self._is_html else ():
            texts = pc.replace_substring(texts, character, escape)

        # A malformed record has no cells, and an empty row could blank a product on import.
        is_malformed = pc.equal(part["status"], "error")
        for column in rows.columns:
            is_malformed = pc.and_(is_malformed, column.is_null())
        if self.column not in rows.column_names:
            rows = rows.append_column(self.column, pa.nulls(len(rows), pa.string()))
        try:
            cells = pc.if_else(is_filled, texts, rows[self.column].cast(pa.string()))
        except pa.ArrowException:
            kind = rows[self.column].type
            raise Refused(f"--into: {self.column!r} holds {kind}, and not texts") from None
        self._filled += _count(is_filled)
        self._not_ok += _count(is_new) - _count(is_filled) - _count(is_malformed)
        self._malformed += _count(is_malformed)
        rows = rows.set_column(rows.column_names.index(self.column), self.column, cells)
        return rows.filter(pc.invert(is_malformed))

    def outcome(self) -> str:
        said = f", {self._filled:,} with a new text in {self.column!r}"
        if self._not_ok:
            said += f"; {self._not_ok:,} whose text is not ok keep what they had"
        if self._malformed:
            said += f"; {self._malformed:,} malformed records of the input are left out"
        return said


def _parts(
    output: Output, statuses: Sequence[str], *, whole_products: bool, columns: list[str] | None
) -> Iterator[pa.Table]:
    """The rows with these statuses, or all, in order. They have at least `columns`."""
    folder, indices = output.folder, range(len(output.manifest.shards))
    wanted = pa.array(statuses, pa.string())
    if not statuses:
        yield from (folder.read_part(index, columns) for index in indices)
    elif whole_products and output.counts.get(CONTINUATION):
        # A shop deletes the variants that an import of their product leaves out.
        masks = (pc.is_in(folder.read_part(i, ["status"])[0], wanted) for i in indices)
        beyond_limit = np.zeros(1, bool)  # stands for any product that --limit left out
        is_wanted = np.concatenate([*(mask.to_numpy() for mask in masks), beyond_limit])
        for part in map(folder.read_part, indices):
            products = pc.coalesce(part[PRODUCT_ROW], part["row_index"]).to_numpy()
            yield part.filter(is_wanted.take(products, mode="clip"))
    else:
        for index in indices:
            part = folder.read_part(index, columns and list({*columns, "status"}))
            yield part.filter(pc.is_in(part["status"], wanted))


def _open_finished(location: Location) -> Output:
    folder = OutputFolder(location)
    if (manifest := folder.manifest()) is None:
        raise Refused(f"{location} is not an output folder: give one that `raygen generate` wrote")
    output = Output(folder, manifest)
    if not output.finished or folder.published() != list(range(len(manifest.shards))):
        raise Refused(f"{location} is unfinished: run the command that began it again")
    return output


def _guess_layout(output: Output) -> InputLayout:
    """For a folder that does not record its input's columns: they come before raygen's own."""
    names = output.folder.read_part(0).column_names
    carried = names[1 : names.index("generated_text")]
    own = {name.casefold() for name in names if name not in carried}
    bare = {name: name.removeprefix("input_") for name in carried}
    return InputLayout(columns={n: b if b.casefold() in own else n for n, b in bare.items()})


def _refuse_to_overwrite(output: Output, layout: InputLayout, target: Location) -> None:
    if path_digest(target) in layout.files:
        raise Refused(f"{target} is the input, whose own texts would be lost: choose another name")
    if target.resolved.is_relative_to(output.folder.location.resolved):
        raise Refused(f"{target} would be read as part of the output: write it outside the folder")


def _writer_for(
    target: Location, layout: InputLayout, verbatim: bool
) -> CsvWriter | ExcelWriter | JsonLinesWriter:
    match PurePosixPath(target.name).suffix.lower():
        case ".csv":
            return CsvWriter(layout.delimiter, layout.byte_order_mark, verbatim)
        case ".tsv":
            return CsvWriter("\t", layout.byte_order_mark, verbatim)
        case ".xlsx":
            return ExcelWriter()
        case ".jsonl":
            return JsonLinesWriter()
    raise Refused(
        f"cannot write {target}: its name must end in .csv, .tsv, .xlsx, .jsonl or .conll"
    )


def _refuse_misspelling(column: str, names: Sequence[str]) -> None:
    """A new column is allowed, since a table of new products often has none for its texts."""
    if not column.strip():
        raise Refused("--into needs the name of a column")
    begun = (name for name in names if re.match(rf"{re.escape(column)}\W*\(", name, re.IGNORECASE))
    for name in chain(begun, get_close_matches(column, names, cutoff=0.85)):
        raise Refused(f"--into: the input has no column {column!r}; did you mean {name!r}?")


def _holds_html(output: Output, columns: list[str]) -> bool:
    """One cell with tags is enough, since a shop renders a whole column in the same way."""
    parts = (output.folder.read_part(index, columns) for index in output.folder.published())
    cells = (c for part in parts for c in part.columns if not pa.types.is_nested(c.type))
    return bool(columns) and any(
        _count(pc.match_substring_regex(each.cast(pa.string()), _HTML)) for each in cells
    )


def _count(mask: pa.ChunkedArray) -> int:
    return int(pc.sum(mask).as_py() or 0)
