"""Load from wrk, for the serving benchmarks: random known users, k = 10, 16 connections on loopback."""

import json
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from steadyrec.ranking.recommender import Recommender

CONNECTIONS = 16
_SCRIPT = """
local requests = {}
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request() return requests[math.random(#requests)] end
function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"requests": %d, "rate": %f, "p50": %f, "p99": %f, "failed": %d}',
    summary.requests, summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""


def require_wrk() -> None:
    if not shutil.which("wrk"):
        sys.exit("This benchmark needs wrk, which apt and Homebrew have.")


@contextmanager
def wrk(url: str, model: Recommender, connections: int = CONNECTIONS) -> Iterator[dict[str, float]]:
    """Send load meanwhile, for two minutes at most. The dictionary is filled afterwards; latencies are in ms."""
    users = model.users.ids.take(np.random.default_rng(0).permutation(len(model.users))[:50_000]).to_pylist()
    figures: dict[str, float] = {}
    with TemporaryDirectory() as folder:
        script, bodies = Path(folder, "script.lua"), Path(folder, "bodies")
        script.write_text(_SCRIPT)
        bodies.write_text("".join(json.dumps({"user": user, "k": 10}) + "\n" for user in users))
        options = f"--threads 1 --connections {connections} --duration 120s --timeout 10s".split()
        with subprocess.Popen(
            ["wrk", *options, "--script", script, f"{url}/recommend", "--", bodies], stdout=subprocess.PIPE
        ) as process:
            try:
                yield figures
            finally:
                process.send_signal(signal.SIGINT)
            figures |= json.loads(process.communicate()[0].splitlines()[-1])
