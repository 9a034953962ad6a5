"""A file or folder named by a local path, or by an s3:// or gs:// URI."""

import contextlib
import hashlib
import io
import json
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self, TypeVar
from urllib.parse import quote, unquote

from pyarrow import fs

from raygen.errors import Damaged, Refused
from raygen.redaction import LOGIN, has_credentials, redact, register_uris

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = 8  # for working on several files at once, since an object store answers slowly

_GOOGLE = ("gs", "gcs")
_SCHEMES = ("s3", *_GOOGLE)
# Paths are taken as typed, as the stores' own tools take them: `%20` is three characters, and `?`
# starts the options only before `name=`.
_URI = re.compile(
    r"(?P<scheme>[A-Za-z][\w+.-]*)://"
    rf"(?P<login>{LOGIN})?"
    r"(?P<path>.*?)/*"
    r"(?P<options>\?[\w-]+=.*)?",
    re.DOTALL,
)


@dataclass(frozen=True, repr=False)
class Location:
    """Holds only its URI, so it can be sent to another process."""

    uri: str

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> Self:
        """Make a local path absolute, so that it means the same in every worker."""
        text = os.fspath(path)
        register_uris(text)
        if text.startswith("file://"):
            text = unquote(text.removeprefix("file://"))
        if (given := cls(text)).is_local:
            if has_credentials(text):  # they would become the name of a folder
                raise Refused(f"{text} is not a valid URI: write it as s3://KEY:SECRET@bucket/path")
            # Path.expanduser raises on a name that only looks like a user's, such as `~old.csv`.
            return cls(str(Path(os.path.expanduser(text)).absolute()))  # noqa: PTH111
        return given._at(given.path)

    def __str__(self) -> str:
        """For messages and stored records: without a URI's options and credentials."""
        parts = self._parts
        return f"{parts['scheme']}://{parts['path']}" if parts else self.uri

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    def __truediv__(self, name: str) -> Self:
        return self._at(f"{self.path.rstrip('/')}/{name}")

    @property
    def _parts(self) -> dict[str, str]:
        match = _URI.fullmatch(self.uri)
        return match.groupdict("") if match else {}

    def _at(self, path: str) -> Self:
        """Another path on the same file system."""
        parts = self._parts
        if not parts:
            return type(self)(path)
        return type(self)(f"{parts['scheme']}://{parts['login']}{path}{parts['options']}")

    @property
    def is_local(self) -> bool:
        return not self._parts

    @property
    def path(self) -> str:
        """The path as `filesystem` takes it."""
        return self._parts.get("path", self.uri)

    @property
    def resolved(self) -> PurePosixPath:
        """For comparing locations: with links followed, and without a URI's options."""
        return PurePosixPath(Path(self.path).resolve() if self.is_local else str(self))

    @property
    def name(self) -> str:
        return Path(self.path).name

    @property
    def parent(self) -> Self:
        """The root, or a bucket, is its own parent."""
        return self._at(str(Path(self.path).parent)) if "/" in self.path else self

    @property
    def filesystem(self) -> fs.FileSystem:
        if self.is_local:
            return fs.LocalFileSystem()
        return _connect(self._at(self.path.partition("/")[0]))

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def children(self) -> list[Self]:
        """The folder's entries by name; none if it does not exist."""
        return [self / name for name in sorted(self.entries())]

    def entries(self) -> dict[str, bool]:
        """The name of each of the folder's entries, and whether it is a folder too."""
        # pyarrow lists a gs:// subfolder only if it has a marker object, which most have not.
        recursive = self._parts.get("scheme") in _GOOGLE
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        entries = {}
        for entry in self.filesystem.get_file_info(selector):
            below = entry.path[len(self.path) :].lstrip("/") if recursive else entry.base_name
            name, slash, _ = below.partition("/")
            entries[name] = bool(slash) or entry.type == fs.FileType.Directory
        return entries

    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def write_bytes(self, content: bytes) -> None:
        """Write the file atomically: readers see all of it or none."""
        if self.is_local:
            with self.writing() as file:
                file.write(content)
        else:
            self._upload(io.BytesIO(content))

    def _upload(self, file: IO[bytes]) -> None:
        def copy() -> None:
            with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                while chunk := file.read(2**25):
                    stream.flush()  # waits for earlier uploads, which would pile up in memory
                    stream.write(chunk)

        # An object appears when its stream is closed, even by Ctrl-C before the write.
        # Only the main thread is interrupted.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(copy).result()

    @contextlib.contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        """Like `write_bytes`, for content too large for memory. An exception leaves no file."""
        if not self.is_local:
            with tempfile.TemporaryFile() as file:
                yield file
                file.seek(0)
                self._upload(file)
            return
        target = Path(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"_{target.name}.{uuid.uuid4().hex[:8]}.partial")
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def read_json(self) -> Any:
        try:
            return json.loads(self.read_bytes())
        except ValueError as error:
            raise Damaged(f"{self} is damaged") from error

    def write_json(self, value: Any) -> None:
        text = json.dumps(redact(value), indent=2, ensure_ascii=False)
        self.write_bytes(f"{text}\n".encode())

    def delete(self) -> None:
        """Remove the file, or the folder and all in it, if it exists."""
        with contextlib.suppress(FileNotFoundError):
            if self.info().type == fs.FileType.Directory:
                self.filesystem.delete_dir(self.path)
            else:
                self.filesystem.delete_file(self.path)


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, for work that waits for a store or releases the GIL."""
    if len(items) < 2:
        return list(map(function, items))  # where Ctrl-C can interrupt it
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, items))


def fingerprint(value: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@lru_cache(maxsize=16)
def _connect(bucket: Location) -> fs.FileSystem:
    """pyarrow asks AWS for the bucket's region only if given neither a region nor an endpoint."""
    register_uris(bucket.uri)  # a worker receives locations without calling `Location.of`
    parts = bucket._parts
    if parts["scheme"] not in _SCHEMES:
        raise Refused(f"cannot open {bucket}: give a local path, or an s3:// or gs:// URI")
    keys = parts["login"].removesuffix("@").split(":", 1)
    login = parts["login"] and ":".join(quote(unquote(key), safe="") for key in keys) + "@"
    try:
        return fs.FileSystem.from_uri(bucket.uri.replace(parts["login"], login, 1))[0]
    except (ValueError, NotImplementedError):
        # pyarrow's message would repeat the URI, with any keys in it.
        raise Refused(f"cannot open {bucket}: check the bucket's name and the options") from None
    except OSError as error:
        raise Refused(f"cannot reach {bucket}: {error}") from None
