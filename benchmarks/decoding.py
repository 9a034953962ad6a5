"""Inputs a second at beam 10 with no cache, as a share of what matrix products alone would allow.

    python benchmarks/decoding.py MODEL INPUTS.csv

The limit is the speaker's nominal multiply-adds, for the beam steps really taken, over the best
matrix-product rate measured in the same run. The time is all of `Writer.decode`: the search, and
the listener's verdict on each text.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import torch

from raygen.models import AttributeSpeaker
from raygen.models.linear import Linear
from raygen.storage.tables import ReadOptions, read_table
from raygen.tasks.systems import open_system

METHODS = ("base", "reconstructor", "distractor")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@torch.inference_mode()
def product_rate() -> float:
    """Multiply-adds a second, by the faster of torch's own product and oneDNN's."""
    size = 2048
    rows, layer = torch.randn(size, size), Linear(size, size, bias=False)
    ways = (partial(layer, rows), partial(torch.mm, rows, rows))
    return size**3 / min(seconds(way) for way in ways for _ in range(3))


def multiply_adds(speaker: AttributeSpeaker) -> int:
    """For one beam and one word, in the published form of the model."""
    width, slots = speaker.config.width, len(speaker.config.classes)
    gru = 3 * width * (speaker.words.embedding_dim + width + width)
    attention = width * width + 2 * slots * width
    return gru + attention + width * speaker.config.vocabulary


def beam_steps(writer: Any, keys: list[Any]) -> tuple[int, AttributeSpeaker]:
    speaker, counts = writer.composer.proposer.parts["speaker"], []
    hook = speaker.output.register_forward_hook(
        lambda _, __, out: counts.append(out[..., 0].numel())
    )
    writer.decode(keys)
    hook.remove()
    return sum(counts), speaker


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("inputs")
    parser.add_argument("--threads", type=int, default=1, help="as in a worker")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)

    work, limits = {}, {}
    for method in METHODS:
        decode = {"beam_size": 10, "verify": False}
        writer = open_system(args.model, method=method, decode=decode).load()
        table = read_table(args.inputs, ReadOptions(expected=writer.expected_columns))
        columns = writer.bind(table).columns
        rows = [{role: row[name] for role, name in columns.items()} for row in table.to_pylist()]
        keys = [writer.parse(row).key for row in rows]
        steps, speaker = beam_steps(writer, keys)
        work[method], limits[method] = partial(writer.decode, keys), steps * multiply_adds(speaker)

    rates, times = [], {method: list[float]() for method in METHODS}
    for _ in range(args.rounds):
        rates.append(product_rate())
        for method in METHODS:
            times[method].append(seconds(work[method]))

    rate = median(rates)
    print(f"{len(keys)} inputs, {args.threads} thread(s), products at {2 * rate / 1e9:.0f} GFLOP/s")
    for method, taken in times.items():
        print(
            f"{method:14}{len(keys) / median(taken):7.1f} inputs/s"
            f" ({len(keys) / max(taken):.1f} to {len(keys) / min(taken):.1f}),"
            f" {limits[method] / rate / median(taken):.0%} of the limit,"
            f" {median(taken) / median(times['base']):.2f} times base's time"
        )


if __name__ == "__main__":
    main()
