"""Reading the versioned JSON file that describes a model folder or an output folder."""

from typing import TypeVar

from pydantic import BaseModel

from raygen.config import TableShape
from raygen.errors import Refused
from raygen.storage.location import Location

NEWEST_FORMAT = 5

Manifest = TypeVar("Manifest", bound=BaseModel)


def format_for(shape: TableShape | None, *, has_student: bool = False, task: str = "") -> int:
    """The oldest format that can describe a folder, so that as many releases as possible open it.

    Format 3 adds variants and pairs, which an earlier release would take for ordinary rows.
    Format 4, which only model folders have, adds a student. Format 5 is that of a model of entity
    lists, which has a maxout readout and exemplars.
    """
    if task == "entities":
        return 5
    if has_student:
        return 4
    return 2 if shape is None or shape.is_flat else 3


def read_manifest(kind: type[Manifest], file: Location, folder: Location, advice: str) -> Manifest:
    """Refuses a newer format, and a damaged file."""
    try:
        content = file.read_json()
        if content["format_version"] > NEWEST_FORMAT:
            raise Refused(f"{folder} was written by a newer raygen: upgrade to open it")
        return kind.model_validate(content)
    except (ValueError, KeyError, TypeError) as error:
        raise Refused(f"{file} is damaged: {advice}") from error
