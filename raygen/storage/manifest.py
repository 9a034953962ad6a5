"""Reading the versioned JSON file that describes a model folder or an output folder."""

from typing import TypeVar

from pydantic import BaseModel

from raygen.errors import Refused
from raygen.storage.location import Location

Manifest = TypeVar("Manifest", bound=BaseModel)


def read_manifest(kind: type[Manifest], file: Location, folder: Location, advice: str) -> Manifest:
    """Refuses a format newer than the default `format_version` of `kind`, and a damaged file."""
    try:
        content = file.read_json()
        if content["format_version"] > kind.model_fields["format_version"].default:
            raise Refused(f"{folder} was written by a newer raygen: upgrade to open it")
        return kind.model_validate(content)
    except (ValueError, KeyError, TypeError) as error:
        raise Refused(f"{file} is damaged: {advice}") from error
