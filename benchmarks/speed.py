"""Decoding rates side by side: raygen, other libraries, and the limit set by matrix products.

    python benchmarks/speed.py MODEL INPUTS --methods base distractor --set beam_size=10
    python benchmarks/speed.py hf:google-t5/t5-small articles.csv --rows 32 --words 90 --peers \\
        --set 'prompt=summarize: {article}' --set beam_size=10 --set max_new_tokens=48

Each decoder runs in its own processes. It is first tried with each batch size and number of
processes, and the decoders then take turns at their best settings. Nothing is cached. The limit is
the time that the speaker's nominal multiply-adds, for the beam steps really taken, would need at
the best matrix product rate of the same run.
"""

import argparse
import json
import os
import resource
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median
from typing import Any

import contenders
import torch
from contenders import Work

from raygen.hardware import keep_freed_memory

_loaded: Any = None  # in a contender's process


def _load(make: Callable[[], Any]) -> None:
    global _loaded
    keep_freed_memory()
    _loaded = make()


def _call(threads: int, *arguments: Any) -> tuple[Any, float]:
    torch.set_num_threads(threads)
    found = _loaded(threads, *arguments)
    return found, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


@dataclass
class Contender:
    name: str
    make: Callable[[], Any]
    batch_sizes: Sequence[int] = (0,)  # 0 lets the decoder choose
    seconds: list[float] = field(default_factory=list)

    def prepare(self, rows: Sequence[int], cores: int, shares: Sequence[int]) -> None:
        """Find the best number of processes and batch size."""
        start = partial(ProcessPoolExecutor, 1, get_context("spawn"), _load, (self.make,))
        self._rows, self._cores = rows, cores
        self._processes = [start() for _ in range(max(shares))]
        ways = [(count, size) for count in shares for size in self.batch_sizes]
        self._once(rows[: max(shares)], max(shares), self.batch_sizes[0])  # loads the model
        self.way = min(ways, key=lambda way: self._once(rows, *way)) if ways[1:] else ways[0]
        while len(self._processes) > self.way[0]:
            self._processes.pop().shutdown()

    def run(self) -> None:
        self.seconds.append(self._once(self._rows, *self.way))

    def _once(self, rows: Sequence[int], count: int, batch_size: int) -> float:
        began = time.perf_counter()
        calls = [
            process.submit(_call, self._cores // count, rows[at::count], batch_size)
            for at, process in enumerate(self._processes[:count])
        ]
        found, peaks = zip(*(call.result() for call in calls), strict=True)
        self.peak = sum(peaks)
        self.texts = {row: text for each in found for row, text in each.texts.items()}
        self.steps = sum(each.steps for each in found)
        self.multiply_adds = sum(each.multiply_adds for each in found)
        return time.perf_counter() - began


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("inputs")
    parser.add_argument("--rows", type=int, help="use only this many rows")
    parser.add_argument("--words", type=int, help="cut each cell to this many words")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--methods", nargs="+", default=["base"])
    parser.add_argument("--precisions", nargs="+", default=[], help="others to try than float32")
    parser.add_argument("--peers", nargs="*", choices=list(contenders.PEERS))
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[4, 16], help="for --peers")
    parser.add_argument("--converted", type=Path, help="a folder to keep the peers' models in")
    parser.add_argument("--processes", nargs="+", type=int, help="by default 1, and one a core")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    return parser.parse_args()


def main() -> None:
    args = arguments()
    cores = len(os.sched_getaffinity(0)) if args.device == "cpu" else 1
    shares = args.processes or sorted({1, cores})
    decode = dict(each.split("=", 1) for each in args.set)
    work = Work.read(args.model, args.inputs, decode, args.device, args.rows, args.words)
    rows = range(len(work.rows))

    with tempfile.TemporaryDirectory() as folder:
        field = [Contender(m, partial(contenders.Raygen, work, m)) for m in args.methods]
        field += [
            Contender(
                f"{args.methods[0]}, {p}", partial(contenders.Raygen, work, args.methods[0], p)
            )
            for p in args.precisions
        ]
        for name in contenders.PEERS if args.peers == [] else args.peers or ():
            peer = contenders.PEERS[name]
            for p in filter(peer.precisions.__contains__, ["float32", *args.precisions]):
                make = peer.prepared(work, p, args.converted or Path(folder))
                field.append(Contender(f"{name}, {p}", make, args.batch_sizes))
        products = Contender("products", partial(contenders.Products, args.device))
        for each in field:
            each.prepare(rows, cores, shares)
        products.prepare(range(8 * cores), cores, sorted({1, cores}))
        for _ in range(args.rounds):
            for each in (products, *field):
                each.run()

    rate, first = products.multiply_adds / min(products.seconds), field[0]
    print(f"{len(rows)} inputs, {json.dumps(decode)}, products at {2 * rate / 1e9:,.0f} GFLOP/s")
    for each in field:
        taken = median(each.seconds)
        same = sum(each.texts[row] == first.texts[row] for row in rows)
        figures = [
            f"{len(rows) / taken:.3g} inputs/s "
            f"({len(rows) / max(each.seconds):.3g} to {len(rows) / min(each.seconds):.3g})",
            f"{taken / median(first.seconds):.2f} times the first's time",
            f"{same} texts the same",
            f"{fmean(len(text.split()) for text in each.texts.values()):.1f} words a text",
            f"{each.peak:.1f} GB",
            f"{each.way[0]} process(es), batch {each.way[1] or 'its own'}",
        ]
        if each.steps:
            a_step = taken / each.steps / (median(first.seconds) / first.steps)
            figures += [
                f"{a_step:.2f} a step",
                f"{each.multiply_adds / rate / taken:.0%} of the limit",
            ]
        print(f"{each.name:21}", ", ".join(figures))


if __name__ == "__main__":
    main()
