"""One worker against two, for training, search and generation.

    python benchmarks/scaling.py jobs/e2e.yaml --set data.root=FOLDER

The job's speaker trains for one epoch on a sample of its pairs. The search decodes the development
set with it once a trial, and generation writes the sampled rows with no cache.

Start-up is left out: every worker waits at a gate just before its first piece of work, and a stage
is timed from when the last one arrives until its last result is on disk.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from pyarrow import parquet

from raygen.cluster.connection.session import Cluster
from raygen.config import Job, Resources, load_job
from raygen.errors import Failed
from raygen.pipeline import bulk
from raygen.pipeline.model import ModelBuilder
from raygen.storage.tables import read_table
from raygen.tasks.splits import read_options
from raygen.tasks.steps import WEIGHTS_FILE
from raygen.tasks.writer import WriterSpec

SYSTEM = "reconstructor"
GATE_TIMEOUT = 600


@dataclass(frozen=True)
class Gate:
    folder: Path
    workers: int

    def before(self, function):
        def gated(*arguments):
            self._wait()
            return function(*arguments)

        return gated

    def seconds_until(self, results) -> float:
        def latest(files):
            return max(file.stat().st_mtime for file in files)

        return latest(results) - latest(self.folder.iterdir())

    def _wait(self) -> None:
        arrival = self.folder / str(os.getpid())
        if arrival.exists():
            return
        arrival.touch()
        deadline = time.monotonic() + GATE_TIMEOUT
        while len(list(self.folder.iterdir())) < self.workers:
            if time.monotonic() > deadline:
                raise Failed("the other worker never got work: give the stage more of it")
            time.sleep(0.02)


@dataclass(frozen=True)
class GatedSpec:
    spec: WriterSpec
    gate: Gate

    @property
    def locations(self):
        return self.spec.locations

    def identity(self):
        return self.spec.identity()

    def load(self, device="cpu"):
        writer = self.spec.load(device)
        writer.decode = self.gate.before(writer.decode)
        return writer


def time_training(builder: ModelBuilder, gate: Gate) -> float:
    step = builder.plan.parts["speaker"]

    def build(results, settings):
        objective, schedule = step.build(results, settings)
        objective.loss = gate.before(objective.loss)
        return objective, schedule

    # Two workers train the job's own step, which later stages reuse. One worker trains a copy.
    twin = step.recipe if gate.workers == 2 else "alone"
    result = builder.executor.run(replace(step, build=build, recipe=twin))
    return gate.seconds_until([Path(result.path, WEIGHTS_FILE)])


def time_search(builder: ModelBuilder, gate: Gate) -> float:
    step = builder.plan.searches[SYSTEM]

    def scorer(results, device):
        score = step.scorer(results, device)
        gated = gate.before(score)
        gated.close = score.close
        return gated

    result = builder.executor.run(replace(step, scorer=scorer, recipe=gate.workers))
    return gate.seconds_until(Path(result.path, "decodings").iterdir())


def time_generation(job: Job, builder: ModelBuilder, cluster: Cluster, gate: Gate, asked):
    spec = GatedSpec(bulk.open_system(asked.model or builder.train().location.uri), gate)
    output = Path(job.output, f"generated-{gate.workers}")
    options = bulk.Options(job.resources.generate, max_failed=None, limit=asked.rows, cache=False)
    bulk.generate(
        spec, asked.input or job.data.train, str(output), cluster=cluster, options=options
    )
    return gate.seconds_until(output.glob("part-*.parquet"))


def cut_down(job: Job, folder: Path, pairs: int, trials: int) -> Job:
    table = read_table(job.data.train, read_options(job.data))
    sample = table.take(random.Random(0).sample(range(len(table)), min(pairs, len(table))))
    parquet.write_table(sample, folder / "train.parquet")
    # Length penalties this close together make trials of equal cost.
    space = {"lambda": [0.2, 0.4, 0.8], "length_penalty": [n / 100 for n in range(trials)]}
    return job.updated(
        {
            "data": job.data.updated({"train": str(folder / "train.parquet")}),
            "output": str(folder / "run"),
            "speaker": job.speaker.updated({"epochs": 1}),
            "listener": job.listener.updated({"epochs": 1}),
            "systems": [SYSTEM],
            "tune": {"space": space, "trials": trials},
        }
    )


def measure(job: Job, cluster: Cluster, stage: str, workers: int, asked) -> float:
    fixed = {"workers": workers}
    pool = {"min_workers": workers, "max_workers": workers}
    resources = Resources.parse({"train": fixed, "tune": fixed, "generate": pool})
    job = job.updated({"resources": resources})
    builder = ModelBuilder(job, cluster)
    with tempfile.TemporaryDirectory() as arrivals:
        gate = Gate(Path(arrivals), workers)
        if stage == "training":
            return time_training(builder, gate)
        if stage == "search":
            return time_search(builder, gate)
        return time_generation(job, builder, cluster, gate, asked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--pairs", type=int, default=12_800, help="to train on")
    parser.add_argument("--trials", type=int, default=6, help="decodings in the search")
    parser.add_argument("--rows", type=int, default=2048, help="to generate")
    parser.add_argument("--model", help="to generate with, in place of the job's")
    parser.add_argument("--input", help="to generate for, in place of the sampled rows")
    parser.add_argument("--only", choices=["training", "search", "generation"], help="one stage")
    arguments = parser.parse_args()
    stages = {
        "training": (arguments.pairs, "pairs", 1.5),
        "search": (arguments.trials, "trials", 1.7),
        "generation": (arguments.rows, "rows", 1.85),
    }

    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        job = load_job(arguments.job, arguments.set)
        job = cut_down(job, Path(folder), arguments.pairs, arguments.trials)
        print("| Stage | Work | 1 worker (s) | 2 workers (s) | Speed-up | Target |")
        print("|---|---|---:|---:|---:|---:|", flush=True)
        for stage, (amount, unit, target) in stages.items():
            if arguments.only not in (None, stage):
                continue
            one, two = (measure(job, cluster, stage, n, arguments) for n in (1, 2))
            cells = [stage, f"{amount:,} {unit}", f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"]
            print(f"| {' | '.join(cells)} | {target} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except Failed as error:
        sys.exit(f"error: {error}")
