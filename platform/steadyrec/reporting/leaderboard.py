"""The leaderboard: as rows to print, and as CSV, Markdown and LaTeX files."""

import csv
import io
import re
from collections.abc import Sequence

from steadyrec.reporting.results import Comparison, Finalist, SweepResults

Rows = list[list[str]]

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "[": "{[}",
    "*": "{*}",
}


def leaderboard(results: SweepResults) -> tuple[list[str], Rows]:
    """The header, and a row for each finalist, best on validation first."""
    objective = results.objective
    cutoff = objective.partition("@")[2]
    companion = f"ndcg@{cutoff}" if objective.startswith("recall@") else f"recall@{cutoff}"
    header = ["model", f"validation {objective}", f"test {objective}", f"test {companion}"]
    header += [f"against {results.baseline}" if results.baseline else "against no LLM", "seeds", "seconds"]
    rows = [
        [
            _marked(results, each),
            f"{each.validation[objective]:.4f}",
            with_margin(each, objective),
            with_margin(each, companion),
            describe(results.comparison(each.name, results.baseline)),
            str(each.seeds),
            f"{each.seconds:.1f}",
        ]
        for each in results.finalists
    ]
    return header, rows


def with_margin(finalist: Finalist, metric: str) -> str:
    """A test score, plus or minus half of its confidence interval."""
    if metric not in finalist.test:
        return ""
    interval = finalist.intervals.get(metric)
    margin = f" ± {(interval.high - interval.low) / 2:.4f}" if interval else ""
    return f"{finalist.test[metric]:.4f}{margin}"


def describe(comparison: Comparison | None) -> str:
    if comparison is None:
        return ""
    return f"{comparison.change}, {comparison.outcome} ({comparison.chance})"


def caption(results: SweepResults) -> str:
    data = results.data
    return (
        f"{data.name}{' (synthetic data)' if data.synthetic else ''}, {data.split} split. Means over seeds, ± half"
        f" of the 95% confidence interval over {data.test_users:,} test users; paired tests with Holm's correction."
    )


def as_csv(results: SweepResults) -> str:
    """Every metric of every finalist, at full precision."""
    rows = []
    for each in results.finalists:
        row: dict[str, object] = {"dataset": results.data.name, "model": each.name, "method": each.method}
        row |= {"champion": each.name == results.champion, "uses_llm": each.uses_llm, "control_of": each.control_of}
        row |= {"seeds": each.seeds, "seconds": each.seconds}
        row |= {f"validation {name}": score for name, score in each.validation.items()}
        row |= {f"test {name}": score for name, score in (each.test | each.beyond | each.groups).items()}
        for name, interval in each.intervals.items():
            row |= {f"test {name} low": interval.low, f"test {name} high": interval.high}
        if comparison := results.comparison(each.name, results.baseline):
            row |= {"baseline": comparison.against, "difference": comparison.difference.mean}
            row |= {"p_value": comparison.p_value, "outcome": comparison.outcome}
        rows.append({name: _spreadsheet_text(cell) for name, cell in row.items()})
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(name for row in rows for name in row))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_markdown(results: SweepResults) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&#!~$]", r"\\\g<0>", _one_line(text))

    header, rows = leaderboard(results)
    lines = [[*map(escaped, header)], ["---"] + ["---:"] * (len(header) - 1), *([*map(escaped, row)] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\nData: {escaped(caption(results))}\n"


def as_latex(results: SweepResults) -> str:
    """A table for a paper. It needs the booktabs package."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_latex_text, cells)) + r" \\"

    header, rows = leaderboard(results)
    lines = [r"\begin{table*}", r"\centering\small", rf"\caption{{{_latex_text(caption(results))}}}"]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\toprule", line(header), r"\midrule"]
    lines += [*map(line, rows), r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""]
    return "\n".join(lines)


def _marked(results: SweepResults, finalist: Finalist) -> str:
    marks = {"champion": finalist.name == results.champion, "control": finalist.control_of is not None}
    marks["LLM"] = finalist.uses_llm and not marks["control"]
    held = ", ".join(mark for mark, holds in marks.items() if holds)
    return f"{finalist.name} ({held})" if held else finalist.name


def _spreadsheet_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _latex_text(text: str) -> str:
    return _one_line(text).translate(str.maketrans(_LATEX))


def _one_line(text: str) -> str:
    return " ".join(text.split())
