"""A file or folder named by a local path or a `pyarrow.fs` URI."""

import contextlib
import hashlib
import json
import os
import uuid
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from pyarrow import fs

from raygen.errors import Refused


@dataclass(frozen=True)
class Location:
    """Holds only its URI, so it can be sent to another process."""

    uri: str

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> Self:
        """Make a local path absolute, so that it means the same in every worker."""
        text = os.fspath(path).removeprefix("file://")
        return cls(text if "://" in text else str(Path(text).expanduser().absolute()))

    def __str__(self) -> str:
        """For messages and stored records: without a URI's options and credentials."""
        if self.is_local:
            return self.uri
        return f"{self.uri.partition('://')[0]}://{self.path}"

    def __truediv__(self, name: str) -> Self:
        base, mark, options = (self.uri, "", "") if self.is_local else self.uri.partition("?")
        return type(self)(f"{base.rstrip('/')}/{name}{mark}{options}")

    @property
    def is_local(self) -> bool:
        return "://" not in self.uri

    @property
    def path(self) -> str:
        """The path as `filesystem` takes it."""
        if self.is_local:
            return self.uri
        bucket, _, key = self.uri.partition("?")[0].partition("://")[2].partition("/")
        return f"{bucket.rpartition('@')[2]}/{key}".rstrip("/")

    @property
    def name(self) -> str:
        return Path(self.path).name

    @property
    def parent(self) -> Self:
        """The root, or a bucket, is its own parent."""
        if self.is_local:
            return type(self)(str(Path(self.uri).parent))
        base, mark, options = self.uri.partition("?")
        above = base.rstrip("/").rpartition("/")[0]
        return type(self)(above + mark + options) if "/" in self.path else self

    @property
    def filesystem(self) -> fs.FileSystem:
        if self.is_local:
            return fs.LocalFileSystem()
        base, mark, options = self.uri.partition("?")
        return _connect("/".join(base.split("/")[:3]) + mark + options)

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def children(self) -> list[Self]:
        """The folder's entries by name; none if it does not exist."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [self / name for name in sorted(entry.base_name for entry in found)]

    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def write_bytes(self, content: bytes) -> None:
        """Publish the file whole or not at all."""
        if not self.is_local:
            # An object appears only when its upload completes.
            with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                stream.write(content)
            return
        target = Path(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"_{target.name}.{uuid.uuid4().hex[:8]}.partial")
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_json(self, value: Any) -> None:
        self.write_bytes((json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())

    def delete(self) -> None:
        """Remove the file, or the folder and all in it, if it exists."""
        with contextlib.suppress(FileNotFoundError):
            if self.info().type == fs.FileType.Directory:
                self.filesystem.delete_dir(self.path)
            else:
                self.filesystem.delete_file(self.path)


def fingerprint(value: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@lru_cache(maxsize=16)
def _connect(bucket_uri: str) -> fs.FileSystem:
    try:
        return fs.FileSystem.from_uri(bucket_uri)[0]
    except (ValueError, NotImplementedError) as error:
        scheme = bucket_uri.partition("://")[0]
        raise Refused(f"cannot open this {scheme}:// URI: check its scheme and options") from error
