"""A user's own model class, named as `module:Name`."""

import hashlib
import inspect
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from torch import nn

from raygen.errors import Refused


def import_class(name: str) -> Any:
    """Importing runs code, so `name` must come from the user, and never from a model folder."""
    module, _, attribute = name.partition(":")
    try:
        found = getattr(import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise Refused(
            f"cannot import the class {name}: {error}. Write it as module:Name, and install the "
            "module or put its folder on PYTHONPATH"
        ) from error
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise Refused(f"{name} is not a subclass of torch.nn.Module")
    return found


def source_digest(name: str) -> str:
    """A hash of the class's source file, so that weights are not reused once its code changes."""
    return hashlib.sha256(Path(inspect.getfile(import_class(name))).read_bytes()).hexdigest()


def name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def find_class(name: str, trusted: Sequence[str]) -> Any:
    """The class that a model folder names, if the user has named it too."""
    for found in map(import_class, trusted):
        if name_of(found) == name:
            return found
    raise Refused(
        f"this model is of the class {name!r}, and a model folder alone runs no code: "
        "if you trust that class, name it with --class (in Python, `classes`)"
    )
