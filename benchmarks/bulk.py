"""The time and memory of `raygen generate` as its input grows.

    python benchmarks/bulk.py MODEL E2E_INPUTS_CSV [--rows 1 100000 1000000] [--uncached 5000]

Each row is one of the E2E inputs with a name of its own. The model sees only a placeholder for the
name, so the cache does nearly all of the large runs: they measure reading, rendering and writing.
The last run has no cache, and is compared with bare decoding on one thread. Times include start-up.
Memory is the peak sum of PSS over the whole process tree, Ray's services included (Linux only).
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from timeit import repeat

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import torch
from contenders import Raygen, Work
from pyarrow import csv, parquet

from raygen.generation.shards import MAX_ROWS
from raygen.hardware import keep_freed_memory
from raygen.storage.tables import find_column, read_table
from raygen.tasks.records.table.notation import Record, format_record, parse_record

SECONDS_BETWEEN_SAMPLES = 1.0
ROW_GROUP = 2**19


@dataclass(frozen=True)
class Run:
    cache: bool
    seconds: float
    peak_bytes: int
    parts: int
    summary: dict

    def __str__(self) -> str:
        rows, status = self.summary["rows"], self.summary["status"]
        cells = [
            f"{rows:,}",
            "on" if self.cache else "off",
            f"{self.seconds:,.1f}",
            f"{rows / self.seconds:,.0f}",
            f"{self.peak_bytes / 1e9:.2f}",
            f"{self.summary['decoded']:,}",
            f"{self.summary['cached']:,}",
            f"{rows - status['ok']:,}",
            f"{self.parts:,}",
        ]
        return f"| {' | '.join(cells)} |"


def read_records(path: str) -> list[Record]:
    table = read_table(path)
    column = find_column("mr", table.column_names)
    if column is None:
        sys.exit(f"{path} has no column MR")
    return [parse_record(text) for text in dict.fromkeys(table[column].to_pylist())]


def write_input(path: Path, records: list[Record], rows: int) -> None:
    """CSV or Parquet, by the suffix."""
    texts = (format_record(Record({**each.values, "name": "\0"})) for each in records)
    befores, afters = map(pa.array, zip(*(text.split("\0") for text in texts), strict=True))
    schema = pa.schema({"id": pa.string(), "mr": pa.string()})
    draw = np.random.default_rng(0)
    with (csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter)(path, schema) as file:
        for start in range(0, rows, ROW_GROUP):
            numbers = pa.array(np.arange(start, min(start + ROW_GROUP, rows)))
            ids = pc.utf8_lpad(numbers.cast(pa.string()), 7, "0")
            at = draw.integers(len(records), size=len(ids))
            mr = pc.binary_join_element_wise(befores.take(at), "Venue ", ids, afters.take(at), "")
            file.write_table(pa.table([ids, mr], schema=schema))


def tree_pss(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
    return total


def measure(model: str, records: list[Record], rows: int, flags: list[str], cache: bool) -> Run:
    with tempfile.TemporaryDirectory(prefix="raygen-bulk-") as name:
        source, output = Path(name, "input.csv"), Path(name, "output")
        write_input(source, records, rows)
        command = [sys.executable, "-m", "raygen", "generate", model, source, output, *flags]
        command += ["--max-failed", "1", *([] if cache else ["--no-cache"])]
        began, peak = time.monotonic(), 0
        with subprocess.Popen(command, stdout=sys.stderr) as process:
            root = psutil.Process(process.pid)
            while process.returncode is None:
                peak = max(peak, tree_pss(root))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(SECONDS_BETWEEN_SAMPLES)
        seconds = time.monotonic() - began
        if process.returncode:
            sys.exit(f"raygen generate ended with status {process.returncode}")
        summary = json.loads((output / "_summary.json").read_text())
        return Run(cache, seconds, peak, len(list(output.glob("part-*"))), summary)


def bare_rate(model: str, system: str | None, records: list[Record]) -> float:
    """Rows a second through parsing, decoding and rendering, a shard at a time."""
    torch.set_num_threads(1)
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as folder:
        write_input(Path(folder, "input.csv"), records, MAX_ROWS)
        work = Work.read(model, f"{folder}/input.csv", {}, "cpu", None, None)
    decoder = Raygen(work, None, system=system)
    decoder(1, range(64), 0)
    return MAX_ROWS / median(
        repeat(lambda: decoder(1, range(MAX_ROWS), 0), "gc.enable()", repeat=3, number=1)
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a model folder trained on E2E")
    parser.add_argument("inputs", help="an E2E file with a column MR")
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 100_000, 1_000_000])
    parser.add_argument("--uncached", type=int, default=5000, help="rows without the cache, or 0")
    parser.add_argument("--system", help="a system other than the model's default")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    flags = [f"--{key}={value}" for key in ("system", "workers") if (value := vars(options)[key])]

    records = read_records(options.inputs)
    runs = [measure(options.model, records, rows, flags, True) for rows in sorted(options.rows)]
    if options.uncached:
        runs.append(measure(options.model, records, options.uncached, flags, False))

    print("| Rows | Cache | Seconds | Rows/s | Peak GB | Decoded | Cached | Not ok | Parts |")
    print("|--:|---|--:|--:|--:|--:|--:|--:|--:|")
    print(*runs, sep="\n")
    if options.uncached:
        bare = bare_rate(options.model, options.system, records)
        share = options.uncached / runs[-1].seconds / (bare * options.workers)
        print(
            f"\nThe bare decoder: {bare:.0f} rows/s. With no cache: {share:.0%} of that a worker."
        )


if __name__ == "__main__":
    main()
