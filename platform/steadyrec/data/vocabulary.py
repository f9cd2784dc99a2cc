"""Ids, which users see, and the row numbers that stand for them inside."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Distinct string ids. An id's number is its position."""

    ids: pa.Array

    def __len__(self) -> int:
        return len(self.ids)

    def __reduce__(self) -> tuple[type["Vocabulary"], tuple[pa.Array]]:
        return Vocabulary, (self.ids,)

    def numbers(self, ids: Sequence[str]) -> np.ndarray:
        """The number of each id, or UNKNOWN. The cost follows `ids`, which suits a request."""
        lookup = self._number_of
        return np.array([lookup.get(id_, UNKNOWN) for id_ in ids], dtype=np.int64)

    def numbers_in(self, other: "Vocabulary") -> np.ndarray:
        """For each of these ids, its number in `other`, or UNKNOWN."""
        return pc.index_in(self.ids, value_set=other.ids).fill_null(UNKNOWN).to_numpy().astype(np.int64)

    def subset(self, numbers: np.ndarray) -> "Vocabulary":
        """The ids that occur among `numbers`, in this vocabulary's order."""
        return Vocabulary(self.ids.filter(np.bincount(numbers, minlength=len(self)) > 0))

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return {id_: number for number, id_ in enumerate(self.ids.to_pylist())}


def index_ids(column: pa.ChunkedArray) -> tuple[Vocabulary, np.ndarray]:
    """The distinct ids, sorted so that row order plays no part, and each row's number among them."""
    encoded = column.dictionary_encode().combine_chunks()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    numbers = np.empty(len(order), dtype=np.int32)
    numbers[order] = np.arange(len(order))
    return Vocabulary(encoded.dictionary.take(order)), numbers[encoded.indices.to_numpy()]
