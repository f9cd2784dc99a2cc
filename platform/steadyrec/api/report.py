"""Drawing the report of a finished sweep."""

import os
from typing import Any

from steadyrec.errors import InputError
from steadyrec.reporting.finding import find_sweep
from steadyrec.workspace import Workspace


def report(
    sweep: str | None = None,
    *,
    name: str | None = None,
    out: str | os.PathLike[str] | None = None,
    home: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Write the report and leaderboard files of a sweep: the latest, unless its id or its data's name is given.

    They go to the folder `out`, or else to the sweep's own.
    """
    results, folder = find_sweep(Workspace.open(home), sweep, name)
    if out is not None and os.fspath(out).endswith(".html"):
        raise InputError(f"--out is a folder for the report's four files, not a page such as {out}.")
    from steadyrec.reporting.leaderboard import leaderboard
    from steadyrec.reporting.page import write_report

    folder = folder if out is None else Workspace.open(out)
    written = write_report(results, folder)
    header, rows = leaderboard(results)
    return {
        "sweep": results.id,
        "report": written.location,
        "files": [(folder / each).location for each in written.files],
        "champion": results.champion,
        "verdict": results.verdict.model_dump(),
        "leaderboard": [dict(zip(header, row, strict=True)) for row in rows],
    }
