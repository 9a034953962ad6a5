"""Fill the page's template from a run folder, or from one output folder."""

import secrets
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from raygen.errors import Refused
from raygen.report import COMPARISON, DETAILS, RUN
from raygen.report.outputs import find_outputs
from raygen.report.sample import sample
from raygen.storage.location import Location
from raygen.tasks.writer import STATUSES

_MOST_SEARCHES = 12

_TEMPLATES = Environment(
    loader=PackageLoader("raygen.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(folder: Location) -> Location:
    """In an output folder the page's name starts with `_`, so that Parquet readers skip it."""
    is_run = (folder / DETAILS).exists()
    try:
        outputs = find_outputs(folder)
        figures = _figures(folder) if is_run else {}
    except (ValueError, KeyError, TypeError) as error:
        raise Refused(f"the records in {folder} are damaged: run its job again") from error
    # The default system, and beside it a baseline or else the first of the others.
    last = figures.get("default") if figures.get("default") in outputs else None
    others = [
        name for name in (figures.get("baseline"), *outputs) if name in outputs and name != last
    ]
    shown = {name: outputs[name] for name in (*others[:1], last) if name}
    page = _TEMPLATES.get_template("page.html").render(
        title=folder.name,
        nonce=secrets.token_hex(8),
        statuses=dict.fromkeys([*STATUSES, *(s for each in outputs.values() for s in each.counts)]),
        outputs=outputs,
        figures=figures,
        shown=list(shown),
        rows=sample(shown),
    )
    file = folder / ("report.html" if is_run else "_report.html")
    file.write_bytes(page.encode(errors="replace"))
    return file


def _figures(folder: Location) -> dict[str, Any]:
    from raygen.report import charts  # matplotlib takes as long to import as a page takes to write

    run, compared, details = ((folder / name).read_json() for name in (RUN, COMPARISON, DETAILS))
    coverage = {name: each["coverage"] for name, each in compared.items() if each["coverage"]}
    searches = dict(list(details["searches"].items())[:_MOST_SEARCHES])
    return {
        "task": run["job"]["task"],
        "split": "test" if run["job"]["data"]["test"] else "development",
        "versions": run["versions"],
        "signatures": run["signatures"],
        "compared": compared,
        "seeds": run["job"].get("seeds"),
        "seed": details.get("best_seed"),
        "default": details["default"],
        "baseline": details["baseline"],
        "support": details.get("support"),  # a run of format 1 has none
        "coverage": coverage and charts.coverage_bars(coverage),
        "masked": details["masked"] and charts.coverage_grid(details["masked"]),
        "searches": {name: charts.search(**search) for name, search in searches.items()},
        "costs": {
            name: charts.cost(search["metric"], search["trials"])
            for name, search in searches.items()
            if "rows_per_second" in search["trials"][0]  # earlier releases did not measure it
        },
        "losses": details["losses"] and charts.losses(details["losses"]),
    }
