from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from small_data import demo_split, given_split, random_matrix, table
from steadyrec import InputError, inspect
from steadyrec.data.load import load_split
from steadyrec.data.rows import TEST, TRAIN, VALIDATION

KINDS = ["random", "temporal", "timeline", "popularity"]
# Few values, so that pairs repeat and times tie.
logs = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 9), st.integers(0, 6)), min_size=1, max_size=90)


def log(rows, names=("user", "item", "time")):
    return pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in rows])


def rows_of(split, part):
    rows = split.dataset.rows.take(split.dataset.kept).take(split.parts == part)
    users, items = split.dataset.users.ids.take(rows.users), split.dataset.items.ids.take(rows.items)
    return list(zip(users.to_pylist(), items.to_pylist(), strict=True))


@pytest.mark.parametrize("kind", KINDS)
@given(rows=logs, seed=st.integers(0, 2**31 - 1), data=st.data())
def test_parts_are_disjoint_complete_and_blind_to_row_order(kind, rows, seed, data, read, pairs):
    split = read(log(rows), split=kind, seed=seed)
    train, validation, test = (rows_of(split, part) for part in (TRAIN, VALIDATION, TEST))
    everything = {(str(user), str(item)) for user, item, _ in rows}
    assert sorted(train + validation + test) == sorted(everything)
    assert pairs(split.train) == set(train)
    assert pairs(split.everything()) == everything
    assert split.train.user_degrees.all() and split.train.item_degrees.all()

    users, items = {user for user, _ in train}, {item for _, item in train}
    for part, held_out, hidden in (validation, split.validation, train), (test, split.test, train + validation):
        assert pairs(split.train, held_out.relevant) == {(u, i) for u, i in part if u in users and i in items}
        assert pairs(split.train, held_out.hidden) == {(u, i) for u, i in hidden if u in users and i in items}
        assert held_out.counts.tolist() == [sum(u == user for u, _ in part) for user in sorted(users)]

    assert read(log(data.draw(st.permutations(rows))), split=kind, seed=seed).cut_hash == split.cut_hash


@pytest.mark.parametrize("kind", [*KINDS, "exposure"])
@given(train=logs, tests=st.tuples(logs, logs))
def test_carving_is_complete_and_blind_to_the_test_rows(kind, train, tests, read, pairs):
    first, second = (read({"train": log(train), "test": log(test)}, split=kind) for test in tests)
    given_train = {(str(user), str(item)) for user, item, _ in train}
    assert sorted(rows_of(first, TRAIN) + rows_of(first, VALIDATION)) == sorted(given_train)
    assert pairs(first.final_train) == pairs(first.final_train, first.test.hidden) == given_train
    assert set(rows_of(first, TEST)) == {(str(user), str(item)) for user, item, _ in tests[0]}
    assert pairs(first.train) == pairs(second.train)
    assert first.validation_hash == second.validation_hash


@given(rows=logs)
def test_splits_by_time_train_on_nothing_later(rows, read):
    first = {(str(user), str(item)): time for user, item, time in sorted(rows, reverse=True)}
    timeline, temporal = read(log(rows)), read(log(rows), split="temporal")
    for early, late in (TRAIN, VALIDATION), (VALIDATION, TEST), (TRAIN, TEST):
        assert all(first[a] < first[b] for a in rows_of(timeline, early) for b in rows_of(timeline, late))
        assert all(
            first[a] <= first[b] for a in rows_of(temporal, early) for b in rows_of(temporal, late) if a[0] == b[0]
        )


def test_filters_on_a_given_train_ignore_the_test_rows(read, pairs):
    names = "user", "item", "rating"
    train = log([("a", "x", 3), ("a", "y", 4), ("b", "x", 5), ("b", "y", 3), ("c", "x", 5)], names)
    split = read({"train": train, "test": log([("c", "y", 10)], names)}, core=2)
    assert pairs(split.final_train) == {("a", "x"), ("a", "y"), ("b", "x"), ("b", "y")}


def test_given_parts_hide_train_alone_and_count_what_cannot_be_reached(pairs):
    train = [("a", "x"), ("b", "y"), ("b", "z")]
    test = [("a", "z"), ("a", "x"), ("a", "new"), ("stranger", "x")]
    split = given_split(train, [("a", "y")], test)
    assert split.validation_supplied and split.final_train is split.train
    assert pairs(split.train, split.test.hidden) == set(train)
    assert pairs(split.train, split.test.relevant) == {("a", "z")}
    assert split.test.counts.tolist() == [3, 0]
    assert split.everything().matrix.sum() == 7
    reach = inspect({"train": table(train), "validation": table([("a", "y")]), "test": table(test)})["held_out"]["test"]
    assert [count for name, count in reach.items() if name.startswith("rows")] == [1, 1, 1, 1]


@pytest.mark.parametrize(("kind", "share"), list(zip(KINDS, [0.2, 0.2, 0.2, 0.1], strict=True)))
def test_shares(kind, share):
    parts = demo_split(split=kind).parts
    assert np.bincount(parts) / len(parts) == pytest.approx([1 - 2 * share, share, share], abs=0.01)


@pytest.mark.parametrize("kind", ["random", "temporal", "popularity"])
def test_short_histories_stay_in_train(kind, read):
    rows = [(user, item, item) for user in range(20) for item in range(1 + user % 5)]
    split = read(log(rows), split=kind)
    held_out = {int(user) % 5 + 1 for user, _ in rows_of(split, VALIDATION) + rows_of(split, TEST)}
    assert held_out and min(held_out) >= 3
    assert len(split.train.users) == 20


def test_the_seed_changes_a_random_split(read):
    assert len({read(table(random_matrix()), seed=seed).cut_hash for seed in (0, 0, 1)}) == 2


def test_held_out_items_flatten_by_kind():
    long_tail = table(np.random.default_rng(0).random((600, 100)) < 0.9 / np.arange(1, 101) ** 0.7)
    shift = inspect(long_tail, split="popularity")["shift"]
    assert shift["train"]["head_share"] > 0.5
    assert [shift[part]["head_share"] for part in ("validation", "test")] == pytest.approx([0.2, 0.2], abs=0.07)
    given_parts = {"train": long_tail, "test": long_tail.slice(0, 1)}
    carved = [inspect(given_parts, split=kind)["shift"]["validation"] for kind in ("popularity", "exposure", "random")]
    assert np.diff([each["head_share"] for each in carved]).min() > 0.08


@pytest.mark.parametrize("kind", ["temporal", "timeline"])
def test_the_spelling_of_tied_times_does_not_change_the_split(kind, read):
    rows = [(user, item, 1_700_000_000 + item // 4) for user in range(6) for item in range(11)]
    spellings = [
        lambda time: time,
        lambda time: time * 1000,
        lambda time: datetime.fromtimestamp(time, UTC).isoformat(),
    ]
    splits = [read(log([(user, item, spell(time)) for user, item, time in rows]), split=kind) for spell in spellings]
    assert len({split.cut_hash for split in splits}) == 1
    assert np.bincount(splits[0].parts, minlength=3).all()


def test_a_repeated_pair_counts_once_from_its_earliest_positive_row(read):
    names = "user", "item", "rating", "time", "review"
    rows = log([("a", "x", 5, 3, "again"), ("a", "x", 1, 1, "disliked"), ("a", "x", 4, 2, "first")], names)
    train = read(rows).train
    assert (train.times.tolist(), train.reviews.to_pylist()) == ([2 * 10**6], ["first"])
    assert inspect(rows)["dropped"] == {"duplicate": 2}


@pytest.mark.parametrize(
    ("ratings", "min_rating", "kept"),
    [([1, 2.5, 3, 5], None, 2), ([0, 1], None, 1), ([5, 6, 10, None], None, 3), ([3, 4], 4, 1), ([1, 5], "None", 2)],
)
def test_a_dislike_is_not_a_positive(ratings, min_rating, kept):
    rows = log([("a", item, rating) for item, rating in enumerate(ratings)], ("user", "item", "rating"))
    assert inspect(rows, min_rating=min_rating)["interactions"] == kept


def test_the_log_keeps_whom_the_filters_drop(read):
    rows = [(user, item, 5) for user in "ab" for item in "xy"] + [("c", "x", 5), ("c", "y", 1), ("c", "z", 5)]
    rows = log(rows, ("user", "item", "rating"))
    split = read(rows, core=2)
    whole = split.log(split.train.items)
    assert (split.train.users.ids.to_pylist(), whole.users.ids.to_pylist()) == (["a", "b"], ["a", "b", "c"])
    assert (whole.seen.toarray()[2].tolist(), whole.liked.toarray()[2].tolist()) == ([1, 1], [1, 0])
    summary = inspect(rows, core=2)
    assert summary["dropped"] == {"low_rating": 1, "core": 2}
    assert "1 users and 1 items" in summary["notes"][-1]


def test_undated_rows_go_only_when_the_split_needs_times():
    rows = log([("a", item, item or None) for item in range(5)])
    assert inspect(rows)["dropped"] == {"no_time": 1}
    assert inspect(rows, split="random")["dropped"] == {}


def test_held_out_reviews_are_not_in_the_training_set(read):
    rows = [(user, item, item, f"{user} on {item}") for user in range(4) for item in range(5)]
    train = read(log(rows, ("user", "item", "time", "review"))).train
    assert train.reviews.to_pylist() == [f"{user} on {item}" for user in range(4) for item in range(3)]


def test_the_fingerprint_follows_content_and_not_the_cut(read):
    rows = [(user, item, item) for user in range(4) for item in range(5)]
    assert read(log(rows)).fingerprint == read(log(rows), split="random", seed=3).fingerprint
    titled = [read(log(rows), items=pa.table({"item": [0], "title": [title]})) for title in "AB"]
    others = [read(log(rows)), read(log([*rows[1:], (0, 0, 1)])), read(log([*rows[1:], (0, 9, 0)])), *titled]
    assert len({split.fingerprint for split in others}) == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "temporal"}, "needs times"),
        ({"split": "exposure"}, "needs a folder"),
        ({"core": 99}, "--core 99 leaves no"),
        ({"min_rating": 9}, "No interaction is left"),
        ({"min_rating": 2, "rating_column": "none"}, "needs ratings"),
    ],
)
def test_impossible_requests(options, message, read):
    with pytest.raises(InputError, match=message):
        read(log([("a", "x", 5)], ("user", "item", "rating")), **options)


def test_three_given_parts_are_not_split_again():
    with pytest.raises(InputError, match="leave out --split"):
        given_split([("a", "x")], [], [], split="random")


def test_too_few_users_says_what_to_change():
    one_after_another = log([(user, item, 10 * user + item) for user in range(10) for item in range(5)])
    with pytest.raises(InputError, match=r"Too few users to evaluate.*--split temporal"):
        load_split(one_after_another)
