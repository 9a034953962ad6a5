"""The model folder: `systems.json`, and safetensors under `parts/NAME/`.

Weights are named by their digest and `systems.json` is written last, so a reader finds the old
model or the new one, whole, even on a store that cannot rename.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ValidationError, model_validator

from raygen.config import System
from raygen.errors import Failed, Refused
from raygen.storage.location import Location, fingerprint

FORMAT_VERSION = 2
MANIFEST = "systems.json"

_OURS = re.compile(r"[0-9a-f]{16}\.safetensors")


class Part(BaseModel):
    """One trained model."""

    kind: str
    config: dict[str, Any]
    sha256: str


class ModelManifest(BaseModel):
    format_version: int = FORMAT_VERSION
    task: str
    default: str
    systems: dict[str, System]
    parts: dict[str, Part]
    codec: dict[str, Any]  # the task's own way from rows to ids and back
    steps: dict[str, str] = {}  # the fingerprint of each step that went into the folder

    @model_validator(mode="after")
    def _be_whole(self) -> Self:
        needed = {name for system in self.systems.values() for name in system.parts.values()}
        if self.default not in self.systems or needed - self.parts.keys():
            raise ValueError("a system or a part is missing")
        return self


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
        try:
            content = (location / MANIFEST).read_json()
            if content["format_version"] > FORMAT_VERSION:
                raise Refused(f"{location} was written by a newer raygen: upgrade to open it")
            return cls(location, ModelManifest.model_validate(content))
        except (ValueError, KeyError, TypeError, ValidationError) as error:
            raise Refused(f"{location / MANIFEST} is damaged") from error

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
            stale = [file for file in files if _OURS.fullmatch(file.name) and file not in current]
            for file in stale:
                file.delete()
            if stale and not part.children():
                part.delete()
        return folder

    def fingerprint(self, system: System) -> str:
        """Identifies all that `system` takes from this folder, wherever the folder lies."""
        parts = {
            role: self.manifest.parts[name].model_dump() for role, name in system.parts.items()
        }
        return fingerprint([self.manifest.task, self.manifest.codec, parts])

    @contextmanager
    def reading(self, what: str) -> Iterator[None]:
        """Around making something of the manifest, which has no checksum of its own."""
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
