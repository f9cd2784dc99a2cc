"""The search on Ray Tune. Results come back over Ray to the driver, which alone writes to the workspace."""

import logging
import os
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Literal
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from steadyrec.cluster.resources import keep_to_reservation
from steadyrec.ranking.recommender import Recommender
from steadyrec.reporting.results import TrialResult
from steadyrec.sweeping.trial import RETRIES, Material, Plan, run_trial

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output prints a banner at any verbosity.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # Tune's own state is never read: see state.py.
}

NextPlan = Callable[[], Plan | Literal["wait", "done"]]
Record = Callable[[TrialResult, Recommender | None], None]


def search(
    next_plan: NextPlan,
    material: Material,
    resources: Mapping[str, float],
    slots: int,
    record: Record,
    overdue: Callable[[], bool],
) -> None:
    """Run the planned trials, and `record` each. Those still running once `overdue` holds are dropped."""
    halt, suggestions = _Halt(), _Suggestions(next_plan)
    with _quiet_tune(), _halting_on_interrupt(halt), tempfile.TemporaryDirectory() as scratch:
        tune.run(
            tune.with_parameters(_Worker, material=material, threads=int(resources["cpu"])),
            name="sweep",
            search_alg=suggestions,
            num_samples=-1,
            max_concurrent_trials=slots,
            resources_per_trial=dict(resources),
            reuse_actors=True,
            raise_on_failed_trial=False,
            stop=halt,
            callbacks=[_Recorder(suggestions, record, overdue, halt, material.seed)],
            storage_path=scratch,
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )


class _Worker(tune.Trainable):
    """Lives through many trials, and with it the data and whatever the methods have cached about it."""

    def setup(self, config: dict[str, Any], material: Material, threads: int) -> None:  # type: ignore[override]
        keep_to_reservation(threads)
        self._material = material

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        return {"outcome": run_trial(self.config["plan"], self._material), "done": True}


class _Suggestions(Searcher):
    """Also retries. Tune's own retry misses a trial whose actor died while it was being reused."""

    def __init__(self, next_plan: NextPlan) -> None:
        super().__init__()
        self._next_plan = next_plan
        self._live: set[str] = set()
        self._again: list[Plan] = []
        self._deaths: Counter[int] = Counter()

    def suggest(self, trial_id: str) -> Any:
        plan = self._again.pop(0) if self._again else self._next_plan()
        if isinstance(plan, Plan):
            self._live.add(trial_id)
            return {"plan": plan}
        return None if plan == "wait" or self._live else Searcher.FINISHED

    def retries(self, plan: Plan) -> bool:
        """Note a worker's death, and queue its plan again unless that has had all of its chances."""
        self._deaths[plan.number] += 1
        if again := self._deaths[plan.number] <= RETRIES:
            self._again.append(plan)
        return again

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._live.discard(trial_id)

    def save(self, checkpoint_path: str) -> None:
        """Nothing to save: the planner reads the recorded results."""


class _Halt(tune.Stopper):
    halted = False

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.halted


class _Recorder(tune.Callback):
    def __init__(
        self, suggestions: _Suggestions, record: Record, overdue: Callable[[], bool], halt: _Halt, seed: int
    ) -> None:
        self._suggestions, self._record, self._overdue = suggestions, record, overdue
        self._halt, self._seed = halt, seed
        self._running: dict[Trial, tuple[Any, float]] = {}

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._running[trial] = trial.temporary_state.ray_actor, time.time()

    def on_trial_result(self, iteration: int, trials: list[Trial], trial: Trial, result: Any, **info: Any) -> None:
        del self._running[trial]
        self._record(*result.pop("outcome"))  # Tune would keep the model, and write it out.

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        _, started = self._running.pop(trial, (None, time.time()))
        if not self._suggestions.retries(plan := trial.config["plan"]):
            error = f"Its worker died {RETRIES + 1} times. The usual cause is too little memory."
            self._record(plan.result(self._seed, started, status="failed", error=error), None)

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        if self._overdue():
            self._halt.halted = True

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        # Tune asks a halted trial's actor to stop, and would then wait ten seconds for one that is busy.
        for trial in [trial for trial in self._running if trial.is_finished()]:
            ray.kill(self._running.pop(trial)[0])


@contextmanager
def _quiet_tune() -> Iterator[None]:
    """The sweep reports each trial itself, and Tune's advice on restoring does not apply to it."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _TUNE_SETTINGS))
        logger = logging.getLogger("ray.tune")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        yield


@contextmanager
def _halting_on_interrupt(halt: _Halt) -> Iterator[None]:
    """On Ctrl-C, let Tune free its actors and then raise. Tune's own handler would return as if all were done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupted = False

    def on_interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = halt.halted = True
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if interrupted:
        raise KeyboardInterrupt
