"""How well a history alone ranks for users whom the model never trained on.

python benchmarks/serving_fold_in.py DATA [--methods lightgcn ease]

A fifth of the users are removed from training. Each then sends their training items as `history`, and is scored on
their test items.
"""

import argparse

import numpy as np

from steadyrec.cli.output import print_table
from steadyrec.data.dataset import HeldOut, Split, TrainingSet
from steadyrec.data.load import load_split
from steadyrec.data.vocabulary import Vocabulary
from steadyrec.models.fitting import fit
from steadyrec.models.methods import recipe_for
from steadyrec.ops.topk import NO_ITEM
from steadyrec.ranking.answers import answer
from steadyrec.ranking.metrics import accuracy, find_hits
from steadyrec.ranking.queries import Query
from steadyrec.ranking.recommender import Recommender

K = 20


def only(users: np.ndarray, split: Split) -> tuple[TrainingSet, HeldOut]:
    train, validation = split.train, split.validation
    items = np.unique(train.matrix[users].indices)
    matrix, relevant, hidden = (
        each[users][:, items] for each in (train.matrix, validation.relevant, validation.hidden)
    )
    ids = Vocabulary(train.users.ids.take(users)), Vocabulary(train.items.ids.take(items))
    return TrainingSet(*ids, matrix.sorted_indices()), HeldOut(relevant, validation.counts[users], hidden)


def scores(model: Recommender, users: np.ndarray, split: Split, with_history: bool) -> dict[str, np.ndarray]:
    train, test = split.final_train, split.test
    queries = []
    for user in users:
        history, hidden = (
            train.items.ids.take(each[[user]].indices).to_pylist() for each in (train.matrix, test.hidden)
        )
        queries.append(Query(history=history if with_history else None, deny=hidden, k=K))
    top = np.full((len(users), K), NO_ITEM)
    for row, result in zip(top, answer(model, queries), strict=True):
        row[: len(result["items"])] = train.items.numbers([item["id"] for item in result["items"]])
    return accuracy(find_hits(top, test.relevant[users]), test.counts[users], [K])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--methods", nargs="+", default=["lightgcn", "ease"])
    arguments = parser.parse_args()
    split = load_split(arguments.data)
    is_new = np.random.default_rng(0).random(len(split.train.users)) < 0.2
    new = split.final_train.users.numbers(split.train.users.ids.filter(is_new).to_pylist())
    new = new[split.test.counts[new] > 0]
    train, validation = only(np.flatnonzero(~is_new), split)

    models = {method: fit(recipe_for(method, {}), train, validation).recommender for method in arguments.methods}
    results = {f"{method}, folded in": scores(model, new, split, True) for method, model in models.items()}
    results["popular items"] = scores(models[arguments.methods[0]], new, split, False)
    metrics = [f"recall@{K}", f"ndcg@{K}"]
    print(f"{len(new):,} new users; mean ± two standard errors. {split.protocol}")
    print_table(
        ["answer", *metrics],
        (
            [
                name,
                *(f"{each[metric].mean():.4f} ± {2 * each[metric].std() / len(new) ** 0.5:.4f}" for metric in metrics),
            ]
            for name, each in results.items()
        ),
    )


if __name__ == "__main__":
    main()
