"""Several models as one: a weighted sum of their standardised scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from steadyrec.data.dataset import HeldOut
from steadyrec.models.rescoring import chunks, objective_by_user, standardised
from steadyrec.ops.topk import NO_ITEM, masked_top_k
from steadyrec.ranking.evaluation import panel
from steadyrec.ranking.metrics import SELECTION_METRIC, depth_of
from steadyrec.ranking.recommender import Recommender

_PANEL_USERS = 10_000
_EXTRA_DEPTH = 10  # of each member's list, past the objective's cutoff
_SHARES = 0.0, 0.1, 0.2, 0.35, 0.5, 0.7  # that a step of the search tries for one member
_ROUNDS = 2
_RESAMPLES = 200
_SMALLEST_SHARE = 0.05  # below it, a member is not worth refitting and serving


def choose_blend(
    recommenders: Sequence[Recommender], validation: HeldOut, objective: str = SELECTION_METRIC
) -> list[float]:
    """A weight for each model, 0 for those left out. They sum to 1. The models share one training set."""
    shortlist = _Shortlist.of(recommenders, panel(validation, _PANEL_USERS), objective)
    tries, results = _search(shortlist)
    # The best try is partly the luckiest. Averaging the winners among resampled users evens that out.
    luck = np.random.default_rng(0).exponential(size=(results.shape[1], _RESAMPLES))
    shares = tries[(results @ luck).argmax(0)].mean(0)
    shares[shares < min(_SMALLEST_SHARE, shares.max())] = 0
    alone = results[: len(recommenders)].sum(1)
    if shortlist.results(shares).sum() <= alone.max():
        shares = tries[alone.argmax()]
    weights = shares / shortlist.spreads
    return (weights / weights.sum()).tolist()


def blend(recommenders: Sequence[Recommender], weights: Sequence[float]) -> Recommender:
    """Members of weight 0 drop out. The weights carry over to members that were refitted on more rows."""
    members = [(model, float(weight)) for model, weight in zip(recommenders, weights, strict=True) if weight]
    parts = [
        replace(part, weight=part.weight * weight) for model, weight in members for part in standardised(model).parts
    ]
    first = members[0][0]
    metadata = {"method": "blend", "members": [{**model.metadata, "weight": weight} for model, weight in members]}
    return replace(first, parts=tuple(parts) if members[1:] else first.parts, metadata=metadata)


@dataclass(frozen=True, eq=False)
class _Shortlist:
    """Every member's scores for the items that any member ranks high, for the users with a relevant one among them."""

    scores: Tensor  # members x users x places
    padding: Tensor  # users x places: -inf at a place with no item, else 0
    relevant: np.ndarray  # users x places
    counts: np.ndarray
    spreads: np.ndarray  # how far each member's high scores vary: far more for a sparse model than for a dense one
    objective: str

    @classmethod
    def of(cls, recommenders: Sequence[Recommender], validation: HeldOut, objective: str) -> "_Shortlist":
        members, pieces = [standardised(model) for model in recommenders], []
        for users, hidden, relevant in chunks(validation):
            audience = members[0].audience(users)
            scores = [member.scores(audience) for member in members]
            lists = [masked_top_k(each, depth_of(objective) + _EXTRA_DEPTH, hidden, bulk=True)[0] for each in scores]
            items = _distinct(np.hstack(lists))
            gathered = np.stack([np.take_along_axis(each.numpy(), items, 1) for each in scores], axis=1)
            pieces.append((items, gathered, np.take_along_axis(relevant, items, 1), validation.counts[users]))
        items, gathered, relevant, counts = map(np.concatenate, zip(*pieces, strict=True))
        filled = items != NO_ITEM
        useful, places = (relevant & filled).any(1), slice(filled.sum(1).max())
        filled = filled[useful, places]
        kept = np.where(filled, gathered[useful, :, places].transpose(1, 0, 2), 0)
        spreads = kept.std(2, where=filled).sum(1, dtype=np.float64) / max(len(filled), 1)
        padding = torch.zeros(filled.shape).masked_fill_(torch.from_numpy(~filled), -torch.inf)
        hits = relevant[useful, places] & filled
        return cls(
            torch.from_numpy(kept).contiguous(),
            padding,
            hits,
            counts[useful],
            np.where(spreads > 0, spreads, 1),
            objective,
        )

    def results(self, shares: np.ndarray) -> np.ndarray:
        """The objective for each user, when each member has this share of the say."""
        total = self.padding.clone()
        for member in np.flatnonzero(shares):
            total.add_(self.scores[member], alpha=shares[member] / self.spreads[member])
        best = total.topk(min(depth_of(self.objective), total.shape[1])).indices.numpy()
        return objective_by_user(np.take_along_axis(self.relevant, best, 1), self.counts, self.objective)


def _search(shortlist: _Shortlist) -> tuple[np.ndarray, np.ndarray]:
    """Coordinate ascent from the best member. Returns every try, the lone members first, and its results by user."""
    lone = np.eye(len(shortlist.spreads))
    tried = {tuple(shares): shortlist.results(shares) for shares in lone}

    def total(shares: tuple[float, ...]) -> float:
        return tried[shares].sum()

    order = np.argsort([-total(shares) for shares in tried], kind="stable")
    for member in np.tile(order, _ROUNDS):
        others = np.array(max(tried, key=total)) * (1 - lone[member])
        for share in _SHARES if others.any() else ():
            shares = ((1 - share) * others / others.sum() + share * lone[member]).round(3)
            if tuple(shares) not in tried:
                tried[tuple(shares)] = shortlist.results(shares)
    return np.array(list(tried)), np.array(list(tried.values()))


def _distinct(items: np.ndarray) -> np.ndarray:
    """Each row's distinct items, followed by NO_ITEM."""
    items = np.sort(items)
    items[:, 1:][items[:, 1:] == items[:, :-1]] = NO_ITEM
    return -np.sort(-items)
