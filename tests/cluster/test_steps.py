import logging
from dataclasses import replace

import pytest

from raygen.cluster.connection.session import Cluster
from raygen.cluster.steps import Executor, training_rounds
from raygen.config import Resources
from raygen.storage.location import Location
from raygen.tasks.steps import Compute
from tests.fixtures.steps import Build, Trace, search_step, train_step


class NoRay(Cluster):
    def start(self):
        raise AssertionError("a Compute step must not start Ray")


def executor(folder):
    return Executor(folder, NoRay(), Resources())


def diamond(ran, **recipes):
    def step(name, *needs):
        def run(results, folder):
            ran.append(name)
            inputs = [(result / "out.json").read_json() for result in results.values()]
            (folder / "out.json").write_json([name, recipes.get(name), *inputs])

        return Compute(name=name, needs=needs, recipe=recipes.get(name), run=run)

    top = step("top")
    return step("bottom", step("left", top), step("right", top))


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.slow)])
def folder(request, tmp_path):
    return request.getfixturevalue("s3") if request.param == "s3" else Location.of(tmp_path)


def test_each_step_runs_once_and_is_logged_once(folder, caplog):
    caplog.set_level(logging.INFO, "raygen")
    ran = []
    step = diamond(ran)
    assert executor(folder).finished(step) is None
    first, again = executor(folder).run(step), executor(folder).run(step)
    assert ran == ["top", "left", "right", "bottom"]
    assert (
        first == again == executor(folder).finished(step) == folder / f"bottom-{step.fingerprint}"
    )
    assert caplog.messages == [
        *(f"{name}: running" for name in ran),
        *(f"{name}: reusing the result of an earlier run" for name in ran),
    ]


def test_a_changed_step_runs_again_with_those_after_it(folder):
    executor(folder).run(diamond([], left=1))
    ran = []
    result = executor(folder).run(diamond(ran, left=2))
    assert ran == ["left", "bottom"]
    assert (result / "out.json").read_json()[2][:2] == ["left", 2]


def test_an_interrupted_step_is_unfinished_and_its_files_are_removed_on_a_rerun(folder):
    def interrupted(results, folder):
        (folder / "half.json").write_json(1)
        raise KeyboardInterrupt

    step = Compute(name="pairs", run=interrupted)
    with pytest.raises(KeyboardInterrupt):
        executor(folder).run(step)
    assert executor(folder).finished(step) is None
    result = executor(folder).run(replace(step, run=lambda results, folder: None))
    assert not (result / "half.json").exists()


def test_parts_train_in_one_round_unless_one_needs_another_or_is_pretrained():
    def part(name, *needs, **settings):
        return replace(train_step(None, needs=needs, **settings), name=name)

    listener = part("listener")
    mended = Compute(name="mended", needs=(listener,), run=None)
    parts = [part("speaker-1", mended), part("speaker-2", mended), part("baseline")]
    rounds = training_rounds([*parts, part("large", mended, pretrained="a/b", width=None)])
    assert [[step.name for step in each] for each in rounds] == [
        ["listener", "baseline"],
        ["speaker-1", "speaker-2"],
        ["large"],
    ]


def test_every_training_setting_changes_the_fingerprints_of_later_steps(tmp_path):
    trace = Trace(tmp_path)
    base = train_step(Build(trace))
    variants = [
        base,
        replace(base, seed=8),
        replace(base, recipe="other data"),
        train_step(Build(trace), learning_rate=0.01),
        train_step(Build(trace), space={"learning_rate": [0.1, 0.2]}, trials=2),
        train_step(Build(trace), space={"learning_rate": [0.1, 0.3]}, trials=2),
    ]
    searches = [search_step(trace, needs=(step,), space={"lambda": [0]}) for step in variants]
    assert len({search.fingerprint for search in searches}) == len(variants)
