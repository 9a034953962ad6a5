"""The time of `raygen export` to CSV, beside pyarrow's own CSV writer on the same folder.

    python benchmarks/export.py [--rows 1000000] [--repeats 3]

The folder is made up, and has the columns and the parts that `raygen generate` would give it.
pyarrow cannot write lists to CSV, so it leaves out the four columns of faults, which raygen writes.
Both read the folder and write to the same disk, on one thread. The best time of each is shown.
"""

import argparse
import os
import random
import resource
import tempfile
from collections import Counter
from pathlib import Path
from timeit import repeat

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset

from raygen.checkers.verdict import FIELDS
from raygen.generation.shards import MAX_ROWS
from raygen.pipeline.export import export
from raygen.storage.location import Location
from raygen.storage.output_folder import Origin, OutputFolder, OutputManifest

FAILED_SHARE = 0.005


def make_part(start: int, rows: int, rng: random.Random) -> pa.Table:
    names = [f"Model {rng.getrandbits(32):x}" for _ in range(rows)]
    colours = rng.choices(["navy", "red", "sand", "olive"], k=rows)
    failed = [rng.random() < FAILED_SHARE for _ in range(rows)]
    span = {"start": 0, "end": 3, "text": "The"}
    columns = {
        "row_index": range(start, start + rows),
        "name": names,
        "colour": colours,
        "price": [f"{rng.uniform(5, 500):.2f}" for _ in range(rows)],
        "description": ["<p>An earlier description, which the export replaces.</p>"] * rows,
        "generated_text": [
            f"The {name} is part of our shirts range. It comes in {colour}."
            for name, colour in zip(names, colours, strict=True)
        ],
        "status": ["unfaithful" if each else "ok" for each in failed],
        "detail": pa.array(['unsupported: "The"' if each else None for each in failed], "string"),
        **{name: [-rng.random() for _ in range(rows)] for name in ("speaker_logprob", "score")},
        **{field.name: pa.array([[]] * rows, field.type) for field in FIELDS},
        "unsupported": pa.array([[span] * each for each in failed], FIELDS[-1].type),
    }
    return pa.table(columns)


def make_folder(path: Path, rows: int) -> None:
    folder, rng, counts = OutputFolder(Location.of(path)), random.Random(0), Counter[str]()
    starts = range(0, rows, MAX_ROWS)
    sizes = [min(MAX_ROWS, rows - start) for start in starts]
    origin = Origin(input="made up", limit=None, writer={})
    folder.begin(OutputManifest(origin=origin, columns={}, shards=sizes))
    for index, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        folder.write_part(index, part := make_part(start, size, rng), {})
        counts.update(part["status"].to_pylist())
    folder.finish({"status": counts}, success=True)


def write_with_pyarrow(folder: Path, file: Path) -> None:
    dataset = pyarrow.dataset.dataset(folder)
    flat = pa.schema(field for field in dataset.schema if not pa.types.is_nested(field.type))
    with file.open("wb") as stream:
        with pyarrow.csv.CSVWriter(stream, flat) as writer:
            for batch in dataset.to_batches(columns=flat.names, use_threads=False):
                writer.write_batch(batch)
        os.fsync(stream.fileno())  # as raygen does


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    pa.set_cpu_count(1)
    with tempfile.TemporaryDirectory() as work:
        folder, file = Path(work, "texts"), Path(work, "out.csv")
        make_folder(folder, arguments.rows)
        contenders = {
            "raygen export": lambda: export(str(folder), str(file)),
            "raygen export --into": lambda: export(str(folder), str(file), into="description"),
            "pyarrow": lambda: write_with_pyarrow(folder, file),
        }
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        times = {}
        for name, run in contenders.items():
            times[name] = min(repeat(run, number=1, repeat=arguments.repeats))
            grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
            print(f"{name}: {times[name]:.2f} s, peak memory grew by {grown:.0f} MiB so far")
        for name in list(times)[:-1]:
            print(f"{name}: {times[name] / times['pyarrow']:.2f} times pyarrow's time")


if __name__ == "__main__":
    main()
