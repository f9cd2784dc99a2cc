"""What the text alignments share."""

import numpy as np
import torch
from torch import Tensor, nn

from steadyrec.models.components import Context


def text_table(context: Context, dimensions: int) -> Tensor:
    """Every node's text vector: centred, on its side's leading principal components, with a mean square of 1."""
    text = context.inputs.text
    assert text is not None
    sides = [_standardised(side, dimensions) for side in (text.users, text.items)]
    return torch.cat(sides).to(context.device)


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    network = nn.Sequential(nn.Linear(inputs, hidden), nn.LeakyReLU(0.1, inplace=True), nn.Linear(hidden, outputs))
    for weight in network.parameters():
        if weight.ndim == 2:
            nn.init.xavier_uniform_(weight)
    return network


def _standardised(vectors: np.ndarray, dimensions: int) -> Tensor:
    table = torch.tensor(vectors, dtype=torch.float32)
    table -= table.mean(0)
    if 0 < dimensions < table.shape[1]:
        table = table @ torch.linalg.eigh((table.T @ table).double()).eigenvectors[:, -dimensions:].float()
    return table / table.square().mean().sqrt().clamp_min(1e-6)
