"""From a split and some recipes to the evidence that their trials read."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyrec.data.dataset import NodeText, Split
from steadyrec.errors import InputError
from steadyrec.llm.costs import Usage
from steadyrec.llm.options import LLMOptions
from steadyrec.models.evidence import CausalEvidence, Evidence
from steadyrec.models.invgcllm.views import ViewSettings
from steadyrec.models.recipe import Recipe
from steadyrec.prepare.candidates import Shortlist
from steadyrec.prepare.options import PrepareOptions
from steadyrec.prepare.scores import stored_scores
from steadyrec.prepare.vectors import supplied_vectors
from steadyrec.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Prepared:
    evidence: Evidence
    summary: dict[str, Any]  # JSON; its counts and times are those of this invocation


def prepare(
    split: Split,
    recipes: Iterable[Recipe],
    llm_options: LLMOptions,
    prepare_options: PrepareOptions,
    workspace: Workspace,
    seed: int = 0,
    on_stop: Callable[[dict[str, Any]], object] | None = None,
    device: str | None = None,
) -> Prepared:
    """Compute what the recipes need, from the training set alone. Whatever the workspace holds is reused.

    If the stage is interrupted, `on_stop` is told what it had cost by then. Causal scores are trained on `device`.
    """
    recipes, train = list(recipes), split.train
    judged: dict[str, list[ViewSettings]] = {}
    for recipe in recipes:
        if reason := obstacle(recipe, split, llm_options):
            raise InputError(f"{recipe.method} cannot run: {reason}.")
        if recipe.causal and recipe.views and recipe.views.edits == "llm":
            judged.setdefault(recipe.causal.key, []).append(recipe.views)
    sources = sorted({recipe.text_source for recipe in recipes if recipe.text_source})
    text = {source: supplied_vectors(train, source) for source in sources if _width(train.item_text)}
    to_embed = [source for source in sources if source not in text]

    with ExitStack() as stack:
        stage = None
        if to_embed or judged:
            from steadyrec.cluster.asking import Asker
            from steadyrec.prepare.stage import Stage

            asker = stack.enter_context(Asker(llm_options.for_demo() if split.synthetic else llm_options, workspace))
            stage = Stage(asker, split, prepare_options, to_embed, bool(judged))
        started = time.monotonic()
        scores = stored_scores(train, [recipe.causal for recipe in recipes if recipe.causal], workspace, seed, device)
        summary: dict[str, Any] = {"model": None, **Usage().as_json(), "steps": {}}
        summary["score_seconds"] = round(time.monotonic() - started, 2)
        causal = {key: CausalEvidence(each.logits) for key, each in scores.items()}
        if stage:
            shortlists = {key: Shortlist.of(train, scores[key], views) for key, views in judged.items()}
            try:
                found, cost = stage.run(shortlists, seed)
            except BaseException:
                if on_stop:
                    on_stop(asker.usage())
                raise
            text, causal, summary = text | found.text, causal | found.causal, summary | cost
    return Prepared(Evidence(text, causal), summary)


def obstacle(recipe: Recipe, split: Split, llm_options: LLMOptions) -> str | None:
    """Why the evidence for this recipe cannot be had, if it cannot."""
    users, items = split.train.user_text, split.train.item_text
    if recipe.views and recipe.views.edits == "llm":
        if not _has_text(items.profiles, *items.attributes.values()):
            return "its judge needs item text, and the data has none (give it with --items)"
        if not llm_options.enabled:
            return "its judge is an LLM, and --llm is none"
    if recipe.text_source is None:
        return None
    if recipe.text_source == "profiles" and _width(users) not in (0, _width(items)):
        return "the supplied user vectors need item vectors of the same width"
    if _width(items):
        return None
    if recipe.text_source == "profiles" and _has_text(users.profiles, items.profiles):
        return None
    if not _has_text(items.profiles, *items.attributes.values(), split.train.reviews):
        return "it needs item text, and the data has none (give it with --items)"
    if recipe.text_source == "profiles" and not llm_options.enabled:
        return "its profiles are written by an LLM, and --llm is none (the setting text=raw needs no LLM)"
    return None


def reads_supplied_user_text(recipe: Recipe, split: Split) -> bool:
    """Whether the recipe reads user profiles or vectors that came with the data, which may have seen held-out rows."""
    users = split.train.user_text
    return recipe.text_source == "profiles" and (users.profiles is not None or users.vectors is not None)


def _has_text(*columns: pa.Array | None) -> bool:
    return any(
        column is not None and pc.any(pc.match_substring_regex(column, r"[\pL\pN]")).as_py() for column in columns
    )


def _width(text: NodeText) -> int:
    """Of the supplied vectors; 0 if there are none."""
    return 0 if text.vectors is None or np.isnan(text.vectors).any(axis=1).all() else text.vectors.shape[1]
