"""Times whole commands, start-up included.

python benchmarks/commands.py DATA
"""

import argparse
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from timing import median_seconds

from steadyrec.cli.output import print_table


def run(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "steadyrec", *arguments], check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    data = parser.parse_args().data
    with TemporaryDirectory() as model:
        commands = {
            "--help": ["--help"],
            "inspect DATA": ["inspect", data],
            "train DATA --method ease": ["train", data, "--method", "ease", "--out", model],
            "recommend --user ID": ["recommend", "--model", model, "--user", "1"],
        }
        seconds = median_seconds({name: partial(run, *arguments) for name, arguments in commands.items()}, 3)
    print_table(["steadyrec", "seconds"], ([name, f"{each:.2f}"] for name, each in seconds.items()))


if __name__ == "__main__":
    main()
