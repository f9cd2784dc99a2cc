"""Times a training epoch of each method, and InvGCLLM's stage 1, beside their peers in the same run.

python benchmarks/training.py DATA [WORK ...] [--recbole PYTHON]
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from recbole_peer import recbole_seconds
from timing import median_seconds
from torch_geometric.nn import LightGCN
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

from steadyrec.cli.output import print_table
from steadyrec.data.dataset import TrainingSet
from steadyrec.data.load import load_split
from steadyrec.models.components import Context
from steadyrec.models.devices import resolve_device
from steadyrec.models.evidence import Edits, Inputs, TextVectors
from steadyrec.models.invgcllm.scores import CausalScoreSettings, InvariantGenerator, causal_scores
from steadyrec.models.methods import recipe_for
from steadyrec.models.training import Trainer
from steadyrec.ops.sampling import TripleSampler

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from plain_methods import PlainMethods

SETTINGS = {"dimensions": 32, "layers": 3, "batch_size": 4096}
TEXT_WIDTH = 384
AS_PUBLISHED = {"contrast_size": 4096, "contrast_with": "all"}
# Each work's method and settings, and its peers.
WORKS = {
    "lightgcn": ("lightgcn", {}, ["PyG", "RecBole LightGCN"]),
    "sgl": ("sgl", {}, ["RecBole SGL"]),
    "sgl-all": ("sgl", AS_PUBLISHED, ["RecBole SGL"]),
    **{name: (name, {}, ["plain"]) for name in ("simgcl", "rlmrec-con", "cllmr", "invgcllm")},
    "simgcl-all": ("simgcl", AS_PUBLISHED, ["plain"]),
    "stage-1": (None, {}, ["plain"]),
}

Work = Callable[[], object]


def context_of(train: TrainingSet, device: torch.device) -> Context:
    generator = np.random.default_rng(0)
    # The time of an epoch does not depend on what the text says, or on which edges were removed.
    text = TextVectors(*(generator.normal(size=(size, TEXT_WIDTH)) for size in train.matrix.shape))
    inputs = Inputs(text, Edits.of(train, np.arange(0, train.matrix.nnz, 100)))
    return Context(train, inputs, device, generator, SETTINGS["dimensions"])


def epoch(method: str, settings: dict, context: Context, plain: bool = False) -> Work:
    """The plain version has the same sampler, optimiser and settings. Only the loss is computed differently."""
    model = recipe_for(method, SETTINGS | settings).model
    trainer = Trainer(context, model)
    if plain:
        loss = getattr(PlainMethods(context), method.replace("-", "_"))
        trainer.network.forward = lambda batch: loss(trainer.network, batch)
    return lambda: trainer.run_epoch(1)


def stage_one(context: Context, plain: bool = False) -> Work:
    literal = PlainMethods(context)

    def ours() -> object:
        return causal_scores(context.train, CausalScoreSettings(), device=context.device)

    def plainly() -> object:
        with patch.object(InvariantGenerator, "objective", lambda self, batch: literal.invariance(self, batch)):
            return ours()

    return plainly if plain else ours


def pyg_epoch(train: TrainingSet, device: torch.device) -> Work:
    """PyG at its fastest: the matrix normalised once, our own sampler, and fused Adam."""
    nodes = sum(train.matrix.shape)
    edges = to_undirected(torch.tensor(np.stack([train.edge_users, train.edge_items + len(train.users)])).long())
    matrix = to_torch_csr_tensor(*gcn_norm(edges, num_nodes=nodes, add_self_loops=False), size=nodes).to(device)
    model = LightGCN(nodes, SETTINGS["dimensions"], SETTINGS["layers"], normalize=False).to(device)
    optimiser = torch.optim.Adam(model.parameters(), weight_decay=2e-6, fused=True)
    sampler = TripleSampler(train.matrix, np.random.default_rng(0), device)

    def run() -> float:
        for batch in sampler.epoch(SETTINGS["batch_size"]):
            triples = batch.send(batch.triples)
            optimiser.zero_grad()
            positive, negative = model(matrix, torch.cat([triples[[0, 1]], triples[[0, 2]]], dim=1)).chunk(2)
            loss = model.recommendation_loss(positive, negative, lambda_reg=0)
            loss.backward()
            optimiser.step()
        return loss.item()

    return run


def contenders(name: str, context: Context) -> dict[str, Work]:
    method, settings, peers = WORKS[name]
    sides = {"steadyrec": False} | ({"plain": True} if "plain" in peers else {})
    found = {
        side: epoch(method, settings, context, plain) if method else stage_one(context, plain)
        for side, plain in sides.items()
    }
    return found | ({"PyG": pyg_epoch(context.train, context.device)} if "PyG" in peers else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("works", nargs="*", default=list(WORKS), help=f"any of {', '.join(WORKS)}")
    parser.add_argument("--recbole", metavar="PYTHON", help="the Python of a venv with RecBole 1.2.1")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse")

    split, device = load_split(arguments.data), resolve_device(None)
    context, rows, recbole = context_of(split.train, device), [], {}
    if arguments.recbole:
        tasks = {peer.split()[1] for name in arguments.works for peer in WORKS[name][2] if "RecBole" in peer}
        measured = recbole_seconds(arguments.recbole, split, SETTINGS, sorted(tasks))
        recbole = {f"RecBole {task}": seconds for task, seconds in measured.items()}
    for name in arguments.works:
        rounds = {"lightgcn": 15, "sgl-all": 3, "simgcl-all": 1, "stage-1": 1}.get(name, 5)
        seconds = median_seconds(contenders(name, context), rounds) | recbole
        ours, peers = seconds["steadyrec"], [peer for peer in WORKS[name][2] if peer in seconds]
        compared = [[peer, f"{seconds[peer]:.3f}", f"{seconds[peer] / ours:.1f}"] for peer in peers]
        rows += [[name, f"{ours:.3f}", *each] for each in compared or [[]]]
    print(f"{split.train.matrix.nnz:,} training edges, {device}, {torch.get_num_threads()} threads, {SETTINGS}")
    print_table(["work", "seconds", "peer", "its seconds", "times ours"], rows)


if __name__ == "__main__":
    main()
