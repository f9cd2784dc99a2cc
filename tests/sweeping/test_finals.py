import math
import time
from dataclasses import replace

import numpy as np
import pytest

from small_data import demo_split, given_split, random_matrix
from steadyrec.data.dataset import NodeText
from steadyrec.errors import SteadyrecError
from steadyrec.models.evidence import Evidence, TextVectors
from steadyrec.models.methods import recipe_for
from steadyrec.ranking.evaluation import evaluate
from steadyrec.sweeping.budget import Budget
from steadyrec.sweeping.contenders import Arena, Blend, Single
from steadyrec.sweeping.finals import Finals
from steadyrec.sweeping.standings import standings
from steadyrec.sweeping.trial import Material, Plan, run_trial

QUICK = {"epochs": 8, "learning_rate": 0.05}
METHODS = {"popularity": {}, "ease": {}, "lightgcn": QUICK, "cllmr": QUICK}


class Here:
    """Runs the tasks in this process. With no time it runs only those that are required."""

    def __init__(self, arena, has_time=True, failing=()):
        self.arena, self.has_time, self.failed, self.ran = arena, has_time, {}, []
        self.failing = failing

    def run(self, ready):
        def startable(task):
            return task.key not in self.failed and (self.has_time or task.required)

        while task := next(filter(startable, ready()), None):
            self.ran.append(task)
            if task.key in self.failing:
                self.failed[task.key] = "Out of memory."
            else:
                task.keep(task.function(self.arena, *task.arguments()))


def searched(split, state, methods=METHODS):
    random = np.random.default_rng(0)
    text = TextVectors(*(random.normal(size=(size, 8)).astype(np.float32) for size in split.train.matrix.shape))
    material = Material(split.train, split.validation, Evidence({"profiles": text, "raw": text}), "ndcg@20", 0)
    for number, (method, settings) in enumerate(methods.items()):
        state.add(*run_trial(Plan(number, method, settings, recipe_for(method, settings)), material))
    singles = [Single(trial, recipe_for(trial.method, trial.settings)) for trial in state.bests()]
    return singles, Arena(material, split.final_train, split.test, split.everything())


def finish(singles, arena, state, seconds=math.inf, **runner_options):
    runner = Here(arena, has_time=seconds > 0, **runner_options)
    finals = Finals(singles, arena, state, Budget(seconds, time.time(), seeds=2), runner)
    finals.run()
    return finals, runner


def test_controls_get_the_epochs_of_a_cut_trial_and_raw_text_only_where_there_is_some(state):
    split = demo_split()
    [single], _ = searched(split, state, {"cllmr": QUICK})
    cut = replace(single, trial=single.trial.model_copy(update={"status": "cut", "curve": single.trial.curve[:1]}))
    epochs = {each.control: each.recipe.values()["epochs"] for each in cut.controls(split.train)}
    assert epochs == {"shuffled text": 4, "raw text": 4, "no text": 4}
    without_text = replace(split.train, item_text=NodeText(), reviews=None)
    assert [each.control for each in single.controls(without_text)] == ["shuffled text", "no text"]


def test_finalists_get_seeds_and_controls_and_nothing_is_trained_twice(state):
    split = demo_split()
    singles, arena = searched(split, state)
    finals, runner = finish(singles, arena, state)
    table = standings(finals, split.test, "ndcg@20")
    rows = {row.name: row for row in table.finalists}

    assert [rows[name].seeds for name in ("ease", "lightgcn", "cllmr", "cllmr / shuffled text")] == [1, 2, 2, 2]
    assert rows["lightgcn"].seed_scores[0] == evaluate(state.model("00002"), split.test).means["ndcg@20"]
    assert rows["lightgcn"].seed_scores[0] != rows["lightgcn"].seed_scores[1]
    assert next(task.function.__name__ for task in runner.ran if task.key == "00002-0") == "score_models"
    assert not rows[table.baseline].uses_llm
    assert ("cllmr", "cllmr / shuffled text") in {(each.name, each.against) for each in table.comparisons}
    assert finals.champion().name == next(name for name, row in rows.items() if not row.control_of)
    assert finals.champion_model().history.nnz == split.everything().matrix.nnz > split.train.matrix.nnz

    again, runner = finish(singles, arena, state)
    assert runner.ran == []
    assert standings(again, split.test, "ndcg@20") == table


def test_a_blend_that_is_best_on_validation_is_champion(state, monkeypatch):
    monkeypatch.setattr("steadyrec.sweeping.contenders.choose_blend", lambda models, *_: [0.5] * len(models))
    singles, arena = searched(demo_split(), state, {"ease": {}, "lightgcn": QUICK})
    singles = [replace(each, trial=each.trial.model_copy(update={"validation": {"ndcg@20": 0}})) for each in singles]
    finals, _ = finish(singles, arena, state)
    assert isinstance(finals.champion(), Blend)
    assert len(finals.champion_model().parts) == 2


def test_without_time_only_the_best_single_model_is_refitted_and_scored(state):
    split = demo_split()
    singles, arena = searched(split, state)
    finals, runner = finish(singles, arena, state, seconds=0)
    assert [task.key for task in runner.ran] == [f"{singles[0].key}-all", f"{singles[0].key}-0"]
    assert [row.name for row in standings(finals, split.test, "ndcg@20").finalists] == [singles[0].name]


def test_given_only_train_and_test_finalists_are_refitted_on_all_of_train(state):
    matrix = random_matrix(40, 30, 0.4)
    held = matrix * (np.random.default_rng(1).random(matrix.shape) < 0.2)
    split = given_split(matrix - held, None, held)
    singles, arena = searched(split, state, {"ease": {}})
    finals, runner = finish(singles, arena, state)
    assert runner.ran[-1].arguments()[1].history.nnz == split.final_train.matrix.nnz > split.train.matrix.nnz
    assert len(finals.scorecards(singles[0])) == 1


def test_a_barred_method_or_a_failed_refit_passes_the_title_on(state):
    singles, arena = searched(demo_split(), state)
    singles[0] = replace(singles[0], barred="its profiles saw too much.")
    finals, _ = finish(singles, arena, state, failing={f"{singles[1].key}-all"})
    assert not {singles[0], singles[1]} & finals.champion().members.keys()
    with pytest.raises(SteadyrecError, match=r"No model can be champion.*saw too much"):
        finish(singles[:1], arena, state)
