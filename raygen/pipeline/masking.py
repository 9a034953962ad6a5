"""Part (b) of Figure 2 in Shen et al. 2019: coverage when the distractor lacks one attribute."""

import logging
from typing import Any

import pyarrow as pa

from raygen.errors import Refused
from raygen.generation.inline import InlineWriter
from raygen.metrics import coverage
from raygen.pipeline.evaluate.columns import records_of
from raygen.storage.location import Location
from raygen.storage.model_folder import ModelFolder
from raygen.storage.output_folder import OutputFolder
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.systems import open_system
from raygen.text.words import is_yes_or_no

log = logging.getLogger(__name__)

_MOST_INPUTS = 1000
_MOST_ATTRIBUTES = 12


def masked_coverage(
    model: ModelFolder, generated: dict[str, Location], scratch: Location
) -> dict[str, dict[str, float]]:
    """Base first, and then each mask. Only raygen's own speakers are quick enough for this."""
    manifest = model.manifest
    name = next((n for n in generated if manifest.systems[n].method == "distractor"), None)
    if manifest.task != "records" or name is None:
        return {}
    if not manifest.parts[manifest.systems[name].parts["speaker"]].kind.endswith("-speaker"):
        return {}
    folder = OutputFolder(generated[name])
    if (made := folder.manifest()) is None:
        raise Refused(f"{folder.location} is not an output folder")
    saved = scratch / f"masked-{made.origin.fingerprint()}.json"
    if not saved.exists():
        log.info("masking each attribute in turn, for the report")
        table = folder.read_rows(_MOST_INPUTS, list(made.columns.values()))
        saved.write_json(_measure(model, name, table.rename_columns(list(made.columns))))
    found: dict[str, dict[str, float]] = saved.read_json()
    return found


def _measure(model: ModelFolder, system: str, table: pa.Table) -> dict[str, dict[str, float]]:
    codec = Codec.model_validate(model.manifest.codec)
    values = [record.values for record in records_of(table, table.column_names)]
    left_out = {ACT, *codec.ignored, *codec.subject[:1]}
    masked = [each for each in codec.attributes if each.name not in left_out][:_MOST_ATTRIBUTES]
    # No text says a yes or no word for word.
    shown = [each.name for each in masked if not is_yes_or_no(each.commonest)]

    def measure(**changes: Any) -> dict[str, float]:
        writer = InlineWriter(open_system(model.location.uri, system=system, **changes), "cpu")
        texts = [row["generated_text"] or "" for row in writer.write_rows(table.to_pylist())]
        shares = coverage(values, texts)
        return {name: shares[name] for name in shown if name in shares}

    if not (base := measure(method="base")):
        return {}
    return {"base": base} | {
        f"without {each.name}": measure(decode={"distractor": f"mask:{each.name}"})
        for each in masked
    }
