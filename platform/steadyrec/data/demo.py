"""A small synthetic film log, in which it is known why each interaction happened.

A stable interaction follows the user's two genres. A spurious one is a film of another genre that was on promotion
at the time; each period promotes different films.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from steadyrec.data.dataset import Catalogue, NodeText, TrainingSet
from steadyrec.data.raw import RawData
from steadyrec.data.rows import TRAIN
from steadyrec.data.vocabulary import Vocabulary

_TITLE_WORDS = {
    "Horror": ("Haunted Cursed Screaming Rotting Undead", "Cellar Asylum Crypt Doll Graveyard"),
    "Romance": ("Tender Moonlit Sweetest Devoted Bashful", "Kiss Wedding Valentine Courtship Embrace"),
    "Comedy": ("Clumsy Wacky Bumbling Silly Goofy", "Roommate Prank Uncle Vacation Intern"),
    "Science Fiction": ("Quantum Orbital Galactic Martian Robotic", "Starship Colony Android Wormhole Signal"),
    "Western": ("Dusty Lawless Lonesome Saddled Sunburnt", "Sheriff Ranch Outlaw Stagecoach Cowboy"),
    "Sports": ("Unbeaten Olympic Overtime Heavyweight Rookie", "Striker Marathon Coach Tournament Boxer"),
}
_HISTORY_LENGTHS = 14, 26
_SPURIOUS_SHARE = 0.18
_MAIN_GENRE_WEIGHT = 3
_PERIODS = 12
_PERIOD = 30 * 86_400 * 10**6
_START = 1_704_067_200 * 10**6  # 1 January 2024


@dataclass(frozen=True, eq=False)
class Demo:
    data: RawData  # `load_split` takes it
    spurious: frozenset[tuple[str, str]]  # user and item ids


def generate(users: int = 150, items: int = 120, seed: int = 0) -> Demo:
    random = np.random.default_rng(seed)
    genres = random.permutation(items) % len(_TITLE_WORDS)
    appeal = random.lognormal(sigma=0.6, size=items)
    # Promotions are spread thinly: a few heavily promoted films would just look popular.
    promoted_in = random.permutation(items) % _PERIODS
    item_ids = [f"m{number + 1:03}" for number in range(items)]

    rows, spurious = [], set()
    for user_id in (f"u{number + 1:03}" for number in range(users)):
        main, second = random.choice(len(_TITLE_WORDS), size=2, replace=False)
        taste = appeal * (_MAIN_GENRE_WEIGHT * (genres == main) + (genres == second))
        length = min(random.integers(*_HISTORY_LENGTHS, endpoint=True), np.count_nonzero(taste) * 3 // 4)
        lured = random.choice(np.flatnonzero(taste == 0), random.binomial(length, _SPURIOUS_SHARE), replace=False)
        chosen = random.choice(items, length - len(lured), replace=False, p=taste / taste.sum())
        periods = np.concatenate([promoted_in[lured], random.integers(_PERIODS, size=len(chosen))])
        times = _START + periods * _PERIOD + random.integers(_PERIOD // 10**6, size=length) * 10**6
        history = zip([*lured, *chosen], times.tolist(), strict=True)
        rows += [{"user": user_id, "item": item_ids[item], "time": time} for item, time in history]
        spurious |= {(user_id, item_ids[item]) for item in lured}

    catalogue = Catalogue(Vocabulary(pa.array(item_ids)), _describe(genres, random))
    parts = {TRAIN: pa.Table.from_pylist(rows)}
    data = RawData("demo", "synthetic demo", parts, None, catalogue, split="temporal", noun="film", synthetic=True)
    return Demo(data, frozenset(spurious))


def spurious_edges(train: TrainingSet, demo: Demo | None = None) -> np.ndarray:
    """For each edge: did a promotion cause it? Give the `demo` that `train` came from, if not the default one."""
    truth = (demo or generate()).spurious
    users, items = train.users.ids.take(train.edge_users), train.items.ids.take(train.edge_items)
    return np.array([pair in truth for pair in zip(users.to_pylist(), items.to_pylist(), strict=True)])


def _describe(genres: np.ndarray, random: np.random.Generator) -> NodeText:
    titles = np.empty(len(genres), dtype=object)
    for genre, (adjectives, nouns) in enumerate(_TITLE_WORDS.values()):
        names = random.permutation([f"The {first} {last}" for first in adjectives.split() for last in nouns.split()])
        for count, item in enumerate(np.flatnonzero(genres == genre)):
            sequel, name = divmod(count, len(names))
            titles[item] = f"{names[name]} {sequel + 1}" if sequel else str(names[name])
    return NodeText({"title": pa.array(titles.tolist()), "genres": pa.array(list(_TITLE_WORDS)).take(genres)})
