import json

import pytest

from small_models import small_model

MODEL = small_model()


@pytest.fixture
def recommend(run_command, tmp_path):
    MODEL.save(tmp_path / "saved")
    return lambda arguments: run_command("recommend", "--model", tmp_path / "saved", *arguments.split())


@pytest.mark.parametrize(
    ("arguments", "query"),
    [
        ("", {}),
        ("--history i1 i2 x -k 3", {"history": ["i1", "i2", "x"], "k": 3}),
        ("--user 2 --history i1 --history i2 --explain", {"user": 2, "history": ["i1", "i2"], "explain": True}),
        ("--similar-to i1 --deny i2", {"similar_to": "i1", "deny": ["i2"]}),
        ("--user 2 --no-hide-seen --allow i2 --allow i3", {"user": 2, "hide_seen": False, "allow": ["i2", "i3"]}),
    ],
)
def test_options_are_the_fields_of_a_query(recommend, arguments, query):
    code, printed, _ = recommend(f"{arguments} --json")
    assert (code, json.loads(printed)) == (0, MODEL.recommend(**query) | {"model_version": "saved"})


def test_the_table_shows_titles_reasons_and_what_was_ignored(recommend):
    _, printed, _ = recommend("--history i1 x -k 1 --explain")
    [best] = MODEL.recommend(history=["i1"], k=1)["items"]
    assert printed.splitlines()[2].split() == [best["id"], f"{best['score']:.4f}", *best["title"].split(), "Title", "1"]
    assert printed.endswith("does not know: x\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--all", "--out"),
        ("--all --out top.xlsx", ".parquet"),
        ("--all --out top.csv --user 1", "--user"),
        ("--user 1 2", "'2'"),
        ("--history i1 --deny i2 i3", "'i3'"),
        ("-k 0", "k"),
        ("--name films", "not both"),
    ],
)
def test_a_mistake_is_one_line(recommend, arguments, cause):
    code, printed, errors = recommend(arguments)
    assert (code, printed, len(errors.splitlines()), cause in errors) == (2, "", 1, True)
