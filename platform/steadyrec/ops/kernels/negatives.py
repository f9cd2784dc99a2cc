"""A uniformly drawn item that a user lacks, with no rejection."""

from numba import uint64
from numpy import ndarray

from steadyrec.ops.kernels.launch import Kernel, Share, portion


@Kernel
def draw(share: Share, offsets: ndarray, items: ndarray, item_count: int, draws: ndarray, triples: ndarray) -> None:
    """Turns each draw from [0, 1) into a rank among the items that the user lacks, and steps over those they have.

    A row of `triples` starts with a user, a positive and the negative to write, all as nodes.
    """
    first, last = portion(len(triples), share)
    for triple in range(uint64(first), uint64(last)):
        user = triples[triple, 0]
        start, span = offsets[user], offsets[user + 1] - offsets[user]
        rank = int(draws[triple] * (item_count - span))
        # Bisects for the user's last item that has at most `rank` lacking items before it. A mask avoids the branch.
        place = start
        while span > 1:
            half = span >> 1
            place += half & ((items[uint64(place + half)] - (place + half - start) - rank - 1) >> 63)
            span -= half
        passed = place - start + (items[uint64(place)] - (place - start) <= rank)
        triples[triple, 2] = len(offsets) - 1 + rank + passed
