"""How well the judge tells training edges from non-edges, and where its threshold lies."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import mannwhitneyu

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Calibration:
    edges: int  # that it was measured on, beside as many non-edges
    auc: float | None = None
    p_value: float | None = None  # of the AUC against chance, one-sided
    threshold: float | None = None  # a candidate whose probability is below it is spurious

    @property
    def trusted(self) -> bool:
        return self.p_value is not None and self.p_value < SIGNIFICANCE

    def __str__(self) -> str:
        if self.auc is None:
            return "The judge could not be measured on this data, so it makes no edits."
        measured = f"AUC is {self.auc:.2f} on {self.edges:,} training edges against non-edges (p = {self.p_value:.2g})"
        return f"The judge's {measured}" + ("." if self.trusted else ": no better than chance, so it makes no edits.")


def calibrate(probabilities: np.ndarray) -> Calibration:
    """From the answers to `Examples.from_swaps`. A swap with a failed answer is left out whole, to keep the balance."""
    swaps = probabilities.reshape(-1, 4)
    swaps = swaps[~np.isnan(swaps).any(axis=1)]
    edges, non_edges = swaps[:, 0::2].ravel(), swaps[:, 1::2].ravel()
    if not len(edges):
        return Calibration(0)
    test = mannwhitneyu(edges, non_edges, alternative="greater")
    p_value = float(np.nan_to_num(test.pvalue, nan=1.0))  # NaN when every answer is the same
    return Calibration(len(edges), float(test.statistic) / len(edges) ** 2, p_value, _equal_error_point(swaps.ravel()))


def _equal_error_point(probabilities: np.ndarray) -> float:
    """Half of the sample is non-edges, so both errors are equally likely where half of it lies below.

    That is the median, unless answers tie, as those of a server that gives only 0 or 1 do.
    """
    values, counts = np.unique(probabilities, return_counts=True)
    if len(values) == 1:
        return float(values[0])
    gap = np.abs(counts.cumsum()[:-1] - len(probabilities) / 2).argmin()
    return float(values[gap : gap + 2].mean())
