"""Numba kernels for the CPU. They are imported where they are called, so that serving never loads Numba."""

import torch
from torch import Tensor


def suit(table: Tensor, lanes: int = 16) -> bool:
    """Whether the kernels can work on rows like this table's. Where they cannot, torch's own calls do the work."""
    return table.is_cpu and table.dtype == torch.float32 and table.shape[1] % lanes == 0 and table.numel() > 0
