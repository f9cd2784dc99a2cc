"""What the correction and the blend share: scores on one scale, and validation users scored once for many tries."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from steadyrec.data.dataset import HeldOut
from steadyrec.ranking.metrics import accuracy, depth_of
from steadyrec.ranking.parts import Part
from steadyrec.ranking.recommender import Recommender

_SCORES_PER_CHUNK = 1 << 20
_FEWEST_CHUNK_ROWS = 16
_SAMPLED_USERS = 64


def standardised(model: Recommender) -> Recommender:
    """The model with each user's scores at mean 0 and a deviation of about 1.

    Parts standardise one by one, so each is weighted by its usual deviation, which keeps their balance.
    """
    if all(part.standardise for part in model.parts):
        return model
    users = np.unique(np.linspace(0, len(model.users) - 1, _SAMPLED_USERS, dtype=np.int64))
    audience = model.audience(users)
    total = float(model.scores(audience).std(1, correction=0).mean()) or 1.0

    def convert(part: Part) -> Part:
        unbiased = replace(part, weight=1.0, item_bias=None).score(audience)
        deviation = float(unbiased.std(1, correction=0).mean()) or total
        bias = None if part.item_bias is None else part.item_bias / deviation
        return replace(part, standardise=True, weight=part.weight * deviation / total, item_bias=bias)

    return replace(model, parts=tuple(map(convert, model.parts)))


def chunks(validation: HeldOut) -> Iterator[tuple[np.ndarray, csr_array, np.ndarray]]:
    """The users with held-out rows, a few at a time: their numbers, hidden items and a mask of relevant ones."""
    users = np.flatnonzero(validation.counts)
    size = max(_SCORES_PER_CHUNK // validation.relevant.shape[1], _FEWEST_CHUNK_ROWS)
    for start in range(0, len(users), size):
        chunk = users[start : start + size]
        yield chunk, validation.hidden[chunk], validation.relevant[chunk].astype(bool).toarray()


def objective_by_user(hits: np.ndarray, counts: np.ndarray, objective: str) -> np.ndarray:
    return accuracy(hits, counts, [depth_of(objective)])[objective]
