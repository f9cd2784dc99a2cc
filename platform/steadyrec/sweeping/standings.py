"""From the finalists' runs on test to the leaderboard's rows and the paired tests between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyrec.data.dataset import HeldOut
from steadyrec.ranking.statistics import CONFIDENCE, Estimate, estimate, holm, paired_difference
from steadyrec.reporting.results import Comparison, Finalist, Interval, Metrics
from steadyrec.sweeping.contenders import Blend, Contender
from steadyrec.sweeping.finals import Finals
from steadyrec.sweeping.scorecard import Scorecard


@dataclass(frozen=True)
class Standings:
    finalists: list[Finalist]  # best on validation first
    baseline: str | None
    comparisons: list[Comparison]
    unscored: list[str]


def standings(finals: Finals, test: HeldOut, objective: str) -> Standings:
    controls = [control for each in finals.controls.values() for control in each]
    rows, scores, unscored = [], {}, []
    for contender in [*finals.ranked(), *controls]:
        if cards := finals.scorecards(contender):
            runs = [card.per_user(test) for card in cards]
            by_metric = {metric: np.stack([run[metric] for run in runs]) for metric in runs[0]}
            scores[contender.name] = by_metric[objective]
            rows.append(_row(contender, cards, by_metric, objective, finals.barred(contender)))
        else:
            unscored.append(contender.name)
    rows.sort(key=lambda row: -row.validation[objective])

    methods = [row for row in rows if row.control_of is None]
    baseline = next((row.name for row in methods if not row.uses_llm), None)
    against_baseline = [(row.name, baseline) for row in methods if baseline and row.name != baseline]
    against_controls = [(row.control_of, row.name) for row in rows if row.control_of in scores]
    # Two questions, each with its own correction: which model is better, and whether the LLM helped.
    return Standings(rows, baseline, compare(against_baseline, scores) + compare(against_controls, scores), unscored)


def compare(pairs: Sequence[tuple[Any, Any]], scores: Mapping[str, np.ndarray]) -> list[Comparison]:
    """Paired tests of one family. `scores` holds a seeds x users array for each name."""
    differences = [paired_difference(scores[name], scores[against]) for name, against in pairs]
    adjusted = holm([each.p_value for each in differences])
    return [
        Comparison(
            name=name,
            against=against,
            difference=_interval(difference),
            relative=difference.mean / scores[against].mean() if scores[against].any() else None,
            p_value=p_value,
            outcome="unclear" if p_value >= 1 - CONFIDENCE else "better" if difference.mean > 0 else "worse",
        )
        for (name, against), difference, p_value in zip(pairs, differences, adjusted, strict=True)
    ]


def _row(
    contender: Contender, cards: list[Scorecard], by_metric: dict[str, np.ndarray], objective: str, barred: str | None
) -> Finalist:
    if isinstance(contender, Blend):
        own: dict[str, Any] = {
            "method": "blend",
            "members": {each.name: weight for each, weight in contender.members.items()},
            "validation": contender.validation,
            "seconds": sum(each.trial.seconds for each in contender.members),
        }
    else:
        trial = contender.trial
        first = cards[0] if contender.control else trial
        own = {"method": trial.method, "trial": trial.number, "values": contender.recipe.values()}
        own |= {"validation": first.validation, "choices": first.choices, "seconds": first.seconds}
        own |= {"control_of": trial.method} if contender.control else {"singular_values": trial.singular_values}
    intervals = {metric: _interval(estimate(scores), 0) for metric, scores in by_metric.items()}
    return Finalist(
        name=contender.name,
        uses_llm=contender.uses_llm,
        barred=barred,
        seeds=len(cards),
        test={metric: interval.mean for metric, interval in intervals.items()},
        intervals=intervals,
        seed_scores=by_metric[objective].mean(1).tolist(),
        beyond=_means([card.beyond for card in cards]),
        groups=_means([card.groups for card in cards]),
        **own,
    )


def _interval(found: Estimate, least: float = -1) -> Interval:
    return Interval(mean=found.mean, low=max(found.low, least), high=min(found.high, 1))


def _means(runs: list[Metrics]) -> Metrics:
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
