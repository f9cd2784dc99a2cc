import math
import time

from hypothesis import given
from hypothesis import strategies as st

from steadyrec.reporting.results import TrialResult
from steadyrec.sweeping.budget import Budget, trials_worth_running
from steadyrec.sweeping.state import SweepState
from steadyrec.workspace import Workspace


def state_with(*refit_seconds):
    state = SweepState(Workspace("/absent"), "ndcg@20")
    for number, seconds in enumerate(refit_seconds):
        timing = {"seconds": seconds + 1, "refit_seconds": seconds}
        state.trials[number] = TrialResult(number=number, method=f"m{number}", validation={"ndcg@20": 0.1}, **timing)
    return state


@given(st.lists(st.floats(0, 300), min_size=1, max_size=8), st.integers(1, 8), st.floats(1, 2), st.floats(30, 5000))
def test_the_search_always_leaves_time_for_the_leaders_refit(refit_seconds, slots, growth, seconds):
    now, state = time.time(), state_with(*refit_seconds)
    budget = Budget(seconds, now, slots, seeds=3, growth=growth)
    assert budget.search_end(state) + refit_seconds[0] * growth < now + seconds
    longest_trial = budget.trial_deadline(state) - now
    assert longest_trial * (1 + growth) < seconds


def test_seeds_take_only_a_share_of_the_budget():
    state = state_with(*[20] * 12)
    few, many = (Budget(1000, 0, slots=2, seeds=seeds).search_end(state) for seeds in (1, 100))
    assert few > many > 600


def test_nothing_is_dropped_before_there_is_a_model_or_without_a_budget():
    spent, endless = Budget(1, started=0), Budget(math.inf, started=0)
    assert spent.has_time_for("ease", state_with())
    assert not spent.is_overdue(state_with())
    assert spent.is_overdue(state_with(1))
    assert not endless.is_overdue(state_with(1))
    assert endless.trial_deadline(state_with(1)) is None


def test_few_validation_rows_get_no_more_trials_than_the_space_asks_for():
    assert [trials_worth_running(rows, 40) for rows in (190, 5_000, 10**7)] == [40, 500, 10_000]
