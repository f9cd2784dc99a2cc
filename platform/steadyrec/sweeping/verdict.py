"""The sentences that a sweep ends with: which model won, whether the LLM helped, and what it cost."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from steadyrec.reporting.results import Comparison, Finalist, Stored, Verdict
from steadyrec.sweeping.standings import Standings
from steadyrec.workspace import Workspace

_SPENDING_FILE = "llm.json"


class Spending(Stored):
    """What a sweep has spent on its LLM over all of its runs. A rerun alone would make the LLM look free."""

    asked: int = 0
    tokens: int = 0
    seconds: float = 0

    @classmethod
    def add(cls, folder: Workspace, summary: Mapping[str, Any]) -> Self:
        total = cls.read(folder, _SPENDING_FILE) if folder.exists(_SPENDING_FILE) else cls()
        if summary["asked"]:
            total = cls(**{name: getattr(total, name) + summary[name] for name in ("asked", "tokens", "seconds")})
            total.write(folder, _SPENDING_FILE)
        return total


def give_verdict(
    table: Standings,
    champion: str,
    controls: Mapping[str, Sequence[str]],
    objective: str,
    llm: Mapping[str, Any],
    spending: Spending,
) -> Verdict:
    """`controls` names every control of each method that uses an LLM, whether it was scored or not."""
    helped, sentence = _llm_against_controls(table, controls)
    return Verdict(
        llm_helped=helped,
        winner=_winner(table, champion, objective),
        llm=f"{sentence} {_llm_against_baseline(table, champion)}".strip(),
        cost=_cost(llm, spending),
    )


def _winner(table: Standings, name: str, objective: str) -> str:
    champion = next(each for each in table.finalists if each.name == name)
    score = champion.intervals[objective]
    members = f" ({', '.join(champion.members)})" if champion.members else ""
    opening = (
        f"{name}{members} won on validation. Its test {objective} is {score.mean:.4f}"
        f" (95% interval {score.low:.4f} to {score.high:.4f})."
    )
    # Comparisons are in the order of validation, so the baseline's first is with its nearest rival.
    nearest = next((each for each in _against_baseline(table) if name in (each.name, each.against)), None)
    if nearest is None:
        return opening
    if nearest.name == name:
        return f"{opening} It {_relation(nearest)}, the best model without an LLM."
    return f"{opening} Its nearest rival, {nearest.name}, {_relation(nearest)}."


def _llm_against_controls(
    table: Standings, controls: Mapping[str, Sequence[str]]
) -> tuple[Literal["yes", "no", "untested"], str]:
    """The LLM helped a method that beats every one of its controls. A blend is no evidence: any new member may help."""
    if not controls:
        return "untested", "No method that uses an LLM was run."
    flattered = {each.name for each in table.finalists if each.barred}
    if not (controls := {name: names for name, names in controls.items() if name not in flattered}):
        return "untested", "Whether the LLM helped is not known, because its methods cannot be champion."
    found = {(each.name, each.against): each for each in table.comparisons}
    weakest, incomplete = [], []  # for each method, the comparison in which it did worst
    for name, names in controls.items():
        tests = [found[name, control] for control in names if (name, control) in found]
        worst = min(tests, key=lambda each: (each.outcome == "better", each.difference.mean), default=None)
        # One control that it fails to beat settles the matter.
        if worst and (worst.outcome != "better" or len(tests) == len(names)):
            weakest.append(worst)
        else:
            incomplete.append(name)
    if not weakest:
        return "untested", "Whether the LLM helped is not known, because not all of its controls were run."

    winners = [each for each in weakest if each.outcome == "better"]
    shown = (winners or weakest)[0]
    detail = f"{shown.name} {_relation(shown)}."
    if min(_seeds(table.finalists, shown.name), _seeds(table.finalists, shown.against)) < 2:
        detail += " That rests on one seed, so it leaves out the luck of training."
    if incomplete:
        detail += f" Not all controls were run for {', '.join(incomplete)}."
    if winners:
        return "yes", f"The LLM helped: {', '.join(each.name for each in winners)} beat every control. {detail}"
    return "no", f"The LLM did not help: no method that uses it clearly beat all of its controls. {detail}"


def _llm_against_baseline(table: Standings, champion: str) -> str:
    with_llm = {each.name for each in table.finalists if each.uses_llm and not each.barred}
    best = next((each for each in _against_baseline(table) if each.name in with_llm), None)
    if best is None or best.name == champion:  # The winner's sentence has said it.
        return ""
    return f"The best model with an LLM, {best.name}, {_relation(best)}, the best without."


def _cost(llm: Mapping[str, Any], spending: Spending) -> str:
    if spending.asked:
        paid = f"{spending.asked:,} prompts, {spending.tokens:,} tokens and {spending.seconds:,.0f} s"
        return (
            f"{llm['model']} has cost this sweep {paid}. This run asked {llm['asked']:,} and reused {llm['reused']:,}."
        )
    return f"All {llm['reused']:,} answers of {llm['model']} were stored already." if llm["reused"] else ""


def _against_baseline(table: Standings) -> list[Comparison]:
    return [each for each in table.comparisons if each.against == table.baseline]


def _relation(test: Comparison) -> str:
    words = "not clearly different from" if test.outcome == "unclear" else f"{test.outcome} than"
    return f"is {words} {test.against} ({test.change}, {test.chance})"


def _seeds(finalists: Sequence[Finalist], name: str) -> int:
    """A solved model needs no second seed."""
    finalist = next(each for each in finalists if each.name == name)
    return finalist.seeds if "epochs" in finalist.choices else 2
