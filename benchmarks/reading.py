"""Time and peak memory of reading, indexing and splitting a generated CSV log.

python benchmarks/reading.py FOLDER [--rows N ...] [--split KIND ...] [--times seconds|iso]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from timing import in_fresh_process, peak_gigabytes

from steadyrec.cli.output import print_table
from steadyrec.data.load import read_and_split
from steadyrec.data.options import DataOptions


def generated_log(folder: Path, rows: int, times: str = "seconds") -> Path:
    path = folder / f"log-{rows}-{times}.csv"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        in_fresh_process(write_log, path, rows, times)
    return path


def write_log(path: Path, rows: int, times: str) -> None:
    """A shuffled log with text ids, 20 rows to a user, and a long tail of users and of items."""
    random = np.random.default_rng(0)

    def ids(prefix: str, count: int, skew: int) -> pa.Array:
        numbers = pa.array((count * random.random(rows) ** skew).astype(np.int64))
        return pc.binary_join_element_wise(prefix, numbers.cast(pa.string()), "")

    seconds = random.integers(1_600_000_000, 1_700_000_000, rows)
    columns = {
        "user_id": ids("u", rows // 20, skew=2),
        "item_id": ids("i", rows // 100, skew=3),
        "rating": random.choice([1, 2, 3, 4, 5], rows, p=[0.05, 0.1, 0.2, 0.35, 0.3]),
        "timestamp": seconds.astype("datetime64[s]") if times == "iso" else seconds,
    }
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))


def measure(path: Path, kind: str) -> tuple[float, float]:
    """Seconds, and the process's peak memory in GB."""
    start = time.perf_counter()
    read_and_split(path, DataOptions.parse({"split": kind}), None)
    return time.perf_counter() - start, peak_gigabytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the generated logs are kept")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--split", nargs="+", default=["timeline", "temporal", "random"])
    parser.add_argument("--times", choices=["seconds", "iso"], default="seconds")
    arguments = parser.parse_args()

    results = []
    for rows in arguments.rows:
        path = generated_log(arguments.folder, rows, arguments.times)
        for kind in arguments.split:
            seconds, peak = in_fresh_process(measure, path, kind)
            results.append([f"{rows:,}", f"{path.stat().st_size / 1e6:.0f}", kind, f"{seconds:.1f}", f"{peak:.2f}"])
    print_table(["rows", "file MB", "split", "seconds", "peak GB"], results)


if __name__ == "__main__":
    main()
