"""What a sweep stores, and all that its report is drawn from.

A sweep's folder holds `trials/NNNNN.json`, one `TrialResult` each, and `results.json`, the `SweepResults` of the last
invocation that finished. Metrics are named as in `recall@10`.
"""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json

from steadyrec.errors import InputError, check_format
from steadyrec.workspace import Workspace

FORMAT = 1
RESULTS_FILE = "results.json"

Metrics = dict[str, float]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Stored(Record):
    """A record that is a file of its own."""

    format: int = FORMAT

    def write(self, folder: Workspace, name: str) -> None:
        folder.write(name, self.model_dump_json().encode())

    @classmethod
    def read(cls, folder: Workspace, name: str) -> Self:
        what = (folder / name).location
        try:
            content = from_json(folder.read(name))
        except ValueError:
            raise InputError(f"{what} is damaged: it is not JSON.") from None
        check_format(what, content.get("format") if isinstance(content, dict) else None, FORMAT)
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            raise InputError(f"{what} is damaged: its {error.errors()[0]['loc'][0]!r} is missing or wrong.") from None


class TrialResult(Stored):
    """One setting of one method, trained once and scored on validation."""

    number: int  # from 0
    method: str
    settings: dict[str, Any] = {}  # those that the space set
    values: dict[str, Any] = {}  # every setting, defaults included
    searched: bool = False  # drawn by Optuna; else the method's defaults
    seed: int = 0
    # "stopped": early, as a weak trial. "cut": by the time budget. Both have the scores of their best epoch.
    status: Literal["finished", "stopped", "cut", "failed"] = "finished"
    error: str | None = None
    validation: Metrics = {}
    curve: list[Metrics] = []  # one point for each check of validation: "epoch", "loss", the objective, ...
    choices: dict[str, Any] = {}  # made on validation: the epoch, the popularity correction, ...
    started: float = 0  # Unix time
    seconds: float = 0  # of training and evaluation
    refit_seconds: float = 0  # of training alone, up to the chosen epoch
    singular_values: list[float] = []  # of its encoded text, where it has an encoder


class Interval(Record):
    """A mean over users, with its 95% confidence interval."""

    mean: float
    low: float
    high: float


class Comparison(Record):
    """A paired test over users, on the test split and in the sweep's objective: `name` minus `against`."""

    name: str
    against: str
    difference: Interval
    relative: float | None  # the difference as a share of `against`'s score
    p_value: float  # two-sided, after Holm's correction
    outcome: Literal["better", "worse", "unclear"]

    @property
    def change(self) -> str:
        return f"{self.difference.mean:+.4f}" if self.relative is None else f"{self.relative:+.1%}"

    @property
    def chance(self) -> str:
        return "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"


class Finalist(Record):
    """A row of the leaderboard. Its scores are means over its seeds."""

    name: str  # unique: "ease", "blend", "cllmr / shuffled"
    method: str
    control_of: str | None = None  # the name of the finalist that this is a control for
    members: dict[str, float] = {}  # of a blend: each finalist's name and weight
    trial: int | None = None
    values: dict[str, Any] = {}
    choices: dict[str, Any] = {}
    uses_llm: bool = False
    barred: str | None = None  # why it cannot be champion
    seeds: int = 1
    seconds: float = 0  # of one training
    validation: Metrics
    test: Metrics
    intervals: dict[str, Interval] = {}  # of every metric in `test`
    seed_scores: list[float] = []  # the objective on test, for each seed
    beyond: Metrics = {}  # on test: "coverage@20", "gini@20", "popularity@20"
    # On test: "head items" and "tail items" hold recall; "light users", "medium users" and "heavy users" the objective.
    groups: Metrics = {}
    singular_values: list[float] = []  # of its encoded text, where it has an encoder


class Verdict(Record):
    llm_helped: Literal["yes", "no", "untested"]
    winner: str  # sentences: which model won, by how much and how surely
    llm: str  # whether the LLM beat its controls
    cost: str  # what the LLM cost; empty without one


class ItemMap(Record):
    """A sample of one finalist's item vectors, for t-SNE."""

    name: str
    vectors: list[list[float]]
    recent: list[bool]  # whether the item's first training row is in the later half


class SampleRecommendation(Record):
    """The champion's list for one user, as titles, or as ids where there are none."""

    user: str
    history: list[str]
    recommended: list[str]


class DataSummary(Record):
    name: str
    synthetic: bool
    split: str
    protocol: str
    fingerprint: str
    users: int
    items: int
    train: int  # rows
    validation: int
    test: int
    test_users: int


class SweepResults(Stored):
    """A finished sweep."""

    id: str
    created: float  # Unix time
    data: DataSummary
    space: str
    objective: str  # the metric that every choice maximised on validation
    seed: int = 0
    left_out: dict[str, str] = {}  # method: why it did not run
    notes: list[str] = []  # such as what the time budget left undone
    trials: list[TrialResult]
    finalists: list[Finalist]  # best on validation first
    champion: str  # a finalist's name
    baseline: str | None  # the finalist without an LLM that is best on validation
    comparisons: list[Comparison]  # finalists against the baseline, and LLM methods against their controls
    verdict: Verdict
    llm: dict[str, Any] = {}  # the LLM stage's summary
    seconds: dict[str, float] = {}  # by stage, in this invocation
    item_maps: list[ItemMap] = []  # empty without times
    recommendations: list[SampleRecommendation] = []

    def finalist(self, name: str) -> Finalist:
        return next(each for each in self.finalists if each.name == name)

    def comparison(self, name: str, against: str | None) -> Comparison | None:
        return next((each for each in self.comparisons if (each.name, each.against) == (name, against)), None)
