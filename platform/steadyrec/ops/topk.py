"""The best items of each row of scores."""

import math

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

NO_ITEM = -1
_SMALLEST_USEFUL_GROUP = 4


def masked_top_k(
    scores: Tensor, k: int, hidden: csr_array | None = None, bulk: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The k best columns of each row, best first, and their scores. Overwrites `scores`.

    Hidden entries and scores of -inf are never returned: a row that runs out is padded with NO_ITEM.
    `bulk` gives the same result sooner, where there are enough rows to come to repay loading a kernel.
    """
    if hidden is not None:
        rows = np.repeat(np.arange(len(scores)), np.diff(hidden.indptr))
        entries = torch.from_numpy(rows * scores.shape[1] + hidden.indices).to(scores.device)
        scores.view(-1).index_fill_(0, entries, -math.inf)
    best, columns = (_by_kernel if bulk else _top_k)(scores, min(k, scores.shape[1]))
    return columns.masked_fill_(best == -math.inf, NO_ITEM).cpu().numpy(), best.cpu().numpy()


def _by_kernel(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    groups = 16 * (k // 8 + 2)
    if not (scores.is_cpu and scores.dtype == torch.float32 and k and scores.shape[1] >= 2 * groups):
        return _top_k(scores, k)
    from steadyrec.ops.kernels.selection import top_k

    rows = len(scores)
    best, columns, settled = scores.new_empty(rows, k), torch.empty(rows, k, dtype=torch.int64), np.empty(rows, bool)
    top_k(scores.detach(), groups, best, columns, settled)
    if len(tied := np.flatnonzero(~settled)):  # Ties fall as they do for a single request.
        best[tied], columns[tied] = _top_k(scores[tied], k)
    return best, columns


def _top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    # A maximum is vectorised and a selection is not. The k best scores lie in the k groups with the best maxima,
    # so only those groups, and the columns left over from grouping, need a selection.
    rows, width = scores.shape
    group_size = math.isqrt(width // max(k, 1))
    if group_size < _SMALLEST_USEFUL_GROUP:
        return scores.topk(k)
    groups = width // group_size
    grouped = groups * group_size
    winners = scores[:, :grouped].unflatten(1, (group_size, groups)).amax(1).topk(k, sorted=False).indices
    members = winners[:, None, :] + torch.arange(0, grouped, groups, device=scores.device)[:, None]
    left_over = torch.arange(grouped, width, device=scores.device).expand(rows, -1)
    columns = torch.cat([members.flatten(1), left_over], dim=1)
    best, places = scores.gather(1, columns).topk(k)
    return best, columns.gather(1, places)
