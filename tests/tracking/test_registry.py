import json
from dataclasses import replace

import pytest

from small_models import small_model
from small_sweep import DATA, OBJECTIVE
from steadyrec.errors import InputError
from steadyrec.tracking import registry
from steadyrec.tracking.loading import Reference, load, resolve
from steadyrec.tracking.publishing import Candidate, publish
from steadyrec.tracking.runs import SweepRun
from steadyrec.workspace import Workspace


@pytest.fixture
def offer(workspace):
    """Publish a model that remembers its score."""
    run = SweepRun(workspace, "films", "abc123", DATA, {})

    def offer(score, data="monday", name="films", promote=False):
        model = replace(small_model(), metadata={"score": score})
        lineage = {"method": "ease", "settings": {"penalty": 100}}
        candidate = Candidate(model, f"{data} {score}", OBJECTIVE, {OBJECTIVE: score}, {OBJECTIVE: 0.01}, data, lineage)
        return publish(workspace, name, run.run_id, candidate, promote)

    return offer


@pytest.fixture
def command(workspace, run_command):
    return lambda *arguments: run_command(*arguments, "--home", workspace.location)


def aliases(client):
    return registry.aliases(client.get_registered_model("films"))


def test_only_a_better_model_on_the_same_data_becomes_champion(workspace, client, offer):
    assert offer(0.2).alias == "champion"
    worse, smoke_test = offer(0.1), offer(0.9, data="a tiny sample")
    assert (worse.alias, smoke_test.alias) == ("challenger", "challenger")
    assert "does not beat" in worse.sentence
    assert "other data" in smoke_test.sentence
    assert aliases(client) == {"champion": "1", "challenger": "3"}

    assert offer(0.3).alias == "champion"
    assert offer(0.05, data="tuesday", promote=True).alias == "champion"
    champion = resolve(None, None, workspace)
    assert champion == Reference("models:/films/5", "films", "5", "champion")
    assert load(champion, workspace).metadata == {"score": 0.05}
    assert load(resolve("models:/films/1", None, workspace), workspace).metadata == {"score": 0.2}
    assert resolve("models:/films@challenger", None, workspace).version == "3"


def test_a_version_records_where_it_came_from(client, offer):
    offer(0.2)
    tags = client.get_model_version("films", "1").tags
    assert tags["method"] == "ease"
    assert [json.loads(tags[name]) for name in ("settings", "test")] == [{"penalty": 100}, {OBJECTIVE: 0.01}]
    assert tags["code_version"].startswith("0.")


def test_promote_and_rollback_walk_the_champions(client, offer, command):
    offer(0.2), offer(0.1), offer(0.15)
    assert command("promote")[:2] == (0, "Version 3 of films is the champion, in place of version 1.\n")
    assert aliases(client) == {"champion": "3"}
    assert "no challenger" in command("promote")[2]
    assert "It has: 1, 2, 3" in command("promote", 7)[2]
    command("promote", 2)

    assert [json.loads(command("rollback", "--json")[1])["version"] for _ in range(2)] == ["3", "1"]
    code, _, error = command("rollback")
    assert (code, aliases(client)) == (2, {"champion": "1"})
    assert "no earlier champion" in error


def test_a_rerun_adds_no_version_and_undoes_no_rollback(client, offer, command):
    offer(0.1), offer(0.2)
    assert offer(0.2).alias == "champion"
    command("rollback")
    again = offer(0.2)
    assert (again.version, again.alias, aliases(client)) == ("2", None, {"champion": "1"})
    assert offer(0.2, promote=True).alias == "champion"
    assert len(registry.versions(client, "films")) == 2


def test_a_publication_that_was_killed_is_completed(client, offer, monkeypatch):
    offer(0.1)
    with monkeypatch.context() as patches, pytest.raises(ZeroDivisionError):
        patches.setattr("mlflow.MlflowClient.set_registered_model_alias", lambda *_: 1 / 0)
        offer(0.2)
    assert (offer(0.2).version, aliases(client)) == ("2", {"champion": "2"})


def test_several_models_need_a_name(workspace, client, offer):
    offer(0.1), offer(0.1, name="books é")
    client.create_registered_model("another team's")
    with pytest.raises(InputError, match=r"--name: books é, films\.$"):
        resolve(None, None, workspace)
    with pytest.raises(InputError, match="Did you mean 'films'"):
        resolve(None, "film", workspace)
    assert load(resolve(None, "books é", workspace), workspace).metadata == {"score": 0.1}


def test_a_folder_or_an_unused_workspace_creates_no_store(tmp_path):
    small_model().save(tmp_path / "model")
    workspace = Workspace.open(tmp_path / "workspace")
    assert len(load(resolve(tmp_path / "model", None, workspace), workspace).items) == 30
    with pytest.raises(InputError, match="steadyrec sweep"):
        resolve(None, None, workspace)
    assert not (tmp_path / "workspace").exists()


@pytest.mark.parametrize("name", ["", "..", "a/b", "a@b", "it's", "two\nlines", " padded", "x" * 201])
def test_a_name_that_mlflow_cannot_hold_is_refused(name):
    with pytest.raises(InputError, match="--name"):
        registry.check_name(name)
