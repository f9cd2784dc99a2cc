"""Answers any mix of queries in one pass over a model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, repeat

import numpy as np
from scipy.sparse import csr_array

from steadyrec.data.vocabulary import UNKNOWN
from steadyrec.ops.topk import NO_ITEM
from steadyrec.ranking.contributions import contributions
from steadyrec.ranking.queries import Answer, Item, Query, Source
from steadyrec.ranking.recommender import Recommender, rows_of

REASONS = 3


def answer(model: Recommender, queries: Sequence[Query]) -> list[Answer]:
    """An answer for each query, which does not depend on the others."""
    # Ties can fall differently at another k, so a query is ranked only with those that share its k.
    groups = defaultdict(list)
    for position, query in enumerate(queries):
        groups[query.k].append(position)
    answers: dict[int, Answer] = {}
    for k, positions in groups.items():
        answers.update(zip(positions, _answer_group(model, [queries[each] for each in positions], k), strict=True))
    return [answers[position] for position in range(len(queries))]


def _answer_group(model: Recommender, queries: list[Query], k: int) -> Iterator[Answer]:
    users = np.full(len(queries), UNKNOWN)
    named = {row: query.user for row, query in enumerate(queries) if query.user is not None}
    users[list(named)] = model.users.numbers(list(named.values()))

    hidden = rows_of(model.seen, np.where([query.hide_seen for query in queries], users, UNKNOWN))
    if (refused := _item_rows(model, [_refused(query) for query in queries])) is not None:
        hidden += refused
    users[[query.similar_to is not None for query in queries]] = UNKNOWN
    fresh = _item_rows(model, [_given(query) for query in queries])
    allowed = [None if query.allow is None else _known(model, query.allow) for query in queries]
    numbers, scores = model.top_k(users, k, hidden=hidden, fresh=fresh, allowed=allowed)

    found = numbers != NO_ITEM
    items: list[Item] = [
        {"id": id_, "score": score, "title": title}
        for (id_, title), score in zip(_named(model, numbers[found]), scores[found].tolist(), strict=True)
    ]
    ends = found.sum(1).cumsum().tolist()
    has_stored = ((users != UNKNOWN) & (model.history.indptr[users + 1] > model.history.indptr[users])).tolist()
    for row, (query, start, end) in enumerate(zip(queries, [0, *ends], ends, strict=False)):
        has_fresh = fresh is not None and fresh.indptr[row + 1] > fresh.indptr[row]
        result: Answer = {"items": items[start:end], "source": _source(query, has_stored[row], has_fresh)}
        if unknown := _unknown(model, _given(query)):
            result["unknown_items"] = unknown
        if query.explain:
            audience = model.audience(users[[row]], None if fresh is None else fresh[[row]])
            shares = contributions(model, audience, numbers[row, : end - start])
            _add_reasons(model, result["items"], audience.histories.indices, shares)
        yield result


def _given(query: Query) -> list[str]:
    """The items in the query that it is scored from."""
    return (query.history or []) if query.similar_to is None else [query.similar_to]


def _refused(query: Query) -> list[str]:
    """The items in the query that must not come back."""
    itself = [] if query.similar_to is None else [query.similar_to]
    return [*itself, *(query.deny or ()), *((query.history or ()) if query.hide_seen else ())]


def _source(query: Query, has_stored: bool, has_fresh: bool) -> Source:
    if not has_fresh:
        return "user" if has_stored else "popular"
    if query.similar_to is not None:
        return "similar"
    return "user_and_history" if has_stored else "history"


def _add_reasons(model: Recommender, items: list[Item], history: np.ndarray, shares: np.ndarray) -> None:
    for item, row in zip(items, shares, strict=True):
        best = np.argsort(-row, kind="stable")[:REASONS]
        best = best[row[best] > 0]
        item["because"] = [
            {"id": id_, "title": title, "contribution": share}
            for (id_, title), share in zip(_named(model, history[best]), row[best].tolist(), strict=True)
        ]


def _item_rows(model: Recommender, lists: list[list[str]]) -> csr_array | None:
    """A row of ones for each list of ids, or None if all are empty."""
    if not any(lists):
        return None
    rows = [_known(model, ids) if ids else () for ids in lists]
    columns = np.fromiter(chain.from_iterable(rows), np.int64)
    offsets = np.cumsum([0, *map(len, rows)])
    return csr_array((np.ones(len(columns), np.float32), columns, offsets), shape=(len(rows), len(model.items)))


def _known(model: Recommender, ids: list[str]) -> np.ndarray:
    numbers = np.unique(model.items.numbers(ids))
    return numbers[numbers != UNKNOWN]


def _unknown(model: Recommender, ids: list[str]) -> list[str]:
    if not ids:
        return []
    return list(dict.fromkeys(ids[position] for position in np.flatnonzero(model.items.numbers(ids) == UNKNOWN)))


def _named(model: Recommender, numbers: np.ndarray) -> Iterator[tuple[str, str | None]]:
    titles = repeat(None) if model.titles is None else model.titles.take(numbers).to_pylist()
    return zip(model.items.ids.take(numbers).to_pylist(), titles, strict=False)
