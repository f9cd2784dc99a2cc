"""CLLMR's propensity gates, alignment and counterfactual inference (Eqs. 5 and 17 to 22)."""

from typing import Literal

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
        self.text, self.spectrum, self.settings = text, spectrum, settings
        self.spectrum_scale = 1 / float(spectrum.square().mean().sqrt())
        self.noise = NoisePool(
            len(spectrum), spectrum.shape[1], settings.spectrum_noise, text.device, settings.unit_noise
        )
        kind = SpectrumEncoder if settings.encoder == "spectrum" else PlainEncoder
        self.encoder = kind(text.shape[1], spectrum.shape[1], width)
        self.propensity = nn.Linear(width, width if settings.gate == "vector" else 1)

    def noisy_spectrum(self) -> Tensor:
        """M of Eq. 5, scaled to the text's size once the noise is in."""
        if not self.training:
            return self.spectrum * self.spectrum_scale
        noise = self.noise.signed_like(self.spectrum) if self.settings.signed_noise else self.noise.unsigned()
        return (self.spectrum + noise).mul_(self.spectrum_scale)

    def gates(self, encoded: Tensor) -> Tensor:
        """σ(f(s)) of Eqs. 17 and 18."""
        return encoded.new_ones(()) if self.settings.gate == "none" else self.propensity(encoded).sigmoid()

    def encoded_text(self) -> Tensor:
        return self.encoder(self.text, self.noisy_spectrum())

    def forward(self, vectors: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """The gated vectors, and Eq. 19 with the encoder's loss on `nodes`."""
        settings, spectrum = self.settings, self.noisy_spectrum()
        encoded = self.encoder(self.text, spectrum)
        gated = self.gates(encoded) * vectors
        own_gated, own_encoded = gated.index_select(0, nodes), encoded.index_select(0, nodes)
        alignment = info_nce(own_gated, own_encoded, settings.alignment_temperature)
        negative_elbo = self.encoder.negative_elbo(self.text[nodes], spectrum[nodes], own_encoded)
        return gated, settings.alignment_weight * alignment + settings.elbo_weight * negative_elbo


class CLLMR(Alignment):
    def __init__(self, context: Context, width: int, settings: CLLMRSettings) -> None:
        super().__init__()
        self.settings, self.sizes = settings, list(context.train.matrix.shape)
        svd = spectrum(context.train, settings.spectrum_rank)
        spectra = [torch.tensor(side * svd.values, device=context.device) for side in (svd.users, svd.items)]
        texts = text_table(context, settings.text_dimensions).split(self.sizes)
        self.users, self.items = (Side(*inputs, width, settings) for inputs in zip(texts, spectra, strict=True))

    def forward(self, vectors: Tensor, batch: Batch) -> tuple[Tensor, Loss]:
        users, items = batch.distinct(self.settings.alignment_size)
        user_vectors, item_vectors = vectors.split(self.sizes)
        gated_users, user_loss = self.users(user_vectors, users)
        gated_items, item_loss = self.items(item_vectors, items - self.sizes[0])
        return torch.cat([gated_users, gated_items]), user_loss + item_loss

    def counterfactual_choices(self) -> tuple[float, ...]:
        return COUNTERFACTUAL_CHOICES if self.settings.counterfactual and self.settings.gate != "none" else (0.0,)

    def for_ranking(self, vectors: Tensor, counterfactual: float) -> Tensor:
        """Eqs. 21 and 22: gate x vector - α x gate."""
        halves = zip((self.users, self.items), vectors.split(self.sizes), strict=True)
        return torch.cat([side.gates(side.encoded_text()) * (own - counterfactual) for side, own in halves])

    def encoded_text(self) -> Tensor:
        return self.items.encoded_text()
