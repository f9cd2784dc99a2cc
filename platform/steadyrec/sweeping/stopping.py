"""Stopping weak trials early, fairly.

A trial is measured against its own method's best trial, never against another method, and by where it is heading rather
than by where it is. So neither a slow method nor a small learning rate loses for being slow.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from steadyrec.reporting.results import Metrics, TrialResult

_FEWEST_CHECKS = 4


@dataclass(frozen=True)
class Bar:
    """The highest point on any curve of one method."""

    objective: str
    score: float
    epoch: float

    @classmethod
    def set_by(cls, trials: Iterable[TrialResult], objective: str) -> "Bar | None":
        points = [point for trial in trials for point in trial.curve]
        peak = max(points, key=lambda point: point[objective], default=None)
        return None if peak is None else cls(objective, peak[objective], peak["epoch"])

    def is_out_of_reach(self, curve: Sequence[Metrics]) -> bool:
        """Whether the trial would fall short even if it kept the pace of its second half for as many epochs again."""
        epoch = curve[-1]["epoch"]
        if len(curve) < _FEWEST_CHECKS or epoch < self.epoch / 2:
            return False
        best = max(point[self.objective] for point in curve)
        halfway = max((point[self.objective] for point in curve if point["epoch"] <= epoch / 2), default=0)
        return best + 2 * (best - halfway) < self.score
