import threading
from pathlib import Path

import pytest

from small_models import small_model
from steadyrec.errors import InputError
from steadyrec.reporting.results import RESULTS_FILE, SweepResults, TrialResult
from steadyrec.sweeping.contenders import Weights
from steadyrec.sweeping.scorecard import Scorecard
from steadyrec.sweeping.state import SweepState, exclusively, leaders
from steadyrec.sweeping.verdict import Spending
from steadyrec.workspace import Workspace


def scored(number, score, method="ease"):
    return TrialResult(number=number, method=method, validation={"ndcg@20": score})


def test_only_each_methods_best_model_is_kept(state):
    model = small_model("vectors")
    for trial in (scored(0, 0.1), scored(2, 0.3), scored(3, 0.2), scored(4, 0.1, "sgl"), scored(1, 0.3)):
        state.add(trial, model)
    state.add(TrialResult(number=5, method="mf", status="failed"), None)

    reopened = SweepState(state.folder, "ndcg@20")
    assert reopened.trials == state.trials
    assert [trial.number for trial in reopened.bests()] == [1, 4]
    assert (state.folder / "models").names() == ["00001", "00004"]


def test_the_best_trained_model_may_join_a_blend_of_better_solved_ones():
    bests = [scored(number, 0).model_copy(update={"curve": [{}] * (number > 4)}) for number in range(7)]
    assert [trial.number for trial in leaders(bests)] == [0, 1, 2, 3, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"format": 1, "num', "not JSON"),
        (b'{"format": 2}', "Upgrade"),
        (b'{"format": 1}', "'number'"),
        (b"[]", "damaged"),
    ],
)
def test_a_damaged_or_newer_result_is_refused_by_name(state, content, message):
    (state.folder / "trials").write("00000.json", content)
    with pytest.raises(InputError, match=rf"00000\.json.*{message}"):
        SweepState(state.folder, "ndcg@20")


def test_a_sweep_stored_in_format_1_opens():
    folder = Workspace.open(Path(__file__).with_name("format_1"))
    results = SweepResults.read(folder, RESULTS_FILE)
    assert list(SweepState(folder, results.objective).trials.values()) == results.trials
    assert results.finalist(results.champion).test["ndcg@20"] > 0
    assert Scorecard.read(folder, "scorecard.json").hits
    assert Weights.read(folder, "weights.json").weights
    assert Spending.read(folder, "llm.json").asked


def test_a_second_run_of_one_sweep_waits_for_the_first(state, monkeypatch):
    events, waiting = [], threading.Event()
    monkeypatch.setattr("steadyrec.sweeping.state.say", lambda _: waiting.set())

    def second():
        with exclusively(state.folder):
            events.append("second")

    with exclusively(state.folder):
        thread = threading.Thread(target=second)
        thread.start()
        assert waiting.wait(60)
        events.append("first")
    thread.join()
    assert events == ["first", "second"]
