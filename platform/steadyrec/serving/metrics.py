"""Prometheus metrics. A scrape reaches one replica, which answers for all of them."""

import time
from collections.abc import Callable, Iterable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from steadyrec.serving.live import LiveModel

_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 1, 5
_BATCH_SIZES = 1, 2, 4, 8, 16, 32, 64


class Metrics:
    """One replica's metrics. `of_peers` gives the latest `snapshot` of each of the others."""

    def __init__(self, live: LiveModel, replica: str, of_peers: Callable[[], Iterable[bytes]] = tuple) -> None:
        self._live, self._replica, self._of_peers = live, replica, of_peers
        registry = self._registry = CollectorRegistry()
        self.responses = Counter("steadyrec_responses", "Replies to POST requests.", ["status"], registry=registry)
        self.seconds = Histogram(
            "steadyrec_request_seconds", "Their time in a replica.", (), buckets=_SECONDS, registry=registry
        )
        self.answers = Counter(
            "steadyrec_answers", "Queries, by the path that answered.", ["source"], registry=registry
        )
        self.batches = Histogram(
            "steadyrec_batch_size", "Queries scored together.", (), buckets=_BATCH_SIZES, registry=registry
        )
        self._version = Gauge("steadyrec_model_info", "The version being served.", ["version"], registry=registry)
        stale = Gauge("steadyrec_model_stale", "1 while the alias cannot be followed.", registry=registry)
        stale.set_function(lambda: live.problem is not None)

    def snapshot(self) -> bytes:
        self._version.clear()
        self._version.labels(self._live.current.version).set(1)
        families = list(self._registry.collect())
        for family in families:
            family.samples = [
                sample._replace(labels=sample.labels | {"replica": self._replica})
                for sample in family.samples
                if not sample.name.endswith("_created")
            ]
        return generate_latest(_Families(families))

    def of_all_replicas(self) -> bytes:
        merged: dict[str, Metric] = {}
        for text in (self.snapshot(), *self._of_peers()):
            for family in text_string_to_metric_families(text.decode()):
                if merged.setdefault(family.name, family) is not family:
                    merged[family.name].samples += family.samples
        return generate_latest(_Families(list(merged.values())))


class Meter:
    """ASGI middleware that counts and times POST requests."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        start = time.perf_counter()

        def record(status: int) -> None:
            self._metrics.responses.labels(status).inc()
            self._metrics.seconds.observe(time.perf_counter() - start)

        async def record_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                record(message["status"])
            await send(message)

        try:
            return await self._app(scope, receive, record_and_send)
        except Exception:
            record(500)
            raise


class _Families:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterator[Metric]:
        return iter(self._families)
