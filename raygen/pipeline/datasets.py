"""The public data sets that the shipped jobs use, from their makers' repositories."""

import json
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from raygen.config import Data
from raygen.errors import Failed, Refused, suggest
from raygen.storage.location import Location
from raygen.storage.tables.files import find_files


@dataclass(frozen=True)
class DataSet:
    terms: str
    url: str | None = None  # of the data set's folder, pinned to one commit
    sha256: dict[str, str] = field(default_factory=dict)  # by file
    elsewhere: str | None = None  # instructions for a data set that raygen cannot download


def find(name: str) -> DataSet:
    known = json.loads((files(__package__) / "datasets.json").read_text(encoding="utf-8"))
    if name not in known:
        raise Refused(f"there is no data set {name!r}; {suggest(name, known)}")
    return DataSet(**known[name])


def download(wanted: DataSet, folder: Path, mirror: str | None = None) -> list[Path]:
    """Download the missing files. An existing file with other content is never replaced."""
    import pooch

    if wanted.url is None:
        raise Refused(f"raygen cannot download this data set. {wanted.elsewhere}")
    for name, digest in wanted.sha256.items():
        if (folder / name).exists() and pooch.file_hash(str(folder / name)) != digest:
            raise Refused(f"{folder / name} has other content: move it, or choose another folder")
    pooch.get_logger().setLevel("WARNING")
    base = (mirror or wanted.url).rstrip("/")
    for name, digest in wanted.sha256.items():
        try:
            pooch.retrieve(f"{base}/{name}", f"sha256:{digest}", name, folder)
        except ValueError as error:
            raise Failed(f"{base}/{name} does not match its SHA-256, and was not kept") from error
        except OSError as error:
            raise Failed(f"cannot download {base}/{name}: {error}") from error
    return [folder / name for name in wanted.sha256]


def require_present(data: Data) -> None:
    """If a job names its data set and a file is missing, refuse it and say how to get the data."""
    for path in filter(None, [data.train, data.dev, data.test]) if data.dataset else ():
        try:
            find_files(Location.of(path))
        except Refused as error:
            command = f"Get it with: raygen datasets get {data.dataset} {Location.of(data.root)}"
            raise Refused(f"{error}. {find(data.dataset or '').elsewhere or command}") from error
