"""How time grows with the number of columns, list items, distinct values and files.

    python benchmarks/growth.py RECORDS_MODEL [--only NAME ...] [--sizes 3]

RECORDS_MODEL is a model trained on the demo's catalogue. Each case runs at its usual size, and at
10 and 100 times that; growth is linear if each run takes 10 times as long as the last. Times are
this process's CPU time, so other work on the machine matters little. Shards are written in this
process, and all rows are the same input to the model, so neither Ray nor decoding hides the cost
of reading, staging and writing.
"""

import argparse
import json
import logging
import random
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import torch

from raygen.config import Data
from raygen.pipeline import bulk
from raygen.pipeline.evaluate import evaluate
from raygen.storage.tables import read_table
from raygen.tasks.entities.lists import read_entities
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from raygen.tasks.records.training.prepare import prepare

Row = dict[str, object]
Work = Callable[[], object]

ROWS = 64
DESK = {"name": "Aa", "kind": "desk", "material": "oak", "colour": "red", "price": "low"}


def save(rows: list[Row], file: Path) -> Path:
    if file.suffix == ".csv":
        write_csv(rows, file)
    elif file.suffix == ".jsonl":
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        pq.write_table(pa.Table.from_pylist(rows), file)
    return file


def generating(model: str, source: Path, folder: Path) -> Work:
    spec, options = bulk.open_system(model), bulk.Options(max_failed=None)
    output = str(folder / "out")
    return lambda: bulk.generate(spec, str(source), output, cluster=bulk.Cluster(), options=options)


def widened(rows: list[Row], columns: int) -> list[Row]:
    rng = random.Random(0)
    return [
        row | {f"c{n}": f"v{rng.randrange(5)}" for n in range(columns - len(row))} for row in rows
    ]


def columns(suffix: str, model: str, size: int, folder: Path) -> Work:
    return generating(model, save(widened([DESK] * ROWS, size), folder / f"in{suffix}"), folder)


def columns_to_train(model: str, size: int, folder: Path) -> Work:
    file = save(widened(list(catalogue(200, seed=0)), size), folder / "train.csv")
    return partial(prepare, Data(train=str(file), target=TARGET), 0)


def columns_to_score(model: str, size: int, folder: Path) -> Work:
    file = str(save(widened(list(catalogue(ROWS, seed=0)), size), folder / "test.csv"))
    options = {"protocol": "e2e", "text_column": TARGET, "generated_column": TARGET}
    return partial(evaluate, [file], file, **options)


def list_items(model: str, size: int, folder: Path) -> Work:
    rows = [DESK | {"colour": [f"c{n}" for n in range(size)]}] * 16 * ROWS
    return generating(model, save(rows, folder / "in.jsonl"), folder)


def entities(model: str, size: int, folder: Path) -> Work:
    cell = ", ".join(f"PERSON:Ana {n}" for n in range(size))
    return lambda: sum(len(read_entities(cell, ["PERSON", "CITY"])) for _ in range(16 * ROWS))


def categories(model: str, size: int, folder: Path) -> Work:
    names = pa.array(f"category {n}" for n in range(size)).dictionary_encode()
    pq.write_table(pa.table({"name": names}), folder / "in.parquet")
    return partial(read_table, folder / "in.parquet")


def values_to_train(model: str, size: int, folder: Path) -> Work:
    rows = [
        row | {key: row[key].replace(row["name"], f"{row['name']} {n}") for key in ("name", TARGET)}
        for n, row in enumerate(catalogue(size, seed=0))
    ]
    return partial(prepare, Data(train=str(save(rows, folder / "train.csv")), target=TARGET), 0)


def files(suffix: str, model: str, size: int, folder: Path) -> Work:
    (folder / "in").mkdir()
    for n in range(size):
        save([DESK], folder / f"in/{n:06}{suffix}")
    return generating(model, folder / "in", folder)


SUFFIXES = (".csv", ".jsonl", ".parquet")
CASES: dict[str, tuple[int, Callable[[str, int, Path], Work]]] = {
    **{f"columns{suffix}": (200, partial(columns, suffix)) for suffix in SUFFIXES},
    "columns-to-train": (20, columns_to_train),
    "columns-to-score": (20, columns_to_score),
    "list-items": (10, list_items),
    "entities": (10, entities),
    "categories": (10_000, categories),
    "values-to-train": (200, values_to_train),
    **{f"files{suffix}": (50, partial(files, suffix)) for suffix in SUFFIXES},
}


def seconds(case: Callable[[str, int, Path], Work], model: str, size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        work = case(model, size, Path(folder))
        began = time.process_time()
        work()
        return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--sizes", type=int, default=3, help="how many sizes of each case")
    args = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable()
    for name in args.only:
        usual, case = CASES[name]
        sizes = [usual * 10**step for step in range(args.sizes)]
        with patch.object(bulk, "_runs_here", return_value=True):
            seconds(case, args.model, usual)  # the first call pays for imports
            times = [seconds(case, args.model, size) for size in sizes]
        measured = ", ".join(f"{size:,}: {t:.3f} s" for size, t in zip(sizes, times, strict=True))
        steps = ", ".join(f"×{later / earlier:.1f}" for earlier, later in pairwise(times))
        print(f"{name}: {measured} ({steps})", flush=True)


if __name__ == "__main__":
    main()
