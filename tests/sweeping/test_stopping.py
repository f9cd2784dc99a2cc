import math

from hypothesis import given
from hypothesis import strategies as st

from steadyrec.reporting.results import TrialResult
from steadyrec.sweeping.stopping import Bar


def curve(height, pace, epochs=400):
    return [{"epoch": epoch, "score": height * (1 - math.exp(-epoch / pace))} for epoch in range(4, epochs, 4)]


def stopped_at(bar, points):
    return next((points[end - 1] for end in range(1, len(points) + 1) if bar.is_out_of_reach(points[:end])), None)


BAR = Bar.set_by([TrialResult(number=0, method="lightgcn", curve=curve(0.3, 10, epochs=60))], "score")


def test_a_trial_that_has_levelled_off_below_the_best_is_stopped():
    assert stopped_at(BAR, curve(0.2, 5))["epoch"] <= 32


@given(st.floats(0.32, 0.6), st.floats(2, 25))
def test_a_slower_trial_that_will_win_is_never_stopped(height, pace):
    assert stopped_at(BAR, curve(height, pace)) is None


def test_a_method_without_curves_sets_no_bar():
    assert Bar.set_by([TrialResult(number=0, method="ease")], "score") is None
