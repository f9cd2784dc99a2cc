"""Text vectors, from a sentence-transformers model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from steadyrec.llm.checkpoint import Checkpoint
from steadyrec.llm.model import Model


class TextEncoder(Model):
    batch_size = 1024
    memory = 2 << 30

    def __init__(self, name: str, gpus: int) -> None:
        self.name, self.gpus = name, min(gpus, 1)
        self.checkpoint = Checkpoint.find(name)
        self.identity = self.checkpoint.identity

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        # The library picks the device: a GPU where Ray has given this worker one.
        device = None if self.gpus else "cpu"
        return SentenceTransformer(self.checkpoint.name, revision=self.checkpoint.revision, device=device)

    def load(self) -> None:
        _ = self._model

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """A row of unit length for each text. The model reads only as many tokens as it was built for."""
        vectors = self._model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        return vectors.astype(np.float32)

    def seconds(self, prompt_tokens: float, answer_tokens: float) -> float:
        return prompt_tokens / (200_000 if self.gpus else 2_500)
