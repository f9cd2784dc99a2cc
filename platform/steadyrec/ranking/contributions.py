"""What each item of a history adds to a score."""

import numpy as np

from steadyrec.ranking.parts import Audience, NeighbourPart, Part, VectorPart
from steadyrec.ranking.recommender import Recommender


def contributions(model: Recommender, audience: Audience, results: np.ndarray) -> np.ndarray:
    """Results x history items, for an audience of one.

    Every part is linear in the history, so a row adds up to that result's score, less biases and centring. For a user
    whose vector was learned, it adds up to the score of the vector that their history stands for.
    """
    history = audience.histories.indices
    total = np.zeros((len(results), len(history)), np.float32)
    if total.size:
        for part in model.parts:
            total += _raw_contributions(part, history, results) * _factors(part, audience, results)[:, None]
    return total


def _raw_contributions(part: Part, history: np.ndarray, results: np.ndarray) -> np.ndarray:
    if isinstance(part, NeighbourPart):
        return part.matrix[history][:, results].toarray().T
    assert isinstance(part, VectorPart)
    table = part.item_vectors if part.history_map is None else part.history_map
    return (part.item_vectors[results] @ table[history].T).numpy() / len(history) ** part.history_power


def _factors(part: Part, audience: Audience, results: np.ndarray) -> np.ndarray:
    """What the part multiplies each result's raw score by."""
    factors = np.full(len(results), part.weight, np.float32)
    if part.item_scale is not None:
        factors *= part.item_scale[results].numpy()
    if part.standardise:
        scaled = part.raw_scores(audience) * (1 if part.item_scale is None else part.item_scale)
        factors /= max(scaled.std(correction=0).item(), 1e-12)
    return factors
