"""Run each step once. The result of a finished step is found by its name and fingerprint."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence

from raygen.cluster.connection.session import Cluster
from raygen.config import Resources
from raygen.storage import lease
from raygen.storage.location import Location
from raygen.tasks.steps import Compute, Map, Results, Step, Train, Tuning

log = logging.getLogger(__name__)

_MARKER = "_FINISHED"
_LEASES = "_leases"


class Executor:
    """Ray Train and Tune take seconds to import, so they are imported only when a step runs."""

    def __init__(self, folder: Location, cluster: Cluster, resources: Resources) -> None:
        self._folder = folder
        self._cluster = cluster
        self._resources = resources
        self._done: set[Location] = set()

    def finished(self, step: Step) -> Location | None:
        folder = self._result(step)
        return folder if (folder / _MARKER).exists() else None

    def run(self, step: Step) -> Location:
        """Run what `step` needs and then `step`, each unless finished, and return its result."""
        self._run_together([step])
        return self._result(step)

    def train(self, parts: Collection[Train]) -> None:
        """Like `run` for each part, but those that do not depend on each other run side by side."""
        for group in training_rounds(parts):
            self._run_together(group)

    def _run_together(self, group: Sequence[Step]) -> None:
        steps = [step for step in group if self._result(step) not in self._done]
        for step in steps:
            self._needs(step)
            if self.finished(step):
                log.info("%s: reusing the result of an earlier run", step.name)
        if not all(map(self.finished, steps)):
            with lease.hold(self._folder / _LEASES, self._folder.parent):
                # Checked again, since another run may have finished some a moment ago.
                steps = [step for step in steps if not self.finished(step)]
                if parts := [step for step in steps if isinstance(step, Train)]:
                    self._train(parts, sharing=len(group))
                for step in steps:
                    if not isinstance(step, Train):
                        self._execute(step, self._needs(step), self._result(step))
                    (self._result(step) / _MARKER).write_bytes(b"")
        self._done.update(map(self._result, group))

    def _needs(self, step: Step) -> Results:
        return {need.name: self.run(need) for need in step.needs}

    def _result(self, step: Step) -> Location:
        return self._folder / f"{step.name}-{step.fingerprint}"

    def _execute(self, step: Step, needs: Results, folder: Location) -> None:
        if isinstance(step, Compute):
            log.info("%s: running", step.name)
            folder.delete()  # whatever an interrupted attempt left
            step.run(needs, folder)
        elif isinstance(step, Map):
            from raygen.cluster.data.mapping import map_shards

            map_shards(step, needs, folder, self._cluster, self._resources)
        else:
            from raygen.cluster.tuning.search import search_decoding

            assert isinstance(step, Tuning)
            search_decoding(step, needs, folder, self._cluster, self._resources.tune)

    def _train(self, steps: Sequence[Train], sharing: int) -> None:
        """`sharing` counts the finished parts too, so that a resumed part keeps its workers."""
        from raygen.cluster.training.train import PartTraining, share_workers, train
        from raygen.cluster.tuning.search import search_training

        parts = []
        for step in steps:
            needs, folder, settings = self._needs(step), self._result(step), step.settings
            if step.space:
                settings = search_training(step, needs, folder, self._cluster, self._resources.tune)
            parts.append(PartTraining(step, settings, needs, folder))
        train(parts, self._cluster, *share_workers(self._cluster, self._resources.train, sharing))


def training_rounds(parts: Collection[Train]) -> list[list[Train]]:
    """`parts` and the parts that they need, in groups that need only those of earlier groups.

    A pretrained model is a group by itself, since it is large enough to gain from every worker.
    """
    depths: dict[tuple[str, str], int] = {}
    rounds: dict[tuple[int, str], list[Train]] = defaultdict(list)

    def depth(step: Step) -> int:
        """The length of the longest chain of parts that ends at `step`."""
        if (key := (step.name, step.fingerprint)) not in depths:
            depths[key] = max(map(depth, step.needs), default=0) + isinstance(step, Train)
            if isinstance(step, Train):
                rounds[depths[key], step.name if step.settings.pretrained else ""].append(step)
        return depths[key]

    for part in parts:
        depth(part)
    return [rounds[key] for key in sorted(rounds)]
