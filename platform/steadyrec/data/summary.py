"""What `inspect` reports: counts, text coverage, and how far the held-out parts are from train."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np

from steadyrec.data.cleaning import Ledger
from steadyrec.data.cuts import SHORTEST_HISTORY
from steadyrec.data.dataset import Catalogue, HeldOut, NodeText, Split, TrainingSet
from steadyrec.data.rows import PART_NAMES, TEST, VALIDATION, Rows
from steadyrec.data.vocabulary import UNKNOWN, Vocabulary

_HEAD_SHARE = 0.2


def summarise(split: Split, ledger: Ledger) -> dict[str, Any]:
    dataset = split.dataset
    rows = dataset.rows.take(dataset.kept)
    parts = {name: rows.take(split.parts == part) for part, name in enumerate(PART_NAMES)}
    users, items = dataset.users.subset(rows.users), dataset.items.subset(rows.items)
    lengths = np.bincount(rows.users)
    train_degrees = np.bincount(parts["train"].items, minlength=len(dataset.items))
    return {
        "name": split.name,
        "layout": ledger.layout,
        "synthetic": split.synthetic,
        "fingerprint": split.fingerprint,
        "read": ledger.read,
        "dropped": ledger.dropped,
        "users": len(users),
        "items": len(items),
        "interactions": len(rows),
        "short_histories": int(np.count_nonzero((lengths > 0) & (lengths < SHORTEST_HISTORY))),
        "split": split.kind,
        "protocol": split.protocol,
        "splits": {name: len(part) for name, part in parts.items()},
        "held_out": {
            PART_NAMES[part]: _reach(split, parts[PART_NAMES[part]], train, held_out)
            for part, train, held_out in [
                (VALIDATION, split.train, split.validation),
                (TEST, split.final_train, split.test),
            ]
        },
        "shift": {name: _shift(part, train_degrees) for name, part in parts.items() if len(part)},
        "text": {
            "items": _coverage(dataset.item_catalogue, items),
            "users": _coverage(dataset.user_catalogue, users),
            "reviews": 0.0 if rows.reviews is None else 1 - rows.reviews.null_count / len(rows),
        },
        "notes": ledger.notes,
    }


def _reach(split: Split, rows: Rows, train: TrainingSet, held_out: HeldOut) -> dict[str, int]:
    """What becomes of a held-out part's rows. The four counts of rows add up to the part."""
    new_user = split.dataset.users.numbers_in(train.users)[rows.users] == UNKNOWN
    new_item = split.dataset.items.numbers_in(train.items)[rows.items] == UNKNOWN
    counts = {
        "users_evaluated": np.count_nonzero(held_out.counts),
        "new_users": len(np.unique(rows.users[new_user])),
        "new_items": len(np.unique(rows.items[new_item])),
        "rows_reachable": held_out.relevant.nnz,
        "rows_of_new_users": np.count_nonzero(new_user),
        "rows_on_new_items": np.count_nonzero(new_item & ~new_user),
        "rows_also_in_train": np.count_nonzero(~new_item & ~new_user) - held_out.relevant.nnz,
    }
    return {name: int(count) for name, count in counts.items()}


def _shift(rows: Rows, train_degrees: np.ndarray) -> dict[str, Any]:
    degrees = np.bincount(rows.items, minlength=len(train_degrees))
    shares, train_shares = degrees / degrees.sum(), train_degrees / train_degrees.sum()
    head = np.argsort(-train_degrees, kind="stable")[: max(1, round(_HEAD_SHARE * np.count_nonzero(train_degrees)))]
    times = None if rows.times is None else rows.times[rows.dated]
    return {
        "head_share": float(shares[head].sum()),
        "mean_item_degree": float(shares @ train_degrees),
        "distance": float(np.abs(shares - train_shares).sum() / 2),
        "first": _moment(times.min()) if times is not None and len(times) else None,
        "last": _moment(times.max()) if times is not None and len(times) else None,
    }


def _moment(microseconds: int) -> str | None:
    try:
        return (datetime(1970, 1, 1) + timedelta(microseconds=int(microseconds))).isoformat(timespec="seconds")
    except OverflowError:
        return None


def _coverage(catalogue: Catalogue | None, vocabulary: Vocabulary) -> dict[str, float]:
    """For each kind of text, the share of these users or items that have it."""
    text = catalogue.text_of(vocabulary) if catalogue else NodeText()
    columns = text.attributes | ({} if text.profiles is None else {"profile": text.profiles})
    shares = {name: 1 - column.null_count / len(column) for name, column in columns.items()}
    return shares | ({} if text.vectors is None else {"vector": float(np.isfinite(text.vectors[:, 0]).mean())})
