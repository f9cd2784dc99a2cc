import numpy as np
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from steadyrec.ops.topk import NO_ITEM, masked_top_k


@given(
    items=st.integers(1, 3000), k=st.integers(1, 60), hidden_share=st.floats(0, 1), levels=st.sampled_from([3, 10**6])
)
def test_top_k_is_a_full_sort_of_what_is_not_hidden(items, k, hidden_share, levels):
    generator = np.random.default_rng(items)
    scores = generator.integers(levels, size=(4, items)).astype(np.float32) - 1
    hidden = generator.random(scores.shape) < hidden_share
    found, best = masked_top_k(torch.tensor(scores), k, csr_array(hidden))
    for row in range(4):
        expected = np.sort(scores[row, ~hidden[row]])[::-1][:k]
        chosen = found[row, : len(expected)]
        assert (found[row, len(expected) :] == NO_ITEM).all()
        assert len(set(chosen)) == len(expected)
        assert not hidden[row, chosen].any()
        assert scores[row, chosen].tolist() == best[row, : len(expected)].tolist() == expected.tolist()


@given(
    items=st.integers(1, 3000),
    k=st.integers(1, 130),
    hidden_share=st.sampled_from([0, 0.1, 0.97]),
    levels=st.sampled_from([3, 3000, 10**7]),
    order=st.sampled_from([0, 1, -1]),
)
@example(items=128, k=20, hidden_share=0, levels=10**7, order=1)
@example(items=1001, k=50, hidden_share=0.1, levels=10**7, order=0)
def test_ranking_in_bulk_gives_the_very_same_lists(items, k, hidden_share, levels, order):
    generator = np.random.default_rng(items)
    scores = generator.integers(levels, size=(9, items)).astype(np.float32) - levels // 2
    scores = order * np.sort(scores) if order else scores
    hidden = csr_array(generator.random(scores.shape) < hidden_share)
    np.testing.assert_equal(*(masked_top_k(torch.tensor(scores), k, hidden, bulk) for bulk in (True, False)))


def test_ranking_in_bulk_does_not_hide_a_nan():
    scores = torch.randn(40, 700, generator=torch.Generator().manual_seed(0))
    scores[torch.arange(40), torch.arange(40) * 17] = torch.nan
    np.testing.assert_equal(masked_top_k(scores, 5, bulk=True), masked_top_k(scores, 5))
