"""Cut METEOR's table of 5 million paraphrases down to those that some references can use.

Loading the whole table is nearly all of METEOR's start. A paraphrase only matches if one of its two
phrases is in a reference, so the scores stay the same.
"""

import gzip
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raygen.metrics import java

_TABLE = "meteor/data/paraphrase-en.gz"
_LINES = 3  # of an entry: a probability and two phrases
_LONGEST_PHRASE = 7  # words
_BLOCK_BYTES = 1 << 25


def write_paraphrases(references: Iterable[str], file: IO[bytes]) -> None:
    """Write the table's entries for these references, in its own order and format."""
    phrases = pa.array(_phrases(references), pa.binary())
    with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=0) as table:
        for block, starts in _blocks():
            is_found = pc.is_in(_pieces(block, starts), phrases).to_numpy(zero_copy_only=False)
            is_usable = is_found[1::_LINES] | is_found[2::_LINES]
            table.write(b"".join(_pieces(block, starts[::_LINES]).filter(is_usable).to_pylist()))
    file.flush()


def _phrases(references: Iterable[str]) -> set[bytes]:
    """Each as a line of the table. METEOR splits words further before it looks them up."""
    normaliser = java.command(java.METEOR, "edu.cmu.meteor.util.Normalizer", "en", "true")
    normalised = java.run("METEOR's normaliser", normaliser, "\n".join(references) + "\n")
    return {
        b" ".join(words[start : start + length]) + b"\n"
        for words in map(bytes.split, normalised.lower().splitlines())
        for length in range(1, _LONGEST_PHRASE + 1)
        for start in range(len(words) - length + 1)
    }


def _blocks() -> Iterator[tuple[bytes, NDArray[np.int32]]]:
    """Some whole entries at a time, with where each of their lines starts and the last one ends."""
    with pa.input_stream(java.path(_TABLE)) as table:
        rest = b""
        while more := table.read(_BLOCK_BYTES):
            block = rest + more
            ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
            starts = np.append(0, ends[: len(ends) // _LINES * _LINES]).astype(np.int32)
            yield block, starts
            rest = block[starts[-1] :]


def _pieces(block: bytes, starts: NDArray[np.int32]) -> pa.Array:
    """The block cut at `starts`, without a copy."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(starts)), pa.py_buffer(block)]
    return pa.Array.from_buffers(pa.binary(), len(starts) - 1, buffers)
