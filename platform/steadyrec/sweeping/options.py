"""How long a sweep searches, and what it does with the winner."""

from pydantic import Field

from steadyrec.settings import Settings

MOST_TRIALS = 10_000
MOST_SEEDS = 100


class SweepOptions(Settings):
    """Sweep."""

    trials: int | None = Field(
        None,
        ge=1,
        le=MOST_TRIALS,
        description="Trials in all, earlier runs' included. Default: what the time budget holds, else the space's.",
    )
    time_budget: float | None = Field(
        None, gt=0, description="Seconds for this run, from reading the data to publishing. The LLM stage is extra."
    )
    seeds: int | None = Field(
        None, ge=1, le=MOST_SEEDS, description="Seeds for each finalist and control. Default: the space's number."
    )
    promote: bool = Field(False, description="Make the winner champion even if it does not beat the present one.")
    gpu_share: float | None = Field(
        None, ge=0, le=1, description="The share of a GPU that a trial gets. Default: 0.25."
    )
    profiles_train_only: bool = Field(
        False, description="Declare that the supplied user profiles saw no validation rows, so that they may win."
    )
