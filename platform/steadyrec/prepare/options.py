"""What the LLM is asked, and how much of it."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal

from pydantic import Field

from steadyrec.settings import Settings


@dataclass(frozen=True)
class Sizes:
    """The options whose defaults follow the hardware, settled."""

    prompt_size: str
    profile_tokens: int
    item_tokens: int
    history_tokens: int
    lora_examples: int
    calibration_edges: int
    max_verdicts: int

    @property
    def full(self) -> bool:
        return self.prompt_size == "full"


BRIEF = Sizes("brief", 32, 32, 42, 192, 80, 500)
FULL = Sizes("full", 400, 400, 1200, 2048, 1000, 200_000)


def _sized(name: str, description: str, least: int, most: int) -> int | None:
    defaults = f"{getattr(BRIEF, name):,} with brief prompts, {getattr(FULL, name):,} with full ones"
    return Field(None, ge=least, le=most, description=f"{description}. Default: {defaults}.")


class PrepareOptions(Settings):
    """Prompts and the judge."""

    prompts: Path | None = Field(None, description="A folder with your own item.jinja, user.jinja or judge.jinja.")
    prompt_size: Literal["brief", "full"] | None = Field(
        None, description="brief or full. Default: brief for a model on a CPU, else full."
    )
    profile_tokens: int | None = _sized("profile_tokens", "The longest profile", 4, 10_000)
    item_tokens: int | None = _sized("item_tokens", "The most that a prompt says about one item", 8, 100_000)
    history_tokens: int | None = _sized("history_tokens", "The most that a prompt shows of a history", 8, 100_000)
    lora: Literal["interactions", "scores", "none"] = Field(
        "interactions",
        description="What the judge is fine-tuned on: interactions (edges against non-edges), scores (high causal "
        "scores against low ones) or none.",
    )
    lora_examples: int | None = _sized("lora_examples", "Prompts to fine-tune on", 4, 1_000_000)
    calibration_edges: int | None = _sized("calibration_edges", "Edges to measure the judge on", 2, 1_000_000)
    max_verdicts: int | None = _sized("max_verdicts", "The most candidates to judge; the rest are kept", 1, 10**8)

    def sizes(self, on_cpu: bool, context: int) -> Sizes:
        """These options, with defaults that suit the hardware and fit a context of this many tokens."""
        defaults = BRIEF if (self.prompt_size or ("brief" if on_cpu else "full")) == "brief" else FULL
        room = {"profile_tokens": context // 5, "item_tokens": context // 5, "history_tokens": context // 3}
        values = {each.name: getattr(defaults, each.name) for each in fields(Sizes)}
        values |= {name: min(values[name], most) for name, most in room.items()}
        return Sizes(**{name: getattr(self, name) or value for name, value in values.items()})
