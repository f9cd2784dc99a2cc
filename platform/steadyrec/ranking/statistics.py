"""Confidence intervals and paired tests for scores that vary with the user and with the training seed.

Scores come as a seeds x users array. A plain t-test over users would call two seeds of one method different, given
enough users, so the part of the variance that a seed shares across all users is added to the standard error.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A mean, its confidence interval, and the two-sided p-value of its being 0."""

    mean: float
    low: float
    high: float
    p_value: float


def estimate(scores: np.ndarray) -> Estimate:
    return _estimate(scores.mean(axis=0, dtype=np.float64), [scores])


def paired_difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """`first` minus `second`, on the same users. With one seed each, this is the paired t-test."""
    return _estimate(first.mean(axis=0, dtype=np.float64) - second.mean(axis=0, dtype=np.float64), [first, second])


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values, so that the chance of any false finding among them stays below their level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _estimate(by_user: np.ndarray, runs: list[np.ndarray]) -> Estimate:
    mean, users = float(by_user.mean()), len(by_user)
    if users < 2:  # a ranking metric, or the difference of two, can be anywhere within 1
        return Estimate(mean, mean - 1, mean + 1, 1.0)
    components = [(by_user.var(ddof=1) / users, users - 1)]
    components += [(_seed_variance(scores) / len(scores), len(scores) - 1) for scores in runs if len(scores) > 1]
    variance = sum(part for part, _ in components)
    if variance < 1e-20:
        return Estimate(mean, mean, mean, float(abs(mean) < 1e-9))
    freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in components)  # Welch and Satterthwaite
    error = variance**0.5
    margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom) * error)
    return Estimate(mean, mean - margin, mean + margin, float(2 * stats.t.sf(abs(mean) / error, freedom)))


def _seed_variance(scores: np.ndarray) -> float:
    """The seed's component in a two-way analysis of variance. The rest of its noise shows among the users already."""
    seeds, users = scores.shape
    by_seed = scores.mean(axis=1, dtype=np.float64)
    residuals = scores - by_seed[:, None] - scores.mean(axis=0, dtype=np.float64) + by_seed.mean()
    residual_variance = np.square(residuals).sum() / ((seeds - 1) * (users - 1))
    return max(0.0, float(by_seed.var(ddof=1) - residual_variance / users))
