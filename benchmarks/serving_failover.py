"""What requests see, under load, of a promotion, a rollback, a killed replica and autoscaling.

python benchmarks/serving_failover.py MODEL
"""

import argparse
import re
import time
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import psutil
from serving_load import require_wrk, wrk

import steadyrec
from steadyrec.cli.output import print_table
from steadyrec.cluster.runtime import start_local
from steadyrec.ranking.recommender import Recommender
from steadyrec.serving.network import free_port
from steadyrec.serving.server import running
from steadyrec.tracking.loading import load, resolve
from steadyrec.tracking.publishing import Candidate, publish
from steadyrec.tracking.store import Store
from steadyrec.workspace import Workspace


def publish_twice(model: Recommender, workspace: Workspace) -> None:
    store = Store.open(workspace)
    with store.session() as client:
        run = client.create_run(store.experiment("benchmark")).info.run_id
    for key in ("champion", "challenger"):
        publish(workspace, "benchmark", run, Candidate(model, key, "score", {"score": 0.0}, {}, ""))


def versions(url: str) -> dict[str, str]:
    """Each replica, and the version that it serves."""
    with suppress(OSError), urlopen(f"{url}/metrics") as reply:
        return dict(re.findall(r'model_info{replica="(\w+)",version="(\w+)"}', reply.read().decode()))
    return {}


def seconds_until(condition: Callable[[], object]) -> str:
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > 90:
            return "never"
        time.sleep(0.25)
    return f"{time.monotonic() - start:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a saved model's folder or URI; it is published twice to a temporary workspace")
    source = parser.parse_args().model
    require_wrk()
    model, rows = load(resolve(source, None, Workspace.open()), Workspace.open()), []

    def under_load(event: str, act: Callable[[], object], done: Callable[[], object], connections: int = 16) -> None:
        with wrk(url, model, connections) as figures:
            time.sleep(1)
            act()
            seconds = seconds_until(done)
            time.sleep(1)
        rows.append([event, seconds, f"{figures['requests']:,}", figures["failed"], f"{figures['p99']:.1f}"])

    def kill_a_replica() -> None:
        family = psutil.Process().children(recursive=True)
        next(each for each in family if each.name().startswith("ray::ServeRepli")).kill()

    with TemporaryDirectory() as home:
        publish_twice(model, workspace := Workspace.open(home))
        start_local(workspace, include_dashboard=False)

        def serving(**options: int):
            return running("127.0.0.1", free_port("127.0.0.1", 0), workspace, {"max_replicas": 2, **options})

        with serving(min_replicas=2) as server:
            url = server.url
            under_load("promote", lambda: steadyrec.promote(home=home), lambda: [*versions(url).values()] == ["2"] * 2)
            under_load("roll back", lambda: steadyrec.rollback(home=home), lambda: {*versions(url).values()} == {"1"})
            first = set(versions(url))
            under_load("kill one of two replicas", kill_a_replica, lambda: set(versions(url)) - first)
        with serving() as server:
            url, first = server.url, set(versions(server.url))
            under_load("scale up, 128 connections", lambda: None, lambda: set(versions(url)) - first, 128)
    print_table(["event", "seconds to finish", "requests", "failed", "p99 ms"], rows)


if __name__ == "__main__":
    main()
