"""Run each step once. The result of a finished step is found by its name and fingerprint."""

import logging

from raygen.cluster.connection.session import Cluster
from raygen.config import Resources
from raygen.storage import lease
from raygen.storage.location import Location
from raygen.tasks.steps import Compute, Map, Results, Search, Step, Train

log = logging.getLogger(__name__)

_MARKER = "_FINISHED"
_LEASES = "_leases"


class Executor:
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
        folder = self._result(step)
        if folder in self._done:
            return folder
        needs = {need.name: self.run(need) for need in step.needs}
        if self.finished(step):
            log.info("%s: reusing the result of an earlier run", step.name)
        else:
            with lease.hold(self._folder / _LEASES, self._folder.parent):
                if not self.finished(step):  # another run may have finished it a moment ago
                    self._execute(step, needs, folder)
                    (folder / _MARKER).write_bytes(b"")
        self._done.add(folder)
        return folder

    def _result(self, step: Step) -> Location:
        return self._folder / f"{step.name}-{step.fingerprint}"

    def _execute(self, step: Step, needs: Results, folder: Location) -> None:
        if isinstance(step, Compute):
            log.info("%s: running", step.name)
            folder.delete()  # whatever an interrupted attempt left
            step.run(needs, folder)
            return

        # Ray Train and Tune take seconds to import, and a finished job needs neither.
        from raygen.cluster.data.mapping import map_shards
        from raygen.cluster.training.train import train
        from raygen.cluster.tuning.search import search_decoding, search_training

        cluster, resources = self._cluster, self._resources
        if isinstance(step, Map):
            map_shards(step, needs, folder, cluster, resources.train)
            return
        if isinstance(step, Search):
            search_decoding(step, needs, folder, cluster, resources.tune)
            return
        assert isinstance(step, Train)
        settings = step.settings
        if step.space:
            settings = search_training(step, needs, folder, cluster, resources.tune)
        train(step, settings, needs, folder, cluster, resources.train)
