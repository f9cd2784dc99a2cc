import time

import numpy as np
import pytest

from small_data import demo_split, held_out, training_set
from steadyrec.errors import InputError
from steadyrec.models.evidence import Edits, TextVectors
from steadyrec.models.fitting import fit
from steadyrec.models.methods import recipe_for
from steadyrec.models.training import DivergedError


def fit_demo(settings, **arguments):
    split = demo_split()
    return fit(recipe_for("lightgcn", settings), split.train, split.validation, device="cpu", **arguments)


def test_stops_early_and_keeps_the_best_weights():
    fitted = fit_demo({"learning_rate": 0.05, "check_every": 2, "patience": 3})
    best = max(fitted.curve, key=lambda point: point["ndcg@20"])
    assert fitted.curve[-1]["epoch"] == best["epoch"] + 6 == fitted.choices["epochs"] + 6
    assert fitted.validation["ndcg@20"] == pytest.approx(best["ndcg@20"])


def test_a_callback_or_a_deadline_stops_training():
    assert fit_demo({"check_every": 2}, on_epoch=lambda point: point["epoch"] == 4).curve[-1]["epoch"] == 4
    late = fit_demo({}, deadline=time.time() - 1)
    assert late.out_of_time
    assert late.choices["epochs"] == 1


def test_divergence_is_an_error():
    with pytest.raises(DivergedError, match="learning_rate"):
        fit_demo({"learning_rate": 1e30})


def test_a_user_who_has_every_item_is_skipped():
    train = training_set(np.array([[1, 1, 1], [1, 0, 0], [0, 1, 0]]))
    validation = held_out(train, np.array([[0, 0, 0], [0, 1, 0], [1, 0, 0]]))
    assert fit(recipe_for("sgl", {"epochs": 2}), train, validation).validation["recall@10"] == 1
    full = training_set(np.ones((3, 3)))
    with pytest.raises(InputError, match="every item"):
        fit(recipe_for("lightgcn"), full, validation)


def test_evidence_is_carried_by_id_to_a_larger_training_set():
    old = training_set([("b", "y"), ("c", "y"), ("c", "z")])
    new = training_set([("a", "z"), ("b", "x"), ("b", "y"), ("c", "y"), ("c", "z")])
    text = TextVectors(np.array([[1.0], [2.0]]), np.array([[10.0], [20.0]])).carried(old, new)
    assert text.users.ravel().tolist() == [20, 1, 2]
    assert text.items.ravel().tolist() == [1, 10, 20]
    edits = Edits.of(old, np.array([1]), added=np.array([[0, 1]])).carried(old, new)
    assert edits.edited_pairs(new).tolist() == [[0, 2], [1, 0], [1, 1], [2, 2], [1, 2]]
