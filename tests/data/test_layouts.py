import json
import os
import pickle

import numpy as np
import pytest
from scipy.sparse import coo_matrix, csr_matrix

from steadyrec import InputError, inspect


def first(text):
    return {name: column[0].as_py() for name, column in text.attributes.items()}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_movielens_100k(write, read, tmp_path):
    write("u.data", "1\t7\t5\t881250949\n1\t8\t2\t881250950\n")
    write("u.item", ("7|Léon (1994)|01-Jan-1994||http://x|0|1" + "|0" * 15 + "|1|0\n").encode("latin-1"))
    write("u.user", "1|24|M|technician|85711\n")
    write("u1.test", "1\t7\t5\t881250949\n")
    split = read(tmp_path)
    assert (split.kind, split.train.noun, split.train.matrix.nnz) == ("temporal", "film", 1)
    assert first(split.train.item_text) == {"title": "Léon (1994)", "genres": "Action, War"}
    assert first(split.train.user_text) == {"age": "24", "gender": "M", "occupation": "technician"}


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_movielens_1m(encoding, write, read, tmp_path):
    write("ratings.dat", "1::007::5::978300760\n")
    write("movies.dat", '007::"Léon": The Book, Title (1994)::Crime|Drama\n8::Game::Drama\n'.encode(encoding))
    write("users.dat", "1::F::1::10::48067\n")
    train = read(tmp_path).train
    assert first(train.item_text) == {"title": '"Léon": The Book, Title (1994)', "genres": "Crime, Drama"}
    assert first(train.user_text) == {"age": "under 18", "gender": "F", "occupation": "K-12 student"}


def test_movielens_tags_follow_their_row(write, read, tmp_path):
    write("ratings.csv", "userId,movieId,rating,timestamp\n" + "".join(f"1,{item},4,{item}\n" for item in range(5)))
    write("movies.csv", "movieId,title,genres\n0,Zero,(no genres listed)\n1,One,War\n")
    write("tags.csv", "userId,movieId,tag,timestamp\n1,1,slow,9\n1,1,dark,9\n1,4,held out,9\n2,0,other user,9\n")
    write("links.csv", "movieId,imdbId\n0,1\n")
    train = read(tmp_path).train
    assert train.reviews.to_pylist() == [None, "dark, slow", None]
    assert first(train.item_text) == {"title": "Zero", "genres": None}
    assert "Not read: 'links.csv'." in inspect(tmp_path)["notes"]


def test_recbole(write, read, tmp_path):
    write("ml.inter", "user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t2\t4\t881250949\n")
    write(
        "ml.item", "item_id:token\tmovie_title:token_seq\trelease_year:token\tclass:token_seq\n2\tHeat\t1995\tCrime\n"
    )
    write("ml.user", "user_id:token\tage:token\tzip_code:token\n1\t24\t85711\n")
    train = read(tmp_path).train
    assert first(train.item_text) == {"title": "Heat", "class": "Crime", "release year": "1995"}
    assert first(train.user_text) == {"age": "24"}


@pytest.mark.parametrize(
    ("review", "meta"),
    [
        (
            {"reviewerID": "A", "asin": "B", "overall": 3.0, "unixReviewTime": 1529193600, "reviewText": "Fine"},
            {"asin": "B", "also_buy": ["C"], "rank": "1 in Toys", "main_cat": "Toys"},
        ),
        (
            {"user_id": "A", "asin": "V", "parent_asin": "B", "rating": 3, "timestamp": 1529193600000, "text": "Fine"}
            | {"title": "The review's title"},
            {"parent_asin": "B", "average_rating": 4.5, "details": {"Best Sellers Rank": 1}},
        ),
    ],
    ids=["2018", "2023"],
)
def test_amazon(review, meta, write, read, tmp_path):
    assert first(read(write("Toys.jsonl.gz", lines(review))).train.item_text) == {}
    write("meta_Toys.jsonl.gz", lines(meta | {"title": "Bat &amp; ball", "description": ["<p>Wood</p>"]}))
    split = read(tmp_path)
    train = split.train
    assert (split.kind, train.items.ids.to_pylist(), train.reviews.to_pylist()) == ("random", ["B"], ["Fine"])
    assert train.times.tolist() == [1529193600 * 10**6]
    assert first(train.item_text) == {"title": "Bat & ball", "description": "Wood"}


def test_yelp(write, read, tmp_path):
    review = {"review_id": "r", "user_id": "u", "business_id": "b", "stars": 4.0, "date": "2018-07-07 22:09:11"}
    business = {"business_id": "b", "name": "Cafe", "city": "Reno", "stars": 4.5, "categories": "Tea, Cake"}
    write("yelp_academic_dataset_review.json", lines(review | {"text": "Nice"}, review | {"user_id": "v", "stars": 2}))
    write("yelp_academic_dataset_business.json", lines(business | {"address": "1 Main St", "review_count": 7}))
    write("yelp_academic_dataset_user.json", "never read")
    train = read(tmp_path).train
    assert (train.noun, train.reviews.to_pylist()) == ("business", ["Nice"])
    assert first(train.item_text) == {"title": "Cafe", "categories": "Tea, Cake", "city": "Reno"}


def test_coat(write, read, pairs, tmp_path):
    write("train.ascii", "5 0 3\n0 4 0\n")
    write("test.ascii", "0 4 0\n2 0 0\n")
    write("user_item_features/item_features.ascii", "0 1 1\n1 0 0\n1 0 0\n")
    write("user_item_features/item_features_map.txt", "color:red\ncolor:navy\nonfrontpage:yes")
    split = read(tmp_path)
    assert (split.kind, pairs(split.final_train)) == ("exposure", {("0", "0"), ("1", "1")})
    assert pairs(split.final_train, split.test.relevant) == {("0", "1")}
    assert first(split.train.item_text) == {"color": "navy"}


def test_adjacency_lists_are_the_same_as_pairs(write, read, tmp_path):
    write("lists/train.txt", "0 0 1 2 \n1 2\n2\n3 1 3\n")
    write("lists/test.txt", "1 0 1\n3 0 2\n")
    write("lists/item_list.txt", "org_id remap_id\n")
    write("pairs/train.txt", "0 0\n0 1\n0 2\n1 2\n3 1\n3 3\n")
    write("pairs/test.txt", "1 0\n1 1\n3 0\n3 2\n")
    assert read(tmp_path / "lists").cut_hash == read(tmp_path / "pairs").cut_hash


def test_rated_lines_are_not_adjacency_lists(write, read, pairs, tmp_path):
    write("train.txt", "0 0 5\n0 1 4\n1 1 5\n")
    write("test.txt", "1 0 4\n")
    assert pairs(read(tmp_path).everything()) == {("0", "0"), ("0", "1"), ("1", "1"), ("1", "0")}


@pytest.mark.parametrize(("protocol", "sparse"), [(4, coo_matrix), (5, csr_matrix)])
def test_rlmrec(protocol, sparse, write, read, pairs, tmp_path):
    vectors = np.asfortranarray(np.arange(6.0).reshape(3, 2))
    for name, content in {
        "trn_mat": sparse([[0, 1, 0], [0, 0, 1]]),
        "val_mat": sparse([[0, 0, 1], [0, 0, 0]]),
        "tst_mat": sparse([[0, 0, 0], [0, 1, 0]]),
        "itm_emb_np": vectors,
        "itm_prf": {number: {"profile": f"Item {number}", "reasoning": "No"} for number in (2, 0, 1)},
        "usr_prf": {1: {"profile": "Second"}},
    }.items():
        write(f"{name}.pkl", pickle.dumps(content, protocol))
    split = read(tmp_path)
    assert (split.kind, pairs(split.train)) == ("given", {("0", "1"), ("1", "2")})
    assert split.train.item_text.profiles.to_pylist() == ["Item 1", "Item 2"]
    assert split.train.user_text.profiles.to_pylist() == [None, "Second"]
    np.testing.assert_array_equal(split.train.item_text.vectors, vectors[1:])


def test_a_pickle_cannot_run_code(write, read, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for content in pickle.dumps(MakesAFolder()), pickle.dumps(np.array([{}])), b"damaged":
        write("trn_mat.pkl", content)
        with pytest.raises(InputError, match=r"Cannot read trn_mat\.pkl"):
            read(tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.csv", "b.csv"], r"Cannot tell which file.*'a.csv', 'b.csv'"),
        (["train.csv", "train.tsv", "test.csv"], "more than one train file"),
        (["train.csv", "valid.csv"], "no test file"),
        (["train.ascii"], "not a matrix"),
        ([], "nothing"),
    ],
)
def test_an_unclear_folder(names, message, write, read, tmp_path):
    for name in names:
        write(name, "user,item\na,b\n")
    with pytest.raises(InputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("movietweetings-100k", {"users": 16_554, "items": 10_506, "rows": 100_000}),
        ("ml-latest-small", {"users": 610, "items": 9_724, "rows": 100_836}),
        ("rlmrec-amazon", {"users": 11_000, "items": 9_332, "train": 120_464, "validation": 40_290, "test": 40_106}),
        ("rlmrec-amazon-pickles", {"users": 11_000, "train": 120_464, "validation": 40_290, "test": 40_106}),
        ("steam-resplit", {"rows": 209_732}),
        ("lastfm-profiles", {"users": 1_859, "items": 2_813, "train": 57_786, "test": 13_508}),
        ("drgnn-beauty", {"users": 22_356, "items": 11_299, "train": 158_802, "test": 35_232}),
        ("drgnn-food", {"users": 7_450, "items": 10_977, "train": 196_242, "test": 54_796}),
        ("drgnn-coat", {"users": 290, "items": 284, "train": 1_905, "test": 840}),
        ("coat", {"users": 290, "items": 300, "train": 6_960, "test": 4_640}),
        ("amazon-2018", {"rows": 2_972}),
        ("amazon-2023", {"rows": 10}),
    ],
)
def test_real_data_has_its_published_counts(folder, expected, real_data):
    summary = inspect(real_data / folder, min_rating="none")
    assert expected.items() <= summary["read"].items()
    assert summary["interactions"] == summary["read"]["rows"] - summary["dropped"].get("duplicate", 0)


def test_real_core(real_data):
    summary = inspect(real_data / "movietweetings-100k", min_rating="none", core=5)
    assert (summary["users"], summary["items"], summary["interactions"]) == (4_333, 2_414, 68_055)
