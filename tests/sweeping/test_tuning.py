import math
import os
import time
from functools import partial

import pytest
import ray

from small_data import demo_split
from steadyrec.models.evidence import Evidence
from steadyrec.models.methods import recipe_for
from steadyrec.sweeping import tuning
from steadyrec.sweeping.stopping import Bar
from steadyrec.sweeping.tasks import Task, TaskRunner
from steadyrec.sweeping.trial import Material, Plan, run_trial

ONE_CPU = {"cpu": 1, "gpu": 0}


@pytest.fixture
def material():
    return Material(demo_split().train, demo_split().validation, Evidence(), "ndcg@20", 0)


def plan(method, **settings):
    return Plan(0, method, settings, recipe_for(method, settings))


def test_a_trial_says_why_it_ended(material):
    endless = recipe_for("lightgcn", {"patience": 1000})
    weak, _ = run_trial(Plan(0, "lightgcn", {}, endless, bar=Bar("ndcg@20", 5, 1)), material)
    late, model = run_trial(Plan(0, "lightgcn", {}, endless, deadline=1), material)
    assert (weak.status, len(weak.curve)) == ("stopped", 4)
    assert (late.status, late.choices["epochs"]) == ("cut", 1)
    assert model.parts


def test_a_low_temperature_stays_finite_and_divergence_is_a_result(material):
    assert run_trial(plan("simgcl", temperature=0.01, epochs=2), material)[0].status == "finished"
    diverged, model = run_trial(plan("lightgcn", learning_rate=1e37, epochs=8), material)
    assert (diverged.status, model) == ("failed", None)
    assert "diverged" in diverged.error


def test_a_dead_worker_is_retried_a_failure_is_alone_and_a_late_trial_is_dropped(
    ray_session, material, tmp_path, monkeypatch
):
    def acting(number, name, act):
        """A trial that notes its process, and does something, before it fits popularity."""

        class Acting(type(recipe_for("popularity"))):
            def obstacle(self, train):
                with (tmp_path / name).open("a") as processes:
                    print(os.getpid(), file=processes)
                act()

        return Plan(number, name, {}, Acting(**vars(recipe_for("popularity"))))

    class DyingBetweenTrials(tuning._Worker):
        def reset_config(self, new_config):
            return new_config["plan"].method != "loses its node" or os._exit(1)

    monkeypatch.setattr(tuning, "RETRIES", 1)
    monkeypatch.setattr(tuning, "_Worker", DyingBetweenTrials)
    acts = {
        "raises": lambda: bytearray(2**60),
        "loses its node": lambda: None,
        "dies": lambda: os._exit(1),
        "fine": lambda: None,
        "hangs": lambda: time.sleep(600),
    }
    plans, results = (acting(number, *each) for number, each in enumerate(acts.items())), {}

    def record(trial, model):
        results[trial.method] = trial.status, trial.error, model is not None

    tuning.search(partial(next, plans, "done"), material, ONE_CPU, 1, record, (tmp_path / "hangs").exists)

    assert results == {
        "raises": ("failed", "MemoryError", False),
        "loses its node": ("finished", None, True),
        "dies": ("failed", "Its worker died 2 times. The usual cause is too little memory.", False),
        "fine": ("finished", None, True),
    }
    processes = {name: (tmp_path / name).read_text().split() for name in acts}
    assert len(processes["dies"]) == 2
    assert processes["raises"] != processes["loses its node"] == processes["dies"][:1]  # A live actor is reused.
    assert ray.get(ray.remote(num_cpus=2)(lambda: "free").remote(), timeout=60) == "free"


def test_past_the_deadline_only_required_tasks_run(ray_session):
    done = {}

    def task(key, function, **options):
        return Task(key, function, tuple, lambda result: done.update({key: result}), **options)

    tasks = [
        task("too long", lambda shared: shared, seconds=math.inf),
        task("underestimated", lambda shared: time.sleep(600)),
        task("required", lambda shared: shared + 1, seconds=math.inf, required=True),
        task("broken", lambda shared: 1 / 0, required=True),
    ]
    runner = TaskRunner(41, ONE_CPU, 2, time.time() + 1)
    runner.run(lambda: (each for each in tasks if each.key not in done))
    assert done == {"required": 42}
    assert runner.failed == {"broken": "ZeroDivisionError: division by zero"}
    assert runner.left_undone
