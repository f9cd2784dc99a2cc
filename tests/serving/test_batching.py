import asyncio

import pytest

from small_models import ids, small_model
from steadyrec.ranking.queries import Query
from steadyrec.serving.batching import LARGEST_BATCH, Batcher
from steadyrec.serving.live import Served

MODEL = small_model()


def send(requests, leaving=()):
    """Send the requests at once. Returns their outcomes, and the size of each batch that was scored."""
    sizes = []

    async def main():
        batcher = Batcher(lambda: Served(MODEL, "7"), sizes.append)
        tasks = [asyncio.create_task(batcher.answer(queries)) for queries in requests]
        await asyncio.sleep(0)
        for position in leaving:
            tasks[position].cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    return asyncio.run(main()), sizes


def test_requests_that_arrive_together_share_batches_and_get_their_own_answers():
    requests = [[Query(user=user % 12)] for user in range(LARGEST_BATCH + 1)] + [[], [Query(user=1), Query(user=2)]]
    outcomes, sizes = send(requests)
    assert sizes == [LARGEST_BATCH, 3]
    for queries, (answers, version) in zip(requests, outcomes, strict=True):
        assert (list(map(ids, answers)), version) == ([ids(MODEL.recommend(query.user)) for query in queries], "7")


def test_a_lone_request_waits_for_no_timer(monkeypatch):
    monkeypatch.setattr(asyncio.BaseEventLoop, "call_at", lambda *_, **__: pytest.fail("a timer was set"))
    assert send([[Query()]])[1] == [1]


def test_long_lists_make_smaller_batches():
    assert send([[Query(history=["i1"] * 10_000)]] * 3)[1] == [1, 1, 1]


def test_a_request_that_fails_does_so_alone():
    poison = Query.model_construct(user=["unhashable"])
    (before, failed, after), _ = send([[Query(user=1)], [poison], [Query(user=2)]])
    assert isinstance(failed, TypeError)
    assert [ids(answers[0]) for answers, _ in (before, after)] == [ids(MODEL.recommend(user)) for user in (1, 2)]


def test_a_client_that_leaves_does_not_disturb_the_others():
    (left, (answers, _)), _ = send([[Query(user=1)], [Query(user=2)]], leaving=[0])
    assert (type(left), ids(answers[0])) == (asyncio.CancelledError, ids(MODEL.recommend(2)))
