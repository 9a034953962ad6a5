"""Count the distinct wordings in an output. Texts that differ only in copied values share one.

Each part's footer has a digest of each row's wording, so the count survives resuming and reuse.
"""

import base64
import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from raygen.storage.output_folder import OutputFolder

WORDING = "wording"  # the key of its digest in a row's result, and of the digests in a footer

_NONE = 0  # the digest for a row that raygen wrote no text for
_DIGESTS = np.dtype("<i8")


def digest(wording: str | None) -> int:
    if not wording:
        return _NONE
    return int.from_bytes(hashlib.blake2b(wording.encode(), digest_size=8).digest(), signed=True)


def as_notes(results: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    digests = np.array([result.get(WORDING, _NONE) for result in results], _DIGESTS)
    return {WORDING: base64.b64encode(digests.tobytes()).decode()}


def read_digests(folder: OutputFolder, index: int) -> list[int]:
    """One for each row of a part. A part that has none is counted by its texts."""
    _, notes = folder.read_footer(index)
    if WORDING in notes:
        return list(np.frombuffer(base64.b64decode(notes[WORDING]), _DIGESTS).tolist())
    return list(map(digest, folder.read_part(index, ["generated_text"])[0].to_pylist()))


def count_wordings(folder: OutputFolder) -> tuple[int, float]:
    """The number of distinct wordings, and the commonest one's share of the texts."""
    with closing(sqlite3.connect("")) as counts:  # on disk, so memory use stays bounded
        counts.execute("CREATE TABLE wordings (digest INTEGER PRIMARY KEY, texts INTEGER)")
        for index in folder.published():
            counts.executemany(
                "INSERT INTO wordings VALUES (?, ?) "
                "ON CONFLICT (digest) DO UPDATE SET texts = texts + excluded.texts",
                Counter(filter(None, read_digests(folder, index))).items(),
            )
        query = "SELECT COUNT(*), MAX(texts), SUM(texts) FROM wordings"
        distinct, commonest, texts = counts.execute(query).fetchone()
    return distinct, commonest / texts if texts else 0.0
