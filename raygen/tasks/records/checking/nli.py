"""`raygen check nli`: verdicts on texts from an entailment model alone, through the bulk path."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from raygen.checkers.check import check, require_checkable
from raygen.checkers.entailment import Entailment, Pinned, download, pin
from raygen.checkers.row import Case
from raygen.checkers.verdict import FIELDS, Findings
from raygen.errors import BadRow, Refused
from raygen.storage.location import Location
from raygen.tasks.records.checking.untrained import TEXT, UntrainedReader
from raygen.tasks.writer import ColumnMapping, Outcome, Request
from raygen.text.language import ENGLISH
from raygen.text.markup import visible

NLI = "nli"

_LANGUAGE_SAMPLE = 100  # rows, by which the driver decides which models to download


@dataclass(frozen=True)
class NliSpec:
    english: Pinned
    other: Pinned  # for a text in any other language
    text_column: str
    attributes: tuple[str, ...] | None

    @property
    def locations(self) -> list[Location]:
        names = {self.english.name, self.other.name}
        return [Location.of(name) for name in names if name.startswith("/")]

    def identity(self) -> dict[str, Any]:
        models = dict.fromkeys(
            f"{each.name}@{each.revision}" for each in (self.english, self.other)
        )
        return {
            "model": f"{NLI}:{', '.join(models)}",
            "text_column": self.text_column,
            "attributes": self.attributes and sorted(self.attributes),
        }

    def load(self, device: str = "cpu") -> "NliChecker":
        return NliChecker(self, device)


def open_nli(model: str, text_column: str, attributes: Sequence[str] | None) -> NliSpec:
    """`model` is `nli` or `nli:NAME`."""
    if attributes is not None and not all(attributes):
        raise Refused("--attributes has an empty name: give columns, as in --attributes size,price")
    name = model.partition(":")[2] or None
    english = pin(name, english=True)
    other = english if name else pin(None, english=False)
    return NliSpec(english, other, text_column, tuple(attributes) if attributes else None)


class NliChecker:
    extra_fields = FIELDS

    def __init__(self, spec: NliSpec, device: str) -> None:
        self._spec = spec
        self._reader = UntrainedReader(spec.text_column, spec.attributes)
        self._models = {each: Entailment(each, device) for each in (spec.english, spec.other)}
        self.expected_columns = [spec.text_column, *(spec.attributes or ())]

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        mapping, needed = self._reader.map_columns(sample), set()
        for row in sample.slice(0, _LANGUAGE_SAMPLE).to_pylist():
            with suppress(BadRow):  # a bad row gets its error when it is checked
                request = self.parse({role: row[name] for role, name in mapping.columns.items()})
                needed.add(self._model_for(request.key))
        for model in needed:
            download(model)
        return mapping

    def parse(self, row: Mapping[str, Any]) -> Request:
        text = text_of(row[TEXT])
        record = self._reader.read(row)
        facts = sorted((fact.column, fact.value, fact.required) for fact in record.everything)
        return Request(Case(record, text), [text, facts, sorted(record.empty)])

    def decode(self, keys: Sequence[Case]) -> list[Findings]:
        models = list(map(self._model_for, keys))
        found: dict[Case, Findings] = {}
        for model in dict.fromkeys(models):
            cases = [case for case, own in zip(keys, models, strict=True) if own == model]
            found.update(zip(cases, check(self._models[model], cases), strict=True))
        return [found[case] for case in keys]

    def render(self, request: Request, draft: Findings) -> Outcome:
        return verdict_outcome(request.content[0], draft)

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        return []

    def _model_for(self, case: Any) -> Pinned:
        is_english = case.row.language_of(visible(case.text)) == ENGLISH
        return self._spec.english if is_english else self._spec.other


def text_of(cell: Any) -> str:
    """Raises `BadRow` for a cell that cannot be checked."""
    if isinstance(cell, list | dict | bytes):
        raise BadRow(f"the text to check is a {type(cell).__name__}, not a text")
    text = "" if cell is None else str(cell)
    require_checkable(text)
    return text


def verdict_outcome(
    text: str, findings: Findings, listener_logprob: float | None = None
) -> Outcome:
    return Outcome(
        generated_text=text,
        status="unfaithful" if findings.faults else "ok",
        detail=str(findings) or None,
        listener_logprob=listener_logprob,
        extra=findings.columns(),
    )
