"""A student beside its teacher on E2E: the teacher's slot errors, and the rows a second of both.

    python benchmarks/teacher.py JOB.yaml INPUTS.csv... [--teacher-rows N] [--set KEY=VALUE]...

The job must have been trained, and its teacher must be running. Both write in this process, one
after the other, once their models are loaded. Only the column `mr` is read.
The student writes the distinct inputs of each table, and the teacher some rows of the first.
"""

import argparse
import random
import time
from pathlib import Path

import pyarrow.dataset
from slot_errors import slot_errors

import raygen
from raygen.config import Job, load_job
from raygen.generation.inline import InlineWriter
from raygen.storage.location import Location
from raygen.storage.tables import need_column, read_table
from raygen.tasks.records.table.notation import Record, format_record, parse_record
from raygen.tasks.records.teaching.texts import read_texts
from raygen.tasks.systems import open_system

WHOLE_ROW_TOKENS = 120  # the job's own limit is for a few facts


def distinct_inputs(path: str) -> list[dict]:
    table = read_table(path)
    rows = [{"mr": mr} for mr in dict.fromkeys(table[need_column("mr", table)].to_pylist())]
    random.Random(0).shuffle(rows)
    return rows


def under_every_name(rows: list[dict]) -> list[dict]:
    """A long table of distinct rows, many of which differ only in a value that is copied."""
    records = [parse_record(row["mr"]).values for row in rows]
    names = sorted({values["name"] for values in records})
    renamed = (format_record(Record(dict(v) | {"name": name})) for name in names for v in records)
    return [{"mr": mr} for mr in dict.fromkeys(renamed)]


def show_errors(label: str, pairs: list[tuple[str, str]]) -> None:
    slots = sum(len(parse_record(mr).values) for mr, _ in pairs)
    errors = sum(len(slot_errors(mr, text)) for mr, text in pairs)
    print(f"{label}: {len(pairs)} texts, {errors} errors in {slots} slots", end="")
    print(f" ({errors / slots:.2%})" if slots else "")


def show_checked(label: str, rows: list[dict]) -> None:
    pairs = [(row["mr"], row["generated_text"] or "") for row in rows]
    show_errors(f"{label}, all", pairs)
    passed = [pair for pair, row in zip(pairs, rows, strict=True) if row["status"] == "ok"]
    show_errors(f"{label}, ok", passed)


def show_training_texts(job: Job) -> None:
    folder, facts = Path(job.output, "teacher"), job.data.attributes
    rows = [
        row | {"mr": format_record(Record({name: row[name] for name in facts if row[name]}))}
        for each in sorted(folder.glob("round-*"))
        for row in pyarrow.dataset.dataset(each).to_table().to_pylist()
    ]
    show_checked("teacher, the job's requests", rows)
    kept = read_texts(Location.of(folder / "texts.csv"), facts, job.data.target)
    show_errors("teacher, kept", [(format_record(Record(row)), text) for row, text in kept])


def time_teacher(job: Job, rows: list[dict]) -> tuple[float, float]:
    """Rows a second for whole rows, with the check and without its time."""
    settings = job.teacher.settings | {"max_new_tokens": WHOLE_ROW_TOKENS}
    spec = open_system(job.teacher.model, decode=settings)
    teacher, checking = InlineWriter(spec, "cpu"), []
    judge = teacher._writer.checker.judge

    def timed(cases):
        began = time.perf_counter()
        findings = judge(cases)
        checking.append(time.perf_counter() - began)
        return findings

    teacher.write_rows(rows[:1])
    with teacher._writer.judging(timed):
        began = time.perf_counter()
        written = teacher.write_rows(rows[1:])
        seconds = time.perf_counter() - began
    show_checked("teacher, whole rows", written)
    return len(written) / seconds, len(written) / (seconds - sum(checking))


def time_student(job: Job, rows: list[dict]) -> float:
    student = raygen.load(f"{job.output}/model")
    student.generate(rows[:1])
    began = time.perf_counter()
    written = student.generate(rows[1:])
    seconds = time.perf_counter() - began
    show_checked("student, at most 5,000 rows", written[:5000])
    return len(written) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare a student with its teacher on E2E.")
    parser.add_argument("job", type=Path)
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--teacher-rows", type=int, default=32)
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    job = load_job(arguments.job, arguments.set)

    show_training_texts(job)
    rows = distinct_inputs(arguments.inputs[0])[: arguments.teacher_rows + 1]
    checked, unchecked = time_teacher(job, rows)
    print(f"teacher: {checked:.2f} rows a second with the check, and {unchecked:.2f} without")
    tables = {Path(path).name: distinct_inputs(path) for path in arguments.inputs}
    tables["the last under every name"] = under_every_name(distinct_inputs(arguments.inputs[-1]))
    for label, rows in tables.items():
        rate = time_student(job, rows)
        ratios = f"{rate / checked:.0f} and {rate / unchecked:.0f} times as many"
        print(f"student on {label}: {rate:.0f} rows a second, {ratios}")


if __name__ == "__main__":
    main()
