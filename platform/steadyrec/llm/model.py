"""What language models and text encoders share: how they travel, load and reply."""

import gc
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Reply:
    """A model's answer to one prompt, or the reason why there is none."""

    answer: Any = None
    prompt_tokens: int = 0
    answer_tokens: int = 0
    error: str | None = None
    final: bool = False
    """Asking again would not help."""


class Model:
    """Light until it is loaded. Subclasses keep whatever is heavy in cached properties, which never travel."""

    name: str
    identity: str
    """Names the exact weights. Answers are stored under it."""
    gpus: int = 0
    batch_size: int = 64
    """Prompts answered and stored together, and so the most that a dying worker loses."""
    in_driver: bool = False
    """Nothing is gained by running it on workers."""
    startup_seconds: float = 10
    memory: int = 0
    """Bytes that one copy needs on a CPU."""

    def load(self) -> None:
        """Get ready for a batch, or raise the reason why no prompt can be answered."""

    def unload(self) -> None:
        """Give back the memory that loading took in this process."""
        for name in vars(self).keys() - self.__getstate__().keys():
            delattr(self, name)
        if self.gpus and (torch := sys.modules.get("torch")):
            gc.collect()
            torch.cuda.empty_cache()

    def seconds(self, prompt_tokens: float, answer_tokens: float) -> float | None:
        """A rough time for one CPU core, or one GPU, to read and write so many tokens. None if there is no telling."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }
