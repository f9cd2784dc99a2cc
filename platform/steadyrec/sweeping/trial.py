"""One trial, as a worker runs it."""

import time
from dataclasses import dataclass
from typing import Any

from steadyrec.data.dataset import HeldOut, TrainingSet
from steadyrec.errors import SteadyrecError, first_line
from steadyrec.models.evidence import Evidence
from steadyrec.models.fitting import fit
from steadyrec.models.recipe import Recipe
from steadyrec.ranking.recommender import Recommender
from steadyrec.reporting.results import Metrics, TrialResult
from steadyrec.sweeping.stopping import Bar

RETRIES = 2  # after a worker's death: its node may have gone, or its neighbours may have used up the memory


@dataclass(frozen=True, eq=False)
class Material:
    """All that a trial gets to see. No test row is in it."""

    train: TrainingSet
    validation: HeldOut
    evidence: Evidence
    objective: str
    seed: int


@dataclass(frozen=True)
class Plan:
    number: int
    method: str  # the name of an entry in the space
    settings: dict[str, Any]
    recipe: Recipe
    searched: bool = False
    bar: Bar | None = None
    deadline: float | None = None  # Unix time

    def result(self, seed: int, started: float, **outcome: Any) -> TrialResult:
        described = {"number": self.number, "method": self.method, "settings": self.settings, "searched": self.searched}
        timed = {"started": started, "seconds": time.time() - started}
        return TrialResult(**described, values=self.recipe.values(), seed=seed, **timed, **outcome)


def run_trial(plan: Plan, material: Material) -> tuple[TrialResult, Recommender | None]:
    """Train and score on validation. Whatever goes wrong is this trial's result, and no other's."""
    started, curve, weak = time.time(), [], False

    def on_check(point: Metrics) -> bool:
        nonlocal weak
        curve.append(point)
        weak = plan.bar is not None and plan.bar.is_out_of_reach(curve)
        return weak

    try:
        fitted = fit(
            plan.recipe,
            material.train,
            material.validation,
            material.evidence,
            seed=material.seed,
            objective=material.objective,
            on_epoch=on_check,
            deadline=plan.deadline,
        )
        result = plan.result(
            material.seed,
            started,
            status="stopped" if weak else "cut" if fitted.out_of_time else "finished",
            validation=fitted.validation,
            curve=fitted.curve,
            choices=fitted.choices,
            refit_seconds=fitted.seconds_per_epoch * fitted.choices.get("epochs", 1),
            singular_values=fitted.singular_values,
        )
    except Exception as error:
        return plan.result(material.seed, started, status="failed", error=describe_error(error)), None
    return result, fitted.recommender


def describe_error(error: BaseException) -> str:
    """One line."""
    line = first_line(error)
    return line if isinstance(error, SteadyrecError) else f"{type(error).__name__}: {line}".removesuffix(": ")
