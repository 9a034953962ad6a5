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
from raygen.tasks.distillation import TRIAL_FILE, StudentTrial
from raygen.tasks.known import TASKS
from raygen.tasks.records.grounding.support import SUPPORT_FILE, Support
from raygen.tasks.steps import CODEC_FILE, PART_FILE, SHARDS, WEIGHTS_FILE, Step, tuned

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
        if not overwrite and (changed := self._differences(self.location)):
            raise Refused(
                f"{self.location} holds a model made from other data or settings (it differs in: "
                f"{', '.join(changed)}); add --overwrite to replace it, or choose another output"
            )

    def finished(self, *, tuning: bool = True) -> bool:
        steps: list[Step] = [*self.plan.parts.values(), self.plan.codec]
        if tuning:
            steps += self.plan.searches.values()
            steps += [self.plan.distillation.trial] if self.plan.distillation else []
        return all(map(self.executor.finished, steps))

    def could_replace(self, model: Location) -> bool:
        """Whether there is no model in that folder, or only one that these steps made."""
        return not self._differences(model)

    def train(self) -> ModelFolder:
        """Train the parts and write the model folder, with any later step that is finished."""
        self.executor.train(self.plan.parts.values())
        steps, systems = dict(self.plan.parts), {n: self._tuned(n) for n in self.plan.systems}
        distillation, trial = self.plan.distillation, self.student_trial()
        if distillation and trial and trial.passed:
            name = distillation.student.name
            steps[name] = distillation.student
            systems[distillation.system] = systems[distillation.system].with_student(name)
        weights, parts = {}, {}
        for name, step in steps.items():
            result = self.executor.run(step)
            weights[name] = (result / WEIGHTS_FILE).read_bytes()
            digest = hashlib.sha256(weights[name]).hexdigest()
            parts[name] = Part(**(result / PART_FILE).read_json(), sha256=digest)
        has_student = bool(trial and trial.passed)
        manifest = ModelManifest(
            format_version=format_for(self._shape, has_student=has_student, task=self._task),
            shape=self._shape,
            task=self._task,
            default=self.plan.default,
            systems=systems,
            parts=parts,
            codec=(self.executor.run(self.plan.codec) / CODEC_FILE).read_json(),
            steps=self._steps,
        )
        return ModelFolder.write(self.location, manifest, weights)

    def tune(self) -> ModelFolder:
        """Train, tune and distil whatever is not finished yet, and write the model folder."""
        self.executor.train(self.plan.parts.values())
        for step in self.plan.searches.values():
            self.executor.run(step)
        if self.plan.distillation:
            self.executor.run(self.plan.distillation.trial)
            log.info("%s", self.student_trial())
        return self.train()

    def student_trial(self) -> StudentTrial | None:
        result = self.plan.distillation and self.executor.finished(self.plan.distillation.trial)
        if not result:
            return None
        return StudentTrial.model_validate((result / SHARDS / TRIAL_FILE).read_json())

    def support(self) -> Support | None:
        """How much of the training texts is supported by their rows, if the job measured it."""
        file = self.executor.run(self.plan.codec) / SUPPORT_FILE
        return Support.model_validate(file.read_json()) if file.exists() else None

    def _tuned(self, name: str) -> System:
        system, search = self.plan.systems[name], self.plan.searches.get(name)
        if compared_with := self.plan.follows.get(name):
            followed = self._tuned(compared_with).decode
            return system.with_decode(followed.model_dump(include=set(_BEAM_SETTINGS)))
        result = search and self.executor.finished(search)
        return tuned(system, result) if result else system

    def _differences(self, model: Location) -> list[str]:
        steps = ModelFolder.open(model).manifest.steps if (model / MANIFEST).exists() else {}
        return [name for name, made in steps.items() if self._steps.get(name) != made]
