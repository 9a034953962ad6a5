"""The two searches: decoding settings by their scores, and training settings by validation loss."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import torch
from ray.tune.schedulers import ASHAScheduler, TrialScheduler

from raygen.cluster.connection.session import Cluster
from raygen.cluster.tuning.ranking import Goal, Row, show, to_parquet, to_text
from raygen.cluster.tuning.space import Point, Sampler, sweep
from raygen.cluster.tuning.trials import Report, Study, Trial
from raygen.cluster.tuning.tune import run_trials
from raygen.cluster.workers import build_trainer
from raygen.config import PartSettings, TrainResources
from raygen.errors import Failed, suggest
from raygen.storage.location import Location
from raygen.tasks.steps import TRIALS_FILE, WINNER_FILE, Results, Scorer, Train, Tuning

log = logging.getLogger(__name__)


def search_decoding(
    step: Tuning, needs: Results, folder: Location, cluster: Cluster, resources: TrainResources
) -> None:
    space = dict(step.tune.space or {})
    swept = [{"lambda": at} for at in sweep(space.pop("lambda"))] if "lambda" in space else [{}]
    goal = Goal(step.tune.metrics, step.tune.floors or {}, tolerance=step.tune.tolerance)
    sampler = Sampler(space, step.decode, budget=step.tune.trials, seed=step.seed)
    experiment = _Decoding(step, needs, swept, goal)
    study = Study(step.name, folder / "decodings", experiment, sampler, goal)
    _search(study, folder, cluster, resources)


def search_training(
    step: Train, needs: Results, folder: Location, cluster: Cluster, resources: TrainResources
) -> PartSettings:
    if not (folder / WINNER_FILE).exists():
        goal = Goal(["validation_loss"], minimise=True)
        sampler = Sampler(step.space, step.settings, budget=step.trials, seed=step.seed)
        study = Study(step.name, folder / "trials", _Training(step, needs), sampler, goal)
        _search(study, folder, cluster, resources, _asha(study))
    return step.settings.updated((folder / WINNER_FILE).read_json())


def _search(
    study: Study,
    folder: Location,
    cluster: Cluster,
    resources: TrainResources,
    scheduler: TrialScheduler | None = None,
) -> None:
    if study.unstarted:
        reservation = cluster.reservation(resources.workers, resources.gpus)
        reservation = replace(reservation, workers=min(reservation.workers, study.unstarted))
        cluster.require_shared(folder)
        kept = f"; {len(study.trials)} finished earlier" if study.trials else ""
        trials = "1 trial" if study.size == 1 else f"{study.size} trials"
        log.info("%s: searching %s on %s%s", study.name, trials, reservation, kept)
        run_trials(study, cluster, reservation, scheduler)
    if len(study.trials) < study.size:
        raise Failed(f"{study.name}: the search was cut short; run again to resume it")
    _save_results(study, folder)


def _save_results(study: Study, folder: Location) -> None:
    rows, goal = study.rows(), study.goal
    ranked = goal.winner_first(rows)
    if not ranked:
        raise Failed(f"{study.name}: every trial failed; the first with: {rows[0].detail}")
    winner = ranked[0]
    log.info("%s: results, the winner first\n%s", study.name, to_text(ranked, goal))
    if (best := goal.rank(rows)[0]) is not winner:
        log.info(
            "%s: the winner ties with the best score, at %.0f%% of its work",
            study.name,
            100 * winner.work / best.work,
        )
    if goal.shortfall(winner):
        log.warning(
            "%s: no trial met the floors (%s), so the nearest to them wins (%s)",
            study.name,
            show(dict(goal.floors)),
            show({name: winner.scores[name] for name in goal.floors}),
        )
    (folder / TRIALS_FILE).write_bytes(to_parquet(rows, goal))
    (folder / WINNER_FILE).write_json(winner.settings)


class _Decoding:
    """A trial is one decoding, scored at each λ."""

    def __init__(self, step: Tuning, needs: Results, swept: list[Point], goal: Goal) -> None:
        self._step = step
        self._needs = needs
        self._swept = swept
        self._wanted = [*goal.metrics, *goal.floors]
        self._scorer: Scorer | None = None

    def run(self, point: Point, device: torch.device) -> Iterator[Report]:
        if self._scorer is None:
            self._scorer = self._step.scorer(self._needs, device)
        for swept in self._swept:
            measured = self._scorer(self._step.decode.updated(point | swept))
            scores = {name: float(score) for name, score in measured.scores.items()}
            for name in self._wanted:
                if name not in scores:
                    raise Failed(f"there is no metric {name!r}; {suggest(name, scores)}")
                if not math.isfinite(scores[name]):
                    raise Failed(f"{name} is {scores[name]}")
            yield {"swept": swept, "measured": measured._replace(scores=scores)._asdict()}

    def close(self) -> None:
        scorer, self._scorer = self._scorer, None
        if close := getattr(scorer, "close", None):
            close()

    def rows(self, trial: Trial) -> list[Row]:
        return [
            Row(trial.index, trial.point | each["swept"], **each["measured"])
            for each in trial.reports
        ]


class _Training:
    """A trial trains on one worker, and reports its lowest validation loss so far."""

    def __init__(self, step: Train, needs: Results) -> None:
        self._step = step
        self._needs = needs

    def run(self, point: Point, device: torch.device) -> Iterator[Report]:
        trainer = build_trainer(self._step, self._needs, self._step.settings.updated(point), device)
        for check in trainer.run():
            lowest = min(earlier.validation_loss for earlier in trainer.history)
            yield {"percent": 100 * check.step / check.steps, "validation_loss": lowest}

    def close(self) -> None:
        pass

    def rows(self, trial: Trial) -> list[Row]:
        last = trial.reports[-1]
        row = Row(trial.index, trial.point, {"validation_loss": last["validation_loss"]})
        if last["percent"] < 100:
            row = replace(
                row, status="stopped", detail=f"after {last['percent']:.0f}% of its steps"
            )
        return [row]


def _asha(study: Study) -> TrialScheduler:
    """The worse half stops a quarter of the way through its schedule, and again half way."""
    scheduler = ASHAScheduler(
        time_attr="percent",
        metric="validation_loss",
        mode="min",
        grace_period=25,
        reduction_factor=2,
        max_t=99,
        stop_last_trials=False,
    )
    # After a resume, new trials must still beat those that finished before it.
    controller: Any = None  # ASHA does not use it
    for index, trial in sorted(study.trials.items()):
        earlier: Any = SimpleNamespace(trial_id=f"earlier-{index}")
        scheduler.on_trial_add(controller, earlier)
        for report in trial.reports:
            scheduler.on_trial_result(controller, earlier, report)
    return scheduler
