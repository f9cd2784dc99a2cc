"""Whether any reading of InvGCLLM's edits helps: validation NDCG@20 over three seeds, with no LLM and no test rows.

python benchmarks/edits.py DATA [--core N]
"""

import argparse

import numpy as np

from steadyrec.cli.output import print_table
from steadyrec.data.load import load_split
from steadyrec.data.options import DataOptions
from steadyrec.llm.options import LLMOptions
from steadyrec.models.fitting import fit
from steadyrec.models.methods import recipe_for
from steadyrec.prepare.evidence import prepare
from steadyrec.prepare.options import PrepareOptions
from steadyrec.workspace import Workspace

_MANY = {"edits": "score", "candidates": 0.05}
READINGS = {
    "no edits": {"edits": "none"},
    "the lowest 5% removed": _MANY,
    "a random 5% removed": _MANY | {"edits": "random"},
    "the lowest 5%, ranking from the causal view": _MANY | {"rank_from": "causal"},
    "the lowest 5%, every node with a self-negative": _MANY | {"self_negative": "all"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--core", type=int)
    arguments = parser.parse_args()
    split = load_split(arguments.data, DataOptions(core=arguments.core))
    recipes = {name: recipe_for("invgcllm", settings) for name, settings in READINGS.items()}
    evidence = prepare(split, recipes.values(), LLMOptions(llm="none"), PrepareOptions(), Workspace.open()).evidence
    rows = []
    for name, recipe in recipes.items():
        fits = (fit(recipe, split.train, split.validation, evidence, seed=seed) for seed in range(3))
        scores = [each.validation["ndcg@20"] for each in fits]
        rows.append([name, float(np.mean(scores)), float(np.std(scores, ddof=1))])
    print_table(["reading", "mean", "deviation"], rows)


if __name__ == "__main__":
    main()
