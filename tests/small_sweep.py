"""Made-up results of a sweep, with something for every part of the report."""

import numpy as np

from steadyrec.reporting.results import (
    Comparison,
    DataSummary,
    Finalist,
    Interval,
    ItemMap,
    SampleRecommendation,
    SweepResults,
    TrialResult,
    Verdict,
)

OBJECTIVE = "ndcg@20"
DATA = DataSummary(
    name="films",
    synthetic=True,
    split="timeline",
    protocol="test hides train and validation items",
    fingerprint="f" * 32,
    users=100,
    items=50,
    train=800,
    validation=100,
    test=100,
    test_users=60,
)


def trial(number, method="cllmr", **fields):
    """A trial whose score follows its layers, and not its learning rate."""
    settings = {"layers": 1 + number % 4, "learning_rate": 10 ** -(1 + number * 7 % 3)}
    score = 0.1 + settings["layers"] / 100
    usual = {
        "settings": settings,
        "values": settings | {"dimensions": 64, "gate": None},
        "validation": {OBJECTIVE: score, "recall@20": 2 * score},
        "curve": [{"epoch": epoch, "loss": 1 / epoch, OBJECTIVE: score * epoch / 3} for epoch in (1, 2, 3)],
        "choices": {"epoch": 3},
        "started": 1.7e9 + number,
        "seconds": 2.5,
    }
    return TrialResult(number=number, method=method, **usual | fields)


def finalist(name, score, **fields):
    test = {OBJECTIVE: score, "recall@20": 2 * score}
    intervals = {metric: Interval(mean=mean, low=mean - 0.01, high=mean + 0.01) for metric, mean in test.items()}
    usual = {"validation": test, "test": test, "intervals": intervals, "beyond": {"coverage@20": 0.5}}
    return Finalist(name=name, method=name.split()[0], **usual | fields)


def sweep_results(title="Heat", **fields):
    """`title` goes everywhere that a user's text can."""
    gain = Interval(mean=0.02, low=0.01, high=0.03)
    usual = {
        "id": "abc123",
        "created": 1.7e9 + 100,
        "data": DATA,
        "space": "demo",
        "objective": OBJECTIVE,
        "left_out": {"invgcllm": "It needs item text."},
        "trials": [*map(trial, range(12)), trial(12, "ease", status="failed", error=title, validation={}, curve=[])],
        "finalists": [
            finalist("cllmr", 0.12, uses_llm=True, singular_values=[4, 3, 2, 1]),
            finalist("cllmr / shuffled", 0.11, control_of="cllmr"),
            finalist("ease", 0.1),
            finalist("cllmr-no-gate", 0.09, uses_llm=True),
        ],
        "champion": "cllmr",
        "baseline": "ease",
        "comparisons": [
            Comparison(name="cllmr", against="ease", difference=gain, relative=0.2, p_value=0.004, outcome="better")
        ],
        "verdict": Verdict(llm_helped="yes", winner="cllmr won.", llm="The LLM helped.", cost="It took 40 tokens."),
        "llm": {"asked": 4, "judge": {"auc": 0.7}, "samples": {"profiles": [{"id": "007", "text": title}]}},
        "seconds": {"trials": 30.0},
        "item_maps": [
            ItemMap(name="cllmr", vectors=np.random.default_rng(0).random((12, 4)).tolist(), recent=[True, False] * 6)
        ],
        "recommendations": [SampleRecommendation(user=title, history=[title], recommended=[title])],
    }
    return SweepResults(**usual | fields)
