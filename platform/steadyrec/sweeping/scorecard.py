"""What one finalist, with one seed, did on the test split. Only this module reads test rows."""

from typing import Any

import numpy as np

from steadyrec.data.dataset import HeldOut, TrainingSet
from steadyrec.ops.topk import NO_ITEM
from steadyrec.ranking.evaluation import Evaluation, evaluate
from steadyrec.ranking.metrics import CUTOFFS, accuracy, depth_of
from steadyrec.ranking.recommender import Recommender
from steadyrec.reporting.results import Metrics, Stored

_HEAD_SHARE = 0.2  # of the items, by their training rows
_ACTIVITY = "light users", "medium users", "heavy users"


class Scorecard(Stored):
    hits: list[int]  # positions in the flattened test users x ranks array; every accuracy metric follows from them
    ranks: int
    beyond: Metrics
    groups: Metrics
    # Of a control's first seed, which has no trial to hold them.
    validation: Metrics = {}
    choices: dict[str, Any] = {}
    seconds: float = 0

    def per_user(self, test: HeldOut) -> dict[str, np.ndarray]:
        counts = test.counts[test.counts > 0]
        hits = np.zeros((len(counts), self.ranks), bool)
        hits.flat[self.hits] = True
        return accuracy(hits, counts, CUTOFFS)


def score_on_test(model: Recommender, train: TrainingSet, test: HeldOut, objective: str) -> Scorecard:
    evaluation, k = evaluate(model, test), depth_of(objective)
    return Scorecard(
        hits=np.flatnonzero(evaluation.hits).tolist(),
        ranks=evaluation.hits.shape[1],
        beyond=beyond_accuracy(evaluation.top_items, train.item_degrees, k),
        groups=by_item_popularity(evaluation, train.item_degrees, test, k)
        | by_user_activity(evaluation.per_user[objective], train.user_degrees[evaluation.users]),
    )


def beyond_accuracy(top_items: np.ndarray, item_degrees: np.ndarray, k: int) -> Metrics:
    """The share of the items that is recommended, how unequally, and a recommended item's mean training rows."""
    shown = top_items[:, :k][top_items[:, :k] != NO_ITEM]
    if not len(shown):
        return {}
    exposure = np.sort(np.bincount(shown, minlength=len(item_degrees)))
    items = len(exposure)
    return {
        f"coverage@{k}": np.count_nonzero(exposure) / items,
        f"gini@{k}": float((2 * np.arange(1, items + 1) - items - 1) @ exposure / (items * len(shown))),
        f"popularity@{k}": float(item_degrees[shown].mean()),
    }


def by_item_popularity(evaluation: Evaluation, item_degrees: np.ndarray, test: HeldOut, k: int) -> Metrics:
    """Recall on the head and on the tail, over the users who have such test items. Unseen items are tail."""
    is_head = np.zeros(len(item_degrees), bool)
    is_head[np.argsort(-item_degrees, kind="stable")[: max(1, round(_HEAD_SHARE * len(is_head)))]] = True
    hits, on_head = evaluation.hits[:, :k], is_head[evaluation.top_items[:, :k]]
    head = test.relevant[evaluation.users] @ is_head.astype(np.float64)
    sides = {
        "head items": (hits & on_head, head),
        "tail items": (hits & ~on_head, test.counts[evaluation.users] - head),
    }
    return {
        name: float(np.mean(found.sum(1)[wanted > 0] / wanted[wanted > 0]))
        for name, (found, wanted) in sides.items()
        if wanted.any()
    }


def by_user_activity(scores: np.ndarray, degrees: np.ndarray) -> Metrics:
    """The mean score in each third of the users, by their training rows. Equally active users stay together."""
    third = np.searchsorted(np.quantile(degrees, [1 / 3, 2 / 3]), degrees)
    return {name: float(scores[third == each].mean()) for each, name in enumerate(_ACTIVITY) if each in third}
