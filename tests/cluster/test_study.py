"""Choosing points and ranking results, which need no Ray."""

import io
import itertools
import random

import pytest
from pyarrow import parquet

from raygen.cluster.tuning.ranking import Goal, Row, to_parquet
from raygen.cluster.tuning.space import Sampler, sweep
from raygen.cluster.tuning.trials import Study
from raygen.config import Decode, Range
from raygen.storage.location import Location
from tests.fixtures.steps import hills

ALPHAS = {"alpha": Range(low=0.001, high=100, log=True)}


class OneRowEach:
    def rows(self, trial):
        return [Row(trial.index, trial.point, trial.reports[0])]


def points(folder, space, budget, *, seed=1, workers=1, timing=0, stop_after=None):
    """Simulate a search. `timing` seeds the order in which its running trials end."""
    sampler = Sampler(space, Decode(), budget=budget, seed=seed)
    study = Study("tune", Location.of(folder), OneRowEach(), sampler, Goal(["bleu"]))
    running, order = {}, random.Random(timing)
    while (study.unstarted or running) and len(study.trials) != stop_after:
        while len(running) < workers and (started := study.start(workers)):
            running.update([started])
        if running:
            index = order.choice(list(running))
            study.finish(index, [hills(Decode().updated(running.pop(index)))], None)
    return [trial.point for _, trial in sorted(study.trials.items())]


def test_lists_that_fit_the_budget_are_a_grid_in_order(tmp_path):
    found = points(tmp_path, {"beam_size": [9, 1], "alpha": [1.0, 2.0]}, budget=4)
    assert [tuple(point.values()) for point in found] == [(9, 1), (9, 2), (1, 1), (1, 2)]


def test_a_grid_resumes_after_its_keys_were_reordered(tmp_path):
    points(tmp_path, {"beam_size": [9, 1], "alpha": [1.0, 2.0]}, budget=4, stop_after=2)
    found = points(tmp_path, {"alpha": [1.0, 2.0], "beam_size": [9, 1]}, budget=4)
    assert len({frozenset(point.items()) for point in found}) == 4


def test_a_grid_over_the_budget_is_sampled_without_repeats(tmp_path):
    found = points(tmp_path, {"beam_size": [1, 3, 5, 7], "alpha": [0.1, 0.5, 1, 2]}, budget=15)
    assert len({tuple(point.values()) for point in found}) == len(found) == 15


def test_a_range_of_whole_numbers_ends_when_all_are_tried(tmp_path):
    found = points(tmp_path, {"beam_size": Range(low=2, high=5)}, budget=30, workers=2)
    assert sorted(repr(point["beam_size"]) for point in found) == ["2", "3", "4", "5"]


def test_optuna_closes_in_on_the_best(tmp_path):
    alphas = [point["alpha"] for point in points(tmp_path, ALPHAS, budget=40)]
    assert all(0.001 <= alpha <= 100 for alpha in alphas)
    # This is a fifth of the range, so chance would put 4 of the last 20 there.
    assert sum(0.316 < alpha < 3.16 for alpha in alphas[20:]) >= 10


def test_the_seed_decides_the_points_and_neither_timing_nor_a_resume_does(tmp_path):
    def search(name, **options):
        return points(tmp_path / name, ALPHAS, 20, workers=3, **options)

    assert len(search("resumed", timing=2, stop_after=15)) == 15
    assert search("first") == search("slower", timing=1) == search("resumed")
    assert search("first") != search("other", seed=2)


def test_a_range_of_lambda_is_swept_from_end_to_end():
    assert sweep(Range(low=0, high=1)) == [tenths / 10 for tenths in range(11)]
    assert sweep(Range(low=0.01, high=1, log=True))[::5] == [0.01, 0.1, 1]
    assert sweep(Range(low=0.5, high=0.5)) == [0.5]


@pytest.mark.parametrize(
    ("goal", "order"),
    [
        (Goal(["bleu"]), [1, 3, 0, 2]),  # a tie goes to the earlier
        (Goal(["bleu"], minimise=True), [2, 0, 1, 3]),
        (Goal(["bleu", "cider"]), [0, 1, 3, 2]),  # a plain mean would put 1 first
        (Goal(["bleu"], {"coverage": 99}), [0, 2, 3, 1]),
        (Goal(["bleu"], {"coverage": 100}), [2, 0, 3, 1]),  # none meets it: the nearest
    ],
)
def test_rows_are_ranked_by_floors_and_then_objective(goal, order):
    scores = [(66, 2.4, 99), (68, 2.0, 90), (60, 2.0, 99.5), (68, 2.0, 95)]
    rows = [
        Row(trial, {}, dict(zip(["bleu", "cider", "coverage"], values, strict=True)))
        for trial, values in enumerate(scores)
    ]
    assert [row.trial for row in goal.rank([*rows, Row(4, {}, status="failed")])] == order


def decoded(name, bleu, work, *, error=0.0, faithful=100):
    """A row whose difference from one with no `error` has that standard error."""
    resampled = {"bleu": [bleu, bleu - error, bleu, bleu + error]}
    scores = {"bleu": bleu, "faithful": faithful}
    # The measured rate is the reverse of the work, and must have no say.
    return Row(0, {"name": name}, scores, resampled=resampled, work=work, rows_per_second=work)


@pytest.mark.parametrize(
    ("tolerance", "winner"), [(0, "best"), (1, "nearly as cheap"), (3, "clearly worse")]
)
def test_the_winner_is_the_best_of_the_cheapest_ties_in_any_order(tolerance, winner):
    rows = [
        decoded("best", 70, 600),
        decoded("cheap", 69.6, 100, error=0.5),
        decoded("nearly as cheap", 69.7, 110, error=0.5),
        decoded("clearly worse", 69, 50, error=0.5),
        decoded("under the floor", 71, 20, error=0.5, faithful=90),
    ]
    goal = Goal(["bleu"], {"faithful": 99}, tolerance=tolerance)
    winners = {goal.winner_first(each)[0].settings["name"] for each in itertools.permutations(rows)}
    assert winners == {winner}


def test_parquet_has_every_row_with_the_failed_last():
    rows = [
        Row(0, {"samples": 9}, status="failed", detail="why"),
        Row(1, {"samples": None, "lambda": 0.5}, {"bleu": 1.0}),
        Row(2, {"samples": 3, "lambda": 0.5}, {"bleu": 2.0}),
    ]
    assert parquet.read_table(io.BytesIO(to_parquet(rows, Goal(["bleu"])))).to_pydict() == {
        "rank": [1, 2, None],
        "trial": [2, 1, 0],
        "samples": [3, None, 9],
        "lambda": [0.5, 0.5, None],
        "bleu": [2.0, 1.0, None],
        "status": ["ok", "ok", "failed"],
        "detail": [None, None, "why"],
    }
