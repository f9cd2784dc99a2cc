"""Measures how much of the CPU time that a sweep's search reserves goes to training and evaluation.

python benchmarks/sweep.py DATA [--space NAME|FILE] [--trials N]

By default the trials are a few seconds each, which is the hard case: overhead is paid for each trial.
"""

import argparse
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import steadyrec
from steadyrec.cli.output import print_table
from steadyrec.cluster.resources import capacity
from steadyrec.reporting.results import RESULTS_FILE, SweepResults
from steadyrec.workspace import Workspace

SHORT_TRIALS = """
methods:
  lightgcn:
    epochs: 12
    layers: [1, 2, 3]
    learning_rate: {low: 0.003, high: 0.05, log: true}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--space")
    parser.add_argument("--trials", type=int, default=40)
    arguments = parser.parse_args()
    with TemporaryDirectory() as home:
        short = Path(home, "short.yaml")
        short.write_text(SHORT_TRIALS)
        options = {"trials": arguments.trials, "seeds": 1, "llm": "none", "home": home}
        result = steadyrec.sweep(arguments.data, arguments.space or short, **options)
        trials = SweepResults.read(Workspace.open(result["folder"]), RESULTS_FILE).trials

    slots, seconds = capacity().concurrent_trials(), [trial.seconds for trial in trials]
    reserved = slots * result["seconds"]["search"]  # from asking for the first worker to freeing the last
    rows = [
        ("trials", len(trials)),
        ("at a time", slots),
        ("median trial, s", f"{statistics.median(seconds):.1f}"),
        ("reserved, CPU s", f"{reserved:.0f}"),
        ("training and evaluation, CPU s", f"{sum(seconds):.0f}"),
        ("share", f"{sum(seconds) / reserved:.1%}"),
        *((f"{stage}, s", f"{spent:.0f}") for stage, spent in result["seconds"].items()),
    ]
    print_table(["measure", "value"], rows)


if __name__ == "__main__":
    main()
