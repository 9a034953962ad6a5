"""A file that carries its own SHA-256.

Parquet's page checksums leave out the page headers and the footer, which has the columns' names
and types and raygen's counts. Arrow's stream format has no checksums at all.
"""

import hashlib

_LABEL = b"raygen-sha256:"
_DIGITS = 64

BLANK = _LABEL + b"0" * _DIGITS  # put in a file, after all of its data, for `sign` to fill in


def sign(content: bytes) -> bytes:
    """Fill in the digest, which covers every byte but its own digits."""
    before, label, rest = content.rpartition(_LABEL)
    after = rest[_DIGITS:]
    return before + label + hashlib.sha256(before + after).hexdigest().encode() + after


def is_signed(content: bytes) -> bool:
    return _LABEL in content


def is_intact(content: bytes) -> bool:
    return is_signed(content) and sign(content) == content
