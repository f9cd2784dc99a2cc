"""Training one model."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from steadyrec.console import progress, say
from steadyrec.data.load import load_split
from steadyrec.data.options import DataOptions
from steadyrec.errors import InputError
from steadyrec.llm.options import LLMOptions
from steadyrec.models.devices import resolve_device
from steadyrec.models.fitting import fit, refit
from steadyrec.models.methods import recipe_for
from steadyrec.prepare.evidence import obstacle, prepare
from steadyrec.prepare.options import PrepareOptions
from steadyrec.ranking.evaluation import evaluate
from steadyrec.settings import check_names
from steadyrec.workspace import Workspace


def train(
    data: Any,
    method: str,
    settings: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    device: str | None = None,
    home: str | os.PathLike[str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Train one method, score it on validation and test, and save it in `out` if that is given.

    `options` are those of the command, such as `split="temporal"` or `llm="none"`.
    """
    check_names(options, DataOptions, LLMOptions, PrepareOptions)
    data_options, llm, preparation = DataOptions.pick(options), LLMOptions.pick(options), PrepareOptions.pick(options)
    recipe, processor, workspace = recipe_for(method, settings), resolve_device(device), Workspace.open(home)
    if out is not None:
        Workspace.open(out).check_writable()
    split, seed = load_split(data, data_options, workspace), data_options.seed
    if reason := obstacle(recipe, split, llm) or recipe.obstacle(split.train):
        raise InputError(f"{method} cannot run on this data: {reason}")

    prepared = prepare(split, [recipe], llm, preparation, workspace, seed, device=str(processor))
    values = recipe.values()
    with progress("Epochs", values.get("epochs", 1)) as advance:
        fitted = fit(
            recipe,
            split.train,
            split.validation,
            prepared.evidence,
            seed=seed,
            device=processor,
            on_epoch=lambda _: advance(values["check_every"]),
        )
    model = fitted.recommender
    if split.final_train is not split.train:
        say("Refitting on all of the given training rows, for the test.")
        model = refit(
            recipe, fitted.choices, split.train, split.final_train, prepared.evidence, seed=seed, device=processor
        )

    result = {
        "data": split.name,
        "synthetic": split.synthetic,
        "fingerprint": split.fingerprint,
        "protocol": split.protocol,
        **model.metadata,
        "validation": fitted.validation,
        "test": evaluate(model, split.test).means,
    }
    if out is not None:
        replace(model.with_log(split.log(model.items)), metadata=result).save(out)
    location = None if out is None else Workspace.open(out).location
    return result | {"seconds_per_epoch": fitted.seconds_per_epoch, "llm": prepared.summary, "model": location}
