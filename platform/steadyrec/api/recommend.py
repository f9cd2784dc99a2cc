"""Recommend without a server."""

import os
from pathlib import Path
from typing import Any

from steadyrec.errors import InputError
from steadyrec.ranking.queries import Query
from steadyrec.serving.options import ModelChoice
from steadyrec.settings import check_names
from steadyrec.tracking.loading import load, resolve
from steadyrec.workspace import Workspace


def recommend(
    *, all: bool = False, out: str | Path | None = None, home: str | os.PathLike[str] | None = None, **options: Any
) -> dict[str, Any]:
    """Answer one query as `POST /recommend` would, or with `all`, write every user's items to the file `out`.

    The options are `model` or `name`, and the query's fields. Each call loads the model: to ask many times, keep a
    `Recommender` and call its `recommend`.
    """
    check_names(options, ModelChoice, Query)
    choice, query = ModelChoice.pick(options), Query.pick(options)
    if all != (out is not None):
        raise InputError("--all and --out FILE go together.")
    if all and (query.user is not None or query.history or query.similar_to is not None or query.explain):
        raise InputError("--all cannot go with --user, --history, --similar-to or --explain.")
    workspace = Workspace.open(home)
    reference = resolve(choice.model, choice.name, workspace)

    from steadyrec.ranking.answers import answer
    from steadyrec.serving.live import version_of

    version = {"model_version": version_of(reference)}
    if out is None:
        return {**answer(load(reference, workspace), [query])[0], **version}

    from steadyrec.serving.export import check_target, export

    path = check_target(out)
    model = load(reference, workspace)
    return {"out": str(path), "users": len(model.users), "rows": export(model, query, path, workspace), **version}
