"""RecBole's side of the benchmarks. It needs old libraries, so this file runs under the Python of its own venv.

RECBOLE_PYTHON benchmarks/recbole_peer.py TASK, in a folder that `recbole_seconds` has filled.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

_ROUNDS = {"LightGCN": 3, "SGL": 1, "evaluation": 5}


def recbole_seconds(python, split, settings, tasks):
    """Called from steadyrec's venv: the median seconds of each task, on the same rows."""
    with TemporaryDirectory() as folder:
        Path(folder, "log").mkdir()
        parts = {"train": split.train.matrix, "valid": split.validation.relevant, "test": split.validation.relevant}
        for name, matrix in parts.items():
            rows = (f"{user}\t{item}\n" for user, item in zip(*matrix.nonzero(), strict=True))
            Path(folder, "log", f"log.{name}.inter").write_text("user_id:token\titem_id:token\n" + "".join(rows))
        request = json.dumps({"settings": settings, "tasks": tasks, "items": len(split.train.items)})
        command = [Path(python).absolute(), "-W", "ignore", Path(__file__).absolute()]
        reply = subprocess.run(command, cwd=folder, input=request, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(reply.stdout.splitlines()[-1])


def measure(task, settings, items):
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.trainer import Trainer
    from recbole.utils import get_model

    name = "LightGCN" if task == "evaluation" else task
    options = {
        "data_path": ".",
        "benchmark_filename": ["train", "valid", "test"],
        "embedding_size": settings["dimensions"],
        "n_layers": settings["layers"],
        "train_batch_size": settings["batch_size"],
        "drop_ratio": 0.5,
        "eval_batch_size": 256 * items,  # Its default ranks one user at a time.
        "metrics": ["Recall", "NDCG", "Precision", "Hit", "MRR"],
        "topk": [10, 20, 30, 50],
    }
    config = Config(name, "log", config_dict=options)
    train, validation, _ = data_preparation(config, create_dataset(config))
    trainer = Trainer(config, get_model(name)(config, train.dataset).to(config["device"]))
    seconds = []
    for _ in range(_ROUNDS[task]):
        started = time.perf_counter()
        if task == "evaluation":
            trainer.evaluate(validation, load_best_model=False)
        else:
            trainer._train_epoch(train, 0)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    print(json.dumps({task: measure(task, asked["settings"], asked["items"]) for task in asked["tasks"]}))
