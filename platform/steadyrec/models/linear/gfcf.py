"""GF-CF: a linear filter plus an ideal low-pass filter, on the normalised item graph."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt
from scipy.sparse import csr_array

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.evidence import Inputs
from steadyrec.models.linear.item_weights import NeighbourSettings, low_rank_part, neighbour_part
from steadyrec.models.spectrum import normalised_matrix, spectrum
from steadyrec.ranking.parts import Part

MOST_PAIRS = 1e11  # of items within one history, summed over users
_BLOCK = 256
_LARGEST_RANK_SHARE = 8  # a filter that passes most of the spectrum only gives the history back


class GFCFSettings(NeighbourSettings):
    filter_rank: PositiveInt = Field(128, description="Singular vectors passed: at most 1/8 of the users or items.")
    filter_weight: NonNegativeFloat = Field(0.3, description="The weight of the low-pass filter.")

    def obstacle(self, train: TrainingSet) -> str | None:
        pairs = np.square(train.user_degrees, dtype=np.float64).sum()
        return None if pairs <= MOST_PAIRS else f"the histories hold {pairs:.1e} pairs of items, over {MOST_PAIRS:.0e}."

    def solve(self, train: TrainingSet, inputs: Inputs) -> list[Part]:
        """W = N'N + weight x D^-1/2 V V' D^1/2, where V holds the leading right singular vectors of N."""
        parts: list[Part] = [neighbour_part(train, self.pruned(_gram_rows(normalised_matrix(train))))]
        if self.filter_weight:
            rank = min(self.filter_rank, max(min(train.matrix.shape) // _LARGEST_RANK_SHARE, 1))
            vectors, roots = spectrum(train, rank).items, np.sqrt(train.item_degrees, dtype=np.float32)[:, None]
            parts.append(low_rank_part(train, vectors / roots, self.filter_weight * vectors * roots))
        return parts


def _gram_rows(matrix: csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    by_item = matrix.T.tocsr()
    for start in range(0, by_item.shape[0], _BLOCK):
        block = by_item[start : start + _BLOCK] @ matrix
        for first, last in pairwise(block.indptr):
            yield block.indices[first:last], block.data[first:last]
