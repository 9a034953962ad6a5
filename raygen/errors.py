"""Errors meant for the user: a message that names the cause, and an exit status."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

from raygen.redaction import for_display, redact

_EXTRAS = {"pretrained": ("transformers", "peft")}


class Failed(Exception):
    """The work began and could not be finished."""

    exit_status = 1

    def __str__(self) -> str:
        return for_display(super().__str__())


class Refused(Failed):
    """The request is wrong, and nothing was started."""

    exit_status = 2


class Damaged(Refused, ValueError):
    """A file that raygen wrote can no longer be read."""


class TooManyBadRows(Failed):
    """Every row was written, but more of them failed than was allowed."""

    exit_status = 3


class BadRow(Exception):
    """One row cannot be written. It gets status `error`, and the others go on."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The second half of a message about an unknown name."""
    options = list(known)
    if nearest := get_close_matches(name, options, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"choose from {', '.join(options)}"


def require_extra(extra: str) -> None:
    if not all(map(find_spec, _EXTRAS[extra])):
        raise Refused(
            f'this needs the {extra} extra: in a clone of raygen, pip install ".[{extra}]"'
        )


def plain(error: BaseException) -> str:
    """An error as one line, with its type first unless its message was written for the user."""
    message = " ".join(redact(str(error)).split())
    if isinstance(error, Failed | BadRow):
        return message
    return ": ".join(filter(None, [type(error).__name__, message]))
