"""How far each triple's negative outscores its positive."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from steadyrec.ops import kernels
from steadyrec.ops.contrast import row_dots


def score_gaps(vectors: Tensor, triples: Tensor) -> Tensor:
    """user . (negative - positive), for 3 x n rows of `vectors`. Differentiable twice."""
    if not kernels.suit(vectors):
        users, positives, negatives = vectors.index_select(0, triples.flatten()).unflatten(0, (3, -1))
        return row_dots(users, negatives - positives)
    if triples.numpy().view(np.uint64).max() >= len(vectors):  # Unsigned, so that a negative one is huge.
        raise IndexError(f"The triples name nodes beyond the {len(vectors)} vectors.")
    return _Gaps.apply(vectors, triples)


def _gaps(users: Tensor, items: Tensor, triples: Tensor) -> Tensor:
    from steadyrec.ops.kernels.triples import gaps

    gaps(triples, users, items, out := users.new_empty(triples.shape[1]))
    return out


class _Gaps(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, triples: Tensor) -> Tensor:
        ctx.save_for_backward(vectors, triples)
        return _gaps(vectors, vectors, triples)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Spread.apply(gradient, *ctx.saved_tensors), None


class _Spread(torch.autograd.Function):
    """The gradient of weights . gaps. It is a symmetric matrix times the vectors, and so its own derivative."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, vectors: Tensor, triples: Tensor) -> Tensor:
        from steadyrec.ops.kernels.triples import spread

        ctx.save_for_backward(weights, vectors, triples)
        spread(triples, weights, vectors, out := vectors.new_empty(vectors.shape))
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        weights, vectors, triples = ctx.saved_tensors
        to_weights = _gaps(gradient, vectors, triples) + _gaps(vectors, gradient, triples)
        return to_weights, _Spread.apply(weights, gradient, triples), None
