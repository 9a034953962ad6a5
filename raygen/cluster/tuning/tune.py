"""Run a study's trials with Ray Tune, on workers that stay from one trial to the next."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ray import tune
from ray.tune.schedulers import TrialScheduler

from raygen.cluster.connection.session import Cluster, Reservation
from raygen.cluster.tuning.trials import Experiment, Report, Study
from raygen.cluster.waiting import WorkerWatch, wait_for_room
from raygen.cluster.workers import library_options, take_device
from raygen.errors import plain
from raygen.progress import Progress

_RETRIES = 2  # for a trial whose worker was lost
_OPTIONS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer reporter prints even when told not to
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it makes an interrupted search look finished
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # a failed trial reports no metric
}


def run_trials(
    study: Study,
    cluster: Cluster,
    reservation: Reservation,
    scheduler: TrialScheduler | None = None,
) -> None:
    one = replace(reservation, workers=1)
    wait_for_room(cluster, one)
    trainable = tune.with_parameters(_TrialWorker, experiment=study.experiment)
    # The study keeps the results, so Tune's storage holds nothing that must outlive this call.
    with (
        tempfile.TemporaryDirectory() as storage,
        library_options(_OPTIONS),
        Progress(study.name, study.size, "trials") as progress,
    ):
        progress.update(len(study.trials))
        tune.run(
            trainable,
            search_alg=_Searcher(study, reservation.workers, progress),
            scheduler=scheduler,
            callbacks=[_Watching(WorkerWatch(cluster, one, trainable.__qualname__))],
            num_samples=study.unstarted,
            max_concurrent_trials=reservation.workers,
            resources_per_trial=tune.PlacementGroupFactory([reservation.bundle]),
            reuse_actors=True,
            max_failures=_RETRIES,
            raise_on_failed_trial=False,
            storage_path=storage,
            verbose=0,
        )


class _Searcher(tune.search.Searcher):
    def __init__(self, study: Study, workers: int, progress: Progress) -> None:
        super().__init__()
        self._study = study
        self._workers = workers
        self._progress = progress
        self._indexes: dict[str, int] = {}

    def suggest(self, trial_id: str) -> Any:
        if started := self._study.start(self._workers):
            self._indexes[trial_id], point = started
            return {"point": point}
        return None if self._study.unstarted else self.FINISHED

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        result = result or {"reports": [], "failure": f"its worker died {_RETRIES + 1} times"}
        self._study.finish(self._indexes[trial_id], result["reports"], result.get("failure"))
        self._progress.update(len(self._study.trials))


class _Watching(tune.Callback):
    def __init__(self, watch: WorkerWatch) -> None:
        self._watch = watch

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        self._watch.check()


class _TrialWorker(tune.Trainable):
    def setup(self, config: dict[str, Any], experiment: Experiment) -> None:  # type: ignore[override]
        self._experiment = experiment
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._pending: Iterator[Report] = self._experiment.run(new_config["point"], take_device())
        self._reports: list[Report] = []
        return True

    def step(self) -> dict[str, Any]:
        """Each result holds all reports so far, as the scheduler may make any one the last."""
        try:
            self._reports.append(next(self._pending))
        except StopIteration:
            return {"reports": self._reports, "done": True}
        except Exception as error:
            with suppress(Exception):
                self._experiment.close()  # what broke this trial must not break the next
            return {"reports": self._reports, "done": True, "failure": plain(error)}
        return {"reports": self._reports, **self._reports[-1]}

    def cleanup(self) -> None:
        self._experiment.close()
