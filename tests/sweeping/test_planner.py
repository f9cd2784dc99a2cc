import math
import random
import time
from collections import Counter

import pytest

from steadyrec.sweeping.budget import Budget
from steadyrec.sweeping.planner import Planner
from steadyrec.sweeping.state import SweepState
from steadyrec.sweeping.trial import Plan
from steadyrec.workspace import Workspace

SPACE = """
methods:
  popularity:
  ease: {ridge: {low: 1, high: 100000, log: true}}
  lightgcn: {layers: [1, 2, 3], learning_rate: {low: 0.001, high: 0.1, log: true}}
"""


def result_of(plan, **fields):
    """EASE leads, and is best at a ridge of 1,000."""
    ridge = plan.settings.get("ridge")
    score = 0.5 - abs(math.log10(ridge) - 3) / 20 if ridge else plan.settings.get("layers", 0) / 10
    result = plan.result(0, time.time(), validation={"ndcg@20": score})
    return result.model_copy(update={"seconds": 1.0} | fields)


def play(space, state, trials, slots=1, shuffle=0, seed=0):
    """Run a search in which running trials end in a random order."""
    planner, running, order = (
        Planner(space, state, Budget(math.inf, 0), trials, slots, seed),
        [],
        random.Random(shuffle),
    )
    while True:
        while len(running) < slots and isinstance(plan := planner.next(), Plan):
            running.append(plan)
        if not running:
            return [(trial.method, trial.settings) for _, trial in sorted(state.trials.items())]
        state.add(result_of(running.pop(order.randrange(len(running)))), None)


@pytest.fixture
def fresh(tmp_path):
    return lambda name: SweepState(Workspace.open(tmp_path / name), "ndcg@20")


def test_defaults_come_first_and_then_the_search_improves_on_them(space_from, state):
    space = space_from(SPACE)
    trials = play(space, state, 30)
    assert trials[:3] == [(name, entry.first) for name, entry in space.entries.items()]
    counts = Counter(method for method, _ in trials)
    assert counts["popularity"] == 1
    assert counts["ease"] > counts["lightgcn"] >= 8
    assert state.bests()[0].settings["ridge"] == pytest.approx(1000, rel=0.5)


def test_the_order_in_which_trials_end_changes_nothing_and_the_seed_does(space_from, fresh):
    space = space_from(SPACE)
    first, second = (play(space, fresh(f"order{shuffle}"), 20, slots=2, shuffle=shuffle) for shuffle in (1, 2))
    assert first == second != play(space, fresh("seed"), 20, slots=2, seed=1)


def test_resuming_over_a_gap_and_extending_give_the_uninterrupted_sweep(space_from, fresh):
    space, stopped = space_from(SPACE), fresh("stopped")
    play(space, stopped, 12, slots=2)
    for number in (8, 10):
        (stopped.folder / "trials").delete(f"{number:05d}.json")
    assert play(space, fresh("stopped"), 18, slots=2) == play(space, fresh("whole"), 18, slots=2)


def test_a_small_space_is_not_tried_twice(space_from, state):
    trials = play(space_from("methods: {lightgcn: {layers: [1, 2, 3]}}"), state, 20)
    assert sorted(settings["layers"] for method, settings in trials if method == "lightgcn") == [1, 2, 3]


def test_a_default_that_the_budget_cut_is_tried_again_by_the_next_run(space_from, state):
    space = space_from(SPACE)
    planner = Planner(space, state, Budget(math.inf, 0), 3, 1, 0)
    for status in ("finished", "finished", "cut"):
        state.add(result_of(planner.next(), status=status), None)
    assert play(space, state, 4)[3] == ("lightgcn", space.entries["lightgcn"].first)


def test_a_method_that_would_not_finish_in_time_gets_no_trial(space_from, state):
    budget = Budget(1000, time.time())
    planner = Planner(space_from(SPACE), state, budget, 100, 1, 0)
    for seconds in (1, 5000, 1):
        state.add(result_of(planner.next(), seconds=seconds), None)
    assert {planner.next().method for _ in range(5)} == {"lightgcn"}
    budget.started -= 1000
    assert planner.next() == "done"
    assert not planner.exhausted
