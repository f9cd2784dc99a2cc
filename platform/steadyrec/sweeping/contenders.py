"""The finalists, and the work on them that a worker does."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from steadyrec.data.dataset import HeldOut, TrainingSet
from steadyrec.models.blend import blend, choose_blend
from steadyrec.models.fitting import fit, refit
from steadyrec.models.recipe import Recipe
from steadyrec.ranking.evaluation import evaluate
from steadyrec.ranking.recommender import Recommender
from steadyrec.reporting.results import Metrics, Stored, TrialResult
from steadyrec.sweeping.scorecard import Scorecard, score_on_test
from steadyrec.sweeping.state import model_name
from steadyrec.sweeping.trial import Material
from steadyrec.workspace import content_hash


@dataclass(frozen=True, eq=False)
class Single:
    """A method's best trial, or one of the controls for it."""

    trial: TrialResult
    recipe: Recipe
    control: str | None = None
    barred: str | None = None  # why it cannot be champion

    @property
    def name(self) -> str:
        return f"{self.trial.method} / {self.control}" if self.control else self.trial.method

    @property
    def key(self) -> str:
        """Names what is stored about it."""
        return "-".join([model_name(self.trial), *(self.control or "").split()])

    @property
    def validation(self) -> Metrics:
        return self.trial.validation

    @property
    def uses_llm(self) -> bool:
        return self.recipe.uses_llm

    @property
    def members(self) -> dict["Single", float]:
        return {self: 1.0}

    def controls(self, train: TrainingSet) -> list["Single"]:
        """If the time budget cut the trial short, its controls get no more epochs than it had."""
        trial, items = self.trial, train.item_text
        recipe = self.recipe.changed(epochs=int(trial.curve[-1]["epoch"])) if trial.status == "cut" else self.recipe
        has_own_text = bool(items.attributes) or train.reviews is not None
        controls = recipe.controls(raw_text=has_own_text and items.profiles is None and items.vectors is None)
        return [Single(trial, each, control) for control, each in controls.items()]


@dataclass(frozen=True, eq=False)
class Blend:
    name: str
    members: dict[Single, float]
    validation: Metrics
    barred: None = field(default=None, init=False)

    @property
    def key(self) -> str:
        return f"blend-{content_hash([(each.key, weight) for each, weight in self.members.items()])[:12]}"

    @property
    def uses_llm(self) -> bool:
        return any(each.uses_llm for each in self.members)


Contender = Single | Blend


class Weights(Stored):
    weights: list[float]
    validation: Metrics


@dataclass(frozen=True, eq=False)
class Arena:
    """What the finals' workers share."""

    material: Material
    final_train: TrainingSet  # `material.train` itself, unless validation was carved from a given train
    test: HeldOut
    everything: TrainingSet

    @property
    def refits_for_test(self) -> bool:
        return self.final_train is not self.material.train


def weigh(arena: Arena, *models: Recommender) -> Weights:
    validation = arena.material.validation
    weights = choose_blend(models, validation, arena.material.objective)
    return Weights(weights=weights, validation=evaluate(blend(models, weights), validation).means)


def combined(weights: Sequence[float], models: Sequence[Recommender]) -> Recommender:
    return blend(models, weights) if len(models) > 1 else models[0]


def score_models(arena: Arena, weights: Sequence[float], *models: Recommender) -> Scorecard:
    return score_on_test(combined(weights, models), arena.final_train, arena.test, arena.material.objective)


def retrain(arena: Arena, recipe: Recipe, choices: dict[str, Any], on_everything: bool, run: int = 0) -> Recommender:
    """Train with the choices frozen, on the rows for the test or on all rows. Run 0 has the trials' seed."""
    material, rows = arena.material, arena.everything if on_everything else arena.final_train
    return refit(recipe, choices, material.train, rows, material.evidence, seed=material.seed + run)


def score_seed(arena: Arena, recipe: Recipe, choices: dict[str, Any], run: int) -> Scorecard:
    return score_models(arena, [1], retrain(arena, recipe, choices, on_everything=False, run=run))


def score_control(arena: Arena, recipe: Recipe) -> Scorecard:
    """A control's first run. It makes its own choices on validation, as the method's trial did."""
    material, started = arena.material, time.time()
    fitted = fit(
        recipe, material.train, material.validation, material.evidence, seed=material.seed, objective=material.objective
    )
    made = {"validation": fitted.validation, "choices": fitted.choices, "seconds": time.time() - started}
    model = retrain(arena, recipe, fitted.choices, on_everything=False) if arena.refits_for_test else fitted.recommender
    return score_models(arena, [1], model).model_copy(update=made)
