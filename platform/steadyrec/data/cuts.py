"""Which part each row goes to. A row's luck comes from its ids and the seed, never from its position."""

import zlib

import numpy as np

from steadyrec.data.dataset import Dataset
from steadyrec.data.rows import TEST, TRAIN, VALIDATION, Rows
from steadyrec.data.vocabulary import Vocabulary

BY_TIME = ("temporal", "timeline")
SHORTEST_HISTORY = 3  # a user with fewer rows gives none to a held-out part, except across the timeline's cut

# A row is drawn with a chance that follows its item's degree to the minus this power. Exposure takes half of
# popularity's, because a randomly shown item is still liked more often if it is a popular one.
_TILT = {"random": 0.0, "exposure": 0.5, "popularity": 1.0}


def cut(dataset: Dataset, rows: Rows, kind: str, shares: tuple[float, float], seed: int) -> np.ndarray:
    """TRAIN, VALIDATION or TEST for each row. `shares` are those of validation and test."""
    if kind == "timeline":
        return _timeline(rows, shares)
    luck = _scramble(
        _id_hashes(dataset.users, 2 * seed)[rows.users] ^ _id_hashes(dataset.items, 2 * seed + 1)[rows.items]
    )
    return _temporal(rows, shares, luck) if kind == "temporal" else _drawn(rows, shares, luck, _TILT[kind])


def _timeline(rows: Rows, shares: tuple[float, float]) -> np.ndarray:
    """Cut all rows at the same moments. Rows with equal times stay together."""
    assert rows.times is not None
    moments, counts = np.unique(rows.times, return_counts=True)
    rows_up_to = np.cumsum(counts)
    parts = np.full(len(rows), TRAIN, dtype=np.int8)
    held_out = [(VALIDATION, sum(shares)), (TEST, shares[1])][: 2 if shares[1] else 1]
    last = -1
    for done, (part, share_after) in enumerate(held_out):
        nearest = int(np.abs(rows_up_to - (1 - share_after) * len(rows)).argmin())
        # However many rows tie, each part gets a moment of its own if there are enough.
        last = max(min(nearest, len(moments) - 1 - len(held_out) + done), last + 1)
        parts[rows.times > moments[min(last, len(moments) - 1)]] = part
    return parts


def _temporal(rows: Rows, shares: tuple[float, float], luck: np.ndarray) -> np.ndarray:
    """Cut each user's history by time. Luck orders equal times, as the order of item ids would bias the cut."""
    assert rows.times is not None
    # Two sorts of single integers, in place of a much slower one by three columns.
    moments = np.unique(rows.times, return_inverse=True)[1].astype(np.uint64)
    by_time = np.argsort(moments << np.uint64(32) | luck >> np.uint64(32), kind="stable")
    order = by_time[np.sort(rows.users[by_time].astype(np.int64) << 32 | np.arange(len(rows))) & 0xFFFFFFFF]

    lengths = np.bincount(rows.users)
    validation, test = (
        np.where(lengths >= SHORTEST_HISTORY, np.maximum(np.rint(share * lengths), share > 0), 0).astype(np.int64)
        for share in shares
    )
    sizes = np.column_stack([lengths - validation - test, validation, test])
    parts = np.empty(len(rows), dtype=np.int8)
    parts[order] = np.repeat(np.tile(np.array([TRAIN, VALIDATION, TEST], np.int8), len(lengths)), sizes.ravel())
    return parts


def _drawn(rows: Rows, shares: tuple[float, float], luck: np.ndarray, tilt: float) -> np.ndarray:
    """Draw the held-out rows from the whole log, and leave every user and item at least one row in train."""
    # The smallest keys are drawn: sequential Poisson sampling, without replacement.
    keys = luck / 2.0**64 * (np.bincount(rows.items) ** tilt)[rows.items]
    free = np.bincount(rows.users)[rows.users] >= SHORTEST_HISTORY
    for nodes in rows.users, rows.items:
        largest = np.zeros(nodes.max() + 1)
        np.maximum.at(largest, nodes, keys)
        free &= keys < largest[nodes]
    drawn = _smallest(np.flatnonzero(free), keys, round(sum(shares) * len(rows)))
    parts = np.full(len(rows), TRAIN, dtype=np.int8)
    parts[drawn] = VALIDATION
    # Fresh luck divides the draw, so that both parts carry the same shift.
    parts[_smallest(drawn, _scramble(luck), round(len(drawn) * shares[1] / sum(shares)))] = TEST
    return parts


def _smallest(positions: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    return positions if count >= len(positions) else positions[np.argpartition(keys[positions], count)[:count]]


def _id_hashes(vocabulary: Vocabulary, salt: int) -> np.ndarray:
    checksums = np.array([zlib.crc32(id_.encode()) for id_ in vocabulary.ids.to_pylist()], dtype=np.uint64)
    return _scramble(checksums | np.uint64(salt << 32))


def _scramble(values: np.ndarray) -> np.ndarray:
    """SplitMix64's output function: every bit of the result depends on every bit of the value."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return values ^ values >> np.uint64(31)
