"""Moves any model's scores towards or away from popular items, and towards those that are popular of late."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

from steadyrec.data.dataset import HeldOut
from steadyrec.models.rescoring import chunks, objective_by_user, standardised
from steadyrec.ops.topk import NO_ITEM, masked_top_k
from steadyrec.ranking.metrics import SELECTION_METRIC, depth_of
from steadyrec.ranking.parts import NeighbourPart
from steadyrec.ranking.recommender import Recommender

# "popularity": the strength, below 0 to favour rare items. "trend" and "half_life": only where the trend helped.
Correction = dict[str, float]

_POWERS = -0.8, -0.6, -0.45, -0.3, -0.2, -0.1, 0.1, 0.25, 0.5, 0.8
_BIASES = -1.6, -0.8, -0.4, -0.2, -0.1, 0.1, 0.2, 0.4, 0.8, 1.6
_TRENDS = 0.3, 1.0, 3.0, 10.0, 30.0
_HALF_LIVES = 0.01, 0.05  # as shares of the log's rows, so that they need no unit of time
_STANDARD_ERRORS = 1.5  # by which a try must beat no correction


def choose_correction(
    model: Recommender, validation: HeldOut, objective: str = SELECTION_METRIC, times: np.ndarray | None = None
) -> Correction:
    """The strengths that validation supports. With the training edges' `times`, the trend is tried first."""
    choice: Correction = {}
    if times is not None:
        recent = {half_life: _recent_popularity(model, times, half_life) for half_life in _HALF_LIVES}
        tries = [(trend, half_life) for trend in _TRENDS for half_life in _HALF_LIVES]
        biases = [trend * recent[half_life] for trend, half_life in tries]
        if (best := _best(standardised(model), torch.add, biases, validation, objective)) is not None:
            choice["trend"], choice["half_life"] = tries[best]
            model = _biased(model, biases[best])
    popularity = _popularity(model)
    if _is_scalable(model):
        strengths: Sequence[float] = _POWERS
        best = _best(model, torch.mul, [(power * popularity).exp() for power in _POWERS], validation, objective)
    else:
        strengths = _BIASES
        best = _best(standardised(model), torch.add, [bias * popularity for bias in _BIASES], validation, objective)
    return {"popularity": 0.0 if best is None else strengths[best], **choice}


def corrected(model: Recommender, choice: Correction, times: np.ndarray | None = None) -> Recommender:
    """Apply a choice to the model that it was made for, or to its refit, whose own counts are then used."""
    if "trend" in choice and times is not None:
        model = _biased(model, choice["trend"] * _recent_popularity(model, times, choice["half_life"]))
    if not choice["popularity"]:
        return model
    change = choice["popularity"] * _popularity(model)
    return _scaled(model, change.exp()) if _is_scalable(model) else _biased(model, change)


def _best(
    model: Recommender,
    apply: Callable[[Tensor, Tensor], Tensor],
    changes: list[Tensor],
    validation: HeldOut,
    objective: str,
) -> int | None:
    """The change to the scores whose gain has the highest lower bound, if that is above 0. Users are scored once."""
    hits, depth = [], depth_of(objective)
    for users, hidden, relevant in chunks(validation):
        scores = model.scores(model.audience(users))
        changed = [masked_top_k(apply(scores, change), depth, hidden, bulk=True)[0] for change in changes]
        lists = np.stack([*changed, masked_top_k(scores, depth, hidden, bulk=True)[0]])
        hits.append(np.take_along_axis(relevant[None], lists, 2) & (lists != NO_ITEM))
    counts = validation.counts[validation.counts > 0]
    results = np.array([objective_by_user(each, counts, objective) for each in np.concatenate(hits, axis=1)])
    gains = results[:-1] - results[-1]
    bounds = gains.mean(1) - _STANDARD_ERRORS * gains.std(1) / len(counts) ** 0.5
    return int(bounds.argmax()) if bounds.max() > 0 else None


def _popularity(model: Recommender) -> Tensor:
    return _centred_log(np.bincount(model.history.indices, minlength=len(model.items)))


def _recent_popularity(model: Recommender, times: np.ndarray, half_life: float) -> Tensor:
    ages = 1 - rankdata(times) / len(times)
    return _centred_log(np.bincount(model.history.indices, 0.5 ** (ages / half_life), minlength=len(model.items)))


def _centred_log(counts: np.ndarray) -> Tensor:
    logs = np.log1p(counts)
    return torch.tensor(logs - logs.mean(), dtype=torch.float32)


def _is_scalable(model: Recommender) -> bool:
    """Item-item scores count evidence up from 0, so a factor means the same for all. Other scores have no such 0."""
    counts_evidence = any(isinstance(part, NeighbourPart) and part.matrix.nnz for part in model.parts)
    return counts_evidence and not any(part.standardise for part in model.parts)


def _scaled(model: Recommender, scale: Tensor) -> Recommender:
    parts = (
        replace(part, item_scale=scale if part.item_scale is None else part.item_scale * scale) for part in model.parts
    )
    return replace(model, parts=tuple(parts))


def _biased(model: Recommender, bias: Tensor) -> Recommender:
    """The bias is in standard deviations of a user's scores."""
    first, *others = standardised(model).parts
    bias = bias / first.weight + (0 if first.item_bias is None else first.item_bias)
    return replace(model, parts=(replace(first, item_bias=bias), *others))
