"""Local listeners, which rerank the texts of a model that writes from a row's attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import pyarrow as pa

from raygen.decoding.texts import NBest, Score, Source, candidates_of
from raygen.errors import BadRow, Failed, Refused
from raygen.models import restore
from raygen.storage.location import Location, fingerprint
from raygen.storage.model_folder import ModelFolder
from raygen.tasks.prompted.speaker import PromptedModel
from raygen.tasks.prompted.template import Template
from raygen.tasks.records.checking.checker import classify
from raygen.tasks.records.checking.verdict import SlotClassifier
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.column_mapping import RowReader

_ROLE = "(listener) "  # prefixes the listener's own name for a column
_PART = "listener"


class Listener(Protocol):
    def map_columns(self, sample: pa.Table) -> dict[str, str]:
        """The columns that it reads, besides those of the prompt."""

    def read(self, row: Mapping[str, Any]) -> Any:
        """What `score` will find as `for_listener` in the source's input."""

    def load(self) -> None: ...

    def score(self, nbests: Sequence[NBest]) -> list[Score]: ...


@dataclass(frozen=True)
class PromptedListener:
    """A pretrained model, which scores the row's message after the text."""

    model: PromptedModel
    reverse: Template

    def map_columns(self, sample: pa.Table) -> dict[str, str]:
        return {}

    def read(self, row: Mapping[str, Any]) -> None:
        return None

    def load(self) -> None:
        self.model.model  # noqa: B018 (this loads the weights)

    def score(self, nbests: Sequence[NBest]) -> list[Score]:
        plain = [
            [replace(each, source=Source((each.source.input.message,))) for each in nbest]
            for nbest in nbests
        ]
        return self.model.listen(plain, self.reverse)


@dataclass(frozen=True)
class TrainedListener:
    """The listener of a model folder for records."""

    location: Location
    revision: str

    @classmethod
    def find(cls, path: str) -> Self:
        folder = ModelFolder.open(Location.of(path))
        if folder.manifest.task != "records" or _PART not in folder.manifest.parts:
            raise Refused(f"--listener: {folder.location} is not a model for records")
        return cls(folder.location, _revision(folder))

    def map_columns(self, sample: pa.Table) -> dict[str, str]:
        return {_ROLE + key: name for key, name in self._reader.map_columns(sample).columns.items()}

    def read(self, row: Mapping[str, Any]) -> tuple[Any, ...]:
        own = {key.removeprefix(_ROLE): cell for key, cell in row.items() if key.startswith(_ROLE)}
        try:
            return tuple(sorted(self._reader.read(own).items()))
        except BadRow:
            return ()  # the speaker and the check may still cope with the row

    def load(self) -> None:
        self._classifier  # noqa: B018 (this loads the weights)

    def score(self, nbests: Sequence[NBest]) -> list[Score]:
        """A row with a value that training never had gets no scores, and keeps its order."""
        candidates = candidates_of(nbests)
        readable = [each for each in candidates if each.source.input.for_listener]
        examples = ((dict(each.source.input.for_listener), each.text) for each in readable)
        found = {readable[at]: own[1] for at, own in classify(self._classifier, examples).items()}
        logprobs: list[Any] = list(map(found.get, candidates))
        return [Score(logprob, logprob or 0.0) for logprob in logprobs]

    @cached_property
    def _folder(self) -> ModelFolder:
        folder = ModelFolder.open(self.location)
        if _revision(folder) != self.revision:
            raise Failed(f"the model in {self.location} was replaced after this run began")
        return folder

    @cached_property
    def _codec(self) -> Codec:
        with self._folder.reading("its codec"):
            return Codec.model_validate(self._folder.manifest.codec)

    @cached_property
    def _reader(self) -> RowReader:
        return RowReader(self._codec, {})

    @cached_property
    def _classifier(self) -> SlotClassifier:
        part = self._folder.manifest.parts[_PART]
        with self._folder.reading("its listener"):
            model: Any = restore(part.kind, part.config, self._folder.weights(_PART), ())
        return SlotClassifier(self._codec, model.eval())


def _revision(folder: ModelFolder) -> str:
    manifest = folder.manifest
    return fingerprint([manifest.codec, manifest.parts[_PART].model_dump()])
