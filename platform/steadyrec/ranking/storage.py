"""A saved model: a folder of JSON, safetensors and Parquet."""

import json
import os
from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
import torch
from scipy.sparse import csr_array

from steadyrec.data.vocabulary import Vocabulary
from steadyrec.errors import InputError, check_format
from steadyrec.ranking.parts import NeighbourPart, Part, VectorPart
from steadyrec.ranking.recommender import Recommender
from steadyrec.workspace import Workspace, content_hash

FORMAT_VERSION = 1
MANIFEST = "model.json"
_KINDS: dict[str, type[Part]] = {"vectors": VectorPart, "neighbours": NeighbourPart}
_FILES = "arrays.safetensors", "users.parquet", "items.parquet"

Arrays = dict[str, np.ndarray]


def save(model: Recommender, folder: str | os.PathLike[str]) -> None:
    """Save a model. One that is already there stays whole until the new one is."""
    arrays: Arrays = {}
    kind_names = {kind: name for name, kind in _KINDS.items()}
    parts = [
        {"kind": kind_names[type(part)]}
        | {each.name: _pack(getattr(part, each.name), f"part{number}.{each.name}", arrays) for each in fields(part)}
        for number, part in enumerate(model.parts)
    ]
    matrices = {name: _pack(getattr(model, name), name, arrays) for name in ("history", "seen")}
    items = {"id": model.items.ids} | ({} if model.titles is None else {"title": model.titles})
    contents = safetensors.numpy.save(arrays), _parquet({"id": model.users.ids}), _parquet(items)

    place = Workspace.open(folder)
    previous = _stored_names(place)
    hashes = {name: content_hash(content) for name, content in zip(_FILES, contents, strict=True)}
    for name, content in zip(_FILES, contents, strict=True):
        place.write(_stored_name(name, hashes), content)
    manifest = {"format": FORMAT_VERSION, "hashes": hashes, "parts": parts, **matrices, "metadata": model.metadata}
    place.write(MANIFEST, json.dumps(manifest, indent=1, allow_nan=False).encode())
    for name in previous - _stored_names(place):
        place.delete(name)


def load(folder: str | os.PathLike[str]) -> Recommender:
    place = Workspace.open(folder)
    if not place.exists(MANIFEST):
        raise InputError(f"{folder} is not a saved model: it has no {MANIFEST}.")
    try:
        manifest = json.loads(place.read(MANIFEST))
        check_format(f"The model in {folder}", manifest["format"], FORMAT_VERSION)
        packed, users, items = (_checked(place, name, manifest["hashes"]) for name in _FILES)
        arrays = safetensors.numpy.load(packed)
        user_columns, item_columns = _columns(users), _columns(items)
        parts = tuple(
            _KINDS[part["kind"]](**{name: _unpack(value, arrays) for name, value in part.items() if name != "kind"})
            for part in manifest["parts"]
        )
        return Recommender(
            users=Vocabulary(user_columns["id"]),
            items=Vocabulary(item_columns["id"]),
            history=_unpack(manifest["history"], arrays),
            seen=_unpack(manifest["seen"], arrays),
            parts=parts,
            titles=item_columns.get("title"),
            metadata=manifest["metadata"],
        )
    except InputError:
        raise
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"The model in {folder} is damaged: {error}") from None


def _pack(value: Any, name: str, arrays: Arrays) -> Any:
    """A field as JSON, with its arrays moved to `arrays`."""
    if isinstance(value, torch.Tensor):
        arrays[name] = np.ascontiguousarray(value.numpy(force=True))
        return {"tensor": name}
    if isinstance(value, csr_array):
        for piece in ("data", "indices", "indptr"):
            arrays[f"{name}.{piece}"] = np.ascontiguousarray(getattr(value, piece))
        return {"matrix": name, "shape": [int(size) for size in value.shape]}
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any, arrays: Arrays) -> Any:
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return torch.from_numpy(arrays[value["tensor"]])
    pieces = tuple(arrays[f"{value['matrix']}.{piece}"] for piece in ("data", "indices", "indptr"))
    return csr_array(pieces, shape=tuple(value["shape"]))


def _parquet(columns: dict[str, pa.Array]) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def _columns(content: bytes) -> dict[str, pa.Array]:
    table = pq.ParquetFile(pa.BufferReader(content)).read()
    return {name: table[name].combine_chunks() for name in table.column_names}


def _stored_name(name: str, hashes: dict[str, str]) -> str:
    return name.replace(".", f"-{hashes[name][:8]}.")


def _stored_names(place: Workspace) -> set[str]:
    """The files of the model that is in this folder, if one is."""
    with suppress(FileNotFoundError, KeyError, TypeError, ValueError):
        hashes = json.loads(place.read(MANIFEST))["hashes"]
        return {_stored_name(name, hashes) for name in _FILES} & set(place.names())
    return set()


def _checked(place: Workspace, name: str, hashes: dict[str, str]) -> bytes:
    content = place.read(_stored_name(name, hashes))
    if content_hash(content) != hashes[name]:
        raise ValueError(f"{_stored_name(name, hashes)} has changed since it was saved.")
    return content
