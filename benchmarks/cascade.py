"""The whole `raygen generate` command with no cache: the cascade, the full system and a release.

    python benchmarks/cascade.py RUN_FOLDER TABLE --rows 100000 --release CHECKOUT

The input repeats those rows of TABLE whose facts the student was not trained on, each time under
a new name. The slower contenders get fewer rows, and their start-up, which a run on very few rows
measures, is taken off their time. The cascade's is not, so the ratios favour the others.

CHECKOUT is a checkout of the first release. It is given the same speaker and listener, in a folder
of its own format, with the beam and the consensus of its default system.
"""

import argparse
import json
import os
import random
import shutil
import string
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from raygen.errors import BadRow
from raygen.storage.tables import read_table
from raygen.tasks.systems import open_system

FEW_ROWS = 130  # enough to start Ray and two workers
MIN_UNSEEN = 10

Row = dict[str, Any]


class Run(NamedTuple):
    seconds: float
    summary: dict[str, Any]


def unseen_rows(run: Path, table: pa.Table) -> list[tuple[Row, str]]:
    """Each row with its first copied value. All of them, if the student saw nearly all."""
    shards = run.glob("_steps/student-records-*/shards/*.json")
    taught = {tuple(facts) for shard in shards for facts in json.loads(shard.read_text())}
    writer = open_system(str(run / "model")).load()
    columns = writer.map_columns(table).columns
    rows, unseen = [], []
    distinct = {tuple(row.items()) for row in table.select(list(columns.values())).to_pylist()}
    for row in map(dict, sorted(distinct, key=repr)):
        with suppress(BadRow):
            source, copied = writer.parse({key: row[name] for key, name in columns.items()}).content
            rows.append((row, copied[0][1] if copied else ""))
            unseen += rows[-1:] * (source.input not in taught)
    print(f"{len(unseen):,} of {len(rows):,} distinct rows have facts that are new to the student")
    return unseen if len(unseen) >= MIN_UNSEEN else rows


def write_input(path: Path, rows: list[tuple[Row, str]], count: int) -> None:
    rng, renamed = random.Random(0), []
    for row, name in rng.choices(rows, k=count):
        word = "".join(rng.choices(string.ascii_lowercase, k=7)).title()
        new = f"{word} {name}" if name[:1].isalpha() else name
        renamed.append({key: cell and str(cell).replace(name, new, 1) for key, cell in row.items()})
    pyarrow.csv.write_csv(pa.Table.from_pylist(renamed), path)


def in_first_format(model: Path, copy: Path, settings: dict[str, int]) -> Path:
    manifest = json.loads((shutil.copytree(model, copy) / "systems.json").read_text())
    system = manifest["systems"]["default"]
    del system["parts"]["student"], manifest["parts"]["student"]
    tuned = {key: system["decode"][key] for key in ("lambda", "length_penalty", "verify")}
    systems = {"default": system | {"decode": tuned | settings}}
    (copy / "systems.json").write_text(
        json.dumps(manifest | {"format_version": 1, "systems": systems})
    )
    return copy


def generate(
    model: Path, rows: list[tuple[Row, str]], count: int, flags: list[str], checkout: Path | None
) -> Run:
    with tempfile.TemporaryDirectory(prefix="raygen-cascade-") as name:
        source, output = Path(name, "input.csv"), Path(name, "output")
        write_input(source, rows, count)
        command = [sys.executable, "-m", "raygen", "generate", model, source, output, *flags]
        variables = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
        began = time.monotonic()
        subprocess.run(
            [*command, "--no-cache", "--max-failed", "1"],
            check=True,
            cwd=checkout,
            env=variables,
            stdout=sys.stderr,
        )
        return Run(time.monotonic() - began, json.loads((output / "_summary.json").read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run", type=Path, help="the output folder of a records job")
    parser.add_argument("table", help="rows that the job was not trained on")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--slow-rows", type=int, default=2048, help="for the other contenders")
    parser.add_argument("--full", action="store_true", help="also time --no-student")
    parser.add_argument("--release", type=Path, metavar="CHECKOUT")
    parser.add_argument("--release-beam", type=int, default=10)
    options = parser.parse_args()
    model = options.run.resolve() / "model"
    rows = unseen_rows(options.run, read_table(options.table))

    with tempfile.TemporaryDirectory() as folder:
        others: dict[str, tuple[Path, list[str], Path | None]] = {}
        if options.full:
            others["the full system"] = model, ["--no-student"], None
        if options.release:
            settings = {"beam_size": options.release_beam, "consensus": 16}
            old = in_first_format(model, Path(folder, "model"), settings)
            others["the first release"] = old, [], options.release.resolve()

        cascade = generate(model, rows, options.rows, [], None)
        results = {"the cascade": (cascade, options.rows / cascade.seconds)}
        for name, (own, flags, checkout) in others.items():
            few, many = (
                generate(own, rows, count, flags, checkout)
                for count in (FEW_ROWS, options.slow_rows)
            )
            results[name] = many, (options.slow_rows - FEW_ROWS) / (many.seconds - few.seconds)

    print("| Writer | Rows | Seconds | Rows/s | The cascade against it | ok | By the student |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, ((seconds, summary), rate) in results.items():
        count, ratio = summary["rows"], results["the cascade"][1] / rate
        ok, student = summary["status"]["ok"], summary.get("written_by", {}).get("student", 0)
        print(
            f"| {name} | {count:,} | {seconds:.1f} | {rate:,.0f} | {ratio:.1f} "
            f"| {ok / count:.1%} | {student / count:.1%} |"
        )


if __name__ == "__main__":
    main()
