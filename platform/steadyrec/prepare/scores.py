"""Causal scores for each stage-1 setting. They are stored, since they decide which prompts are asked."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

import torch

from steadyrec.console import progress
from steadyrec.data.dataset import NodeText, TrainingSet
from steadyrec.models.invgcllm.scores import CausalScores, CausalScoreSettings, causal_scores
from steadyrec.prepare.stored import has_arrays, read_arrays, write_arrays
from steadyrec.workspace import Workspace, content_hash


def stored_scores(
    train: TrainingSet,
    settings: Iterable[CausalScoreSettings],
    workspace: Workspace,
    seed: int,
    device: str | None = None,
) -> dict[str, CausalScores]:
    """The scores by each setting's key. Only those that the workspace lacks are computed."""
    folder = workspace / "scores"
    named = {content_hash(train.graph_hash, each.key, seed): each for each in settings}
    missing = {name: each for name, each in named.items() if not has_arrays(folder, name)}
    if missing:
        with progress("causal scores", len(missing)) as advance:
            for name, scores in zip(missing, _computed(train, missing, seed, device), strict=True):
                write_arrays(folder, name, vars(scores))
                advance(1)
        torch.cuda.empty_cache()  # vLLM starts only on a GPU that is nearly free.
    keys = [each.name for each in fields(CausalScores)]
    return {each.key: CausalScores(*read_arrays(folder, name, *keys)) for name, each in named.items()}


def _computed(
    train: TrainingSet, missing: Mapping[str, CausalScoreSettings], seed: int, device: str | None
) -> Iterable[CausalScores]:
    if len(missing) > 1:
        import ray

        from steadyrec.cluster.resources import capacity
        from steadyrec.cluster.runtime import join

        if join():
            graph = ray.put(replace(train, reviews=None, user_text=NodeText(), item_text=NodeText()))
            share = capacity().trial_resources(0 if device == "cpu" else None)
            task: Any = ray.remote(causal_scores).options(num_cpus=share["cpu"], num_gpus=share["gpu"])
            return map(ray.get, [task.remote(graph, each, seed, device) for each in missing.values()])
    return (causal_scores(train, each, seed, device) for each in missing.values())
