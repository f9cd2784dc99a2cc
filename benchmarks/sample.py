"""Writes all the rows of a seeded sample of a log's users, as a CSV file.

python benchmarks/sample.py DATA OUT.csv [--users 2000]
"""

import argparse

import numpy as np
import pyarrow.compute as pc
from pyarrow import csv

from steadyrec.data.files import Source
from steadyrec.data.options import DataOptions
from steadyrec.data.reading import read_source
from steadyrec.data.rows import TRAIN


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("out")
    parser.add_argument("--users", type=int, default=2000)
    arguments = parser.parse_args()
    rows = read_source(Source.at(arguments.data), DataOptions()).parts[TRAIN]
    users = pc.unique(rows["user"]).sort()
    chosen = users.take(np.random.default_rng(0).permutation(len(users))[: arguments.users])
    csv.write_csv(rows.filter(pc.is_in(rows["user"], chosen)), arguments.out)


if __name__ == "__main__":
    main()
