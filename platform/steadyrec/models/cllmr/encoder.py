"""The spectrum-based side information encoder (CLLMR, Eqs. 6 to 10): an identifiable VAE."""

import torch
from torch import Tensor, nn

from steadyrec.models.text import perceptron

_HIDDEN = 64
_LOG_VARIANCE_LIMIT = 8.0


class SpectrumEncoder(nn.Module):
    """Encodes text X given the spectrum M, under a prior N(0, diag exp h(M))."""

    def __init__(self, text_width: int, spectrum_width: int, width: int) -> None:
        super().__init__()
        self.mean = perceptron(text_width + spectrum_width, _HIDDEN, width)
        self.log_variance = perceptron(text_width + spectrum_width, _HIDDEN, width)
        self.prior_log_variance = perceptron(spectrum_width, _HIDDEN, width)
        self.decoder = perceptron(width, _HIDDEN, text_width)

    def forward(self, text: Tensor, spectrum: Tensor) -> Tensor:
        """s, the mean of q(Z | X, M)."""
        return self.mean(torch.cat([text, spectrum], dim=1))

    def negative_elbo(self, text: Tensor, spectrum: Tensor, mean: Tensor) -> Tensor:
        """Eq. 9, up to a constant: one sample for p(X | Z), whose variance is the text's, and the exact KL."""
        limits = -_LOG_VARIANCE_LIMIT, _LOG_VARIANCE_LIMIT
        posterior = self.log_variance(torch.cat([text, spectrum], dim=1)).clamp(*limits)
        prior = self.prior_log_variance(spectrum).clamp(*limits)
        sample = mean + torch.randn_like(mean) * (posterior / 2).exp()
        reconstruction = (self.decoder(sample) - text).square().sum(1)
        divergence = (prior - posterior + (posterior.exp() + mean.square()) / prior.exp() - 1).sum(1)
        return (reconstruction + divergence).mean() / 2


class PlainEncoder(nn.Module):
    """The ablation: a perceptron on the text alone."""

    def __init__(self, text_width: int, spectrum_width: int, width: int) -> None:
        super().__init__()
        self.mean = perceptron(text_width, (text_width + width) // 2, width)

    def forward(self, text: Tensor, spectrum: Tensor) -> Tensor:
        return self.mean(text)

    def negative_elbo(self, text: Tensor, spectrum: Tensor, mean: Tensor) -> Tensor:
        return mean.new_zeros(())
