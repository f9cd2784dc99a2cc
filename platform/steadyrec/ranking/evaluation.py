"""Full-ranking evaluation: every item is a candidate for every user with held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from steadyrec.data.dataset import HeldOut, Split
from steadyrec.ranking.metrics import CUTOFFS, SELECTION_METRIC, accuracy, depth_of, find_hits
from steadyrec.ranking.recommender import Recommender

PANEL_USERS = 5000
_MOST_SCORES = 2_500_000_000  # in one ranking of a sweep: some ten seconds of one core
_FEWEST_SAMPLED_USERS = 10_000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A row for each evaluated user."""

    users: np.ndarray
    top_items: np.ndarray
    hits: np.ndarray
    per_user: dict[str, np.ndarray]

    @property
    def means(self) -> dict[str, float]:
        return {name: float(values.mean()) for name, values in self.per_user.items()}


def evaluate(model: Recommender, held_out: HeldOut, cutoffs: Sequence[int] = CUTOFFS) -> Evaluation:
    users = np.flatnonzero(held_out.counts)
    top_items, _ = model.top_k(users, max(cutoffs), hidden=held_out.hidden[users], bulk=True)
    hits = find_hits(top_items, held_out.relevant[users])
    return Evaluation(users, top_items, hits, accuracy(hits, held_out.counts[users], cutoffs))


def selection_score(model: Recommender, validation: HeldOut, objective: str = SELECTION_METRIC) -> float:
    """One metric, ranking no deeper than it needs."""
    return evaluate(model, validation, [depth_of(objective)]).means[objective]


def panel(validation: HeldOut, size: int = PANEL_USERS) -> HeldOut:
    """A fixed sample of the users, for choices that rank again and again."""
    users = np.flatnonzero(validation.counts)
    counts = validation.counts.copy()
    counts[np.random.default_rng(0).permutation(users)[size:]] = 0
    return replace(validation, counts=counts)


def affordable(split: Split) -> Split:
    """The split, with a fixed sample of its held-out users if ranking them all would take longer than training."""
    size = max(_MOST_SCORES // len(split.train.items), _FEWEST_SAMPLED_USERS)
    if max(np.count_nonzero(part.counts) for part in (split.validation, split.test)) <= size:
        return split
    protocol = f"{split.protocol} At most {size:,} users, drawn at random, are ranked in validation and in test."
    return replace(split, validation=panel(split.validation, size), test=panel(split.test, size), protocol=protocol)
