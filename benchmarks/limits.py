"""How close each hot path comes to the CPU's arithmetic or bandwidth, both measured in the same run.

python benchmarks/limits.py DATA
"""

import argparse
from functools import partial
from timeit import timeit

import torch
from timing import median_seconds
from training import SETTINGS, context_of

from steadyrec.cli.output import print_table
from steadyrec.data.load import load_split
from steadyrec.models.devices import keep_freed_memory
from steadyrec.ops.contrast import mean_log_partition
from steadyrec.ops.topk import masked_top_k

ROUNDS = 15
REPEATS = 10  # so that the caches are as warm as in training
ANCHORS = 1024
RANKED_USERS = 224


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    context = context_of(load_split(parser.parse_args().data).train, torch.device("cpu"))
    keep_freed_memory()
    graph, table, square = context.training_graph(), context.new_table().detach(), torch.randn(1000, 1000)
    copy, items, layers, width = table.clone(), table[context.user_count :], SETTINGS["layers"], table.shape[1]
    anchors, users = torch.randn(ANCHORS, width), torch.randn(RANKED_USERS, width)
    scores = users @ items.T
    # Each path's work, and its operations or bytes. The first of each kind is the limit for the others.
    kinds = {
        "GFLOP/s": {
            "a large matrix product": (lambda: square @ square, 2 * len(square) ** 3),
            "the softmax, in a batch": (lambda: mean_log_partition(anchors, anchors), 6 * ANCHORS * anchors.numel()),
            "the softmax, against all items": (lambda: mean_log_partition(anchors, items), 6 * ANCHORS * items.numel()),
            "ranking's product": (lambda: users @ items.T, 2 * width * scores.numel()),
        },
        "GB/s": {
            "copying the vectors": (lambda: copy.copy_(table), 2 * table.nbytes),
            "propagation": (lambda: graph.propagate(table, layers), layers * len(graph.edges) * table[0].nbytes),
            "ranking's selection": (lambda: masked_top_k(scores, 50, bulk=True), 2 * scores.nbytes),
        },
    }
    rows = []
    for unit, paths in kinds.items():
        seconds = median_seconds(
            {name: partial(timeit, work, number=REPEATS) for name, (work, _) in paths.items()}, ROUNDS
        )
        rates = {name: REPEATS * size / seconds[name] / 1e9 for name, (_, size) in paths.items()}
        limit = next(iter(rates.values()))
        rows += [[name, f"{rate:.0f} {unit}", f"{rate / limit:.0%}"] for name, rate in rates.items()]
    print_table(["path", "runs at", "of the limit"], rows)


if __name__ == "__main__":
    main()
