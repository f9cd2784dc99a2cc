"""The report's figures, as SVG. Each is None where the sweep has nothing for it."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import cycle
from math import ceil
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from steadyrec.reporting import analysis
from steadyrec.reporting.results import Interval, SweepResults

# The settings that the papers study, in their order, with their symbols.
_PAPER_SETTINGS = {
    "bpr_weight": "λ",
    "layers": "L",
    "candidates": "top-K",
    "environments": "K of k-means",
    "temperature": "τ",
    "invariant_ratio": "Top-τ",
    "spectrum_rank": "rank",
    "spectrum_noise": "noise",
}
_BLUE, _ORANGE, _GREEN, _RED, _GREY = "#1f6fb2", "#e08a1e", "#1a7f4b", "#b3362c", "#7a7f87"
_OUTCOME_COLOURS = {"better": _GREEN, "worse": _RED, "unclear": _GREY}
_WIDTH = 10.0  # inches
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # A dollar sign in a name is text.
    "svg.fonttype": "none",
    "svg.hashsalt": "steadyrec",  # The same results give the same page.
}


def draw_figures(results: SweepResults) -> dict[str, bytes | None]:
    drawings: dict[str, Callable[[SweepResults], Figure | None]] = {
        "differences": _differences,
        "ablations": _ablations,
        "sensitivity": _sensitivity,
        "importance": _importance,
        "curves": _curves,
        "spectra": _spectra,
        "item_maps": _item_maps,
    }
    with matplotlib.rc_context(matplotlib.rcParamsDefault | _STYLE):  # type: ignore[arg-type]
        return {name: _svg(draw(results)) for name, draw in drawings.items()}


def _differences(results: SweepResults) -> Figure | None:
    comparisons = results.comparisons
    if not comparisons:
        return None
    figure, (axes,) = _panels(1, columns=1, height=0.8 + 0.24 * len(comparisons))
    intervals = {f"{each.name} − {each.against}": each.difference for each in comparisons}
    _draw_intervals(axes, intervals, [_OUTCOME_COLOURS[each.outcome] for each in comparisons])
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_xlabel(f"difference in test {results.objective}")
    return figure


def _ablations(results: SweepResults) -> Figure | None:
    families = list(analysis.ablations(results).values())
    if not families:
        return None
    figure, panels = _panels(len(families), columns=min(2, len(families)), height=0.9 + 0.26 * max(map(len, families)))
    for axes, family in zip(panels, families, strict=True):
        intervals = {each.name: each.intervals[results.objective] for each in family}
        _draw_intervals(axes, intervals, [_BLUE] + [_GREY] * (len(family) - 1))
        axes.axvline(family[0].test[results.objective], color=_BLUE, linewidth=0.8, linestyle=":")
        axes.set_xlabel(f"test {results.objective}")
        axes.xaxis.set_major_locator(MaxNLocator(4))
    return figure


def _sensitivity(results: SweepResults) -> Figure | None:
    points = defaultdict(list)
    methods = analysis.trials_by_method(results)
    for method, trials in methods.items():
        for name, values in analysis.varied_settings(trials).items():
            points[name].append((method, values))
    names = [name for name in _PAPER_SETTINGS if name in points] + sorted(points.keys() - _PAPER_SETTINGS.keys())
    if not names:
        return None
    figure, panels = _panels(len(names), columns=3, height=2.3)
    styles, legend = dict(zip(methods, _styles(), strict=False)), {}
    for axes, name in zip(panels, names, strict=True):
        every = [value for _, values in points[name] for value in values]
        numeric = analysis.are_numbers(every)
        for method, values in points[name]:
            scores = [trial.validation[results.objective] for trial in methods[method]]
            places = values if numeric else [*map(str, values)]
            legend[method] = axes.scatter(places, scores, s=20, alpha=0.85, **styles[method])
        if numeric and _spans_magnitudes(every):
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(every) < 1000 * min(every) else (1,)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_locator(NullLocator())
        elif numeric:
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=all(type(value) is int for value in every)))
        axes.set_xlabel(f"{name} ({_PAPER_SETTINGS[name]})" if name in _PAPER_SETTINGS else name)
    figure.supylabel(f"validation {results.objective}", fontsize=9)
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=6)
    return figure


def _importance(results: SweepResults) -> Figure | None:
    methods = analysis.trials_by_method(results)
    shares = {name: found for name in methods if (found := analysis.importance(methods[name], results.objective))}
    if not shares:
        return None
    figure, panels = _panels(len(shares), columns=2, height=0.8 + 0.22 * max(map(len, shares.values())))
    for axes, (method, share) in zip(panels, shares.items(), strict=True):
        axes.barh(list(share), list(share.values()), color=_BLUE)
        axes.invert_yaxis()
        axes.xaxis.set_major_formatter("{x:.0%}")
        axes.set_title(f"{method}, {len(methods[method])} trials")
    return figure


def _curves(results: SweepResults) -> Figure | None:
    methods = analysis.trials_by_method(results)
    styles = dict(zip(methods, _styles(), strict=False))
    curves = {method: trials[0].curve for method, trials in methods.items() if trials[0].curve}
    if not curves:
        return None
    figure, panels = _panels(2, columns=2, height=max(3.0, 0.2 * len(curves)))
    for axes, measure in zip(panels, (results.objective, "loss"), strict=True):
        for method, curve in curves.items():
            points = [(point["epoch"], point[measure]) for point in curve if measure in point]
            label = method if axes is panels[0] else None
            axes.plot(*np.reshape(points, (-1, 2)).T, markersize=3, linewidth=1.2, label=label, **styles[method])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="epoch", ylabel="training loss" if measure == "loss" else f"validation {measure}")
    if _spans_magnitudes([point["loss"] for curve in curves.values() for point in curve if "loss" in point]):
        panels[1].set_yscale("log")
    figure.legend(loc="outside right upper")
    return figure


def _spectra(results: SweepResults) -> Figure | None:
    spectra = {each.name: np.array(each.singular_values) for each in results.finalists if any(each.singular_values)}
    if not spectra:
        return None
    figure, (axes,) = _panels(1, columns=1, height=max(3.0, 0.2 * len(spectra)))
    for (name, values), style in zip(spectra.items(), _styles(), strict=False):
        label = f"{name}: effective rank {analysis.effective_rank(values.tolist()):.1f} of {len(values)}"
        axes.plot(np.arange(len(values)) + 1, values / values.max(), markersize=3, label=label, **style)
    axes.set(xlabel="position", ylabel="singular value / the largest", ylim=(0, 1.05))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper")
    return figure


def _item_maps(results: SweepResults) -> Figure | None:
    maps = [each for each in results.item_maps if len(each.vectors) >= 4]
    if not maps:
        return None
    figure, panels = _panels(len(maps), columns=3, height=3.3)
    for axes, each in zip(panels, maps, strict=True):
        plane, recent = analysis.flatten_to_plane(each.vectors), np.array(each.recent)
        axes.scatter(plane[~recent, 0], plane[~recent, 1], s=8, color=_BLUE, label="early items")
        axes.scatter(plane[recent, 0], plane[recent, 1], s=10, color=_ORANGE, marker="^", label="recent items")
        axes.set(title=each.name, xticks=[], yticks=[])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper left", ncols=2)
    return figure


def _panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    rows = ceil(count / columns)
    figure = Figure((_WIDTH, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _draw_intervals(axes: Axes, intervals: Mapping[str, Interval], colours: Sequence[str]) -> None:
    rows, ranges = range(len(intervals)), intervals.values()
    axes.hlines(rows, [each.low for each in ranges], [each.high for each in ranges], colors=list(colours))
    axes.scatter([each.mean for each in ranges], rows, s=22, c=colours, zorder=3)
    axes.set_yticks(rows, list(intervals))
    axes.set_ylim(len(intervals) - 0.5, -0.5)


def _spans_magnitudes(values: Sequence[float]) -> bool:
    return 0 < 20 * min(values, default=0) < max(values, default=0)


def _styles() -> Iterator[dict[str, Any]]:
    """Ten colours and seven markers, so that 70 methods differ, and neighbours do without colour too."""
    for colour, marker in zip(cycle(range(10)), cycle("os^DvPX"), strict=False):
        yield {"color": f"C{colour}", "marker": marker}


def _svg(figure: Figure | None) -> bytes | None:
    if figure is None:
        return None
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None})
    return content.getvalue()
