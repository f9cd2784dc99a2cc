"""Every way of asking a saved model gives the same items."""

import json

import mlflow.pyfunc
import pandas as pd
import pytest

import steadyrec
from small_data import demo_split
from small_models import ids
from steadyrec.models.blend import blend
from steadyrec.models.fitting import fit
from steadyrec.models.methods import recipe_for
from steadyrec.tracking.pyfunc import save_pyfunc


@pytest.fixture(scope="module")
def models():
    split = demo_split()
    recipes = {"graph": recipe_for("lightgcn", {"epochs": 4}), "linear": recipe_for("ease", {})}
    models = {kind: fit(recipe, split.train, split.validation).recommender for kind, recipe in recipes.items()}
    models["blend"] = blend(list(models.values()), [0.5, 0.5])
    return {kind: model.with_log(split.log(model.items)) for kind, model in models.items()}


@pytest.mark.parametrize("kind", ["graph", "linear", "blend"])
def test_http_the_command_the_pyfunc_and_python_agree(models, kind, client_of, run_command, tmp_path):
    model, folder = models[kind], tmp_path / "model"
    save_pyfunc(model, folder, {})
    client, pyfunc = client_of(model), mlflow.pyfunc.load_model(str(folder))
    users = [*model.users.ids.to_pylist()[::40], "a stranger"]
    for user, from_pyfunc in zip(users, pyfunc.predict(pd.DataFrame({"user": users})), strict=True):
        _, printed, _ = run_command("recommend", "--model", folder, "--user", user, "--json")
        answers = [
            client.post("/recommend", json={"user": user}).json(),
            json.loads(printed),
            from_pyfunc,
            steadyrec.recommend(model=folder, user=user),
        ]
        expected = model.recommend(user)
        assert len(ids(expected)) == 10
        assert [(ids(each), each["source"]) for each in answers] == [(ids(expected), expected["source"])] * 4
