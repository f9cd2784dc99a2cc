"""Times a training epoch of each method, with PyG's LightGCN beside it in the same run.

python benchmarks/training.py DATA [METHOD ...]
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch_geometric.nn import LightGCN
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

from steadyrec.cli.output import print_table
from steadyrec.data.dataset import TrainingSet
from steadyrec.data.load import load_split
from steadyrec.models.components import Context
from steadyrec.models.devices import resolve_device
from steadyrec.models.evidence import Edits, Inputs, TextVectors
from steadyrec.models.methods import recipe_for
from steadyrec.models.training import Trainer
from steadyrec.ops.sampling import TripleSampler

SETTINGS = {"dimensions": 32, "layers": 3, "batch_size": 4096}
TEXT_WIDTH = 384
PEER = "PyG LightGCN, pre-normalised CSR"

Epoch = Callable[[], float]


def our_epoch(method: str, train: TrainingSet, device: torch.device) -> Epoch:
    generator = np.random.default_rng(0)
    # The time of an epoch does not depend on what the text says, or on which edges were removed.
    text = TextVectors(*(generator.normal(size=(size, TEXT_WIDTH)) for size in train.matrix.shape))
    inputs = Inputs(text, Edits.of(train, np.arange(0, train.matrix.nnz, 100)))
    context = Context(train, inputs, device, generator, SETTINGS["dimensions"])
    trainer = Trainer(context, recipe_for(method, SETTINGS).model)
    return lambda: trainer.run_epoch(1)


def pyg_epoch(train: TrainingSet, device: torch.device) -> Epoch:
    """PyG at its fastest: the matrix normalised once, and our own sampler and fused Adam."""
    nodes = sum(train.matrix.shape)
    edges = to_undirected(torch.tensor(np.stack([train.edge_users, train.edge_items + len(train.users)])).long())
    matrix = to_torch_csr_tensor(*gcn_norm(edges, num_nodes=nodes, add_self_loops=False), size=nodes).to(device)
    model = LightGCN(nodes, SETTINGS["dimensions"], SETTINGS["layers"], normalize=False).to(device)
    optimiser = torch.optim.Adam(model.parameters(), weight_decay=2e-6, fused=True)
    sampler = TripleSampler(train.matrix, np.random.default_rng(0), device)

    def epoch() -> float:
        for batch in sampler.epoch(SETTINGS["batch_size"]):
            triples = batch.send(batch.triples)
            optimiser.zero_grad()
            positive, negative = model(matrix, torch.cat([triples[[0, 1]], triples[[0, 2]]], dim=1)).chunk(2)
            loss = model.recommendation_loss(positive, negative, lambda_reg=0)
            loss.backward()
            optimiser.step()
        return loss.item()

    return epoch


def median_seconds(epochs: dict[str, Epoch], rounds: int) -> dict[str, float]:
    """The contenders take turns, so that a slow moment costs them alike. The first round is a warm-up."""
    seconds: dict[str, list[float]] = {name: [] for name in epochs}
    for _ in range(rounds + 1):
        for name, epoch in epochs.items():
            started = time.perf_counter()
            epoch()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("methods", nargs="*", default=["lightgcn", "sgl", "simgcl", "rlmrec-con", "cllmr", "invgcllm"])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse")

    train, device = load_split(arguments.data).train, resolve_device(None)
    epochs = {PEER: pyg_epoch(train, device)} | {name: our_epoch(name, train, device) for name in arguments.methods}
    seconds = median_seconds(epochs, arguments.rounds)
    print(f"{train.matrix.nnz:,} training edges, {device}, {torch.get_num_threads()} threads, {SETTINGS}")
    print_table(
        ["epoch of", "seconds", "PyG's LightGCN takes"],
        ([name, f"{each:.3f}", f"{seconds[PEER] / each:.1f}x as long"] for name, each in seconds.items()),
    )


if __name__ == "__main__":
    main()
