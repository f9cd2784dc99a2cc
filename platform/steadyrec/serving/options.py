"""The options of the endpoint, and of the commands that read a finished model."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from steadyrec.settings import Settings

API_KEY_VARIABLE = "STEADYREC_API_KEY"


class ModelChoice(Settings):
    """Model."""

    model: str | Path | None = Field(None, description="A saved model's folder or URI. Default: the champion.")
    name: str | None = Field(None, description="Whose champion, where several models are registered.")

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if self.model is not None and self.name is not None:
            raise ValueError("Give a model or a name, not both")
        return self


class AddressOptions(Settings):
    """Address."""

    host: str = Field("127.0.0.1", min_length=1, description=f"Any but loopback needs a key in {API_KEY_VARIABLE}.")
    port: int = Field(8000, ge=0, le=65535, description="0 takes a free one.")


class ReplicaOptions(Settings):
    """Replicas."""

    min_replicas: int = Field(1, ge=1, le=1000, description="How many run when there is no load.")
    max_replicas: int | None = Field(None, ge=1, le=1000, description="Default: one for each two CPUs, at least 2.")
    max_queue: int = Field(512, ge=1, description="Requests that may wait at one replica. More get 503.")
    exact: bool = Field(False, description="Score every item, even in a catalogue large enough for an index.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.max_replicas is not None and self.max_replicas < self.min_replicas:
            raise ValueError("max_replicas is below min_replicas")
        return self
