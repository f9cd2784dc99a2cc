import socket
from dataclasses import replace

import pytest
import torch

import steadyrec
from small_models import small_model
from steadyrec.errors import InputError, SteadyrecError
from steadyrec.serving import live
from steadyrec.serving.live import LiveModel, load_working
from steadyrec.tracking.loading import Reference, resolve


def start(workspace, model=None):
    return LiveModel(resolve(model, None, workspace), workspace)


def serves(replica):
    """The version, after checking that the model is that version's."""
    served = replica.current
    assert served.model.recommend("1") == small_model(seed=int(served.version)).recommend("1")
    return served.version


def test_it_follows_promotion_and_rollback_unless_given_a_version(workspace):
    following, pinned = start(workspace), start(workspace, "models:/films/1")
    for move, version in ((steadyrec.promote, "2"), (steadyrec.rollback, "1")):
        move(home=workspace.location)
        following.refresh()
        pinned.refresh()
        assert (serves(following), serves(pinned), following.problem) == (version, "1", None)


def test_a_broken_version_leaves_the_last_good_one_on_old_and_new_replicas(workspace):
    deployed = resolve(None, None, workspace)
    replica = LiveModel(deployed, workspace)
    for version in (2, 3):
        steadyrec.promote(version, home=workspace.location)
        replica.refresh()
    for each in (replica, LiveModel(deployed, workspace)):
        assert (serves(each), bool(each.describe()["problem"])) == ("2", True)
    steadyrec.rollback(home=workspace.location)
    replica.refresh()
    assert (serves(replica), replica.problem) == ("2", None)


def test_a_broken_version_is_not_downloaded_at_every_poll(workspace, monkeypatch):
    replica, loads = start(workspace), []
    steadyrec.promote(3, home=workspace.location)
    monkeypatch.setattr(live, "load", lambda *arguments, load=live.load: loads.append(1) or load(*arguments))
    for _ in range(3):
        replica.refresh()
    assert (len(loads), bool(replica.problem)) == (1, True)


def test_an_unreachable_mlflow_leaves_the_model_on_old_and_new_replicas(workspace, monkeypatch):
    deployed = resolve(None, None, workspace)
    replica = LiveModel(deployed, workspace)
    with socket.socket() as closed, monkeypatch.context() as outage:
        closed.bind(("127.0.0.1", 0))
        outage.setenv("MLFLOW_REGISTRY_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        outage.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        outage.setattr("steadyrec.tracking.loading._kept", lambda store: store)  # a client with those settings
        replica.refresh()
        for each in (replica, LiveModel(deployed, workspace)):
            assert (serves(each), "MLflow" in each.problem) == ("1", True)
    replica.refresh()
    assert replica.problem is None


def test_a_broken_champion_with_nothing_to_fall_back_on_is_an_error(workspace):
    steadyrec.promote(3, home=workspace.location)
    with pytest.raises(SteadyrecError):
        start(workspace)


@pytest.mark.parametrize("vectors", [torch.full((12, 8), torch.nan), torch.zeros(12, 7), torch.zeros(11, 8)])
def test_a_model_that_loads_but_cannot_answer_is_damaged(workspace, tmp_path, vectors):
    model = small_model("vectors")
    replace(model, parts=(replace(model.parts[0], user_vectors=vectors),)).save(tmp_path / "model")
    with pytest.raises(InputError, match="damaged"):
        load_working(Reference(str(tmp_path / "model")), workspace)
