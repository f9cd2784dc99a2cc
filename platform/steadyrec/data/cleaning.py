"""From the rows as read to a Dataset: indexing, merging and filtering, with a count of all that goes."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyrec.data.dataset import Dataset
from steadyrec.data.options import DataOptions
from steadyrec.data.raw import RawData
from steadyrec.data.rows import PART_NAMES, TRAIN, UNDATED, Rows
from steadyrec.data.vocabulary import Vocabulary, index_ids
from steadyrec.errors import InputError
from steadyrec.workspace import content_hash


@dataclass
class Ledger:
    """Accounts for every row that was read and is not an interaction."""

    layout: str = "table"
    read: dict[str, int] = field(default_factory=dict)
    dropped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def drop(self, reason: str, count: int | np.integer, explanation: str) -> None:
        if count:
            self.dropped[reason] = int(count)
            self.notes.append(f"{'Merged' if reason == 'duplicate' else 'Dropped'} {count:,} rows {explanation}.")


def clean(raw: RawData, options: DataOptions, needs_times: bool, ledger: Ledger) -> Dataset:
    users, items, rows = _index(raw, ledger)
    given = {PART_NAMES[part]: len(table) for part, table in raw.parts.items() if len(raw.parts) > 1}
    ledger.read = {"rows": sum(map(len, raw.parts.values())), "users": len(users), "items": len(items), **given}
    liked, rule = _positives(rows, raw.min_rating if options.min_rating is None else options.min_rating, ledger)
    first = _first_of_each_pair(rows, liked)
    ledger.drop("duplicate", len(rows) - len(first), "that repeat a pair; its earliest positive row stands for it")
    rows, liked = rows.take(first), liked[first]
    ledger.drop("low_rating", np.count_nonzero(~liked), "with a lower rating")

    # Filters look at a given train alone, so that given held-out rows cannot shape it.
    trainable = rows.given == TRAIN
    if not (liked & trainable).any():
        raise InputError(f"No interaction is left: only ratings {rule} count. Lower --min-rating, or set it to none.")
    kept = liked.copy()
    if needs_times:
        undated = kept & trainable & ~rows.dated
        ledger.drop("no_time", np.count_nonzero(undated), "without a time, which a split by time cannot place")
        kept &= ~undated
    if options.core:
        kept &= ~_outside_core(rows, kept & trainable, options.core, ledger)
    return Dataset(users, items, rows, liked, kept, raw.user_catalogue, raw.item_catalogue, options.noun or raw.noun)


def fingerprint(dataset: Dataset) -> str:
    """A hash of the merged rows, the filters' outcome and the text. No column name or row order enters it."""
    inputs: list[object] = [dataset.users.ids, dataset.items.ids, dataset.kept, *vars(dataset.rows).values()]
    for catalogue, vocabulary in (dataset.user_catalogue, dataset.users), (dataset.item_catalogue, dataset.items):
        text = catalogue and catalogue.text_of(vocabulary)
        inputs += [sorted(map(_hash, text.attributes.values())), text.profiles, text.vectors] if text else [None]
    return content_hash(*map(_hash, inputs))


def _hash(value: object) -> str:
    if not isinstance(value, pa.Array):
        return content_hash(value)
    strings = value.cast(pa.large_string()).fill_null("")
    lengths = pc.binary_length(strings).to_numpy()
    start = int(np.frombuffer(strings.buffers()[1], dtype=np.int64)[strings.offset])
    return content_hash(lengths, np.frombuffer(strings.buffers()[2] or b"", np.uint8, lengths.sum(), start))


def _index(raw: RawData, ledger: Ledger) -> tuple[Vocabulary, Vocabulary, Rows]:
    table = pa.concat_tables(raw.parts.values(), promote_options="permissive")
    given = np.repeat(np.array(list(raw.parts), dtype=np.int8), [len(part) for part in raw.parts.values()])
    if table["user"].null_count or table["item"].null_count:
        named = pc.and_(table["user"].is_valid(), table["item"].is_valid())
        ledger.drop("blank_id", len(table) - pc.sum(named).as_py(), "with a blank user or item id")
        table, given = table.filter(named), given[named.to_numpy()]
    if not (given == TRAIN).any():
        raise InputError(f"{raw.name} has no rows with both a user and an item id.")

    filled = {name for name in table.column_names if table[name].null_count < len(table)}
    users, row_users = index_ids(table["user"])
    items, row_items = index_ids(table["item"])
    times = table["time"].fill_null(UNDATED).to_numpy() if "time" in filled else None
    ratings = table["rating"].fill_null(np.nan).to_numpy() if "rating" in filled else None
    reviews = table["review"].cast(pa.large_string()).combine_chunks() if "review" in filled else None
    return users, items, Rows(row_users, row_items, given, times, ratings, reviews)


def _positives(rows: Rows, min_rating: float | str | None, ledger: Ledger) -> tuple[np.ndarray, str]:
    """Which rows are positives, and the rule in words."""
    everything = np.ones(len(rows), dtype=bool), ""
    if isinstance(min_rating, str):
        return everything
    if rows.ratings is None:
        if min_rating is not None:
            raise InputError(f"--min-rating {min_rating:g} needs ratings, and there are none. See --rating-column.")
        return everything
    if min_rating is None:
        if np.isnan(highest := np.fmax.reduce(rows.ratings[rows.given == TRAIN])):
            raise InputError("Only held-out rows have ratings. Say which count as positives: --min-rating N or none.")
        disliked, rule = rows.ratings <= highest / 2, f"above {highest / 2:g} (half of the highest, {highest:g})"
    else:
        disliked, rule = rows.ratings < min_rating, f"of {min_rating:g} or more"
    ledger.notes.append(f"Ratings {rule} count as positives; --min-rating changes that.")
    if unrated := np.count_nonzero(np.isnan(rows.ratings)):
        ledger.notes.append(f"{unrated:,} rows have no rating, and count as positives.")
    return ~disliked, rule


def _first_of_each_pair(rows: Rows, liked: np.ndarray) -> np.ndarray:
    """The position of the row that stands for each pair, in order of given part, user and item.

    That is its earliest positive, so no later event reaches back into training. Content settles ties.
    """
    keys = rows.given.astype(np.uint64) << np.uint64(62) | rows.pairs.view(np.uint64)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.concatenate([[True], keys[1:] != keys[:-1]])
    # Sorting by several columns is slow, so only the repeated pairs go through it.
    repeated = ~(starts & np.append(starts[1:], True))
    positions = order[repeated]
    rivals = rows.take(positions)
    least_important_first = [
        None if rivals.reviews is None else pc.rank(rivals.reviews, tiebreaker="dense").to_numpy(),
        None if rivals.ratings is None else -rivals.ratings,
        rivals.times,
        ~liked[positions],
        keys[repeated],
    ]
    order[repeated] = positions[np.lexsort([key for key in least_important_first if key is not None])]
    return order[starts]


def _outside_core(rows: Rows, candidates: np.ndarray, core: int, ledger: Ledger) -> np.ndarray:
    """Which of the candidates go so that every user and item that stays has `core` of them."""
    inside = np.flatnonzero(candidates)
    users, items = rows.users[inside], rows.items[inside]
    before = _distinct(users), _distinct(items)
    while not (stays := (np.bincount(users)[users] >= core) & (np.bincount(items)[items] >= core)).all():
        inside, users, items = inside[stays], users[stays], items[stays]
    if not len(inside):
        raise InputError(f"--core {core} leaves no interaction. Lower it, or leave it out.")
    outside = candidates.copy()
    outside[inside] = False
    lost = f"{before[0] - _distinct(users):,} users and {before[1] - _distinct(items):,} items"
    ledger.drop("core", np.count_nonzero(outside), f"outside the {core}-core, and with them {lost}")
    return outside


def _distinct(numbers: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(numbers)))
