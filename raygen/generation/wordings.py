"""Count the distinct wordings in an output. Texts that differ only in copied values share one.

Each part's footer has a digest of each row's wording, so the count survives resuming and reuse.
"""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


def digests_in(notes: Mapping[str, Any], folder: OutputFolder, index: int) -> NDArray[np.int64]:
    """One for each row of a part. A part whose notes have none is counted by its texts."""
    if WORDING in notes:
        return np.frombuffer(base64.b64decode(notes[WORDING]), _DIGESTS)
    texts = folder.read_part(index, ["generated_text"])[0].to_pylist()
    return np.array(list(map(digest, texts)), _DIGESTS)
