"""A server's replies, what they cost, and the folder that keeps them until their rows are done."""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from raygen.storage.location import Location

Usage = Counter[str]  # requests, prompt_tokens and completion_tokens


def total_tokens(usage: Usage) -> int:
    return usage["prompt_tokens"] + usage["completion_tokens"]


def describe(usage: Mapping[str, int]) -> str:
    counts = Counter(usage)
    return (
        f"{counts['requests']:,} requests, {counts['prompt_tokens']:,} prompt tokens and "
        f"{counts['completion_tokens']:,} completion tokens"
    )


class Choice(BaseModel):
    text: str = ""
    problem: str | None = None  # why the text is incomplete, or why there is none


class Reply(BaseModel):
    choices: list[Choice]
    usage: dict[str, int] = {}


class ReplyFolder:
    """One file for each reply, written as it arrives, so that a kill loses none that was paid for.

    Object stores cannot append to a file, which rules out a single log.
    """

    def __init__(self, location: Location) -> None:
        self._location = location
        files = location.children()
        self._replies: dict[str, Reply] = {}
        with ThreadPoolExecutor(8) as pool:  # an object store answers slowly
            for file, content in zip(files, pool.map(Location.read_bytes, files), strict=True):
                with suppress(ValidationError):  # it was being written, and so was still in flight
                    self._replies[file.name] = Reply.model_validate_json(content)

    @property
    def usage(self) -> Usage:
        return sum((Counter(reply.usage) for reply in self._replies.values()), Usage())

    def find(self, key: str) -> Reply | None:
        return self._replies.get(key)

    def keep(self, key: str, reply: Reply) -> None:
        # Not `write_bytes`, whose wait for the disk would delay the next request.
        path, filesystem = (self._location / key).path, self._location.filesystem
        if self._location.is_local and not self._replies:
            filesystem.create_dir(self._location.path)
        with filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(reply.model_dump_json().encode())
        self._replies[key] = reply

    def delete(self) -> None:
        self._location.delete()
