import numpy as np
import torch
from hypothesis import given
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
