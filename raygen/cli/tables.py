"""The results of the job commands, as tables on standard output."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from raygen.pipeline.audit import ALTERATIONS, Audit
from raygen.pipeline.demo import Demo
from raygen.pipeline.job import Result
from raygen.progress import printable

_DEMO_ROWS = 4
_FAULTS = {"missing": "omitted", "wrong": "contradicted", "added": "added"}


def print_result(result: Result) -> None:
    if evaluations := result.evaluations:
        metrics = list(next(iter(evaluations.values())).scores)
        rows = [
            [name, *(f"{each.scores[metric]:.2f}" for metric in metrics)]
            + [
                f"{each.counts[status]} of {each.counts['inputs']}"
                for status in ("unfaithful", "error")
            ]
            for name, each in evaluations.items()
        ]
        _print_table(["system", *metrics, "unfaithful", "error"], rows)
    if result.support:
        print(result.support)
    if result.model:
        print(f"model: {result.model}")
    for name, folder in result.generated.items():
        print(f"Parquet of {name}: {folder}")
    if result.report:
        print(f"report: {result.report}")
    if result.corpus:
        print(result.corpus)


def print_demo(demo: Demo) -> None:
    pairs = list(zip(demo.rows["base"], demo.rows["default"], strict=True))
    pairs.sort(key=lambda pair: pair[0]["status"] == "ok")
    rows = []
    for pair in pairs[:_DEMO_ROWS]:
        names = list(pair[0])[1 : list(pair[0]).index("generated_text")]
        facts = "\n".join(f"{name}: {pair[0][name]}" for name in names if pair[0][name])
        texts = (f"{row['generated_text']}\n({row['detail'] or row['status']})" for row in pair)
        rows.append([facts, *texts])
    print("Rows of the synthetic catalogue, those that the base speaker gets wrong first:")
    _print_table(["record", "base", "pragmatic (default)"], rows, lines=True)
    print_result(demo.result)


def print_audit(audit: Audit) -> None:
    findings, support = audit
    if support:
        print(support, "A column for one of these would bring it back:" * bool(support.claims))
        for claim in support.claims:
            print(f"  {printable(str(claim))}")
    print("Faults in the training texts. 'added' is a share of the rows that have no value.")
    _print_table(
        ["attribute", *_FAULTS.values()],
        (
            [printable(name)]
            + [
                _share(f.faults[kind], f.rows_without if kind == "added" else f.rows_with)
                for kind in _FAULTS
            ]
            for name, f in findings.items()
        ),
    )
    print("Held-out pairs with one fact of the record altered: how often the check names it.")
    _print_table(
        ["attribute", *ALTERATIONS],
        (
            [printable(name), *(_share(f.caught[kind], f.altered[kind]) for kind in ALTERATIONS)]
            for name, f in findings.items()
        ),
    )
    for name, found in findings.items():
        for kind, label in _FAULTS.items():
            for record, text in found.examples.get(kind, ()):
                print(f"{printable(name)} {label}:\n  {printable(record)}\n  {printable(text)}")


def _share(count: int, total: int) -> str:
    return f"{count / total:.1%} of {total:,}" if total else "-"


def _print_table(header: Sequence[str], rows: Iterable[Sequence[str]], lines: bool = False) -> None:
    table = Table(
        *(Column(name, overflow="fold") for name in header), box=box.HORIZONTALS, show_lines=lines
    )
    for row in rows:
        table.add_row(*map(Text, row))  # as Text, a user's brackets are not markup
    console = Console()
    console.width = console.width if console.is_terminal else 120
    console.print(table)
