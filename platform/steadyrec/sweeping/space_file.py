"""Reading a search space from YAML, and finding its mistakes before any work starts."""

import math
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, Self

import yaml
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import Field, field_validator, model_validator

from steadyrec.errors import InputError, unknown_name
from steadyrec.models.methods import recipe_for
from steadyrec.ranking.metrics import METRICS, SELECTION_METRIC
from steadyrec.settings import Settings
from steadyrec.sweeping.options import MOST_SEEDS, MOST_TRIALS
from steadyrec.sweeping.space import Entry, Space, Spread, extremes

BUILT_IN = Path(__file__).parents[1] / "search_spaces"
BASELINES = "popularity", "ease", "lightgcn"

_MOST_BYTES = 100_000
_MOST_METHODS = 200
_MOST_CHOICES = 100
_MOST_SCORE_SETTINGS = 32
_NAME = re.compile(r"(?!blend)[A-Za-z0-9][A-Za-z0-9_.+-]{0,59}")


class _File(Settings):
    objective: str = SELECTION_METRIC
    trials: int = Field(40, ge=1, le=MOST_TRIALS)
    seeds: int = Field(3, ge=1, le=MOST_SEEDS)
    shared: Any = None  # a place for YAML anchors
    methods: dict[str, Any] = Field({}, min_length=1, max_length=_MOST_METHODS, validate_default=True)

    @field_validator("objective")
    @classmethod
    def _known_metric(cls, name: str) -> str:
        if name.lower() not in METRICS:
            raise unknown_name("metric", name, METRICS)
        return name.lower()

    @field_validator("methods", mode="before")
    @classmethod
    def _from_names(cls, methods: Any) -> Any:
        names = isinstance(methods, list) and all(isinstance(name, str) for name in methods)
        return dict.fromkeys(methods) if names else methods


class _Range(Settings):
    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low >= self.high:
            raise ValueError("A range's low must be below its high")
        if self.log and self.low <= 0:
            raise ValueError("A range with log must be above 0")
        return self


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """PyYAML would keep the last of two equal keys, and lose the first in silence."""
        node = super().compose_mapping_node(anchor)
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<")
        if repeated := [key for key, count in keys.items() if count > 1]:
            raise InputError(f"{repeated[0]!r} is given twice.")
        return node


def load_space(space: str | os.PathLike[str]) -> Space:
    """The built-in space of that name, or the one in that file."""
    built_in = {path.stem: path for path in BUILT_IN.glob("*.yaml")}
    path = built_in.get(os.fspath(space)) or Path(space).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}.") if path.suffix else unknown_name("space", str(space), built_in)
    try:
        return _checked(path.stem, _read(path))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def _read(path: Path) -> _File:
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"A search space may be at most {_MOST_BYTES:,} bytes.")
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except (yaml.YAMLError, OSError, RecursionError, ValueError) as error:
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            raise InputError(f"Line {error.problem_mark.line + 1} is not valid YAML: {error.problem}.") from None
        raise InputError(str(error).partition("\n")[0]) from None
    if not isinstance(content, dict):
        raise InputError("A search space is a mapping that has the key 'methods'.")
    return _File.parse(content)


def _checked(name: str, file: _File) -> Space:
    bodies = {method: None for method in BASELINES if method not in file.methods} | file.methods
    entries = {key: _entry(key, body) for key, body in bodies.items()}
    space = Space(name, entries, file.objective, file.trials, file.seeds)
    _limit_score_settings(len({recipe.causal for recipe in space.evidence_recipes() if recipe.causal}))
    return space


def _entry(name: str, body: Any) -> Entry:
    if not isinstance(body, dict | None):
        raise InputError(f"{name} must be followed by its settings, or by nothing.")
    given = dict(body or {})
    method = str(_single(name, "method", given.pop("method", name)))
    fixed = {key: _single(name, key, each) for key, each in given.items() if not isinstance(each, list | dict)}
    defaults = recipe_for(method, fixed).values()
    if not _NAME.fullmatch(name):
        raise InputError(f"The name {name!r} must be made of letters, digits and dashes, and not start with 'blend'.")
    searched = {key: _spread(name, method, fixed, key, each) for key, each in given.items() if key not in fixed}
    first = {key: defaults[key] for key in fixed} | {key: _nearest(defaults[key], searched[key]) for key in searched}
    entry = Entry(name, method, first, searched)

    usual, score_settings = entry.recipe().causal, 1
    for key, spread in searched.items():
        count = len({entry.recipe({key: value}).causal or usual for value in extremes(spread)})
        if count > 1 and not isinstance(spread, CategoricalDistribution):
            raise InputError(
                f"{name}: {key} takes a list, not a range, because each value needs its own causal scores."
            )
        score_settings *= count
    _limit_score_settings(score_settings)
    return entry


def _spread(name: str, method: str, fixed: dict[str, Any], key: str, given: list[Any] | dict[str, Any]) -> Spread:
    def checked(value: Any) -> Any:
        """As the method reads it: YAML takes 1e-3 for text."""
        return recipe_for(method, fixed | {key: value}).values()[key]

    if isinstance(given, list):
        if not 1 <= len(given) <= _MOST_CHOICES:
            raise InputError(f"{name}: {key} must list 1 to {_MOST_CHOICES} values.")
        return CategoricalDistribution(list(dict.fromkeys(checked(_single(name, key, each)) for each in given)))
    try:
        bounds = _Range.parse(given)
    except InputError as error:
        raise InputError(f"{name}: {key}: {error}") from None
    low, high = checked(bounds.low), checked(bounds.high)
    if key == "candidates" and low < 1 <= high:
        raise InputError(f"{name}: a range of candidates must hold either shares below 1 or counts.")
    if isinstance(low, bool):
        raise InputError(f"{name}: {key} takes a list, such as [true, false].")
    if isinstance(low, int) or (key == "candidates" and low >= 1):
        return IntDistribution(int(low), int(high), log=bounds.log)
    return FloatDistribution(low, high, log=bounds.log)


def _single(name: str, key: str, value: Any) -> Any:
    if isinstance(value, list | dict):
        raise InputError(f"{name}: {key} holds a list or a mapping where a single value belongs.")
    return value


def _nearest(default: Any, spread: Spread) -> Any:
    """The value in the space that is nearest to the method's default."""
    if not isinstance(spread, CategoricalDistribution):
        return type(spread.low)(min(max(default, spread.low), spread.high))

    def distance(choice: Any) -> float:
        numbers = isinstance(choice, int | float) and isinstance(default, int | float)
        return abs(choice - default) if numbers else 0 if choice == default else math.inf

    return min(spread.choices, key=distance)


def _limit_score_settings(count: int) -> None:
    if count > _MOST_SCORE_SETTINGS:
        raise InputError(f"It needs {count:,} sets of causal scores, and the most is {_MOST_SCORE_SETTINGS}.")
