"""The time of each command other than `run` and `generate`, from its start to its exit.

    python benchmarks/commands.py E2E_RUN DATA [--against CHECKOUT] [--only check export]

E2E_RUN is the finished output of `jobs/e2e-default.yaml`, with its `_steps`. DATA has the folders
`e2e` and `viggo` from `raygen datasets get`, and `cnndm/test.parquet`. With `--against`, another
checkout of raygen runs each command too, in turns, and what the two write is compared.
"""

import argparse
import compileall
import csv
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from export import make_folder
from pyarrow import parquet

_CHECKOUT = Path(__file__).absolute().parents[1]
_LOAD = """
import csv, sys, raygen
model, rows = raygen.load(sys.argv[1]), list(csv.DictReader(open(sys.argv[2], encoding="utf-8")))
for row in rows[: int(sys.argv[3])]:
    print(model.generate([{"mr": row["mr"]}])[0]["generated_text"])
"""


class Case(NamedTuple):
    name: str
    arguments: list[object]  # for python, in an empty folder; what it leaves there is its result
    page: Path | None = None  # a result that is written elsewhere


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    result: list[object]


def cases(run: Path, data: Path, work: Path, scale: float) -> Iterator[Case]:
    raygen, model = ["-m", "raygen"], run / "model"
    e2e = _read(data / "e2e" / "testset_w_refs.csv")
    yield Case("help", [*raygen, "--help"])
    yield Case("import", ["-c", "from raygen import load"])
    inputs = _write(work / "inputs.csv", list({row["mr"]: row for row in e2e}.values())[::6])
    yield Case("load, first row", ["-c", _LOAD, model, inputs, 1])
    yield Case("load, 101 calls of one row", ["-c", _LOAD, model, inputs, 101])

    viggo = [{key: row[key] for key in ("mr", "ref")} for row in _read(data / "viggo" / "test.csv")]
    for name, checker, rows in (("check", model, e2e), ("check nli", "nli", viggo)):
        for size in (4, round(60 * scale)):
            file = _write(work / f"{name}-{size}.csv", random.Random(size).sample(rows, size))
            command = ["check", checker, file, "verdicts", "--text-column", "ref"]
            yield Case(f"{name}, {size} rows", [*raygen, *command])

    articles = parquet.read_table(data / "cnndm" / "test.parquet").to_pylist()
    summaries = [{"article": each["article"], "ref": each["highlights"]} for each in articles]
    for protocol, rows, size in (
        ("e2e", e2e, 80),
        ("e2e", _read(data / "e2e" / "trainset.csv"), round(20_000 * scale)),
        ("summary", summaries, round(1000 * scale)),
    ):
        references = _write(work / f"{protocol}-{size}.csv", rows[:size])
        texts, baseline = (work / f"{protocol}-{size}-{at}.txt" for at in range(2))
        for at, file in enumerate((texts, baseline)):
            file.write_text("\n".join(_some_texts(rows[:size], at)), encoding="utf-8")
        command = ["evaluate", texts, "--references", references, "--baseline", baseline]
        command += ["--protocol", protocol, "--text-column", "ref", "--json"]
        yield Case(f"evaluate {protocol}, {size:,} references", [*raygen, *command])

    command = ["audit", _CHECKOUT / "jobs" / "e2e-default.yaml"]
    command += ["--set", f"data.root={data / 'e2e'}", "--set", f"output={run}"]
    yield Case("audit, listener trained", [*raygen, *command])

    yield Case("report, a run", [*raygen, "report", run], run / "report.html")
    sizes = {"small": 100, "medium": round(20_000 * scale), "large": round(500_000 * scale)}
    for name, size in sizes.items():
        make_folder(work / name, size)
    page = work / "large" / "_report.html"
    yield Case(f"report, {sizes['large']:,} rows", [*raygen, "report", page.parent], page)
    exports = (("csv", "small"), ("csv", "large"), ("jsonl", "large"), ("xlsx", "medium"))
    for kind, name in exports:
        command = ["export", work / name, f"texts.{kind}"]
        yield Case(f"export {kind}, {sizes[name]:,} rows", [*raygen, *command])


def _some_texts(rows: list[dict], variant: int) -> list[str]:
    """A system's text for each input: an article's first words, or a reference less one word."""
    if "article" in rows[0]:
        articles = dict.fromkeys(" ".join(row["article"].split()) for row in rows)
        return [" ".join(each.split()[: 60 + 10 * variant]) for each in articles]
    texts = {row["mr"]: row["ref"].split() for row in rows}.values()
    return [" ".join(words[: 3 + variant] + words[4 + variant :]) for words in texts]


def _read(file: Path) -> list[dict]:
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def _write(file: Path, rows: list[dict]) -> Path:
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return file


def installed(checkout: Path, folder: Path) -> Path:
    """A copy with its bytecode, as pip would leave it."""
    shutil.copytree(checkout / "raygen", folder / "raygen")
    compileall.compile_dir(folder, quiet=1)
    return folder


def measure(case: Case, package: Path) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        began, used = time.perf_counter(), _children_cpu_seconds()
        done = subprocess.run(
            [sys.executable, *map(str, case.arguments)],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(package)},
            capture_output=True,
            text=True,
        )
        seconds, used = time.perf_counter() - began, _children_cpu_seconds() - used
        if done.returncode:
            sys.exit(f"{case.name} failed:\n{done.stderr}")
        printed = re.sub(r"(?<=\.\d{9})\d+", "", done.stdout.replace(folder, ""))
        files = [case.page] if case.page else sorted(Path(folder).rglob("*.*"))
        return Timing(seconds, used, list(map(_content, files)) or [printed])


def _content(file: Path) -> object:
    """Without what differs between equal results: times, nonces, and rounding in scores."""
    if file.suffix == ".parquet":
        return parquet.read_table(file).select(["status", "detail", "unsupported"])
    if file.suffix == ".xlsx":
        return zipfile.ZipFile(file).read("xl/worksheets/sheet1.xml")
    if file.suffix == ".html":
        return re.sub(r"nonce[-=]\"?\w+", "", file.read_text(encoding="utf-8"))
    return None if file.suffix == ".json" else file.read_bytes()


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--only", nargs="+", default=[""], help="how the cases' names begin")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="of the larger inputs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        checkouts = filter(None, [_CHECKOUT, options.against])
        packages = [installed(each, Path(work, str(at))) for at, each in enumerate(checkouts)]
        run = shutil.copytree(options.run, Path(work, "run"))
        for case in cases(run, options.data.absolute(), Path(work), options.scale):
            if case.name.startswith(tuple(options.only)):
                rounds = [[measure(case, each) for each in packages] for _ in range(options.rounds)]
                print(f"{case.name:36}", _compared(*zip(*rounds, strict=True)), flush=True)


def _compared(own: tuple[Timing, ...], other: tuple[Timing, ...] = ()) -> str:
    def medians(timings: tuple[Timing, ...]) -> tuple[float, float]:
        return median(t.seconds for t in timings), median(t.cpu_seconds for t in timings)

    seconds, cpu = medians(own)
    line = f"{seconds:6.2f} s, {cpu:6.2f} s of CPU"
    if other:
        their_seconds, their_cpu = medians(other)
        same = "the same" if own[0].result == other[0].result else "A DIFFERENT"
        line += f"; against {their_seconds:6.2f} s: {their_seconds / seconds:.2f} times as fast"
        line += f" ({their_cpu / cpu:.2f} by CPU), with {same} result"
    return line


if __name__ == "__main__":
    main()
