"""The LLM stage alone."""

import os
from typing import Any

from steadyrec.data.load import load_split
from steadyrec.data.options import DataOptions
from steadyrec.errors import InputError
from steadyrec.llm.options import LLMOptions
from steadyrec.prepare.evidence import obstacle, prepare
from steadyrec.prepare.options import PrepareOptions
from steadyrec.settings import check_names
from steadyrec.sweeping.space import say_left_out
from steadyrec.sweeping.space_file import load_space
from steadyrec.workspace import Workspace


def prepare_evidence(
    data: Any = "demo",
    space: str | os.PathLike[str] | None = None,
    *,
    home: str | os.PathLike[str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Compute and store all that a space's trials need, so that a sweep with the same options asks the LLM nothing.

    `options` are those of the command, such as `llm="Qwen/Qwen3-8B"` or `lora="none"`.
    """
    check_names(options, DataOptions, LLMOptions, PrepareOptions)
    data_options, llm, preparation = DataOptions.pick(options), LLMOptions.pick(options), PrepareOptions.pick(options)
    whole = load_space(space or ("demo" if isinstance(data, str) and data == "demo" else "default"))
    workspace = Workspace.open(home)
    workspace.check_writable()
    split = load_split(data, data_options, workspace)

    possible, left_out = whole.narrowed(lambda recipe: obstacle(recipe, split, llm) or recipe.obstacle(split.train))
    say_left_out(left_out)
    recipes = [recipe for recipe in possible.evidence_recipes() if recipe.text_source or recipe.causal]
    if not recipes:
        raise InputError(f"No method of the space {whole.name!r} that can run here needs anything prepared.")
    prepared = prepare(split, recipes, llm, preparation, workspace, data_options.seed)
    return {
        "data": split.name,
        "synthetic": split.synthetic,
        "space": whole.name,
        "left_out": left_out,
        "llm": prepared.summary,
        "home": workspace.location,
    }
