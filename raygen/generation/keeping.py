"""`--keep-column`: check the texts that rows already have, and write texts only for the others."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import pyarrow as pa

from raygen.errors import BadRow
from raygen.storage.location import Location
from raygen.storage.output_folder import KEPT
from raygen.storage.tables import as_text, need_column
from raygen.tasks.writer import ColumnMapping, Outcome, Request, Writer, WriterSpec
from raygen.text.markup import visible

Route = Literal["write", "check", "unchecked"]

_TEXT = "(kept text)"
_FOR_CHECKER = "(check) "  # goes before the checker's name for a column
_MEDIA = re.compile(r"<(?:img|iframe|video)\b", re.IGNORECASE)


@dataclass(frozen=True)
class KeepingSpec:
    writer: WriterSpec
    checker: WriterSpec  # which judges the texts in `column`
    column: str

    @property
    def locations(self) -> list[Location]:
        return list(dict.fromkeys([*self.writer.locations, *self.checker.locations]))

    def identity(self) -> dict[str, Any]:
        checker = self.checker.identity()["model"]
        return self.writer.identity() | {"--keep-column": self.column, "checker": checker}

    def load(self, device: str = "cpu") -> Writer:
        return KeepingWriter(self.writer.load(device), self.checker.load(device), self.column)


class KeepingWriter:
    """Sends each row to the writer or to the checker. Its key is that route and their own key."""

    def __init__(self, writer: Writer, checker: Writer, column: str) -> None:
        self._writer, self._checker, self._column = writer, checker, column
        self.served = getattr(writer, "served", None)  # see `generation/served.py`
        self.expected_columns = [*writer.expected_columns, column]
        fields = {field.name: field for field in (*writer.extra_fields, *checker.extra_fields)}
        self.extra_fields = [*fields.values(), pa.field(KEPT, pa.bool_())]

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        column = need_column(self._column, sample, key="--keep-column")
        mapping = self._writer.map_columns(sample.drop_columns(column))
        checked = self._checker.map_columns(sample).columns
        own = {_FOR_CHECKER + key: name for key, name in checked.items()} | {_TEXT: column}
        return replace(mapping, columns=mapping.columns | own)

    def parse(self, row: Mapping[str, Any]) -> Request:
        if not _has_text(row):
            return _routed("write", self._writer.parse(_writer_cells(row)))
        names = (key for key in row if key.startswith(_FOR_CHECKER))
        try:
            cells = {key.removeprefix(_FOR_CHECKER): row[key] for key in names}
            return _routed("check", self._checker.parse(cells))
        except BadRow as error:
            return _routed("unchecked", Request(None, [as_text(row[_TEXT], "\n"), str(error)]))

    def decode(self, keys: Sequence[tuple[Route, Any]]) -> list[Any]:
        drafts = {
            route: iter(writer.decode([key for own, key in keys if own == route]))
            for route, writer in (("write", self._writer), ("check", self._checker))
        }
        return [next(drafts[route]) if route in drafts else None for route, _ in keys]

    def render(self, request: Request, draft: Any) -> Outcome:
        assert isinstance(request.key, tuple)
        route, key = request.key
        inner = Request(key, request.content[1])
        if route == "unchecked":
            text, cause = inner.content
            outcome = Outcome(text, "error", cause)
        else:
            outcome = (self._writer if route == "write" else self._checker).render(inner, draft)
        return replace(outcome, extra={**outcome.extra, KEPT: route != "write"})

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        return self._writer.profile(_writer_cells(row) for row in rows if not _has_text(row))


def _routed(route: Route, request: Request) -> Request:
    return Request((route, request.key), [route, request.content])


def _has_text(row: Mapping[str, Any]) -> bool:
    """An editor leaves `<p></p>` in an emptied cell, but a picture is worth keeping."""
    cell = as_text(row[_TEXT], "\n")
    return bool(visible(cell).strip() or _MEDIA.search(cell))


def _writer_cells(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key: cell for key, cell in row.items() if not key.startswith((_FOR_CHECKER, _TEXT))}
