"""The numbers behind the report's figures."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.stats import entropy, rankdata
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.manifold import TSNE

from steadyrec.reporting.results import Finalist, SweepResults, TrialResult

FEWEST_TRIALS_FOR_IMPORTANCE = 6
# The papers' ablations whose names do not start with their method's.
_ABLATION_OF = {"invgcn": "invgcllm", "invgcl": "invgcllm", "gcllm": "invgcllm"}


def trials_by_method(results: SweepResults) -> dict[str, list[TrialResult]]:
    """The trials that have a score, best first, and the methods in the order of their best."""
    scored = [trial for trial in results.trials if results.objective in trial.validation]
    methods = defaultdict(list)
    for trial in sorted(scored, key=lambda trial: -trial.validation[results.objective]):
        methods[trial.method].append(trial)
    return dict(methods)


def varied_settings(trials: Sequence[TrialResult]) -> dict[str, list[Any]]:
    """Each setting that all these trials have and that the search moved, with its value in each."""
    settings = [trial.settings | trial.values for trial in trials]
    searched = sorted({name for trial in trials for name in trial.settings})
    columns = {name: [each[name] for each in settings] for name in searched if all(name in each for each in settings)}
    return {name: column for name, column in columns.items() if len({*map(str, column)}) > 1}


def importance(trials: Sequence[TrialResult], objective: str) -> dict[str, float]:
    """The share of one method's variation in score that a random forest puts down to each setting, largest first."""
    settings = varied_settings(trials)
    scores = [trial.validation[objective] for trial in trials]
    if len(trials) < FEWEST_TRIALS_FOR_IMPORTANCE or len(settings) < 2 or len(set(scores)) < 2:
        return {}
    # Ranks put a learning rate, which is searched on a log scale, on a par with a count of layers.
    columns = [rankdata(values if are_numbers(values) else [*map(str, values)]) for values in settings.values()]
    forest = ExtraTreesRegressor(64, random_state=0).fit(np.column_stack(columns), scores)
    return dict(sorted(zip(settings, forest.feature_importances_.tolist(), strict=True), key=lambda pair: -pair[1]))


def ablations(results: SweepResults) -> dict[str, list[Finalist]]:
    """Each LLM method that has ablations or controls among the finalists: itself, and then those."""
    families = {}
    for whole in results.finalists:
        parts = [
            each
            for each in results.finalists
            if whole.name == (each.control_of or _ABLATION_OF.get(each.name) or each.name.rpartition("-no-")[0])
        ]
        if parts:
            families[whole.name] = [whole, *parts]
    return families


def effective_rank(singular_values: Sequence[float]) -> float:
    """The exponential of the entropy of the normalised singular values: how many dimensions are in real use."""
    return float(np.exp(entropy(singular_values))) if any(singular_values) else 0.0


def flatten_to_plane(vectors: Sequence[Sequence[float]]) -> np.ndarray:
    """t-SNE of the vectors' directions. It needs four vectors or more."""
    perplexity = min(30, (len(vectors) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, metric="cosine", init="random", max_iter=400, random_state=0)
    return tsne.fit_transform(np.asarray(vectors, np.float32))


def are_numbers(values: Iterable[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)
