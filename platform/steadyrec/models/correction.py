"""A correction for popularity, chosen on validation."""

from dataclasses import replace

from steadyrec.data.dataset import HeldOut
from steadyrec.ranking.evaluation import selection_score
from steadyrec.ranking.metrics import SELECTION_METRIC
from steadyrec.ranking.recommender import Recommender


def choose_correction(model: Recommender, validation: HeldOut, objective: str = SELECTION_METRIC) -> float:
    return max((0.0, 0.25, 0.5, -0.25), key=lambda each: selection_score(corrected(model, each), validation, objective))


def corrected(model: Recommender, choice: float) -> Recommender:
    scale = (model.popularity * len(model.users) + 1) ** -choice
    return replace(model, parts=tuple(replace(part, item_scale=scale) for part in model.parts))
