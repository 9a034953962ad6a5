"""Make a data folder from E2E that trains on rows with few attributes and tests on full ones.

    python benchmarks/narrow.py E2E_FOLDER NEW_FOLDER

Training and development keep the rows of at most five attributes, the test set those of eight.
"""

import argparse
import csv
from pathlib import Path

from raygen.tasks.records.table.notation import parse_record

WIDTHS = {"trainset.csv": range(6), "devset.csv": range(6), "testset_w_refs.csv": [8]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    args = parser.parse_args()
    args.target.mkdir(parents=True)
    for name, widths in WIDTHS.items():
        with (args.source / name).open(newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file)
        kept = [row for row in rows if len(parse_record(row[0]).values) in widths]
        with (args.target / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *kept])
        print(f"{name}: {len(kept):,} of {len(rows):,} rows")


if __name__ == "__main__":
    main()
