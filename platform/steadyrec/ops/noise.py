"""Random directions, for SimGCL's layers and CLLMR's spectrum."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


class NoisePool:
    """Rows of U(0, 1) noise, drawn once and dealt out from a random place.

    Drawing a fresh table costs a CPU several times as much as the propagation that it perturbs.
    """

    _FEWEST_PLACES = 4096

    def __init__(self, rows: int, width: int, size: float, device: torch.device, unit_length: bool = True) -> None:
        self._rows, self._places = rows, max(rows, self._FEWEST_PLACES)
        pool = torch.rand(rows + self._places, width, device=device)
        self._pool = size * (normalize(pool) if unit_length else pool)

    def unsigned(self) -> Tensor:
        start = int(torch.randint(self._places, ()))
        return self._pool[start : start + self._rows]

    def signed_like(self, vectors: Tensor) -> Tensor:
        """Noise that keeps each entry on its side of zero. It is a constant to the gradient."""
        return torch.copysign(self.unsigned(), vectors.detach())
