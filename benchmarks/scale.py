"""Time and peak memory of each step of a LightGCN trial, on generated logs of growing size.

python benchmarks/scale.py FOLDER [--rows N ...]
"""

import argparse
import time
from pathlib import Path

from reading import generated_log
from timing import in_fresh_process, peak_gigabytes

from steadyrec.cli.output import print_table


def measure(path: Path) -> dict[str, str]:
    from steadyrec.data.load import load_split
    from steadyrec.data.options import DataOptions
    from steadyrec.models.fitting import fit
    from steadyrec.models.methods import recipe_for
    from steadyrec.ranking.evaluation import affordable

    started = time.perf_counter()
    split = affordable(load_split(path, DataOptions.parse({"min_rating": "none"})))
    read = time.perf_counter()
    fitted = fit(recipe_for("lightgcn", {"epochs": 2}), split.train, split.validation)
    trained, epochs = time.perf_counter(), 2 * fitted.seconds_per_epoch
    return {
        "users x items": "{:,} x {:,}".format(*split.train.matrix.shape),
        "training rows": f"{split.train.matrix.nnz:,}",
        "read and split, s": f"{read - started:.1f}",
        "epoch, s": f"{fitted.seconds_per_epoch:.2f}",
        "check on validation, s": f"{fitted.curve[-1]['seconds'] - epochs:.2f}",
        "set-up, history map and final score, s": f"{trained - read - fitted.curve[-1]['seconds']:.1f}",
        "peak memory, GB": f"{peak_gigabytes():.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the generated logs are kept")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    arguments = parser.parse_args()
    columns = [in_fresh_process(measure, generated_log(arguments.folder, rows)) for rows in arguments.rows]
    header = ["rows", *(f"{rows:,}" for rows in arguments.rows)]
    print_table(header, ([step, *(column[step] for column in columns)] for step in columns[0]))


if __name__ == "__main__":
    main()
