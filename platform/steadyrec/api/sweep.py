"""The main job."""

import os
import time
from typing import Any

from steadyrec.data.load import load_split
from steadyrec.data.options import DataOptions
from steadyrec.errors import without_password
from steadyrec.llm.options import LLMOptions
from steadyrec.prepare.options import PrepareOptions
from steadyrec.ranking.evaluation import affordable
from steadyrec.reporting.leaderboard import leaderboard
from steadyrec.settings import check_names
from steadyrec.sweeping.options import SweepOptions
from steadyrec.sweeping.space_file import load_space
from steadyrec.sweeping.sweep import Sweep
from steadyrec.tracking.registry import check_name
from steadyrec.tracking.store import Store
from steadyrec.workspace import Workspace


def sweep(
    data: Any = "demo",
    space: str | os.PathLike[str] | None = None,
    *,
    home: str | os.PathLike[str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Search a space of methods, compare the finalists, and publish the best. Calling it again resumes or extends it.

    `space` is a built-in space's name or a YAML file. `options` are those of the command, such as `trials=20`.
    """
    started = time.time()
    check_names(options, SweepOptions, DataOptions, LLMOptions, PrepareOptions)
    own, data_options = SweepOptions.pick(options), DataOptions.pick(options)
    llm, preparation, workspace = LLMOptions.pick(options), PrepareOptions.pick(options), Workspace.open(home)
    search_space = load_space(space or ("demo" if isinstance(data, str) and data == "demo" else "default"))
    workspace.check_writable()
    store = Store.open(workspace)
    split = affordable(load_split(data, data_options, workspace))
    check_name(split.name)

    job = Sweep(split, search_space, own, llm, preparation, workspace, data_options.seed)
    outcome = job.run(started)
    results, published = outcome.results, outcome.published
    champion = results.finalist(results.champion)
    header, rows = leaderboard(results)
    return {
        "sweep": results.id,
        "data": results.data.model_dump(),
        "trials": len(results.trials),
        "champion": {"method": champion.name, "settings": champion.values}
        | champion.model_dump(include={"members", "choices", "validation", "test", "intervals"}),
        "verdict": results.verdict.model_dump(),
        "leaderboard": {"header": header, "rows": rows},
        "left_out": results.left_out,
        "notes": results.notes,
        "llm": results.llm,
        "seconds": outcome.seconds,
        "name": published.name,
        "version": published.version,
        "alias": published.alias,
        "published": published.sentence,
        "model_uri": published.uri,
        "tracking_uri": without_password(store.uri),
        "run_id": outcome.run_id,
        "report": outcome.report,
        "folder": job.folder.location,
        "home": workspace.location,
    }
