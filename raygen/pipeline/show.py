"""Print the counts and some rows of an output folder, or of each one in a run folder."""

from collections.abc import Iterator

from raygen.progress import printable
from raygen.report.outputs import Output, find_outputs, split_at_claims
from raygen.storage.location import Location
from raygen.storage.output_folder import CONTINUATION, PRODUCT_ROW

_MAX_CHARACTERS = 300


def show(path: str, rows: int, status: str | None) -> Iterator[str]:
    for name, output in find_outputs(Location.of(path)).items():
        counts = ", ".join(f"{n:,} {kind}" for kind, n in output.counts.items() if n)
        bound = "over " if output.manifest.is_partial else ""
        state = "" if output.finished else f", unfinished: {bound}{output.expected:,} in all"
        yield f"{printable(name)}: {sum(output.counts.values()):,} rows ({counts or 'none'}){state}"
        for cause in output.causes:
            rows_with = f"{cause.rows:,} rows, from" if cause.rows > 1 else "only"
            yield f"  {printable(cause.description)} ({rows_with} row {cause.first_row})"
            yield f"    fix: {cause.fix}"
        yield from _rows(output, rows, status)


def _rows(output: Output, count: int, status: str | None) -> Iterator[str]:
    for row in output.sample(count, status):
        facts = ", ".join(f"{name}={value}" for name, value in output.inputs(row).items())
        more = "..." if len(facts) > _MAX_CHARACTERS else ""
        yield f"\nrow {row['row_index']}: {printable(facts[:_MAX_CHARACTERS])}{more}"
        pieces = (f"[[{piece}]]" if marked else piece for piece, marked in split_at_claims(row))
        for line in "".join(pieces).splitlines():
            yield f"    {printable(line)}"
        if row["status"] == CONTINUATION:
            yield f"    [continues the product in row {row[PRODUCT_ROW]}]"
        elif row["status"] != "ok":
            yield f"    [{row['status']}: {printable(row['detail'] or '')}]"
    yield ""
