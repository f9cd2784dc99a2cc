import numpy as np

from steadyrec.cluster.asking import Asker
from steadyrec.llm.options import LLMOptions
from steadyrec.llm.vectors import TextEncoder
from steadyrec.workspace import Workspace


def test_the_real_encoder_works_without_an_llm_and_only_once(tmp_path, monkeypatch):
    texts = ["A horror film about a haunted house", "A scary ghost movie", "An accounting textbook", ""]
    asker = Asker(LLMOptions(llm="none", llm_gpus=0), Workspace.open(tmp_path))
    vectors = asker.embed("item vectors", texts)
    assert (vectors.shape, vectors.dtype) == ((4, 384), np.float32)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3

    monkeypatch.delattr(TextEncoder, "encode")
    np.testing.assert_array_equal(asker.embed("item vectors", texts[::-1]), vectors[::-1])
    assert (asker.usage()["asked"], asker.usage()["steps"]["item vectors"]["asked"]) == (0, 4)
