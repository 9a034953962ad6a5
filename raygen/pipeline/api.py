"""The Python API, which `raygen` itself exports."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from raygen.cluster.connection.session import Cluster
from raygen.config import Decode, job_from, load_job
from raygen.decoding.texts import Checker
from raygen.errors import Refused
from raygen.generation.inline import InlineWriter
from raygen.methods import Method
from raygen.metrics.text import as_list
from raygen.pipeline import job as jobs
from raygen.redaction import register_uris
from raygen.storage.location import Location
from raygen.tasks.systems import open_system
from raygen.tasks.writer import WriterSpec

if TYPE_CHECKING:
    import ray.data


class Model:
    """One system of a model, with its settings. `load` makes one."""

    def __init__(self, spec: WriterSpec, device: str) -> None:
        self._spec, self._device = spec, device

    def generate(self, rows: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """One output row for each row, in order. Runs in this process, and starts no Ray.

        A row that cannot be written has status `error`. Raises `Refused` if the columns do not
        suit the model.
        """
        listed: list[Any] = [rows] if isinstance(rows, str) else list(rows)
        return self._inline.write_rows(listed) if listed else []

    def apply(
        self, dataset: "ray.data.Dataset", *, workers: int = 1, gpus: float = 0
    ) -> "ray.data.Dataset":
        """`dataset` with the output columns added, lazily. Each worker holds a CPU and `gpus`."""
        from raygen.cluster.data.dataset import apply

        if workers > 1 and getattr(self._spec, "endpoint", None):
            raise Refused(
                "each worker would have its own limit and budget at the server: keep one worker, "
                "and raise `concurrency`"
            )
        return apply(self._spec, dataset, workers, gpus)

    @cached_property
    def _inline(self) -> InlineWriter:
        return InlineWriter(self._spec, self._device)


def load(
    model: str | PathLike[str] | Location,
    *,
    system: str | None = None,
    method: str | Method | None = None,
    decode: Mapping[str, Any] | None = None,
    attributes: Sequence[str] | None = None,
    device: str = "cpu",
    classes: Sequence[str] = (),
    checkers: Sequence[Checker] = (),
) -> Model:
    """Open a model folder, `hf:NAME` or `openai:NAME`. Weights are read when they are first needed.

    `decode` changes settings, keyed as in a job file. `classes` names, as `module:Name`, any
    classes of your own that the model was trained with. `method` may be an instance of your own
    subclass of `Method`, and `checkers` judge each text beside the task's own check.
    `attributes` are the columns that a language model is to state.
    """
    changes = Decode.parse(dict(decode or {}), source="decode").given()
    name = model.uri if isinstance(model, Location) else fspath(model)
    register_uris(name)
    spec = open_system(
        name,
        system=system,
        method=method,
        decode=changes,
        attributes=None if attributes is None else as_list(attributes),
        classes=as_list(classes),
        checkers=tuple(checkers),
    )
    return Model(spec, device)


def run(
    job: str | PathLike[str] | Mapping[str, Any],
    overrides: Sequence[str] = (),
    *,
    overwrite: bool = False,
    address: str | None = None,
) -> jobs.Result:
    """Run a job file, or a mapping of its keys, as `raygen run` does.

    `overrides` are as for `--set`. If Ray is running in this process already, that one is used.
    """
    overrides = as_list(overrides)
    if isinstance(job, Mapping):
        parsed = job_from(job, Path.cwd(), overrides)
    else:
        parsed = load_job(Path(job), overrides)
    with Cluster(address) as cluster:
        return jobs.run(parsed, cluster, overwrite=overwrite)
