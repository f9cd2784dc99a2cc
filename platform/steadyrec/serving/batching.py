"""Scores together the requests that are waiting, and never waits for more."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from steadyrec.ranking.answers import answer
from steadyrec.ranking.queries import Answer, Query
from steadyrec.serving.live import Served

LARGEST_BATCH = 64  # in plain queries
_IDS_PER_PLAIN_QUERY = 100
_FEWEST_SCORES_PER_QUERY = 20_000  # what a query's fixed work is worth
_MOST_SCORES_ON_THE_LOOP = 1_000_000  # a few milliseconds

Outcome = tuple[list[Answer], str]  # with the version of the model that gave them


@dataclass(frozen=True)
class _Request:
    queries: Sequence[Query]
    size: int
    outcome: asyncio.Future[Outcome]


class Batcher:
    """`serve.batch` would hold a lone request until its timeout, and fail a whole batch for one request."""

    def __init__(self, current: Callable[[], Served], on_batch: Callable[[int], None]) -> None:
        self._current, self._on_batch = current, on_batch
        self._waiting: deque[_Request] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def answer(self, queries: Sequence[Query]) -> Outcome:
        request = _Request(queries, sum(map(_size, queries)), asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        if self._worker is None or self._worker.done():
            # It starts after this turn of the event loop, so requests that arrived together are scored together.
            self._worker = asyncio.create_task(self._work())
        return await request.outcome

    async def _work(self) -> None:
        while batch := self._take():
            await self._score(batch)
            await asyncio.sleep(0)

    def _take(self) -> list[_Request]:
        batch: list[_Request] = []
        size = 0
        while self._waiting and (not batch or size + self._waiting[0].size <= LARGEST_BATCH):
            request = self._waiting.popleft()
            if not request.outcome.done():  # or else its client has left
                batch.append(request)
                size += request.size
        return batch

    async def _score(self, batch: list[_Request]) -> None:
        served = self._current()
        queries = [query for request in batch for query in request.queries]
        work = sum(request.size for request in batch) * max(len(served.model.items), _FEWEST_SCORES_PER_QUERY)
        try:
            # A thread costs more than a small batch does, but a large one must not hold up health checks and refusals.
            if work <= _MOST_SCORES_ON_THE_LOOP:
                answers = answer(served.model, queries)
            else:
                answers = await asyncio.to_thread(answer, served.model, queries)
        except Exception as error:
            if len(batch) > 1:
                for request in batch:
                    await self._score([request])
            elif not batch[0].outcome.done():
                batch[0].outcome.set_exception(error)
            return
        self._on_batch(len(queries))
        remaining = iter(answers)
        for request in batch:
            own = list(islice(remaining, len(request.queries)))
            if not request.outcome.done():
                request.outcome.set_result((own, served.version))


def _size(query: Query) -> int:
    """Roughly how many plain queries this one costs."""
    ids = query.k + len(query.history or ()) + len(query.allow or ()) + len(query.deny or ())
    return (1 + ids // _IDS_PER_PLAIN_QUERY) * (10 if query.explain else 1)
