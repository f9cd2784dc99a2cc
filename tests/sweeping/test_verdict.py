import numpy as np
import pytest

from steadyrec.reporting.results import Finalist, Interval
from steadyrec.sweeping.standings import Standings, compare
from steadyrec.sweeping.verdict import Spending, give_verdict
from steadyrec.workspace import Workspace

CONTROLS = {"cllmr": ["cllmr / shuffled text", "cllmr / no text"]}
LLM = {"model": "small", "asked": 0, "reused": 40, "tokens": 0, "seconds": 0}


def verdict_on(means, controls=CONTROLS, seeds=3, spending=None, barred=None):
    """`means` are in the order of validation, and EASE is the baseline."""
    random = np.random.default_rng(0)
    scores = {name: mean + random.normal(0, 0.1, (seeds, 400)) for name, mean in means.items()}
    finalists = [
        Finalist(
            name=name,
            method=name,
            uses_llm=name != "ease",
            barred=barred if name == "cllmr" else None,
            seeds=seeds,
            choices={"epochs": 5},
            validation={},
            test={},
            intervals={"ndcg@20": Interval(mean=mean, low=0, high=1)},
        )
        for name, mean in means.items()
    ]
    pairs = [(name, "ease") for name in means if name != "ease" and "/" not in name]
    pairs += [("cllmr", name) for name in means if "/" in name]
    table = Standings(finalists, "ease", compare(pairs, scores), [])
    return give_verdict(table, next(iter(means)), controls, "ndcg@20", LLM, spending or Spending())


@pytest.mark.parametrize(
    ("shuffled", "plain", "helped"),
    [(0.3, 0.3, "yes"), (0.3, 0.4, "no"), (0.4, 0.5, "no"), (0.4, None, "no"), (0.3, None, "untested")],
)
def test_the_llm_helped_only_if_its_method_beat_every_control(shuffled, plain, helped):
    controls = {name: mean for name, mean in zip(CONTROLS["cllmr"], (shuffled, plain), strict=True) if mean}
    assert verdict_on({"cllmr": 0.4, "ease": 0.35} | controls).llm_helped == helped


def test_profiles_that_may_have_seen_held_out_rows_are_no_evidence():
    means = {"ease": 0.35, "cllmr": 0.4} | dict.fromkeys(CONTROLS["cllmr"], 0.3)
    assert verdict_on(means, barred="its profiles").llm_helped == "untested"


def test_a_winning_blend_is_no_evidence_for_the_llm():
    verdict = verdict_on({"blend-with-llm": 0.6, "ease": 0.5, "cllmr": 0.4} | dict.fromkeys(CONTROLS["cllmr"], 0.4))
    assert verdict.llm.startswith("The LLM did not help")
    assert "It is better than ease (+" in verdict.winner


def test_a_helped_method_that_loses_to_a_plain_one_is_said_to():
    verdict = verdict_on({"ease": 0.5, "cllmr": 0.4} | dict.fromkeys(CONTROLS["cllmr"], 0.3), seeds=1)
    assert verdict.llm_helped == "yes"
    assert "cllmr, is worse than ease" in verdict.llm
    assert "one seed" in verdict.llm


def test_many_comparisons_are_corrected():
    scores = {"a": np.array([[0.5, 0.7, 0.6, 0.2, 0.9]]), "b": np.full((1, 5), 0.2)}
    assert compare([("a", "b")], scores)[0].outcome == "better"
    assert compare([("a", "b"), ("b", "b")], scores)[0].outcome == "unclear"


def test_a_rerun_still_reports_what_the_llm_cost(tmp_path):
    folder = Workspace.open(tmp_path)
    for summary in ({"asked": 30, "tokens": 900, "seconds": 4}, {"asked": 10, "tokens": 300, "seconds": 1}, LLM):
        spending = Spending.add(folder, summary)
    verdict = verdict_on({"ease": 0.5}, controls={}, spending=spending)
    assert verdict.llm_helped == "untested"
    assert "40 prompts, 1,200 tokens and 5 s. This run asked 0 and reused 40." in verdict.cost
