"""The training speed of a records speaker, as a share of the limit set by matrix products.

    python benchmarks/training.py jobs/e2e.yaml --set data.root=FOLDER

One worker trains on one thread, taking turns with a matrix product benchmark. A word costs three
times the nominal multiply-adds of a decoding step: once for the forward pass and twice backward.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import torch
from contenders import Products
from nominal import costs

from raygen.cluster.connection.session import Cluster
from raygen.config import load_job
from raygen.hardware import keep_freed_memory
from raygen.pipeline.model import ModelBuilder
from raygen.training import Trainer

PAIRS = 6400
ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        builder = ModelBuilder(load_job(args.job, [f"output={folder}", *args.set]), cluster)
        step = builder.plan.parts["speaker"]
        needs = {need.name: builder.executor.run(need) for need in step.needs}
        objective, schedule = step.build(needs, step.settings)

    torch.set_num_threads(1)
    keep_freed_memory()
    sample = objective.training[:: max(len(objective.training) // PAIRS, 1)][:PAIRS]
    objective = replace(objective, training=sample, validation=objective.validation[:1])
    nominal = 3 * costs(objective.model)[1] * sum(len(pair[1]) + 1 for pair in sample)
    products, rates, seconds = Products("cpu"), [], []
    for seed in range(ROUNDS):
        began = time.perf_counter()
        rates.append(products(1, range(8), 0).multiply_adds / (time.perf_counter() - began))
        trainer = Trainer(
            objective, replace(schedule, epochs=1), seed=seed, device=torch.device("cpu")
        )
        began = time.perf_counter()
        list(trainer.run())
        seconds.append(time.perf_counter() - began)
    print(
        f"{len(sample) / median(seconds):.0f} pairs/s ({len(sample) / max(seconds):.0f} to "
        f"{len(sample) / min(seconds):.0f}), products at {2 * max(rates) / 1e9:.0f} GFLOP/s, "
        f"{nominal / max(rates) / median(seconds):.0%} of the limit"
    )


if __name__ == "__main__":
    main()
