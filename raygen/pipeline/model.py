"""Train and tune what a job asks for, and publish it as the job's model folder."""

import hashlib
import logging

from raygen.cluster.connection.session import Cluster
from raygen.cluster.steps import Executor
from raygen.config import Job, System
from raygen.errors import Refused
from raygen.pipeline.datasets import require_present
from raygen.pipeline.teacher import taught
from raygen.storage.location import Location
from raygen.storage.manifest import format_for
from raygen.storage.model_folder import MANIFEST, ModelFolder, ModelManifest, Part
from raygen.tasks.known import TASKS
from raygen.tasks.records.grounding.support import SUPPORT_FILE, Support
from raygen.tasks.steps import CODEC_FILE, PART_FILE, WEIGHTS_FILE, WINNER_FILE, Step

log = logging.getLogger(__name__)

_BEAM_SETTINGS = ("beam_size", "length_penalty")


class ModelBuilder:
    def __init__(self, job: Job, cluster: Cluster, *, overwrite: bool = False) -> None:
        if job.data is None or job.output is None:
            raise Refused("this job has no `data` to train on")
        require_present(job.data)
        output = Location.of(job.output)
        self.job = taught(job, cluster, overwrite=overwrite)
        self.location = output / "model"
        self.plan = TASKS[job.task].plan(self.job)
        self.executor = Executor(output / "_steps", cluster, job.resources)
        self._task, self._shape = job.task, job.data.shape
        self._steps = {s.name: s.fingerprint for s in (*self.plan.parts.values(), self.plan.codec)}
        if not overwrite:
            self._refuse_to_replace()

    @property
    def finished(self) -> bool:
        return all(map(self.executor.finished, self._all_steps()))

    def train(self) -> ModelFolder:
        """Train the parts and write the model folder, with any tuning that is already finished."""
        self.executor.train(self.plan.parts.values())
        weights, parts = {}, {}
        for name, step in self.plan.parts.items():
            result = self.executor.run(step)
            weights[name] = (result / WEIGHTS_FILE).read_bytes()
            digest = hashlib.sha256(weights[name]).hexdigest()
            parts[name] = Part(**(result / PART_FILE).read_json(), sha256=digest)
        manifest = ModelManifest(
            format_version=format_for(self._shape),
            shape=self._shape,
            task=self._task,
            default=self.plan.default,
            systems={name: self._tuned(name) for name in self.plan.systems},
            parts=parts,
            codec=(self.executor.run(self.plan.codec) / CODEC_FILE).read_json(),
            steps=self._steps,
        )
        return ModelFolder.write(self.location, manifest, weights)

    def tune(self) -> ModelFolder:
        """Train and tune whatever is not finished yet, and write the model folder."""
        self.executor.train(self.plan.parts.values())
        for step in self.plan.searches.values():
            self.executor.run(step)
        return self.train()

    def support(self) -> Support | None:
        """How much of the training texts is supported by their rows, if the job measured it."""
        file = self.executor.run(self.plan.codec) / SUPPORT_FILE
        return Support.model_validate(file.read_json()) if file.exists() else None

    def _all_steps(self) -> list[Step]:
        return [*self.plan.parts.values(), *self.plan.searches.values()]

    def _tuned(self, name: str) -> System:
        system, search = self.plan.systems[name], self.plan.searches.get(name)
        changes = {}
        if compared_with := self.plan.follows.get(name):
            changes = self._tuned(compared_with).decode.model_dump(include=set(_BEAM_SETTINGS))
        elif search and (result := self.executor.finished(search)):
            changes = (result / WINNER_FILE).read_json()
        return system.model_copy(update={"decode": system.decode.updated(changes)})

    def _refuse_to_replace(self) -> None:
        if not (self.location / MANIFEST).exists():
            return
        steps = ModelFolder.open(self.location).manifest.steps
        if changed := [name for name, made in steps.items() if self._steps.get(name) != made]:
            raise Refused(
                f"{self.location} holds a model made from other data or settings (it differs in: "
                f"{', '.join(changed)}); add --overwrite to replace it, or choose another output"
            )
