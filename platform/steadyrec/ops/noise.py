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

    def unsigned(self, rows: Tensor | None = None) -> Tensor:
        """A table of noise, or those rows of it."""
        start = int(torch.randint(self._places, ()))
        table = self._pool[start : start + self._rows]
        return table if rows is None else table.index_select(0, rows)

    def signed_like(self, vectors: Tensor, rows: Tensor | None = None) -> Tensor:
        """Noise that keeps each entry on its side of zero. It is a constant to the gradient."""
        return torch.copysign(self.unsigned(rows), vectors.detach())

    def added_to(self, vectors: Tensor, rows: Tensor | None = None) -> Tensor:
        return self.signed_like(vectors, rows).add_(vectors)
