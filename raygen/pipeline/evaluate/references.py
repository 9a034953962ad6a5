"""References grouped by input, and a system's outputs aligned with them."""

import logging
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Self

from raygen.errors import Refused
from raygen.pipeline.evaluate.columns import find_inputs, find_text, listed, texts_of
from raygen.pipeline.evaluate.outputs import Output, Outputs
from raygen.pipeline.evaluate.protocols import Protocol
from raygen.storage.location import Location
from raygen.storage.tables import ColumnIndex, ReadOptions, need_column, read_table
from raygen.tasks.records.table.notation import Record, format_record

log = logging.getLogger(__name__)

_SHOWN = 3  # how many inputs an error message lists


@dataclass(frozen=True)
class References:
    file: str
    protocol: Protocol
    input_columns: list[str]
    rows: list[Record]  # the input of each row of the file
    inputs: list[Record]  # the distinct ones, in order of first appearance
    texts: list[list[str]]  # for each of `inputs`

    @classmethod
    def read(
        cls,
        path: str,
        protocol: Protocol,
        text_column: str | None,
        input_columns: Sequence[str],
        options: ReadOptions,
    ) -> Self:
        file = str(Location.of(path))
        given = tuple(filter(None, [text_column, *input_columns]))
        table = read_table(path, replace(options, expected=given))
        if not table.num_rows:
            raise Refused(f"{file} has no rows")
        columns = [need_column(name, table, file) for name in dict.fromkeys(input_columns)]
        columns = columns or protocol.known_inputs(table, file)
        text_column = text_column or find_text(table, columns, file, "--text-column")
        text = need_column(text_column, table, file)
        columns = columns or find_inputs(table, text, file)
        if text in columns:
            raise Refused(f"the column {text!r} of {file} cannot be both the input and the text")
        if not (text_column and input_columns):
            log.info("references: the texts in %r, grouped by %s", text, listed(columns))

        rows = protocol.records(table, columns)
        groups: dict[Hashable, tuple[Record, list[str]]] = {}
        for record, reference in zip(rows, texts_of(table, text), strict=True):
            _, texts = groups.setdefault(_key(record), (record, []))
            if reference:
                texts.append(reference)
        if no_text := [record for record, texts in groups.values() if not texts]:
            raise Refused(f"{file} has no text for {_some(no_text)}. Add one, or remove the rows")
        inputs = [record for record, _ in groups.values()]
        return cls(file, protocol, columns, rows, inputs, [texts for _, texts in groups.values()])

    def align(self, outputs: Outputs) -> list[Output]:
        """One output for each of `inputs`. A repeated input must have the same text each time."""
        found: dict[Hashable, Output] = {}
        records: dict[Hashable, Record] = {}
        conflicts: dict[Hashable, Record] = {}
        pairs = self._by_line(outputs) if outputs.table is None else self._by_input(outputs)
        for record, output in pairs:
            records[key := _key(record)] = record
            if found.setdefault(key, output).text != output.text:
                conflicts[key] = record

        wanted = {_key(record): record for record in self.inputs}
        faults = {
            "no output for": [record for key, record in wanted.items() if key not in found],
            "no reference for": [record for key, record in records.items() if key not in wanted],
            "different outputs for": list(conflicts.values()),
        }
        if lines := [f"\n  {fault} {_some(inputs)}" for fault, inputs in faults.items() if inputs]:
            raise Refused(
                f"{outputs.file} does not line up with {self.file}:{''.join(lines)}\n"
                f"It needs one text for each input, which is read from "
                f"{listed(self.input_columns)} (see --input-column)"
            )
        return [found[key] for key in wanted]

    def _by_line(self, outputs: Outputs) -> list[tuple[Record, Output]]:
        for records in (self.inputs, self.rows):
            lines, rest = outputs.rows[: len(records)], outputs.rows[len(records) :]
            if len(lines) == len(records) and not any(line.text for line in rest):
                return list(zip(records, lines, strict=True))
        raise Refused(
            f"{outputs.file} has {len(outputs.rows)} line(s), but {self.file} has "
            f"{len(self.inputs)} distinct input(s) on {len(self.rows)} row(s): write one line for "
            "each input, in order and with no header; or, if it is a table, name it .csv or .tsv"
        )

    def _by_input(self, outputs: Outputs) -> list[tuple[Record, Output]]:
        assert outputs.table is not None
        index = ColumnIndex(outputs.table.column_names)
        # An output folder prefixes `input_` to an input column that clashes with its own columns.
        columns = {
            name: index.find(f"input_{name}") or index.find(name) for name in self.input_columns
        }
        if lacking := [name for name, column in columns.items() if column is None]:
            raise Refused(
                f"{outputs.file} lacks {listed(lacking)}, which {self.file} has as input: add or "
                "rename the columns, or name those that make an input with --input-column"
            )
        table = outputs.table.select(list(columns.values())).rename_columns(list(columns))
        return list(
            zip(self.protocol.records(table, self.input_columns), outputs.rows, strict=True)
        )


def _key(record: Record) -> Hashable:
    return record.act, frozenset(record.values.items())


def _some(records: Sequence[Record]) -> str:
    more = ", ..." if len(records) > _SHOWN else ""
    shown = (shorten(format_record(record), 300, placeholder="...") for record in records[:_SHOWN])
    return f"{len(records)} input(s): {listed(shown)}{more}"
