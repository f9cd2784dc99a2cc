"""Sharing a time budget between the search and what must follow it, by the times that trials have taken."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from steadyrec.reporting.results import TrialResult
from steadyrec.sweeping.options import MOST_TRIALS
from steadyrec.sweeping.state import SweepState, leaders

_PUBLISHING = 8.0  # seconds, for the report and the registry
_FIXED_SHARE = 0.2  # the most of a budget that publishing, or starting workers, may claim
_FINALS_SHARE = 0.3  # the most that is held back for finalists that the champion does not need
_GRACE = 0.04  # of the budget, for a trial that was cut to make its choices and be scored
_VALIDATION_ROWS_PER_TRIAL = 10
_BLEND_RANKINGS = 4  # what choosing weights costs for each member, in rankings of the validation users


@dataclass
class Budget:
    """Times are Unix times, because workers on other nodes keep to them too."""

    seconds: float  # infinite without a budget
    started: float
    slots: int = 1
    seeds: int = 1
    growth: float = 1.0  # all rows, over the training rows
    test_refit: float = 0.0  # the rows that a finalist is refitted on before the test, over the training rows
    worker_start: float = 6.0  # seconds, for the finalists' workers; longer if the search's took longer

    @property
    def limited(self) -> bool:
        return math.isfinite(self.seconds)

    @property
    def finals_end(self) -> float:
        return self.started + self.seconds - self._fixed(_PUBLISHING)

    def search_end(self, state: SweepState) -> float:
        bests = state.bests()
        if not (self.limited and bests):
            return self.finals_end
        essential = self.champion_seconds(leaders(bests), state)
        reruns = sum(self.rerun_seconds(trial, state) for trial in bests) * (self.seeds - 1 + bool(self.test_refit))
        wanted = essential + reruns / self.slots
        return (
            self.finals_end - self._fixed(self.worker_start) - max(essential, min(wanted, _FINALS_SHARE * self.seconds))
        )

    def is_overdue(self, state: SweepState) -> bool:
        """Whether running trials must be dropped. Those with epochs have ended by themselves by then."""
        return self.limited and bool(state.bests()) and time.time() > self.search_end(state) + _GRACE * self.seconds

    def has_time_for(self, method: str, state: SweepState) -> bool:
        """Whether a trial is likely to get far enough to count. Until one has succeeded, every trial is needed."""
        if not (self.limited and state.bests()):
            return True
        own = [trial for trial in state.trials.values() if trial.method == method]
        usual = statistics.median_low(trial.seconds for trial in own or state.trials.values())
        # A method with epochs can be cut short and still be scored. One without cannot.
        needed = usual if own and not any(trial.curve for trial in own) else usual / 2
        return time.time() + needed < (self.trial_deadline(state) or math.inf)

    def trial_deadline(self, state: SweepState) -> float | None:
        """A trial that starts now must leave time for its own refits, should it win."""
        if not self.limited:
            return None
        now = time.time()
        spare = self.finals_end - self._fixed(self.worker_start) - now
        return min(self.search_end(state), now + spare / (1 + self.growth + self.test_refit))

    def champion_seconds(self, members: Sequence[TrialResult], state: SweepState) -> float:
        """To blend these, score the result on test, and refit it on all rows."""
        refits = [trial.refit_seconds * rows for trial in members for rows in (self.growth, self.test_refit)]
        rankings = len(members) * (1 + _BLEND_RANKINGS * (len(members) > 1))
        return rankings * ranking_seconds(state) + max(*refits, sum(refits) / self.slots)

    def rerun_seconds(self, trial: TrialResult, state: SweepState) -> float:
        """To train a finalist with another seed, and score it on test."""
        return trial.refit_seconds * max(self.test_refit, 1) + ranking_seconds(state)

    def _fixed(self, seconds: float) -> float:
        return min(seconds, _FIXED_SHARE * self.seconds)


def trials_worth_running(validation_rows: int, least: int) -> int:
    """The best of many trials on few rows is mostly the luckiest, so spare time alone is no reason for more."""
    return min(max(validation_rows // _VALIDATION_ROWS_PER_TRIAL, least), MOST_TRIALS)


def ranking_seconds(state: SweepState) -> float:
    """About what ranking the held-out users once takes: the least that a trial has spent on more than training."""
    return min(trial.seconds - trial.refit_seconds for trial in state.trials.values() if trial.status != "failed")
