"""How well `raygen check` agrees with labels, and how many rows it checks a second.

    python benchmarks/checker.py cases [--model nli:NAME]
    python benchmarks/checker.py webnlg webnlg2020.jsonl --half development|test [--model nli:NAME]

The labels of `cases` are model-labelled. WebNLG's come from people's ratings (Castro Ferreira et
al. 2020). Its halves share no record; choose rules and thresholds on `development` only.
"""

import argparse
import csv
import json
import random
import time
from pathlib import Path

import pyarrow as pa

from raygen.tasks.systems import open_system

CASES = Path(__file__).parents[1] / "tests" / "cases" / "claims"
FILES = ["restaurants", "garments", "laptops", "jobs", "cars", "wines", "hotels", "books"]


def measure(name: str, model: str, rows: list[dict], right: list[bool]) -> None:
    """Check the rows in this process, so the time leaves out Ray's start and model loading."""
    checker = open_system(model, check_column="text").load()
    columns = checker.map_columns(pa.Table.from_pylist(rows)).columns
    requests = [checker.parse({key: row[c] for key, c in columns.items()}) for row in rows]
    checker.decode([requests[0].key])
    began = time.perf_counter()
    drafts = checker.decode([request.key for request in requests])
    rate = len(rows) / (time.perf_counter() - began)
    failed = [outcome.status != "ok" for outcome in map(checker.render, requests, drafts)]
    caught = [fails for fails, holds in zip(failed, right, strict=True) if not holds]
    rejected = [fails for fails, holds in zip(failed, right, strict=True) if holds]
    balanced = (sum(caught) / len(caught) + 1 - sum(rejected) / len(rejected)) / 2
    print(
        f"{name}: caught {sum(caught)} of {len(caught)}, rejected {sum(rejected)} of "
        f"{len(rejected)}, balanced accuracy {balanced:.1%}, {rate:.1f} rows/s",
        flush=True,
    )


def cases(model: str, names: list[str]) -> None:
    for name in names:
        with (CASES / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        right = [row.pop("label") == "right" for row in rows]
        rows = [{key: cell for key, cell in row.items() if key != "fault"} for row in rows]
        measure(name, model, rows, right)


def webnlg(model: str, file: Path, half: str) -> None:
    rows = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
    keys = [json.dumps(row["record"], sort_keys=True) for row in rows]
    records = sorted(set(keys))
    random.Random(0).shuffle(records)
    development = set(records[: len(records) // 2])
    wanted = half == "development"
    rows = [row for row, key in zip(rows, keys, strict=True) if (key in development) == wanted]
    right = [row.pop("faithful") for row in rows]
    # Arrow takes a struct's fields from all rows, and gives null for those that a row lacks.
    measure(f"webnlg, {half}", model, pa.Table.from_pylist(rows).to_pylist(), right)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["cases", "webnlg"])
    parser.add_argument("files", nargs="*", help="WebNLG's file, or the names of some cases")
    parser.add_argument("--half", choices=["development", "test"], default="development")
    parser.add_argument("--model", default="nli", help="nli, nli:NAME or a model folder")
    options = parser.parse_args()
    if options.data == "cases":
        cases(options.model, options.files or FILES)
    else:
        webnlg(options.model, Path(options.files[0]), options.half)


if __name__ == "__main__":
    main()
