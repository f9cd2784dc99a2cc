"""The datasets that can be asked for by name: where they come from, and the protocol that goes with each."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str | None  # md5:..., sha256:..., or git:... for a Git blob id

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class NamedDataset:
    folder: str  # under the workspace's downloads
    downloads: tuple[Download, ...]
    about: str
    protocol: str
    terms: str
    defaults: dict[str, Any] = field(default_factory=dict)  # data options, which the user's own override
    inside: str = ""  # its folder, in an archive that holds several datasets


def _movielens(name: str, checksum: str, about: str, terms: str) -> NamedDataset:
    download = Download(f"https://files.grouplens.org/datasets/movielens/{name}.zip", checksum)
    protocol = "ratings above 2.5; temporal 60/20/20"
    return NamedDataset(name, (download,), about, protocol, f"GroupLens: {terms}; cite Harper and Konstan 2015")


def _rlmrec(name: str, about: str, filters: str, noun: str) -> NamedDataset:
    return NamedDataset(
        "rlmrec",
        (Download("https://archive.org/download/rlmrec_data/data.zip", None),),
        f"{about}, with LLM profiles and their vectors",
        f"{filters}; given random 3:1:1",
        "RLMRec (Ren et al. 2024); the terms of the original data apply",
        {"noun": noun},
        inside=f"{name}/",
    )


def _drgnn(shift: str, name: str, about: str, blobs: tuple[str, str], terms: str = "") -> NamedDataset:
    commit = "cb895e320f241a00e3b10bac80f6602f23a53566"
    base = f"https://raw.githubusercontent.com/WANGBohaO-jpg/DR-GNN/{commit}/OOD_data/{shift}_shift/{name}"
    # The temporal files have no times to carve validation by.
    carve = "random" if shift == "temporal" else shift
    return NamedDataset(
        f"drgnn-{name}",
        (Download(f"{base}/train.txt", f"git:{blobs[0]}"), Download(f"{base}/test.txt", f"git:{blobs[1]}")),
        f"{about}, no text",
        f"given train and test under {shift} shift; {carve} validation",
        f"DR-GNN (Wang et al. 2024); the terms of the original data apply{terms}",
        {"split": carve},
    )


_TWEETINGS = "https://raw.githubusercontent.com/sidooms/MovieTweetings/master/snapshots/100K"
_NO_SHARING = "research use, no redistribution"

DATASETS = {
    "ml-100k": _movielens("ml-100k", "md5:0e33842e24a9c977be4e0107933c0723", "100,000 film ratings", _NO_SHARING),
    "ml-1m": _movielens("ml-1m", "md5:c4d9eecfca2ab87c1945afe126590906", "1 million film ratings", _NO_SHARING),
    "ml-latest-small": _movielens(
        "ml-latest-small",
        "sha256:696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
        "100,836 film ratings, with tags",
        "research use, no commercial use without permission",
    ),
    "movietweetings": NamedDataset(
        "movietweetings",
        (
            Download(
                f"{_TWEETINGS}/ratings.dat", "sha256:c0dd868c2632d10002ebc928ddc5345f33adeaa59eca52c2941c26a2c5e36fd6"
            ),
            Download(
                f"{_TWEETINGS}/movies.dat", "sha256:e63fb84bc734e3c574f135634a40d3cbafab22b8f94f5fc0b80f80d1d2076efc"
            ),
        ),
        "100,000 film ratings from Twitter",
        "ratings above 5; temporal 60/20/20",
        "MIT licence; cite Dooms et al. 2013",
    ),
    "coat": NamedDataset(
        "coat",
        (
            Download(
                "https://www.cs.cornell.edu/~schnabts/mnar/coat.zip",
                "sha256:6073d0b515ed1f6e830e4fead66dc76ad7991a7553eaa58e228b234a9d19daed",
            ),
        ),
        "Ratings of self-chosen and of randomly shown coats",
        "ratings of 4 or more; given train and test; exposure validation",
        "Non-commercial use; cite Schnabel et al. 2016",
    ),
    "rlmrec-amazon": _rlmrec("amazon", "Amazon books", "ratings of 3 or more, 10-core", "book"),
    "rlmrec-yelp": _rlmrec("yelp", "Yelp businesses", "ratings of 3 or more, 10-core", "business"),
    "rlmrec-steam": _rlmrec("steam", "Steam games", "10-core", "game"),
    "drgnn-douban": _drgnn(
        "popularity",
        "douban",
        "Douban",
        ("0f7421c202b483b838115e86f93389545e263e34", "85ee2fd05850bf05e0f17e49dc2c950d44650044"),
    ),
    "drgnn-amazon-book": _drgnn(
        "popularity",
        "amazon-book",
        "Amazon books",
        ("3be969c3b807146d9bd36423fe11507323769283", "29a631ca8e8d1ac5acc1d0d1dfa22d6c2a6170f9"),
    ),
    "drgnn-ml-1m": _drgnn(
        "temporal",
        "ml-1m",
        "MovieLens 1M",
        ("f7b4630a751536488988500ff694c299e60a7dac", "ff7703bfb312105af4b443e95b4fdc0f9780779d"),
        f": {_NO_SHARING}",
    ),
    "drgnn-yahoo": _drgnn(
        "exposure",
        "yahoo",
        "Yahoo! R3 songs",
        ("4c39169f64edcfd0fb6982eeca16a9a28a876330", "c9a58a215f652994f247086be03deec355de1a16"),
        f": {_NO_SHARING}",
    ),
}
