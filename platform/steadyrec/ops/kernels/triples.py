"""Score gaps of triples of nodes, and their gradient."""

from numpy import ndarray

from steadyrec.ops.kernels.dense import clear
from steadyrec.ops.kernels.lanes import load, store, total, zeros
from steadyrec.ops.kernels.launch import Kernel, Share, portion


@Kernel
def gaps(share: Share, triples: ndarray, users: ndarray, items: ndarray, out: ndarray) -> None:
    """out = users[user] . (items[negative] - items[positive]), for each triple."""
    first, last = portion(len(out), share)
    zero = zeros(16)
    for triple in range(first, last):
        user, positive, negative = triples[0, triple], triples[1, triple], triples[2, triple]
        products = zero
        for column in range(0, users.shape[1], 16):
            difference = load(items, negative, column, zero) - load(items, positive, column, zero)
            products += load(users, user, column, zero) * difference
        out[triple] = total(products)


@Kernel
def spread(share: Share, triples: ndarray, weights: ndarray, vectors: ndarray, out: ndarray) -> None:
    """out = the gradient of weights . gaps.

    Each thread writes its own nodes alone. Half of the threads take the users, so that their branches are predictable.
    """
    thread, threads, _ = share
    first_item, half = triples[1:].min() if threads > 1 else 0, threads // 2
    if thread < half:
        first, last = portion(first_item, Share(thread, half, 0))
    else:
        first, last = portion(len(out) - first_item, Share(thread - half, threads - half, 0))
        first, last = first + first_item, last + first_item
    zero, width = zeros(16), vectors.shape[1]
    clear(out[first:last])
    for triple in range(len(weights)):
        user, positive, negative, weight = triples[0, triple], triples[1, triple], triples[2, triple], weights[triple]
        if first <= user < last:
            for column in range(0, width, 16):
                difference = load(vectors, negative, column, zero) - load(vectors, positive, column, zero)
                store(out, user, column, load(out, user, column, zero) + difference * weight)
        for item, signed in (positive, -weight), (negative, weight):
            if first <= item < last:
                for column in range(0, width, 16):
                    store(out, item, column, load(out, item, column, zero) + load(vectors, user, column, zero) * signed)
