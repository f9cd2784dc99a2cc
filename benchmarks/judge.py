"""The judge's AUC before and after LoRA and, on the demo, how often it removes a planted spurious edge.

python benchmarks/judge.py demo
python benchmarks/judge.py DATA --items ITEMS --noun game

Answers and adapters stay in the workspace, so a run that is stopped goes on where it was.
"""

import argparse

from scipy.stats import hypergeom

from steadyrec.cli.output import print_table
from steadyrec.data.demo import spurious_edges
from steadyrec.data.load import load_split
from steadyrec.data.options import DataOptions
from steadyrec.llm.options import DEMO_MODEL, LLMOptions
from steadyrec.models.invgcllm.candidates import candidate_edges
from steadyrec.models.methods import recipe_for
from steadyrec.prepare.evidence import prepare
from steadyrec.prepare.options import PrepareOptions
from steadyrec.workspace import Workspace


def planted_among_removals(train, causal, candidates):
    """Chance is a blind choice from all edges and, for the p-value, from the same candidates."""
    planted, bottom = spurious_edges(train), candidate_edges(train, causal.logits, candidates)[1]
    removed = bottom[causal.spurious[bottom]]
    hits = planted[removed].sum()
    p_value = hypergeom.sf(hits - 1, len(bottom), planted[bottom].sum(), len(removed))
    return f"{hits} of {len(removed)}", planted.mean(), planted[bottom].mean(), f"{p_value:.1g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--items")
    parser.add_argument("--noun")
    parser.add_argument("--llm", default=DEMO_MODEL)
    parser.add_argument("--lora", nargs="+", default=["none", "interactions"])
    parser.add_argument("--lora-examples", type=int)
    parser.add_argument("--calibration-edges", type=int)
    parser.add_argument("--candidates", type=float, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    options = DataOptions(items=given.items, noun=given.noun, seed=given.seed)
    split = load_split(given.data, options)
    recipe, llm = recipe_for("invgcllm", {"candidates": given.candidates}), LLMOptions(llm=given.llm, llm_workers=0)
    rows = []
    for lora in given.lora:
        prepared = prepare(
            split, [recipe], llm, PrepareOptions.pick(vars(given) | {"lora": lora}), Workspace.open(), given.seed
        )
        judge, (causal,) = prepared.summary["judge"], prepared.evidence.causal.values()
        truth = planted_among_removals(split.train, causal, given.candidates) if split.synthetic else ()
        rows.append([lora, judge["edges"], judge["auc"], f"{judge['p_value']:.1g}", judge["trusted"], *truth])
    header = ["LoRA", "edges", "AUC", "p", "trusted", "removals planted", "of all edges", "of candidates", "p"]
    print_table(header[: len(rows[0])], rows)


if __name__ == "__main__":
    main()
