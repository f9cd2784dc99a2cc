"""Which language model answers, where it runs and what it may cost."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from steadyrec.errors import unknown_name
from steadyrec.settings import Settings

GPU_MODEL = "Qwen/Qwen3-8B"
CPU_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEMO_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

ENGINES = {
    "transformers": "steadyrec.llm.engines.transformers:TransformersEngine",
    "vllm": "steadyrec.llm.engines.vllm:VllmEngine",
    "openai": "steadyrec.llm.engines.openai:OpenAIEngine",
}


class LLMOptions(Settings):
    """Language model."""

    model_config = ConfigDict(hide_input_in_errors=True)  # a mistaken URL may hold a key

    llm: str | None = Field(
        None,
        min_length=1,
        description=f"A model's name or folder, or none. Default: {GPU_MODEL} with GPUs and vLLM, else {CPU_MODEL}.",
    )
    llm_revision: str | None = Field(
        None, description="The model's branch, tag or commit. For a server, any label that identifies its model."
    )
    llm_engine: str = Field("auto", description="auto, transformers, vllm, openai, or MODULE:CLASS for your own.")
    llm_url: str | None = Field(
        None, description="An OpenAI-compatible server, such as http://localhost:8000/v1. Its key: OPENAI_API_KEY."
    )
    llm_workers: int | None = Field(
        None, ge=0, le=4096, description="Copies of the model; 0 runs one in this process. Default: as many as fit."
    )
    llm_gpus: int | None = Field(
        None, ge=0, le=64, description="GPUs for each copy; above 1 is tensor parallelism. Default: 1 if there are any."
    )
    llm_context: int = Field(4096, ge=64, description="The most tokens in one prompt and its answer.")
    llm_budget: int | None = Field(None, ge=0, description="The most tokens, read and written, that a run may spend.")
    llm_retries: int = Field(2, ge=0, le=10, description="How often a failed prompt is asked again.")
    llm_concurrency: int = Field(16, ge=1, le=1024, description="The most requests open at once to a server.")
    llm_timeout: float = Field(120, gt=0, description="Seconds to wait for a server's answer.")
    text_model: str = Field(
        "sentence-transformers/all-MiniLM-L6-v2",
        min_length=1,
        description="The sentence-transformers model, or folder, that turns text into vectors.",
    )

    @property
    def enabled(self) -> bool:
        """False under `--llm none`. Text vectors work either way."""
        return (self.llm or "").lower() != "none"

    def for_demo(self) -> Self:
        """The same options, with the smallest model unless the user named one."""
        return self if self.llm else self.model_copy(update={"llm": DEMO_MODEL})

    @field_validator("llm_engine")
    @classmethod
    def _check_engine(cls, name: str) -> str:
        if name not in ("auto", *ENGINES) and ":" not in name:
            raise unknown_name("engine", name, ("auto", *ENGINES))
        return name

    @model_validator(mode="after")
    def _check_server(self) -> Self:
        if self.llm_url is not None:
            url = urlsplit(self.llm_url)
            if "@" in url.netloc or url.query or url.fragment:
                raise ValueError("--llm-url must hold no password or query. Put the key in OPENAI_API_KEY")
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError("--llm-url must look like http://localhost:8000/v1")
            if self.llm_engine in ("transformers", "vllm"):
                raise ValueError(f"--llm-url is for the openai engine, not {self.llm_engine}")
            if not self.llm:
                raise ValueError("--llm-url needs --llm, the model's name on that server")
        elif self.llm_engine == "openai":
            raise ValueError("The openai engine needs --llm-url, such as https://api.openai.com/v1")
        return self
