"""A text vector for every user and item: from profiles, from raw text, or as supplied."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice

import numpy as np
from scipy.sparse import sparray

from steadyrec.console import say
from steadyrec.data.dataset import TrainingSet
from steadyrec.models.evidence import TextSource, TextVectors
from steadyrec.prepare.facts import Facts, lines

Embed = Callable[[str, Sequence[str]], np.ndarray]

_FACTS_BESIDE_A_PROFILE = 300  # characters; encoders read only the start of a text
_LISTED = 10  # tastes, titles or reviews


def supplied_vectors(train: TrainingSet, source: TextSource) -> TextVectors:
    """Raw text never reads the users' own vectors, which may have seen held-out rows."""
    users = train.user_text.vectors if source == "profiles" else None
    if source == "profiles" and users is None and train.user_text.profiles is not None:
        say("The user profiles are not used: beside supplied item vectors, a user is the mean of their items.")
    return _complete(train, users, train.item_text.vectors)


def raw_vectors(facts: Facts, embed: Embed) -> TextVectors:
    """Each item's own text. A user is the mean of their items."""
    texts = [_item_facts(facts, item) for item in range(len(facts.train.items))]
    return _complete(facts.train, None, _embedded(embed, "item text vectors", texts))


def profile_vectors(facts: Facts, written: Mapping[str, Sequence[str]], embed: Embed) -> TextVectors:
    """A supplied profile is embedded as it is. A written one follows the facts, which a small model would lose."""
    train, sides = facts.train, []
    for side, count, supplied, describe in (
        ("users", len(train.users), train.user_text.profiles, _user_facts),
        ("items", len(train.items), train.item_text.profiles, _item_facts),
    ):
        if side in written:
            beside = (describe(facts, row)[:_FACTS_BESIDE_A_PROFILE] for row in range(count))
            texts = [_sentences(*parts) for parts in zip(beside, written[side], strict=True)]
        elif side == "items":
            texts = [profile or describe(facts, row) for row, profile in enumerate(lines(supplied, count))]
        else:
            texts = lines(supplied, count)
        sides.append(_embedded(embed, f"{side[:-1]} profile vectors", texts))
    return _complete(train, *sides)


def _item_facts(facts: Facts, item: int) -> str:
    attributes, profile = facts.item(item, named=True), facts.supplied_profiles[item]
    return _sentences(facts.titles[item], attributes, profile, *islice(facts.reviews(item), _LISTED))


def _user_facts(facts: Facts, user: int) -> str:
    titles = islice(filter(None, (facts.titles[item] for _, item in facts.history(user))), _LISTED)
    return _sentences(", ".join(facts.tastes(user, _LISTED)), facts.user(user), "; ".join(titles))


def _sentences(*parts: str) -> str:
    return ". ".join(dict.fromkeys(filter(None, parts)))


def _embedded(embed: Embed, label: str, texts: Sequence[str]) -> np.ndarray | None:
    """A row of NaN for each empty text, and None if all are."""
    rows = [row for row, text in enumerate(texts) if text]
    if not rows:
        return None
    known = embed(label, [texts[row] for row in rows])
    vectors = np.full((len(texts), known.shape[1]), np.nan, np.float32)
    vectors[rows] = known
    return vectors


def _complete(train: TrainingSet, users: np.ndarray | None, items: np.ndarray | None) -> TextVectors:
    """One side, at least, has vectors."""
    for noun, vectors in (("users", users), ("items", items)):
        if vectors is not None and (gaps := np.isnan(vectors).any(axis=1).sum()):
            say(f"{gaps:,} of {len(vectors):,} {noun} have no text, and take the mean vector of their neighbours.")
    items = _filled(items, users, train.matrix.T.tocsr())
    return TextVectors(_filled(users, items, train.matrix), items)


def _filled(own: np.ndarray | None, others: np.ndarray | None, links: sparray) -> np.ndarray:
    """`own`, with each gap the mean of its neighbours among `others` or, if none has a vector, of its own side."""
    width = next(side.shape[1] for side in (own, others) if side is not None)
    filled = np.full((links.shape[0], width), np.nan, np.float32) if own is None else own.astype(np.float32)
    gaps = np.isnan(filled).any(axis=1)
    if others is not None and gaps.any():
        known = ~np.isnan(others).any(axis=1)
        neighbours = links[gaps][:, known]
        with np.errstate(invalid="ignore"):
            filled[gaps] = neighbours @ others[known] / neighbours.sum(axis=1)[:, None]
        gaps = np.isnan(filled).any(axis=1)
    filled[gaps] = filled[~gaps].mean(axis=0)
    return filled
