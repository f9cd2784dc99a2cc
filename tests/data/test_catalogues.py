import json

import numpy as np
import pyarrow as pa
import pytest

from small_data import table
from steadyrec import InputError, inspect

LOG = table([("1", "1"), ("1", "2"), ("2", "3")])


def attributes(text):
    return {name: column.to_pylist() for name, column in text.attributes.items()}


def test_text_is_joined_by_id_and_users_are_not_items(write, read):
    items = write("items.csv", 'Catalogue\n\ngenres,Name,id\nB|C,Two,2\n,Unseen,9\nA,"One, really",1\n')
    users = write("users.csv", "user_id,occupation,name,email\n2,baker,Someone,someone@example.org\n")
    train = read(LOG, items=items, users=users).train
    assert list(attributes(train.item_text).items()) == [
        ("title", ["One, really", "Two", None]),
        ("genres", ["A", "B, C", None]),
    ]
    assert attributes(train.user_text) == {"occupation": [None, "baker"]}
    assert inspect(LOG, items=items)["text"]["items"]["title"] == pytest.approx(2 / 3)


def test_only_descriptive_text_is_kept(write, read):
    record = {"item": 1, "title": "1984", "year": 1949.0, "tags": ["a", "b", "a"], "description": " x\n\ty "}
    record |= {"average_rating": "very high", "alsoBought": ["b7"], "imdbId": "tt1", "cover": "https://example.org/a"}
    record |= {"weight": 3.5, "in_stock": True, "details": {"rank": "first"}, "top_reviews": ["held out"]}
    for items in write("items.jsonl", json.dumps(record)), pa.Table.from_pylist([record]):
        first = {name: cells[0] for name, cells in attributes(read(LOG, items=items).train.item_text).items()}
        assert first == {"title": "1984", "tags": "a, b", "year": "1949", "description": "x y"}


def test_how_text_was_typed_changes_nothing(write, read):
    spellings = ["Amélie à Paris", " Ame\u0301lie\u00a0à  Paris"]
    assert len({read(LOG, items=write("i.csv", f"item,title\n1,{title}\n")).fingerprint for title in spellings}) == 1


def test_markup_in_a_title_stays_text(read):
    title = "<b>R&amp;B</b> =1+1"
    assert attributes(read(LOG, items=pa.table({"item": [1], "title": [title]})).train.item_text)["title"][0] == title


def test_a_repeated_id_is_settled_whatever_the_order(read):
    rows = [{"item": 1, "title": None}, {"item": 1, "title": "B"}, {"item": 1, "title": "A"}, {"item": None}]
    for order in rows, rows[:3][::-1]:
        assert attributes(read(LOG, items=pa.Table.from_pylist(order)).train.item_text)["title"][0] == "A"
    assert "1 rows with no id and 2 repeats" in inspect(LOG, items=pa.Table.from_pylist(rows))["notes"][-1]


def test_supplied_profiles_and_vectors(write, read):
    items = write("items.jsonl", '{"item": 2, "profile": "Two", "vector": [1, 2]}\n{"item": 1, "profile": ""}\n')
    text = read(LOG, items=items).train.item_text
    assert (text.attributes, text.profiles.to_pylist()) == ({}, [None, "Two", None])
    np.testing.assert_array_equal(text.vectors, [[np.nan] * 2, [1, 2], [np.nan] * 2])


def test_a_log_may_carry_its_item_text(read):
    rows = LOG.append_column("title", [["A", "B", "C"]]).append_column("description", [["p", "q", "r"]])
    rows = pa.concat_tables([rows, pa.table([["2"], ["1"], ["A"], ["differs by row"]], rows.column_names)])
    assert attributes(read(rows).train.item_text) == {"title": ["A", "B", "C"]}


def test_the_id_column_may_be_named_as_in_the_log(write, read):
    log = LOG.rename_columns(["user", "ware"])
    train = read(log, item_column="ware", items=write("items.csv", "ware,farbe\n1,rot\n")).train
    assert attributes(train.item_text) == {"farbe": ["rot", None, None]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,title\n001,A\n", r"'001'.*'1'.*match exactly"),
        ("code,title\n1,A\n", r"item ids.*'code', 'title'"),
        ("item,title\n", "no data rows"),
        ('item,vector\n1,[1]\n2,"[1, 2]"\n', "one length"),
    ],
)
def test_an_unusable_items_table(content, message, write, read):
    with pytest.raises(InputError, match=message):
        read(LOG, items=write("items.csv", content))
