"""Which trial comes next: each method's defaults in the space's order, and then what Optuna suggests."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import optuna
from optuna.samplers import BaseSampler, RandomSampler, TPESampler

from steadyrec.reporting.results import TrialResult
from steadyrec.sweeping.budget import Budget
from steadyrec.sweeping.space import Entry, Space
from steadyrec.sweeping.state import SweepState, best_trials
from steadyrec.sweeping.stopping import Bar
from steadyrec.sweeping.trial import Plan
from steadyrec.workspace import content_hash

_DRAWS = 50  # before a method's settings count as used up


class Planner:
    """Without a time budget, a trial depends on its number and on earlier results, never on which of them ended first.

    For that, trial n reads the results up to n - lag only, and waits for those. With a budget it reads all there are.
    """

    def __init__(self, space: Space, state: SweepState, budget: Budget, trials: int, slots: int, seed: int) -> None:
        self._space, self._state, self._budget, self._seed = space, state, budget, seed
        self._numbers = [number for number in range(trials) if number not in state.trials]
        self._lag = 1 if slots == 1 else 3 * slots + 1
        # A trial that an earlier run's budget cut short says little, so its settings may be tried again.
        self._tried = [(each.number, each.method, each.settings) for each in state.trials.values()]
        self._cut = {each.number for each in state.trials.values() if each.status == "cut"}
        self._used_up: set[str] = set()
        self.exhausted = False

    @property
    def has_more(self) -> bool:
        return bool(self._numbers)

    def next(self) -> Plan | Literal["wait", "done"]:
        if not self._numbers:
            return "done"
        number, finished = self._numbers[0], self._state.trials
        entries = [each for each in self._space.entries.values() if self._budget.has_time_for(each.name, self._state)]
        started = {method for other, method, _ in self._tried if other not in self._cut}
        if untried := next((each for each in entries if each.name not in started), None):
            return self._plan(untried, untried.first)

        earlier = range(number - self._lag + 1)
        if not self._budget.limited and any(other not in finished for other in earlier):
            return "wait"
        known = [finished[other] for other in (sorted(finished) if self._budget.limited else earlier)]
        for entry in self._by_claim(entries, known, number):
            history = [trial for trial in known if trial.method == entry.name]
            if settings := self._new_settings(entry, history, number):
                return self._plan(entry, settings, searched=True, bar=Bar.set_by(history, self._space.objective))
            self._used_up.add(entry.name)
        self.exhausted = len(entries) == len(self._space.entries)
        return "done"

    def _plan(self, entry: Entry, settings: dict[str, Any], searched: bool = False, bar: Bar | None = None) -> Plan:
        number = self._numbers.pop(0)
        self._tried.append((number, entry.name, settings))
        deadline = self._budget.trial_deadline(self._state)
        return Plan(number, entry.name, settings, entry.recipe(settings), searched, bar, deadline)

    def _by_claim(self, entries: Sequence[Entry], known: Sequence[TrialResult], number: int) -> list[Entry]:
        """The methods that have something to search, the one that is furthest behind its share of the trials first.

        A share is the root of the number of searched settings, over the method's rank. Left to choose the method too,
        Optuna spends nearly every trial on the early leader, and its rivals would be compared untuned.
        """
        objective = self._space.objective
        searchable = [each for each in entries if each.searched and each.name not in self._used_up]
        best = Counter({trial.method: trial.validation[objective] for trial in best_trials(known, objective)})
        had = Counter(method for other, method, _ in self._tried if other < number)

        def served(entry: Entry) -> float:
            rank = 1 + sum(best[other.name] > best[entry.name] for other in searchable)
            return had[entry.name] * rank / math.sqrt(len(entry.searched))

        return sorted(searchable, key=served)

    def _new_settings(self, entry: Entry, history: Sequence[TrialResult], number: int) -> dict[str, Any] | None:
        """Replay the method's results into a study, and ask it for settings that no trial has had."""
        seed = int(content_hash(self._seed, number)[:8], 16)
        study = _study(TPESampler(n_startup_trials=1, seed=seed))
        study.add_trials(
            optuna.create_trial(
                params={key: trial.settings[key] for key in entry.searched},
                distributions=dict(entry.searched),
                value=trial.validation.get(self._space.objective, 0),  # A failure is the worst result.
            )
            for trial in history
        )
        taken = [each for other, method, each in self._tried if method == entry.name and other not in self._cut]
        for source in itertools.chain([study], itertools.repeat(_study(RandomSampler(seed)), _DRAWS)):
            settings = entry.first | source.ask(dict(entry.searched)).params
            if settings not in taken:
                return settings
        return None


def _study(sampler: BaseSampler) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # It would announce each study.
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    return study
