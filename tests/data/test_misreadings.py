"""Inputs that could be read in a wrong way without any error."""

import json

import pyarrow.parquet as pq
import pytest

from small_data import table
from steadyrec import InputError

LOG = table([("1", "1"), ("1", "2"), ("2", "3")])


@pytest.mark.parametrize("form", ["{}-00000-of-00001.parquet", "{}_df.parquet", "split={}/0.parquet"])
def test_a_test_file_is_never_taken_for_one_more_part(write, read, tmp_path, form):
    for name, rows in {"train": LOG, "test": table([("2", "1")])}.items():
        pq.write_table(rows, write(form.format(name), ""))
    split = read(tmp_path)
    assert (split.final_train.matrix.nnz, split.test.relevant.nnz) == (3, 1)


def test_shards_of_train_and_test_in_one_folder_are_refused(write, read, tmp_path):
    for name in "train-0-of-2", "train-1-of-2", "test-0-of-2", "test-1-of-2":
        pq.write_table(LOG, write(f"{name}.parquet", ""))
    with pytest.raises(InputError, match="looks held out"):
        read(tmp_path)


def test_amazons_books_are_reviews(write, read, tmp_path):
    write("Books.jsonl", json.dumps({"user_id": "u", "parent_asin": "b", "rating": 5}))
    write("meta_Books.jsonl", json.dumps({"parent_asin": "b", "title": "One"}))
    assert read(tmp_path).train.item_text.attributes["title"].to_pylist() == ["One"]


def test_another_things_id_is_not_taken_for_the_items(write, read):
    assert read(LOG, items=write("a.csv", "id,title,artist\n1,One,2\n")).train.item_text.attributes["title"][0].is_valid
    with pytest.raises(InputError, match="which column holds the item ids"):
        read(LOG, items=write("b.csv", "id,title,artist_id\n1,One,2\n"))


def test_a_row_of_tags_is_not_taken_for_the_header(write, read):
    items = write("items.csv", 'sku,name,tags\nA-1,Switch,"video, game, player, album"\n')
    assert read(table([("u", "A-1")]), items=items).train.item_text.attributes["title"].to_pylist() == ["Switch"]


def test_ratings_without_a_header_are_not_passed_over(write, read):
    log = write("log.csv", "A3R5,B00X,1.0,1400000000\nA3R5,B00Y,5.0,1400000001\n")
    with pytest.raises(InputError, match="--rating-column"):
        read(log, user_column="1", item_column="2")
    assert read(log, user_column="1", item_column="2", rating_column="3").dataset.kept.sum() == 1


def test_dislikes_in_a_test_file_are_no_hits_when_train_has_no_ratings(write, read, tmp_path):
    write("train.csv", "user,item\n1,1\n2,2\n3,3\n")
    write("test.csv", "user,item,rating\n1,2,1\n1,3,5\n")
    with pytest.raises(InputError, match="Only held-out rows have ratings"):
        read(tmp_path)
    assert read(tmp_path, min_rating=4).test.relevant.nnz == 1
