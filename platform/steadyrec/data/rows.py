"""Interactions as parallel arrays of numbers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

TRAIN, VALIDATION, TEST = 0, 1, 2
PART_NAMES = ("train", "validation", "test")
UNDATED = np.iinfo(np.int64).max  # sorts after every time


@dataclass(frozen=True, eq=False)
class Rows:
    users: np.ndarray  # int32
    items: np.ndarray  # int32
    given: np.ndarray  # int8: the part that the input put the row in, TRAIN if it came unsplit
    times: np.ndarray | None = None  # int64 microseconds, or UNDATED
    ratings: np.ndarray | None = None  # float64, or NaN
    reviews: pa.Array | None = None

    def __len__(self) -> int:
        return len(self.users)

    @property
    def pairs(self) -> np.ndarray:
        """One number for each pair, which sorts by user and then by item."""
        return self.users.astype(np.int64) << 31 | self.items

    @property
    def dated(self) -> np.ndarray:
        return np.zeros(len(self), dtype=bool) if self.times is None else self.times != UNDATED

    def take(self, chosen: np.ndarray) -> "Rows":
        """The rows that a mask, or an array of positions, picks."""
        if chosen.dtype == bool:
            if chosen.all():
                return self
            chosen = np.flatnonzero(chosen)
        columns = {name: column.take(chosen) for name, column in vars(self).items() if column is not None}
        return Rows(**columns)
