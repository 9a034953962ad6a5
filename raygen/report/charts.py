"""The page's plots. Each is an image, so a user's names in it cannot act as HTML."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from raygen.report.sample import cut

Coverage = Mapping[str, Mapping[str, float]]  # by system or mask, then by attribute

_MOST = 16  # attributes, systems or parts in a plot
_MOST_POINTS = 300
_LABELS = {"lambda": "λ", "alpha": "α", "beam_size": "beam size"}

styled = matplotlib.rc_context(
    {
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "raygen",
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
)


@styled
def coverage_bars(coverage: Coverage) -> str:
    systems, attributes = list(coverage)[:_MOST], _attributes(coverage)
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(systems)
    for number, system in enumerate(systems):
        places = [at - 0.4 + (number + 0.5) * width for at in range(len(attributes))]
        shares = [coverage[system].get(name, 0) for name in attributes]
        axes.bar(places, shares, width, label=cut(system, 24))
    axes.set_xticks(range(len(attributes)), _short(attributes), rotation=20, ha="right")
    axes.set(ylim=(0, 1), ylabel="coverage")
    figure.legend(loc="outside right upper")
    return _image(figure)


@styled
def coverage_grid(coverage: Coverage) -> str:
    """A heat map of coverage, coloured by the gain over the first row."""
    rows, attributes = list(coverage)[:_MOST], _attributes(coverage)
    shares = [[coverage[row].get(name, 0) for name in attributes] for row in rows]
    gains = [[own - first for own, first in zip(row, shares[0], strict=True)] for row in shares]
    reach = 1.6 * max(0.05, *(abs(gain) for row in gains for gain in row))
    figure = Figure(figsize=(9, 1 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.pcolormesh(gains, cmap="RdBu", vmin=-reach, vmax=reach)
    for y, row in enumerate(shares):
        for x, share in enumerate(row):
            axes.text(x + 0.5, y + 0.5, f"{share:.2f}", ha="center", va="center")
    axes.set_xticks([x + 0.5 for x in range(len(attributes))], _short(attributes))
    axes.set_yticks([y + 0.5 for y in range(len(rows))], _short(rows))
    axes.invert_yaxis()
    return _image(figure)


@styled
def search(keys: Sequence[str], metric: str, trials: Sequence[Mapping[str, Any]]) -> str:
    """A panel for each setting. The winner is the first trial."""
    figure = Figure(figsize=(min(2.6 * len(keys) + 0.6, 9), 2.2), layout="constrained")
    panels = figure.subplots(1, len(keys), sharey=True, squeeze=False)[0]
    shown = trials[:: len(trials) // _MOST_POINTS + 1]
    for axes, key in zip(panels, keys, strict=True):
        numeric = all(type(trial[key]) in (int, float) for trial in shown)
        places = [trial[key] if numeric else cut(str(trial[key]), 14) for trial in shown]
        scores = [trial[metric] for trial in shown]
        axes.scatter(places, scores, s=14, alpha=0.6)
        axes.scatter(places[:1], scores[:1], s=110, marker="*", color="C3")
        axes.set_xlabel(_LABELS.get(key, key))
        axes.margins(0.12)
        if all(type(place) is int for place in places):
            axes.locator_params(axis="x", integer=True)
    panels[0].set_ylabel(metric)
    return _image(figure)


@styled
def cost(metric: str, trials: Sequence[Mapping[str, Any]]) -> str:
    """Quality against speed. The winner is the first trial."""
    figure = Figure(figsize=(7, 2.8), layout="constrained")
    axes, shown = figure.subplots(), trials[:: len(trials) // _MOST_POINTS + 1]

    def dots(own: Sequence[Mapping[str, Any]], label: str, size: int, **style: Any) -> None:
        rates, scores = ([trial[key] for trial in own] for key in ("rows_per_second", metric))
        axes.scatter(rates, scores, s=size, label=label, **style)

    dots([each for each in shown if not each["tied"]], "worse, or under a floor", 14, color="0.7")
    dots([each for each in shown if each["tied"]], "tied with the best", 14, color="C0")
    dots(shown[:1], "the winner", 110, color="C3", marker="*")
    axes.margins(0.1)
    axes.set(xlim=(0, None), xlabel="rows a second, on one worker", ylabel=metric)
    figure.legend(loc="outside right upper")
    return _image(figure)


@styled
def losses(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> str:
    parts = list(histories)[:_MOST]
    columns, rows = min(len(parts), 3), (len(parts) + 2) // 3
    figure = Figure(figsize=(3 * columns + 0.3, 2.2 * rows), layout="constrained")
    for number, part in enumerate(parts, start=1):
        axes, checks = figure.add_subplot(rows, columns, number), histories[part]
        checks = checks[:: len(checks) // _MOST_POINTS + 1]
        for kind in ("training", "validation"):
            curve = [check[f"{kind}_loss"] for check in checks]
            axes.plot([check["epoch"] for check in checks], curve, marker=".", label=kind)
        axes.set(title=cut(part, 30), xlabel="epoch")
    figure.axes[0].legend()
    return _image(figure)


def _attributes(coverage: Coverage) -> list[str]:
    return list(dict.fromkeys(name for shares in coverage.values() for name in shares))[:_MOST]


def _short(names: Sequence[str]) -> list[str]:
    """XML, and so SVG, cannot hold a control character."""
    return ["".join(filter(str.isprintable, cut(name, 22))) for name in names]


def _image(figure: Figure) -> str:
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # about missing glyphs; the browser draws them
        figure.savefig(content, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
