import csv
import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from small_models import ids, small_model
from steadyrec.data.vocabulary import Vocabulary
from steadyrec.errors import InputError
from steadyrec.ranking.queries import Query
from steadyrec.serving import export as exporting
from steadyrec.serving.export import export
from steadyrec.workspace import Workspace

USERS = ["007", "7", "1e3", "NA", "-5", "@name", 'a,"b"\n', "é"]
MODEL = replace(
    small_model(users=len(USERS)), users=Vocabulary(pa.array(USERS)), titles=pa.array(["=1+1", None, "Amélie"] * 10)
)


@pytest.fixture
def without_ray(monkeypatch):
    """Ranks in this process, for the tests of what is written."""
    monkeypatch.setattr(exporting, "connect", lambda workspace: False)
    monkeypatch.setattr(exporting.ray, "get", lambda model: model)
    block = pa.table({"number": range(len(USERS))})
    monkeypatch.setattr(exporting, "_ranked", lambda model, query: [exporting._Ranker(model, query)(block)])


def test_the_command_writes_everyones_items_in_order(ray_session, run_command, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "_ROWS_PER_BLOCK", 10)
    MODEL.save(tmp_path / "model")
    out = tmp_path / "new" / "top.parquet"
    arguments = "--model", tmp_path / "model", "--all", "--out", out, "-k", 3, "--deny", "i1", "--json"
    code, printed, _ = run_command("recommend", *arguments)
    assert (code, json.loads(printed)["rows"]) == (0, 3 * len(USERS))
    assert [(row["user"], row["rank"], row["item"]) for row in pq.read_table(out).to_pylist()] == [
        (user, rank, item)
        for user in USERS
        for rank, item in enumerate(ids(MODEL.recommend(user, k=3, deny=["i1"])), 1)
    ]


@pytest.mark.parametrize(
    ("name", "read", "titles"),
    [
        ("top.CSV", csv.DictReader, {"'=1+1", "", "Amélie"}),
        ("top.jsonl", lambda file: map(json.loads, file), {"=1+1", None, "Amélie"}),
    ],
)
def test_text_files_keep_ids_and_run_no_title(without_ray, tmp_path, name, read, titles):
    export(MODEL, Query(), tmp_path / name, Workspace.open())
    with (tmp_path / name).open(newline="", encoding="utf-8") as file:
        rows = list(read(file))
    assert ([row["user"] for row in rows[::10]], {row["title"] for row in rows}) == (USERS, titles)


def test_an_id_that_a_spreadsheet_would_run_is_refused_for_csv(tmp_path):
    model = replace(MODEL, users=Vocabulary(pa.array(["@SUM(A1)", *USERS[1:]])))
    with pytest.raises(InputError, match=r"SUM.*parquet"):
        export(model, Query(), tmp_path / "top.csv", Workspace.open())


def test_a_failure_leaves_the_old_file(without_ray, tmp_path):
    (tmp_path / "top.csv").write_text("old")
    with pytest.raises(AttributeError):
        export(MODEL, None, tmp_path / "top.csv", Workspace.open())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("top.csv", "old")]
