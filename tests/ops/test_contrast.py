import pytest
import torch

import plain
from steadyrec.ops import contrast
from steadyrec.ops.noise import NoisePool


def vectors(rows, count):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(rows, 8, generator=generator, requires_grad=True) for _ in range(count)]


@pytest.mark.parametrize("rows", [2, 700])  # the larger takes several tiles
def test_info_nce_is_its_equation(rows):
    anchors, positives = vectors(rows, 2)
    literal = plain.info_nce(anchors, positives, positives, 0.2)
    plain.assert_same_with_gradients(contrast.info_nce(anchors, positives, 0.2), literal, [anchors, positives])


def test_an_extra_term_and_a_skipped_diagonal_hold_across_tiles():
    anchors, candidates = vectors(700, 2)
    extra = anchors[:, 0] * 3
    logits = (anchors @ candidates.T).masked_fill(torch.eye(700, dtype=torch.bool), -torch.inf)
    literal = torch.cat([logits, extra[:, None]], dim=1).logsumexp(1).mean()
    fast = contrast.mean_log_partition(anchors, candidates, extra, skip_own=True)
    plain.assert_same_with_gradients(fast, literal, [anchors, candidates])


def test_a_tiny_temperature_and_a_zero_vector_give_finite_gradients():
    anchors, positives = vectors(20, 2)
    loss = contrast.info_nce(anchors * (torch.arange(20) > 0)[:, None], positives, 0.01)
    assert loss.isfinite()
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(loss, [anchors, positives]))


def test_noise_has_its_size_and_the_vectors_sign_and_changes():
    torch.manual_seed(0)
    (table,) = vectors(50, 1)
    pool = NoisePool(50, 8, 0.1, torch.device("cpu"))
    first, second = pool.signed_like(table), pool.signed_like(table)
    torch.testing.assert_close(first.norm(dim=1), torch.full((50,), 0.1))
    assert (first.sign() == table.sign()).all()
    assert not torch.equal(first, second)
