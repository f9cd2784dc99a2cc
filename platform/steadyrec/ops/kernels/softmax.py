"""A softmax over dot products, with its gradients, one tile of anchors at a time."""

import numpy as np
from numba import njit
from numpy import ndarray

from steadyrec.ops.kernels.dense import clear, multiply_into
from steadyrec.ops.kernels.lanes import exp_of_negative, load, maximum, store, zeros
from steadyrec.ops.kernels.launch import Kernel, Share, portion

TILE = 48  # anchors
_CHUNK = 96  # candidates, whose terms fit in the first cache


@Kernel
def log_partitions(
    share: Share,
    runs: ndarray,
    anchors: ndarray,
    candidates: ndarray,
    extra: ndarray,
    weights: ndarray,
    skip_own: bool,
    scratch: ndarray,
    logs: ndarray,
    to_anchors: ndarray,
    to_candidates: ndarray,
) -> None:
    """`runs` holds where the anchors' runs start, and the candidates'. Each thread has its own layer of
    `to_candidates`, and of `scratch`, which has a row of TILE for each candidate of a run.
    """
    zero, width = zeros(16), anchors.shape[1]
    across, scaled = np.empty((width, TILE), np.float32), np.empty((TILE, width), np.float32)
    peaks, totals = np.empty((1, TILE), np.float32), np.empty((1, TILE), np.float32)
    clear(to_candidates[share.thread])
    clear(across)
    for run in range(runs.shape[1] - 1):
        faced = candidates[runs[1, run] : runs[1, run + 1]]
        to_faced = to_candidates[share.thread, runs[1, run] : runs[1, run + 1]]
        terms = scratch[share.thread, : len(faced)]
        first, last = portion(runs[0, run + 1] - runs[0, run], share)
        for place in range(first, last, TILE):
            start, size = runs[0, run] + place, min(TILE, last - place)
            pulls = to_anchors[start : start + size]
            clear(peaks)
            clear(totals)
            for anchor in range(size):
                peaks[0, anchor] = extra[start + anchor]
                for column in range(width):
                    across[column, anchor] = anchors[start + anchor, column]

            for chunk in range(0, len(faced), _CHUNK):
                block = terms[chunk : chunk + _CHUNK]
                multiply_into(block, faced[chunk : chunk + _CHUNK], across, False)
                if skip_own:
                    for own in range(max(place, chunk), min(place + size, chunk + len(block))):
                        terms[own, own - place] = -np.inf
                _raise_peaks(peaks, block)
            for chunk in range(0, len(faced), _CHUNK):
                block = terms[chunk : chunk + _CHUNK]
                _exponentiate(block, peaks, totals)
                multiply_into(pulls, block.T, faced[chunk : chunk + _CHUNK], chunk > 0)

            for anchor in range(size):
                partition = totals[0, anchor] + np.exp(extra[start + anchor] - peaks[0, anchor])
                logs[start + anchor], factor = np.log(partition) + peaks[0, anchor], weights[start + anchor] / partition
                for column in range(0, width, 16):
                    store(pulls, anchor, column, load(pulls, anchor, column, zero) * factor)
                    store(scaled, anchor, column, load(anchors, start + anchor, column, zero) * factor)
            multiply_into(to_faced, terms, scaled[:size], True)


@njit
def _raise_peaks(peaks: ndarray, block: ndarray) -> None:
    highest = load(peaks, 0, 0, zeros(TILE))
    for row in range(len(block)):
        highest = maximum(highest, load(block, row, 0, highest))
    store(peaks, 0, 0, highest)


@njit
def _exponentiate(block: ndarray, peaks: ndarray, totals: ndarray) -> None:
    zero = zeros(16)
    for column in range(0, TILE, 16):
        peak, sums = load(peaks, 0, column, zero), zero
        for row in range(len(block)):
            term = exp_of_negative(load(block, row, column, zero) - peak)
            store(block, row, column, term)
            sums += term
        store(totals, 0, column, sums + load(totals, 0, column, zero))
