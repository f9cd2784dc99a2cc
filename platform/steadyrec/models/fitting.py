"""From a recipe to a Recommender."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from steadyrec.data.dataset import HeldOut, TrainingSet
from steadyrec.data.vocabulary import UNKNOWN
from steadyrec.errors import InputError
from steadyrec.models.components import Context
from steadyrec.models.correction import choose_correction, corrected
from steadyrec.models.devices import resolve_device, seeded
from steadyrec.models.evidence import Evidence, Inputs
from steadyrec.models.fold_in import with_history_map
from steadyrec.models.network import Network
from steadyrec.models.recipe import Recipe, Trained
from steadyrec.models.training import Point, Trainer
from steadyrec.ranking.evaluation import evaluate, panel, selection_score
from steadyrec.ranking.metrics import SELECTION_METRIC
from steadyrec.ranking.parts import Part
from steadyrec.ranking.recommender import Recommender

Device = str | torch.device | None
Choices = dict[str, Any]  # what validation decided, as JSON: epochs, counterfactual (α) and correction


@dataclass(frozen=True, eq=False)
class Fitted:
    recommender: Recommender
    validation: dict[str, float]
    choices: Choices
    seconds_per_epoch: float  # for a linear model, of its one solve
    curve: list[Point] = field(default_factory=list)
    out_of_time: bool = False
    singular_values: list[float] = field(default_factory=list)  # of the items' encoded text


def fit(
    recipe: Recipe,
    train: TrainingSet,
    validation: HeldOut,
    evidence: Evidence | None = None,
    *,
    seed: int = 0,
    device: Device = None,
    objective: str = SELECTION_METRIC,
    on_epoch: Callable[[Point], bool | None] | None = None,
    deadline: float | None = None,
) -> Fitted:
    """Fit a recipe, making every choice on validation.

    `on_epoch` sees each check, and stops training by returning True. `deadline` is a time.time().
    """
    if reason := recipe.obstacle(train):
        raise InputError(f"{recipe.method} cannot run on this data: {reason}")
    inputs, judges = recipe.inputs(train, evidence or Evidence(), seed), panel(validation)
    if isinstance(recipe.model, Trained):
        with seeded(seed):
            trainer = _trainer(recipe.model, train, inputs, seed, device)
            network = trainer.network

            def score(counterfactual: float = 0.0) -> float:
                return selection_score(Recommender.of(train, [network.part(counterfactual)]), judges, objective)

            course = trainer.train(score, objective, on_epoch, deadline or math.inf)
        alphas = network.alignment.counterfactual_choices()
        choices = {"epochs": course.best_epoch, "counterfactual": max(alphas, key=score) if alphas[1:] else alphas[0]}
        model = Recommender.of(train, _parts(network, train, choices))
        seconds = statistics.median(course.epoch_seconds)
        fitted = Fitted(model, {}, choices, seconds, course.curve, course.out_of_time, _singular_values(network))
    else:
        started = time.perf_counter()
        model = Recommender.of(train, recipe.model.solve(train, inputs))
        fitted = Fitted(model, {}, {}, time.perf_counter() - started)
    if recipe.correction.correct_popularity:
        fitted.choices["correction"] = choose_correction(model, judges, objective, train.times)
    model = _finished(model, train, recipe, fitted.choices)
    return replace(fitted, recommender=model, validation=evaluate(model, validation).means)


def refit(
    recipe: Recipe,
    choices: Choices,
    train: TrainingSet,
    new_train: TrainingSet,
    evidence: Evidence | None = None,
    *,
    seed: int = 0,
    device: Device = None,
) -> Recommender:
    """Fit again on more rows, with the choices and the evidence that were made on `train`. Nothing is chosen."""
    inputs = recipe.inputs(train, evidence or Evidence(), seed).carried(train, new_train)
    if isinstance(recipe.model, Trained):
        with seeded(seed):
            trainer = _trainer(recipe.model, new_train, inputs, seed, device)
            for epoch in range(1, choices["epochs"] + 1):
                trainer.run_epoch(epoch)
        parts = _parts(trainer.network, new_train, choices)
    else:
        parts = recipe.model.solve(new_train, inputs)
    model = _finished(Recommender.of(new_train, parts), new_train, recipe, choices)
    if inputs.text:
        sides = new_train.users.numbers_in(train.users), new_train.items.numbers_in(train.items)
        model.metadata["nodes_without_text"] = sum(int((rows == UNKNOWN).sum()) for rows in sides)
    return model


def _trainer(method: Trained, train: TrainingSet, inputs: Inputs, seed: int, device: Device) -> Trainer:
    generator = np.random.default_rng(seed)
    return Trainer(Context(train, inputs, resolve_device(device), generator, method.training.dimensions), method)


def _parts(network: Network, train: TrainingSet, choices: Choices) -> list[Part]:
    part = network.part(choices["counterfactual"])
    on_cpu = replace(part, user_vectors=part.user_vectors.cpu(), item_vectors=part.item_vectors.cpu())
    return [with_history_map(on_cpu, train)]


def _finished(model: Recommender, train: TrainingSet, recipe: Recipe, choices: Choices) -> Recommender:
    if "correction" in choices:
        model = corrected(model, choices["correction"], train.times)
    return replace(model, metadata={"method": recipe.method, "settings": recipe.values(), "choices": choices})


@torch.no_grad()
def _singular_values(network: Network) -> list[float]:
    encoded = network.alignment.encoded_text()
    return [] if encoded is None else torch.linalg.svdvals(encoded - encoded.mean(0)).tolist()
