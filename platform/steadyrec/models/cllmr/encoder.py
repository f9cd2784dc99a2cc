"""The spectrum-based side information encoder (CLLMR, Eqs. 6 to 10): an identifiable VAE."""

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from steadyrec.models.text import perceptron

_HIDDEN = 64
_LOG_VARIANCE_LIMIT = 8.0


class SpectrumEncoder(nn.Module):
    """Encodes text X given the spectrum M, under a prior N(0, diag exp h(M))."""

    def __init__(self, text_width: int, spectrum_width: int, width: int) -> None:
        super().__init__()
        self.text_width = text_width
        self.mean = perceptron(text_width + spectrum_width, _HIDDEN, width)
        self.log_variance = perceptron(text_width + spectrum_width, _HIDDEN, width)
        self.prior_log_variance = perceptron(spectrum_width, _HIDDEN, width)
        self.decoder = perceptron(width, _HIDDEN, text_width)

    def forward(self, inputs: Tensor) -> Tensor:
        """s, the mean of q(Z | X, M), from X and M side by side."""
        return self.mean(inputs)

    def negative_elbo(self, inputs: Tensor, mean: Tensor) -> Tensor:
        """Eq. 9, up to a constant: one sample for p(X | Z), whose variance is the text's, and the exact KL."""
        text, spectrum = inputs.tensor_split([self.text_width], dim=1)
        limits = -_LOG_VARIANCE_LIMIT, _LOG_VARIANCE_LIMIT
        posterior = self.log_variance(inputs).clamp(*limits)
        prior = self.prior_log_variance(spectrum).clamp(*limits)
        sample = mean + torch.randn_like(mean) * (posterior / 2).exp()
        reconstruction = mse_loss(self.decoder(sample), text, reduction="sum")
        divergence = (prior - posterior + (posterior.exp() + mean * mean) * (-prior).exp()).sum() - mean.numel()
        return (reconstruction + divergence) / (2 * len(mean))


class PlainEncoder(nn.Module):
    """The ablation: a perceptron on the text alone."""

    def __init__(self, text_width: int, spectrum_width: int, width: int) -> None:
        super().__init__()
        self.text_width = text_width
        self.mean = perceptron(text_width, (text_width + width) // 2, width)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.mean(inputs[:, : self.text_width])

    def negative_elbo(self, inputs: Tensor, mean: Tensor) -> Tensor:
        return mean.new_zeros(())
