"""Rows of a given length, as every loss on cosines needs."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from steadyrec.ops import kernels


def of_length(vectors: Tensor, length: float = 1.0) -> Tensor:
    """Each row scaled to that length; a row of zeros stays."""
    return _OfLength.apply(vectors, float(length)) if kernels.suit(vectors) else normalize(vectors) * length


class _OfLength(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, length: float) -> Tensor:
        from steadyrec.ops.kernels.units import scale

        factors, scaled = vectors.new_empty(len(vectors)), vectors.new_empty(vectors.shape)
        scale(vectors, length, factors, scaled)
        ctx.length = length
        ctx.save_for_backward(vectors, scaled, factors)
        return scaled

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        from steadyrec.ops.kernels.units import pull_back

        vectors, scaled, factors = ctx.saved_tensors
        if torch.is_grad_enabled():  # A second derivative is coming.
            return torch.autograd.grad(normalize(vectors) * ctx.length, vectors, gradient, create_graph=True)[0], None
        pull_back(scaled, ctx.length, factors, gradient, out := torch.empty_like(scaled))
        return out, None
