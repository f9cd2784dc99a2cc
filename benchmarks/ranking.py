"""Times full-ranking evaluation beside RecBole, and every user's top k beside implicit.

python benchmarks/ranking.py DATA [--recbole PYTHON]
"""

import argparse
from importlib.util import find_spec

import numpy as np
import torch
from recbole_peer import recbole_seconds
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits
from timing import median_seconds
from training import SETTINGS

from steadyrec.cli.output import print_table
from steadyrec.data.load import load_split
from steadyrec.models.fitting import fit
from steadyrec.models.methods import recipe_for
from steadyrec.ranking.evaluation import evaluate
from steadyrec.ranking.recommender import Recommender

K = 10
ROUNDS = 7


def implicit_top_k(model: Recommender, blas_threads: int):
    from implicit.cpu.als import AlternatingLeastSquares

    [part], seen = model.parts, csr_matrix(model.seen)
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(num_threads=torch.get_num_threads())
    peer.user_factors, peer.item_factors = part.user_vectors.numpy(), part.item_vectors.numpy()

    def top_k() -> np.ndarray:
        with threadpool_limits(blas_threads, "blas"):
            return peer.recommend(np.arange(len(model.users)), seen, N=K)[0]

    return top_k


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--recbole", metavar="PYTHON", help="the Python of a venv with RecBole 1.2.1")
    arguments = parser.parse_args()

    split = load_split(arguments.data)
    model = fit(recipe_for("lightgcn", SETTINGS | {"epochs": 8}), split.train, split.validation).recommender
    works = {
        "evaluation": lambda: evaluate(model, split.validation).means,
        "top-k": lambda: model.top_k(np.arange(len(model.users)), K, hidden=model.seen)[0],
    }
    # implicit is timed with its BLAS on one thread, as it advises, and on all. The faster counts.
    threads = {1, torch.get_num_threads()} if find_spec("implicit") else set()
    peers = {count: implicit_top_k(model, count) for count in threads}
    assert all((peer() == works["top-k"]()).mean() > 0.99 for peer in peers.values())
    seconds = median_seconds(works, ROUNDS) | median_seconds(peers, ROUNDS)

    rivals = {"top-k": ("implicit", min(seconds[count] for count in threads))} if threads else {}
    if arguments.recbole:
        measured = recbole_seconds(arguments.recbole, split, SETTINGS, ["evaluation"])
        rivals["evaluation"] = "RecBole", measured["evaluation"]
    rows = [[work, f"{seconds[work]:.3f}"] for work in works]
    for row in rows:
        if row[0] in rivals:
            peer, taken = rivals[row[0]]
            row += [peer, f"{taken:.3f}", f"{taken / seconds[row[0]]:.1f}"]
    print("{:,} users x {:,} items".format(*split.train.matrix.shape))
    print_table(["work", "seconds", "peer", "its seconds", "times ours"], rows)


if __name__ == "__main__":
    main()
