"""Finding a finished sweep in a workspace."""

from steadyrec.errors import InputError, unknown_name
from steadyrec.reporting.results import RESULTS_FILE, SweepResults
from steadyrec.workspace import Workspace


def find_sweep(workspace: Workspace, sweep: str | None, name: str | None) -> tuple[SweepResults, Workspace]:
    """The results and folder of the sweep whose id starts with `sweep`, or else of the latest, of the data `name`."""
    sweeps = workspace / "sweeps"
    ids = [each for each in sweeps.names() if (sweeps / each).exists(RESULTS_FILE)]
    if not ids:
        raise InputError(f"No sweep has finished in {workspace.location}. Run `steadyrec sweep`.")
    chosen = [each for each in ids if each.startswith(sweep or "")]
    if sweep and len(chosen) != 1:
        raise unknown_name("sweep", sweep, chosen or ids)

    def written(each: str) -> int:
        filesystem, root = (sweeps / each).storage
        return filesystem.get_file_info(f"{root}/{RESULTS_FILE}").mtime_ns

    names = set()
    # Newest first, so that old sweeps, however many, are not read.
    for each in sorted(chosen, key=written, reverse=True):
        results = SweepResults.read(sweeps / each, RESULTS_FILE)
        if name in (None, results.data.name):
            return results, sweeps / each
        names.add(results.data.name)
    raise unknown_name("dataset", name, names)
