"""CLLMR's propensity gates, alignment and counterfactual inference (Eqs. 5 and 17 to 22)."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from steadyrec.models.cllmr.encoder import PlainEncoder, SpectrumEncoder
from steadyrec.models.components import Alignment, Context, Loss
from steadyrec.models.rlmrec import ContrastiveAlignmentSettings
from steadyrec.models.spectrum import spectrum
from steadyrec.models.text import text_table
from steadyrec.ops.contrast import info_nce
from steadyrec.ops.noise import NoisePool
from steadyrec.ops.sampling import Batch

COUNTERFACTUAL_CHOICES = (0.0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
_UNREAD, _READ, _ALIGNED = range(3)


class CLLMRSettings(ContrastiveAlignmentSettings):
    spectrum_rank: PositiveInt = 32
    spectrum_noise: NonNegativeFloat = 0.01
    signed_noise: bool = True
    unit_noise: bool = Field(True, description="Scale each node's noise to length `spectrum_noise`.")
    encoder: Literal["spectrum", "plain"] = "spectrum"
    elbo_weight: NonNegativeFloat = 0.001
    gate: Literal["vector", "scalar", "none"] = "vector"
    counterfactual: bool = Field(True, description="Choose α on validation; otherwise it is 0.")

    def build(self, context: Context, width: int) -> Alignment:
        return CLLMR(context, width, self)


class Side(nn.Module):
    """The users' half of CLLMR, or the items'."""

    def __init__(self, text: Tensor, spectrum: Tensor, width: int, settings: CLLMRSettings) -> None:
        super().__init__()
        self.settings, self.text_width = settings, text.shape[1]
        scale = 1 / float(spectrum.square().mean().sqrt())
        self.inputs = torch.cat([text, spectrum * scale], dim=1)  # X, and M at the text's size
        size = settings.spectrum_noise * scale
        self.noise = NoisePool(len(spectrum), spectrum.shape[1], size, text.device, settings.unit_noise)
        kind = SpectrumEncoder if settings.encoder == "spectrum" else PlainEncoder
        self.encoder = kind(text.shape[1], spectrum.shape[1], width)
        self.propensity = nn.Linear(width, width if settings.gate == "vector" else 1)

    def noisy_inputs(self, nodes: Tensor) -> Tensor:
        """The text of those nodes, beside their M of Eq. 5."""
        inputs = self.inputs.index_select(0, nodes)
        spectrum = inputs[:, self.text_width :]
        spectrum += (
            self.noise.signed_like(spectrum, nodes) if self.settings.signed_noise else self.noise.unsigned(nodes)
        )
        return inputs

    def gates(self, encoded: Tensor) -> Tensor:
        """σ(f(s)) of Eqs. 17 and 18."""
        return encoded.new_ones(()) if self.settings.gate == "none" else self.propensity(encoded).sigmoid_()

    def encoded_text(self) -> Tensor:
        return self.encoder(self.inputs)

    def forward(self, vectors: Tensor, nodes: Tensor, aligned: int) -> tuple[Tensor, Tensor, Tensor]:
        """The gated vectors of `nodes`; and for the first `aligned` of them, s and the encoder's loss."""
        inputs = self.noisy_inputs(nodes)
        encoded = self.encoder(inputs)
        own_encoded = encoded[:aligned]
        return self.gates(encoded) * vectors, own_encoded, self.encoder.negative_elbo(inputs[:aligned], own_encoded)


class CLLMR(Alignment):
    def __init__(self, context: Context, width: int, settings: CLLMRSettings) -> None:
        super().__init__()
        self.settings, self.sizes = settings, list(context.train.matrix.shape)
        svd = spectrum(context.train, settings.spectrum_rank)
        spectra = [torch.tensor(side * svd.values, device=context.device) for side in (svd.users, svd.items)]
        texts = text_table(context, settings.text_dimensions).split(self.sizes)
        self.users, self.items = (Side(*inputs, width, settings) for inputs in zip(texts, spectra, strict=True))

    def forward(self, vectors: Tensor, batch: Batch) -> tuple[Tensor, Loss]:
        """Only the nodes that the step reads are encoded and gated. The other rows are zero."""
        settings, first_item = self.settings, self.sizes[0]
        roles = np.full(len(vectors), _READ if batch.read is None else _UNREAD, np.int8)
        if batch.read is not None:
            roles[batch.read] = _READ
        roles[batch.triples[:2, : settings.alignment_size]] = _ALIGNED
        sides = [[np.flatnonzero(side == role) for role in (_ALIGNED, _READ)] for side in np.split(roles, [first_item])]
        aligned = [len(side[0]) for side in sides]
        users, items = (batch.send(np.concatenate(side)) for side in sides)
        nodes = torch.cat([users, items + first_item])

        user_vectors, item_vectors = vectors.index_select(0, nodes).split([len(users), len(items)])
        halves = self.users(user_vectors, users, aligned[0]), self.items(item_vectors, items, aligned[1])
        gated, encoded, negative_elbos = zip(*halves, strict=True)
        anchors = torch.cat([side[:count] for side, count in zip(gated, aligned, strict=True)])
        alignment = info_nce(anchors, torch.cat(encoded), settings.alignment_temperature, groups=aligned)
        loss = settings.alignment_weight * alignment + settings.elbo_weight * sum(negative_elbos)
        return torch.zeros_like(vectors).index_add_(0, nodes, torch.cat(gated)), loss

    def counterfactual_choices(self) -> tuple[float, ...]:
        return COUNTERFACTUAL_CHOICES if self.settings.counterfactual and self.settings.gate != "none" else (0.0,)

    def for_ranking(self, vectors: Tensor, counterfactual: float) -> Tensor:
        """Eqs. 21 and 22: gate x vector - α x gate."""
        halves = zip((self.users, self.items), vectors.split(self.sizes), strict=True)
        return torch.cat([side.gates(side.encoded_text()) * (own - counterfactual) for side, own in halves])

    def encoded_text(self) -> Tensor:
        return self.items.encoded_text()
