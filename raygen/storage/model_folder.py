"""The model folder: `systems.json`, and safetensors under `parts/NAME/`.

Weights are named by their digest and `systems.json` is written last, so a reader finds the old
model or the new one, whole, even on a store that cannot rename.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, model_validator

from raygen.config import System, TableShape
from raygen.errors import Failed, Refused
from raygen.storage.location import Location, fingerprint
from raygen.storage.manifest import read_manifest

MANIFEST = "systems.json"

_WEIGHTS_NAME = re.compile(r"[0-9a-f]{16}\.safetensors")


class Part(BaseModel):
    """One trained model."""

    kind: str
    config: dict[str, Any]
    sha256: str


class ModelManifest(BaseModel):
    format_version: int
    task: str
    default: str
    systems: dict[str, System]
    parts: dict[str, Part]
    codec: dict[str, Any]  # how the task turns rows into token ids, and ids into text
    steps: dict[str, str] = {}  # the fingerprint of each step that went into the folder
    shape: TableShape = TableShape()  # of the training table, and so of the tables to write for

    @model_validator(mode="after")
    def _require_all_parts(self) -> Self:
        needed = {name for system in self.systems.values() for name in system.parts.values()}
        if self.default not in self.systems or needed - self.parts.keys():
            raise ValueError("a system or a part is missing")
        return self


def trained_shape(locations: Iterable[Location]) -> TableShape:
    """The shape of the tables that a model reads. A model without a folder reads flat ones."""
    folders = (ModelFolder.open(each) for each in locations if (each / MANIFEST).exists())
    return next((folder.manifest.shape for folder in folders), TableShape())


@dataclass(frozen=True)
class ModelFolder:
    location: Location
    manifest: ModelManifest

    @classmethod
    def open(cls, location: Location) -> Self:
        if not (location / MANIFEST).exists():
            nested = (location / "model" / MANIFEST).exists()
            hint = f"did you mean {location / 'model'}?" if nested else f"it has no {MANIFEST}"
            raise Refused(f"{location} is not a model folder: {hint}")
        advice = "copy the model again, or run its job again"
        return cls(location, read_manifest(ModelManifest, location / MANIFEST, location, advice))

    @classmethod
    def write(
        cls, location: Location, manifest: ModelManifest, weights: Mapping[str, bytes]
    ) -> Self:
        folder = cls(location, manifest)
        for name, content in weights.items():
            folder._weights_file(name).write_bytes(content)
        (location / MANIFEST).write_json(manifest.model_dump(mode="json", by_alias=True))
        current = {folder._weights_file(name) for name in manifest.parts}
        for part in (location / "parts").children():
            files = [] if part.info().is_file else part.children()
            stale = [
                file for file in files if _WEIGHTS_NAME.fullmatch(file.name) and file not in current
            ]
            for file in stale:
                file.delete()
            if stale and not part.children():
                part.delete()
        return folder

    def fingerprint(self, system: System) -> str:
        """A digest of everything that `system` uses in this folder, independent of its path."""
        parts = {
            role: self.manifest.parts[name].model_dump() for role, name in system.parts.items()
        }
        return fingerprint([self.manifest.task, self.manifest.codec, parts])

    @contextmanager
    def reading(self, what: str) -> Iterator[None]:
        """Report an error in using the manifest as damage, since the manifest has no checksum."""
        try:
            yield
        except (ValueError, KeyError, TypeError, RuntimeError) as error:
            raise Refused(f"{self.location} is damaged: {what} cannot be read") from error

    def weights(self, part: str) -> bytes:
        file = self._weights_file(part)
        if not file.exists():
            raise Failed(f"{file} is missing: the model is damaged, or was replaced during the run")
        content = file.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.manifest.parts[part].sha256:
            raise Failed(f"{file} is damaged: it does not match its checksum")
        return content

    def _weights_file(self, part: str) -> Location:
        digest = self.manifest.parts[part].sha256
        return self.location / "parts" / part / f"{digest[:16]}.safetensors"
