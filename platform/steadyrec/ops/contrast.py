"""The softmax denominator that every contrastive loss shares."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from steadyrec.ops import kernels
from steadyrec.ops.units import of_length

_TILE_ENTRIES = {"cpu": 1 << 18}  # about the size of the caches of two cores
_ACCELERATOR_TILE_ENTRIES = 1 << 26
_FEWEST_TILE_ROWS = 64
_MOST_THREAD_COPIES = 1 << 26  # numbers; in the kernel each thread has a gradient for every candidate

Sizes = Sequence[int] | None


def mean_log_partition(
    anchors: Tensor,
    candidates: Tensor,
    extra: Tensor | None = None,
    skip_own: bool = False,
    *,
    less: Tensor | None = None,
    groups: Sizes = None,
    candidate_groups: Sizes = None,
) -> Tensor:
    """The mean over anchors a of log(sum over candidates c of exp(a . c) + exp(extra[a])) - less[a].

    With `skip_own`, anchor r leaves candidate r out. With `groups`, the rows are cut into runs of those sizes, which
    each face their own run of candidates, and the runs' means are added. Memory never follows anchors x candidates.
    """
    if extra is None:
        extra = anchors.new_full((len(anchors),), -math.inf)
    sizes = (groups, candidate_groups or groups) if groups else ([len(anchors)], [len(candidates)])
    lengths = len(anchors), len(candidates), len(extra), len(sizes[0])
    if lengths != (*map(sum, sizes), len(anchors), len(sizes[1])) or min(*sizes[0], *sizes[1]) < 1:
        raise ValueError(f"Runs of {sizes} do not fit {len(anchors)} anchors and {len(candidates)} candidates.")
    if anchors.shape[1] != candidates.shape[1]:
        raise ValueError(f"Anchors of {anchors.shape[1]} columns cannot face candidates of {candidates.shape[1]}.")
    return _MeanLogPartition.apply(anchors, candidates, extra, less, skip_own, sizes)


def info_nce(
    anchors: Tensor,
    positives: Tensor,
    temperature: float,
    candidates: Tensor | None = None,
    groups: Sizes = None,
    candidate_groups: Sizes = None,
) -> Tensor:
    """InfoNCE on cosines. The candidates include each anchor's positive; by default they are the positives."""
    anchors, positives = of_length(anchors, 1 / temperature), of_length(positives)
    candidates = positives if candidates is None else of_length(candidates)
    matched = row_dots(anchors, positives)
    return mean_log_partition(anchors, candidates, less=matched, groups=groups, candidate_groups=candidate_groups)


def row_dots(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(-1)


class _MeanLogPartition(torch.autograd.Function):
    """Computes the gradients in the forward pass, while each tile of the softmax is still in the cache."""

    @staticmethod
    def forward(
        ctx: Any, anchors: Tensor, candidates: Tensor, extra: Tensor, less: Tensor | None, skip_own: bool, sizes: Any
    ) -> Tensor:
        starts = [[0, *accumulate(side)] for side in sizes]
        weights = torch.cat([anchors.new_full((size,), 1 / size) for size in sizes[0]])
        roomy = torch.get_num_threads() * candidates.numel() <= _MOST_THREAD_COPIES
        compute = _by_kernel if roomy and kernels.suit(anchors) else _by_tiles
        logs, *gradients = compute(anchors, candidates, extra, weights, skip_own, *starts)
        ctx.save_for_backward(*gradients, weights, (extra - logs).exp_() if ctx.needs_input_grad[2] else None)
        return weights.dot(logs if less is None else logs - less)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        to_anchors, to_candidates, weights, extra_shares = ctx.saved_tensors
        weights = weights * gradient
        to_extra = None if extra_shares is None else weights * extra_shares
        to_less = -weights if ctx.needs_input_grad[3] else None
        return to_anchors * gradient, to_candidates * gradient, to_extra, to_less, None, None


def _by_tiles(
    anchors: Tensor,
    candidates: Tensor,
    extra: Tensor,
    weights: Tensor,
    skip_own: bool,
    anchor_starts: list[int],
    candidate_starts: list[int],
) -> tuple[Tensor, Tensor, Tensor]:
    """Each anchor's log partition, and the gradients of their weighted sum in the anchors and in the candidates."""
    entries = _TILE_ENTRIES.get(anchors.device.type, _ACCELERATOR_TILE_ENTRIES)
    logs, to_anchors, to_candidates = torch.empty_like(extra), torch.empty_like(anchors), torch.zeros_like(candidates)
    for (first, last), run in zip(pairwise(anchor_starts), pairwise(candidate_starts), strict=True):
        faced, to_faced = candidates[slice(*run)], to_candidates[slice(*run)]
        rows = max(entries // len(faced), _FEWEST_TILE_ROWS)
        for start in range(first, last, rows):
            tile = slice(start, min(start + rows, last))
            terms = anchors[tile] @ faced.T
            if skip_own:
                terms.diagonal(start - first).fill_(-math.inf)
            peaks = torch.maximum(terms.amax(1), extra[tile])
            totals = terms.sub_(peaks[:, None]).exp_().sum(1) + (extra[tile] - peaks).exp()
            logs[tile], factors = totals.log() + peaks, (weights[tile] / totals)[:, None]
            to_anchors[tile] = terms @ faced * factors
            to_faced.addmm_(terms.T, anchors[tile] * factors)
    return logs, to_anchors, to_candidates


def _by_kernel(
    anchors: Tensor, candidates: Tensor, extra: Tensor, weights: Tensor, skip_own: bool, *starts: list[int]
) -> tuple[Tensor, Tensor, Tensor]:
    from steadyrec.ops.kernels.launch import thread_count
    from steadyrec.ops.kernels.softmax import TILE, log_partitions

    threads, runs, empty = thread_count(), np.array(starts), anchors.new_empty
    scratch = empty(threads, max(last - first for first, last in pairwise(starts[1])), TILE)
    logs, to_anchors, to_candidates = empty(len(anchors)), empty(anchors.shape), empty(threads, *candidates.shape)
    log_partitions(runs, anchors, candidates, extra, weights, skip_own, scratch, logs, to_anchors, to_candidates)
    return logs, to_anchors, to_candidates.sum(0)
