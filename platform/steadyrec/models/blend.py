"""Several models as one."""

from collections.abc import Sequence
from dataclasses import replace

from steadyrec.data.dataset import HeldOut
from steadyrec.ranking.evaluation import selection_score
from steadyrec.ranking.metrics import SELECTION_METRIC
from steadyrec.ranking.recommender import Recommender


def choose_blend(
    recommenders: Sequence[Recommender], validation: HeldOut, objective: str = SELECTION_METRIC
) -> list[float]:
    count = len(recommenders)
    tries = [[float(member == chosen) for member in range(count)] for chosen in range(count)] + [[1 / count] * count]
    return max(tries, key=lambda weights: selection_score(blend(recommenders, weights), validation, objective))


def blend(recommenders: Sequence[Recommender], weights: Sequence[float]) -> Recommender:
    members = [(model, weight) for model, weight in zip(recommenders, weights, strict=True) if weight]
    parts = tuple(replace(part, weight=weight, standardise=True) for model, weight in members for part in model.parts)
    return replace(members[0][0], parts=parts, metadata={"method": "blend"})
