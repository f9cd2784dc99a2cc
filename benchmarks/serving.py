"""Requests a second and latency: the endpoint against a plain FastAPI deployment on default Ray Serve.

python benchmarks/serving.py MODEL... [--items 1000000]
"""

import argparse
import logging
import os
import sys
import time
from contextlib import redirect_stdout
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import torch
from fastapi import FastAPI
from pydantic import BaseModel
from ray import serve
from scipy.sparse import csr_array
from serving_load import CONNECTIONS, require_wrk, wrk

from steadyrec.cli.output import print_table
from steadyrec.cluster.runtime import connect
from steadyrec.data.vocabulary import Vocabulary
from steadyrec.ranking.parts import VectorPart
from steadyrec.ranking.recommender import Recommender
from steadyrec.serving.network import free_port
from steadyrec.serving.server import running
from steadyrec.tracking.loading import load, resolve
from steadyrec.workspace import Workspace

HOST = "127.0.0.1"


class Body(BaseModel):
    user: str
    k: int = 10


class Plain:
    """What Ray Serve's tutorial would have one write, around the same scoring code."""

    def __init__(self, folder: str) -> None:
        self.model = Recommender.load(folder)

    def __serve_build_asgi_app__(self) -> FastAPI:
        app = FastAPI()

        @app.post("/recommend")
        async def recommend(body: Body):
            return self.model.recommend(body.user, k=body.k)

        return app


def enlarged(model: Recommender, items: int) -> Recommender:
    """A vector model with synthetic items added. Half of each one's variance is a real item's, and half is noise."""
    [part] = model.parts
    assert isinstance(part, VectorPart), "--items needs a model of one vector part"
    random, real = np.random.default_rng(0), part.item_vectors.numpy()
    added, centre = items - len(real), real.mean(0)
    noise = random.standard_normal((added, real.shape[1]), np.float32) @ np.linalg.cholesky(np.cov(real.T)).T.astype(
        "f"
    )
    vectors = centre + (real[random.integers(len(real), size=added)] - centre + noise) * 0.5**0.5

    def widened(matrix: csr_array) -> csr_array:
        return csr_array((matrix.data, matrix.indices, matrix.indptr), shape=(matrix.shape[0], items))

    part = VectorPart(user_vectors=part.user_vectors, item_vectors=torch.from_numpy(np.concatenate([real, vectors])))
    ids = Vocabulary(pa.array([f"item-{number}" for number in range(items)]))
    return replace(
        model, items=ids, history=widened(model.history), seen=widened(model.seen), parts=(part,), titles=None
    )


def measure(url: str, model: Recommender, seconds: int, connections: int = CONNECTIONS) -> dict[str, float]:
    for duration in (1, seconds):  # The first run warms up.
        with wrk(url, model, connections) as figures:
            time.sleep(duration)
    return figures


def compare(model: Recommender, workspace: Workspace, seconds: int, exact_too: bool) -> dict[str, dict[str, float]]:
    folder, port = (workspace / "model").location, free_port(HOST, 0)
    model.save(folder)
    serve.start(http_options={"host": HOST, "port": port})
    serve.run(serve.deployment(serve.ingress()(Plain)).bind(folder))
    results = {"plain FastAPI, default Serve": measure(f"http://{HOST}:{port}", model, seconds)}
    serve.shutdown()
    for exact in (False, True)[: 1 + exact_too]:
        options = {"model": folder, "max_replicas": 1, "exact": exact}
        with running(HOST, free_port(HOST, 0), workspace, options) as server:
            recall = server.describe()["index_recall"]
            name = "steadyrec, " + ("exact" if recall is None else f"index with recall@10 {recall:.3f}")
            results[name] = measure(server.url, model, seconds)
            results[f"{name}, 1 connection"] = measure(server.url, model, 1, connections=1)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="saved models' folders, or URIs such as models:/NAME@champion")
    parser.add_argument("--items", type=int, help="enlarge each model's catalogue to this many items")
    parser.add_argument("--seconds", type=int, default=8, help="the length of each run of wrk")
    arguments = parser.parse_args()
    require_wrk()
    os.environ["OMP_NUM_THREADS"] = "1"  # for both sides, as Ray gives a replica
    logging.getLogger("ray.serve").addFilter(lambda record: record.levelno >= logging.ERROR)

    home, rows = Workspace.open(), []
    with TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        connect(scratch := Workspace.open(folder))
        for source in arguments.models:
            model = load(resolve(source, None, home), home)
            model = enlarged(model, arguments.items) if arguments.items else model
            results = compare(model, scratch, arguments.seconds, exact_too=bool(arguments.items))
            plain = next(iter(results.values()))
            for name, each in results.items():
                figures = f"{each['rate']:,.0f}", f"{each['rate'] / plain['rate']:.1f}", f"{each['p50']:.1f}"
                rows.append([source, f"{len(model.items):,}", name, *figures, f"{each['p99']:.1f}", each["failed"]])
    print_table(["model", "items", "server", "requests/s", "times plain", "p50 ms", "p99 ms", "failed"], rows)


if __name__ == "__main__":
    main()
