"""Adam, on torch's fused kernel."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """torch's optimiser class imports its compiler, which costs each new worker seconds, and wraps every step."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float = 0.0) -> None:
        self._parameters = list(parameters)
        self._rates: dict[str, Any] = {
            "lr": learning_rate,
            "weight_decay": weight_decay,
            "beta1": 0.9,
            "beta2": 0.999,
            "eps": 1e-8,
        }
        self._states: dict[int, tuple[Tensor, Tensor, Tensor]] = {}

    def descend(self, loss: Tensor) -> None:
        """One step, for the parameters that the loss depends on."""
        found = torch.autograd.grad(loss, self._parameters, allow_unused=True)
        rows = [
            (self._parameters[number], gradient.contiguous(), *self._state(number))
            for number, gradient in enumerate(found)
            if gradient is not None
        ]
        weights, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
        with torch.no_grad():
            adam(
                weights, gradients, means, squares, [], steps, fused=True, amsgrad=False, maximize=False, **self._rates
            )

    def _state(self, number: int) -> tuple[Tensor, Tensor, Tensor]:
        # Made at first use, when the parameter has reached its device.
        if number not in self._states:
            weights = self._parameters[number]
            self._states[number] = torch.zeros_like(weights), torch.zeros_like(weights), weights.new_zeros(())
        return self._states[number]
