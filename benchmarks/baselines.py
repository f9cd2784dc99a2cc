"""The linear models, their correction and their blend, on validation.

python benchmarks/baselines.py accuracy|exactness DATA [--split KIND]
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from scipy.linalg import inv
from scipy.sparse import csr_array

from steadyrec.data.dataset import HeldOut, TrainingSet
from steadyrec.data.load import load_split
from steadyrec.data.options import DataOptions
from steadyrec.models.blend import blend, choose_blend
from steadyrec.models.correction import choose_correction, corrected
from steadyrec.models.evidence import Inputs
from steadyrec.models.linear.ease import EASESettings
from steadyrec.models.linear.table import LINEAR_MODELS
from steadyrec.ranking.evaluation import selection_score
from steadyrec.ranking.parts import NeighbourPart
from steadyrec.ranking.recommender import Recommender


def accuracy(train: TrainingSet, validation: HeldOut) -> None:
    """Choices are made on one half of the validation users, and scored on the other."""
    half = np.random.default_rng(0).random(len(train.users)) < 0.5
    choosing, scoring = (replace(validation, counts=validation.counts * mask) for mask in (half, ~half))
    members = []
    print("| model | NDCG@20 | corrected | choice | CPU s to solve | to choose |\n|---|---|---|---|---|---|")
    for name in "popularity", "ease", "ease-normalised", "gfcf":
        started = time.process_time()
        model = Recommender.of(train, LINEAR_MODELS[name]().solve(train, Inputs()))
        solved = time.process_time()
        choice = choose_correction(model, choosing, times=train.times)
        seconds = f"{solved - started:.1f} | {time.process_time() - solved:.1f}"
        members.append(corrected(model, choice, train.times))
        before, after = (selection_score(each, scoring) for each in (model, members[-1]))
        print(f"| {name} | {before:.4f} | {after:.4f} | {choice} | {seconds} |", flush=True)
    started = time.process_time()
    weights = choose_blend(members, choosing)
    seconds = f"{time.process_time() - started:.1f}"
    score = selection_score(blend(members, weights), scoring)
    print(f"| blend | | {score:.4f} | {np.round(weights, 2).tolist()} | | {seconds} |")


def exactness(train: TrainingSet, validation: HeldOut) -> None:
    """EASE as solved and pruned here, against the dense formula."""
    print("| EASE | NDCG@20 | CPU s | weights |\n|---|---|---|---|")
    for neighbours in 50, 250, 1000, None:
        started = time.process_time()
        parts = EASESettings(neighbours=neighbours).solve(train, Inputs()) if neighbours else [dense_ease(train)]
        seconds, score = time.process_time() - started, selection_score(Recommender.of(train, parts), validation)
        print(f"| {neighbours or 'dense'} | {score:.4f} | {seconds:.1f} | {parts[0].matrix.nnz:,} |", flush=True)


def dense_ease(train: TrainingSet) -> NeighbourPart:
    gram = (train.matrix.T @ train.matrix).toarray()
    gram[np.diag_indices_from(gram)] += EASESettings().ridge
    weights = inv(gram, overwrite_a=True)
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return NeighbourPart(matrix=csr_array(weights))


if __name__ == "__main__":
    tables = {"accuracy": accuracy, "exactness": exactness}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("data")
    parser.add_argument("--split")
    arguments = parser.parse_args()
    split = load_split(arguments.data, DataOptions(split=arguments.split))
    tables[arguments.table](split.train, split.validation)
