"""The softmax denominator that every contrastive loss shares."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

_TILE_ENTRIES = {"cpu": 1 << 18}  # about the size of the caches of two cores
_ACCELERATOR_TILE_ENTRIES = 1 << 26
_FEWEST_TILE_ROWS = 64


def mean_log_partition(
    anchors: Tensor, candidates: Tensor, extra: Tensor | None = None, skip_own: bool = False
) -> Tensor:
    """The mean over anchors a of log(sum over candidates c of exp(a . c) + exp(extra[a])).

    With `skip_own`, anchor r leaves candidate r out. Memory follows a tile, not anchors x candidates.
    """
    if extra is None:
        extra = anchors.new_full((len(anchors),), -math.inf)
    return _MeanLogPartition.apply(anchors, candidates, extra, skip_own)


def info_nce(anchors: Tensor, positives: Tensor, temperature: float, candidates: Tensor | None = None) -> Tensor:
    """InfoNCE on cosines. The candidates include each anchor's positive; by default they are the positives."""
    anchors, positives = normalize(anchors) / temperature, normalize(positives)
    candidates = positives if candidates is None else normalize(candidates)
    return mean_log_partition(anchors, candidates) - row_dots(anchors, positives).mean()


def row_dots(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(-1)


class _MeanLogPartition(torch.autograd.Function):
    """Computes the gradients in the forward pass, while each tile of the softmax is still in the cache."""

    @staticmethod
    def forward(ctx: Any, anchors: Tensor, candidates: Tensor, extra: Tensor, skip_own: bool) -> Tensor:
        entries = _TILE_ENTRIES.get(anchors.device.type, _ACCELERATOR_TILE_ENTRIES)
        rows = max(entries // len(candidates), _FEWEST_TILE_ROWS)
        to_anchors, to_candidates = torch.empty_like(anchors), torch.zeros_like(candidates)
        log_partitions = torch.empty_like(extra)
        for start in range(0, len(anchors), rows):
            tile = slice(start, start + rows)
            terms = anchors[tile] @ candidates.T
            if skip_own:
                terms.diagonal(start).fill_(-math.inf)
            peaks = torch.maximum(terms.amax(1), extra[tile])
            totals = terms.sub_(peaks[:, None]).exp_().sum(1) + (extra[tile] - peaks).exp()
            log_partitions[tile] = totals.log() + peaks
            to_anchors[tile] = terms @ candidates / totals[:, None]
            to_candidates.addmm_(terms.T, anchors[tile] / totals[:, None])
        ctx.save_for_backward(to_anchors, to_candidates, (extra - log_partitions).exp())
        return log_partitions.mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        to_anchors, to_candidates, to_extra = ctx.saved_tensors
        share = gradient / len(to_anchors)
        return to_anchors * share, to_candidates * share, to_extra * share, None
