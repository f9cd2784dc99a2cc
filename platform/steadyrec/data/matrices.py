"""The benchmarks that come as matrices, RLMRec's and Coat. A row's or column's number is its id."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from steadyrec.data.dataset import Catalogue, NodeText
from steadyrec.data.files import Source
from steadyrec.data.pickles import read_pickle, to_array, to_pairs
from steadyrec.data.raw import RawData
from steadyrec.data.rows import TEST, TRAIN, VALIDATION
from steadyrec.data.vocabulary import Vocabulary
from steadyrec.errors import InputError, first_line

Files = Mapping[str, Source]  # by plain name


def read_rlmrec(name: str, files: Files) -> RawData:
    parts = {
        part: _rows(*read_pickle(_needed(files, f"{prefix}_mat.pkl"), to_pairs))
        for part, prefix in [(TRAIN, "trn"), (VALIDATION, "val"), (TEST, "tst")]
    }
    return RawData(name, "RLMRec", parts, _rlmrec_catalogue(files, "usr"), _rlmrec_catalogue(files, "itm"))


def _rlmrec_catalogue(files: Files, prefix: str) -> Catalogue | None:
    profile_file, vector_file = files.get(f"{prefix}_prf.pkl"), files.get(f"{prefix}_emb_np.pkl")
    profiles = read_pickle(profile_file, _to_profiles) if profile_file else {}
    vectors = read_pickle(vector_file, to_array).astype(np.float32) if vector_file else None
    if not profiles and vectors is None:
        return None
    if vectors is None:
        return Catalogue(Vocabulary(_ids(list(profiles))), NodeText(profiles=pa.array(profiles.values(), pa.string())))
    if vectors.ndim != 2 or max(profiles or [0]) >= len(vectors):
        raise InputError(f"{prefix}_emb_np.pkl must be a matrix with a row for each profile.")
    texts = pa.array(map(profiles.get, range(len(vectors))), pa.string()) if profiles else None
    return Catalogue(Vocabulary(_ids(np.arange(len(vectors)))), NodeText(profiles=texts, vectors=vectors))


def _to_profiles(records: dict) -> dict[int, str | None]:
    return {int(number): str(record["profile"] or "").strip() or None for number, record in records.items()}


def read_coat(name: str, files: Files) -> RawData:
    parts = {}
    for part, file in (TRAIN, "train.ascii"), (TEST, "test.ascii"):
        ratings = _matrix(_needed(files, file))
        parts[part] = _rows(*ratings.nonzero()).append_column("rating", pa.array(ratings[ratings != 0]))
    folder = files.get("user_item_features")
    features = {str(child.plain_name): child for child in folder.children()} if folder else files
    users, items = (_coat_catalogue(features, role) for role in ("user", "item"))
    return RawData(name, "Coat", parts, users, items, split="exposure", min_rating=4, noun="coat")


def _coat_catalogue(files: Files, role: str) -> Catalogue | None:
    """One flag for each line of the map, such as color:navy."""
    if f"{role}_features.ascii" not in files:
        return None
    flags = _matrix(files[f"{role}_features.ascii"])
    meanings = _needed(files, f"{role}_features_map.txt").read().decode("latin-1").strip().splitlines()
    if len(meanings) != flags.shape[1]:
        raise InputError(f"{role}_features_map.txt must have a line for each column of {role}_features.ascii.")
    attributes: dict[str, np.ndarray] = {}
    for column, meaning in zip(flags.T, meanings, strict=True):
        name, _, value = meaning.strip().partition(":")
        attributes.setdefault(name, np.full(len(flags), None))[column != 0] = value
    attributes.pop("onfrontpage", None)  # how the shop showed a coat, not what it is
    text = NodeText({name: pa.array(values, pa.string()) for name, values in attributes.items()})
    return Catalogue(Vocabulary(_ids(np.arange(len(flags)))), text)


def _matrix(source: Source) -> np.ndarray:
    lines = source.read().splitlines()
    try:
        return np.loadtxt(lines or [b"empty"], ndmin=2)
    except ValueError as error:
        raise InputError(f"{source.name} is not a matrix of numbers: {first_line(error)}") from None


def _needed(files: Files, name: str) -> Source:
    if name not in files:
        raise InputError(f"The folder lacks {name}, which its layout needs.")
    return files[name]


def _ids(numbers: np.ndarray | list[int]) -> pa.Array:
    return pa.array(numbers).cast(pa.string())


def _rows(users: np.ndarray, items: np.ndarray) -> pa.Table:
    return pa.table({"user": _ids(users), "item": _ids(items)})
