"""Part (b) of Figure 2 in Shen et al. 2019: coverage when the distractor lacks one attribute."""

import logging
from typing import Any

from raygen.errors import Refused
from raygen.generation.inline import InlineWriter
from raygen.metrics import coverage
from raygen.pipeline.evaluate.columns import records_of
from raygen.storage.location import Location, fingerprint
from raygen.storage.model_folder import ModelFolder
from raygen.storage.output_folder import OutputFolder
from raygen.tasks.records.codec import Codec
from raygen.tasks.systems import open_system

log = logging.getLogger(__name__)

_MOST_INPUTS = 1000
_MOST_ATTRIBUTES = 12


def masked_coverage(
    model: ModelFolder, generated: dict[str, Location], scratch: Location
) -> dict[str, dict[str, float]]:
    """By the attribute that is masked. Only for raygen's own speakers, which are quick enough."""
    manifest = model.manifest
    name = next((n for n in generated if manifest.systems[n].method == "distractor"), None)
    if manifest.task != "records" or name is None:
        return {}
    if not manifest.parts[manifest.systems[name].parts["speaker"]].kind.endswith("-speaker"):
        return {}
    folder = OutputFolder(generated[name])
    if (made := folder.manifest()) is None:
        raise Refused(f"{folder.location} is not an output folder")
    saved = scratch / f"masked-{fingerprint(made.origin.model_dump())}.json"
    if not saved.exists():
        log.info("masking each attribute in turn, for the report")
        saved.write_json(_measure(model, name, folder, list(made.columns.values())))
    found: dict[str, dict[str, float]] = saved.read_json()
    return found


def _measure(model: ModelFolder, system: str, folder: OutputFolder, columns: list[str]) -> Any:
    table = folder.read_rows(_MOST_INPUTS, columns)
    table = table.rename_columns([name.removeprefix("input_") for name in columns])
    values = [record.values for record in records_of(table, table.column_names)]
    codec, found = Codec.model_validate(model.manifest.codec), {}
    worded = [a.name for a in codec.attributes if not a.copied and a.name not in codec.ignored]
    for name in worded[:_MOST_ATTRIBUTES]:
        spec = open_system(model.location.uri, system=system, decode={"distractor": f"mask:{name}"})
        writer = InlineWriter(spec, "cpu")
        texts = writer.write(table, writer.layout(table))["generated_text"].to_pylist()
        found[name] = coverage(values, [text or "" for text in texts])
    return found
