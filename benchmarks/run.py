"""Runs the speed benchmarks one after another, on each dataset. Each is also a script of its own.

python benchmarks/run.py DATA... [--recbole PYTHON] [--text-data DATA] [--only NAME...]
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import steadyrec

NAMES = "training", "ranking", "limits", "commands", "reading", "scale", "llm", "sweep", "serving"


def runs(name: str, arguments: argparse.Namespace, scratch: str) -> Iterator[list[str]]:
    """The arguments of each run of one benchmark."""
    if name in ("reading", "scale"):
        yield [scratch]
    elif name == "llm":
        yield [arguments.text_data]
    elif name == "serving":
        for data in arguments.data if shutil.which("wrk") else ():
            yield [model := steadyrec.train(data, "lightgcn", out=Path(scratch, Path(data).name))["model"]]
            yield [model, "--items", "1000000"]
    else:
        peer = ["--recbole", arguments.recbole] if arguments.recbole and name in ("training", "ranking") else []
        yield from ([data, *peer] for data in arguments.data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--recbole", metavar="PYTHON", help="the Python of a venv with RecBole 1.2.1")
    parser.add_argument("--text-data", default="demo", help="data with item text, for the LLM's prompts")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for name in arguments.only:
            for own in runs(name, arguments, scratch):
                print(f"\n# {name}.py {' '.join(own)}", flush=True)
                subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *own], check=True)


if __name__ == "__main__":
    main()
