"""Reads the arrays, sparse matrices and dictionaries in a pickle without running anything that it names.

Each permitted name stands for an inert record of its arguments, so not even NumPy's or SciPy's code sees the file.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from steadyrec.data.files import Source
from steadyrec.errors import InputError, first_line

Content = TypeVar("Content")

_PERMITTED = {
    "numpy": {"_reconstruct", "_frombuffer", "ndarray", "dtype"},
    "scipy": {"coo_matrix", "coo_array", "csr_matrix", "csr_array"},
}


class _Record:
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if name not in _PERMITTED.get(module.partition(".")[0], ()):
            raise pickle.UnpicklingError(f"it names {module}.{name}, and only arrays and plain values are permitted")
        return type(name, (_Record,), {})


def read_pickle(source: Source, convert: Callable[[Any], Content]) -> Content:
    """What `convert` makes of the file's content."""
    content = source.read()
    try:
        return convert(_Unpickler(io.BytesIO(content)).load())
    except Exception as error:  # a damaged pickle can fail in any way
        raise InputError(f"Cannot read {source.name} as RLMRec's data: {first_line(error)}") from None


def to_array(record: _Record) -> np.ndarray:
    if record.state is None:
        content, kind, shape, order = record.arguments[:4]
    else:
        _, shape, kind, fortran, content = record.state
        order = "F" if fortran else "C"
    dtype = np.dtype(str(kind.arguments[0])).newbyteorder(kind.state[1])
    if dtype.kind not in "biuf":
        raise ValueError("it holds an array of something other than numbers")
    return np.frombuffer(content, dtype).reshape(shape, order=order)


def to_pairs(record: _Record) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns at which a sparse matrix is not zero."""
    state = record.state
    values = to_array(state["data"])
    if "indptr" in state:
        rows = np.searchsorted(to_array(state["indptr"]), np.arange(len(values)), side="right") - 1
        columns = to_array(state["indices"])
    else:
        rows, columns = map(to_array, state.get("coords") or (state["row"], state["col"]))
    return rows[values != 0], columns[values != 0]
