"""A model's files, pinned to one version."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steadyrec.errors import InputError
from steadyrec.llm.chat import ChatFormat
from steadyrec.workspace import content_hash

_MODEL_FILES = {".safetensors", ".bin", ".json", ".jinja", ".model", ".txt"}


@dataclass(frozen=True)
class Checkpoint:
    """Every worker loads this same version, even if the hub's main branch moves during a run."""

    name: str
    revision: str | None
    identity: str

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> "Checkpoint":
        """A folder, identified by its content, or a model on the Hugging Face hub, identified by its commit."""
        folder = Path(name).expanduser()
        if (folder / "config.json").is_file():
            return cls(str(folder.resolve()), None, f"folder@{_folder_hash(folder)}")

        from huggingface_hub import hf_hub_download

        try:
            commit = Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
        except Exception as error:  # the hub's client raises its own, HTTP, OS and value errors
            raise InputError(
                f"Cannot find the model {name!r}: it is no folder with a config.json, and the Hugging Face hub gave "
                f"{type(error).__name__}."
            ) from None
        return cls(name, commit, f"{name}@{commit}")

    def load_config(self) -> Any:
        from transformers import AutoConfig

        return self._load(AutoConfig).get_text_config()

    def load_chat(self) -> ChatFormat:
        from transformers import AutoTokenizer

        return ChatFormat(self._load(AutoTokenizer))

    def load_model(self, device: Any) -> Any:
        """The causal language model on a device, or spread over all GPUs for "auto"."""
        from transformers import AutoModelForCausalLM
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        dtype = fastest_dtype(on_cpu=str(device) == "cpu")
        return self._load(AutoModelForCausalLM, dtype=dtype, device_map=device)

    def _load(self, loader: Any, **options: Any) -> Any:
        try:
            return loader.from_pretrained(self.name, revision=self.revision, trust_remote_code=False, **options)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the model {self.name}: {str(error).partition(chr(10))[0]}") from None


def fastest_dtype(on_cpu: bool) -> Any:
    """bf16 only where the hardware has it: emulated, it is several times slower than fp32."""
    import torch

    if on_cpu:
        native = any(present for feature, present in torch.cpu.get_capabilities().items() if "bf16" in feature)
        return torch.bfloat16 if native else torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def _folder_hash(folder: Path) -> str:
    digests = {}
    for path in folder.rglob("*"):
        if path.suffix in _MODEL_FILES and path.is_file():
            with path.open("rb") as stream:
                digests[path.relative_to(folder).as_posix()] = hashlib.file_digest(stream, "sha256").hexdigest()
    return content_hash(digests)
