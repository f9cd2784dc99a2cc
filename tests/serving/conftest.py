import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from small_models import small_model
from steadyrec.serving.live import LiveModel
from steadyrec.serving.metrics import Metrics
from steadyrec.serving.routes import create_app
from steadyrec.tracking.loading import Reference
from steadyrec.tracking.publishing import Candidate, publish
from steadyrec.tracking.store import Store
from steadyrec.workspace import Workspace


@pytest.fixture(scope="session")
def _published(tmp_path_factory):
    workspace = Workspace.open(tmp_path_factory.mktemp("published"))
    store = Store.open(workspace)
    with store.session() as client:
        run = client.create_run(store.experiment("films")).info.run_id
        for version in (1, 2):
            candidate = Candidate(small_model(seed=version), str(version), "ndcg@20", {"ndcg@20": 0.1}, {}, "same")
            publish(workspace, "films", run, candidate)
        client.create_model_version("films", str(tmp_path_factory.mktemp("no_model")))
    return Path(workspace.location)


@pytest.fixture
def workspace(_published, tmp_path):
    """Version 1 of "films" is champion and 2 is challenger, each `small_model(seed=version)`. Version 3 is broken."""
    return Workspace.open(shutil.copytree(_published, tmp_path / "workspace"))


@pytest.fixture(scope="session")
def client_of(tmp_path_factory):
    """Makes an HTTP client of the application, without Ray, for a model that it saves as "saved"."""

    def make(model, key_digest=None):
        folder = tmp_path_factory.mktemp("model") / "saved"
        model.save(folder)
        live = LiveModel(Reference(str(folder)), Workspace.open())
        return TestClient(create_app(live, Metrics(live, "only"), key_digest), "http://127.0.0.1:8000")

    return make
