import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from small_models import ids, small_model
from steadyrec.errors import InputError
from steadyrec.ranking.answers import answer
from steadyrec.ranking.queries import Query
from steadyrec.tracking.loading import load, resolve
from steadyrec.tracking.store import quiet_mlflow
from steadyrec.workspace import Workspace

STORED = Path(__file__).with_name("stored_model")

# Hides the packages that it is given, as if they were not installed.
PREDICT = """
import json, sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))
import mlflow.pyfunc
model = mlflow.pyfunc.load_model(sys.argv[1])
print(json.dumps(model.predict(model.input_example)))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    quiet_mlflow()
    from steadyrec.tracking.pyfunc import save_pyfunc

    folder = tmp_path_factory.mktemp("pyfunc") / "model"
    save_pyfunc(small_model(), folder, {"method": "blend"})
    return folder


def load_pyfunc(folder):
    quiet_mlflow()
    import mlflow.pyfunc

    return mlflow.pyfunc.load_model(str(folder))


def test_rows_are_answered_like_requests(folder):
    model = load_pyfunc(folder)
    requests = [
        {"user": "3", "k": 4},
        {"history": ["i1", "i2"], "explain": True},
        {"user": "a stranger", "deny": ["i0"], "hide_seen": False},
        {"similar_to": "i5", "allow": ["i6", "i7"]},
    ]
    expected = answer(small_model(), [Query.parse(request) for request in requests])
    assert model.predict(requests) == expected
    assert [ids(model.predict(request)[0]) for request in requests] == [*map(ids, expected)]
    assert [len(each["items"]) for each in model.predict({"user": ["1", "2"]}, params={"k": 3})] == [3, 3]


def test_input_without_a_known_column_is_refused(folder):
    with pytest.raises(InputError, match="none of the columns user, history"):
        load_pyfunc(folder).predict({"user_id": "3"})


def installed_with(requirements):
    """These distributions, and all that installing them brings."""
    found, pending = set(), [Requirement(line) for line in requirements]
    while pending:
        wanted = pending.pop()
        for extra in ("", *wanted.extras):
            if (key := (canonicalize_name(wanted.name), extra)) not in found:
                found.add(key)
                needs = map(Requirement, metadata.requires(wanted.name) or ())
                pending += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    return {name for name, _ in found}


def test_the_logged_requirements_are_enough(folder):
    allowed = installed_with((folder / "requirements.txt").read_text().splitlines()) | {"steadyrec"}
    owners = metadata.packages_distributions()
    hidden = [module for module, names in owners.items() if allowed.isdisjoint(map(canonicalize_name, names))]
    assert {"ray", "transformers", "torch_geometric"} <= set(hidden)
    output = subprocess.check_output([sys.executable, "-c", PREDICT, folder, *hidden])
    assert json.loads(output) == answer(small_model(), [Query(user="0")])


def test_nothing_is_pickled(folder):
    assert not [path for path in folder.rglob("*") if path.suffix in (".pkl", ".pickle", ".pt")]


def test_a_model_of_the_first_release_opens():
    expected = ids(answer(small_model(users=3, items=5), [Query(user="1")])[0])
    assert ids(load_pyfunc(STORED).predict({"user": "1"})[0]) == expected
    workspace = Workspace.open()
    assert ids(answer(load(resolve(STORED, None, workspace), workspace), [Query(user="1")])[0]) == expected
