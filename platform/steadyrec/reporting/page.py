"""The report: one HTML page that needs nothing else, and the leaderboard's files."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from steadyrec.reporting import analysis, leaderboard
from steadyrec.reporting.figures import draw_figures
from steadyrec.reporting.results import SweepResults
from steadyrec.workspace import Workspace

PAGE = "report.html"


@dataclass(frozen=True)
class Report:
    location: str  # of the page
    files: dict[str, bytes]


def write_report(results: SweepResults, folder: Workspace) -> Report:
    tables = {
        "leaderboard.csv": leaderboard.as_csv(results).encode(),
        "leaderboard.md": leaderboard.as_markdown(results).encode(),
        "leaderboard.tex": leaderboard.as_latex(results).encode(),
    }
    files = tables | {PAGE: _render(results, tables).encode()}
    for name, content in files.items():
        folder.write(name, content)
    return Report((folder / PAGE).location, files)


def _render(results: SweepResults, downloads: Mapping[str, bytes]) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(base64=lambda content: b64encode(content).decode(), shown=_shown)
    finalists = results.finalists
    return templates.get_template("page.html").render(
        results=results,
        created=f"{datetime.fromtimestamp(results.created, UTC):%Y-%m-%d %H:%M} UTC",
        leaderboard=leaderboard,
        downloads=downloads,
        figures=draw_figures(results),
        fewest_trials=analysis.FEWEST_TRIALS_FOR_IMPORTANCE,
        accuracy=_table({each.name: each.test for each in finalists}),
        beyond=_table({each.name: each.beyond | each.groups for each in finalists}),
        llm_facts=list(_facts({name: value for name, value in results.llm.items() if name != "samples"})),
        samples={kind: rows for kind, rows in results.llm.get("samples", {}).items() if rows},
    )


def _table(scores: Mapping[str, Mapping[str, float]]) -> tuple[list[str], list[list[Any]]]:
    """A row for each model, and a column for each metric that any has."""
    metrics = list(dict.fromkeys(metric for row in scores.values() for metric in row))
    return ["model", *metrics], [[name, *map(row.get, metrics)] for name, row in scores.items()]


def _facts(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The short values in nested mappings. One that is a mapping of plain values stays on one line."""
    for key, value in nested.items():
        name = prefix + key.replace("_", " ")
        if isinstance(value, Mapping) and any(isinstance(inner, Mapping) for inner in value.values()):
            yield from _facts(value, f"{name}: ")
        elif value not in (None, "", {}, []):
            yield name, value


def _shown(value: Any) -> str:
    """A cell's text."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.2g}" if 0 < abs(value) < 1e-3 else f"{value:.4f}"
    if isinstance(value, Mapping):
        return ", ".join(
            f"{name} {f'{each:.4g}' if type(each) is float else _shown(each)}"
            for name, each in value.items()
            if each is not None
        )
    if isinstance(value, list):
        return "; ".join(map(_shown, value))
    return "" if value is None else str(value)
