"""Everyone's recommendations as one file, ranked in parallel by Ray Data."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import ray

from steadyrec.cluster.ray_data import quiet_context
from steadyrec.cluster.resources import capacity
from steadyrec.cluster.runtime import connect
from steadyrec.console import progress
from steadyrec.errors import InputError
from steadyrec.ranking.answers import answer
from steadyrec.ranking.queries import Query
from steadyrec.ranking.recommender import Recommender
from steadyrec.workspace import Workspace

FORMATS = ".parquet", ".csv", ".jsonl"
SCHEMA = pa.schema(
    {"user": "string", "rank": "int32", "item": "string", "score": "float32", "title": "string", "source": "string"}
)
_ROWS_PER_BLOCK = 100_000
_LIKE_A_FORMULA = r"^\s*[-+=@]"
_SIGNED_WORD = r"^[-+@][\w.-]*$"  # such as -12 or @name, which can call nothing


def check_target(out: str | Path) -> Path:
    path = Path(out).expanduser()
    if "://" in str(out) or path.suffix.lower() not in FORMATS or path.is_dir():
        raise InputError(f"Cannot write {out}. Give a local file that ends in one of: {', '.join(FORMATS)}.")
    return path.resolve()


def export(model: Recommender, query: Query, path: Path, workspace: Workspace) -> int:
    """Ask `query` for every user, write a row for each item, and count the rows. The file appears once it is whole."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        _check_ids_stay_text(model)
    rows = 0
    with _replacing(path) as file, _WRITERS[suffix](file, SCHEMA) as writer:
        connect(workspace)
        with progress("Users", len(model.users)) as advance:
            for table in _ranked(model, query):
                writer.write_table(_with_titles_as_text(table) if suffix == ".csv" else table)
                rows += len(table)
                advance(pc.count_distinct(table["user"]).as_py())
    return rows


def _ranked(model: Recommender, query: Query) -> Iterator[pa.Table]:
    context = quiet_context()
    context.execution_options.preserve_order = True
    blocks = -(-len(model.users) * query.k // _ROWS_PER_BLOCK)
    with ray.data.DataContext.current(context):
        # The numbers are made here, since tasks that made them would need a CPU that the pool may hold.
        numbers = pa.table({"number": pa.arange(0, len(model.users))})
        size = -(-len(numbers) // blocks)
        ranked = ray.data.from_arrow(
            [numbers.slice(start, size) for start in range(0, len(numbers), size)]
        ).map_batches(
            _Ranker,
            fn_constructor_args=[ray.put(model), query],
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=max(1, min(blocks, capacity().cpus))),
            batch_size=None,
            batch_format="pyarrow",
            num_cpus=1,
        )
    yield from ranked.iter_batches(batch_size=None, batch_format="pyarrow")


class _Ranker:
    def __init__(self, model: ray.ObjectRef, query: Query) -> None:
        self._model: Recommender = ray.get(model)
        self._query = query

    def __call__(self, block: pa.Table) -> pa.Table:
        users = self._model.users.ids.take(block["number"]).to_pylist()
        answers = answer(self._model, [self._query.model_copy(update={"user": user}) for user in users])
        rows = [
            {"user": user, "rank": rank, "item": item["id"], "source": result["source"], **item}
            for user, result in zip(users, answers, strict=True)
            for rank, item in enumerate(result["items"], start=1)
        ]
        return pa.Table.from_pylist(rows, SCHEMA)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("wb")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _check_ids_stay_text(model: Recommender) -> None:
    """A title can be marked as text, but an id has to come back unchanged."""
    for ids in (model.users.ids, model.items.ids):
        marked = ids.filter(pc.match_substring_regex(ids, _LIKE_A_FORMULA))
        if risky := marked.filter(pc.invert(pc.match_substring_regex(marked, _SIGNED_WORD))):
            raise InputError(f"A spreadsheet would run the id {risky[0].as_py()!r}. Export to .parquet or .jsonl.")


def _with_titles_as_text(table: pa.Table) -> pa.Table:
    titles = pc.replace_substring_regex(table["title"], _LIKE_A_FORMULA, r"'\0")
    return table.set_column(SCHEMA.get_field_index("title"), "title", titles)


class _JsonLinesWriter:
    def __init__(self, file: BinaryIO, schema: pa.Schema) -> None:
        self._file = file

    def __enter__(self) -> "_JsonLinesWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.flush()

    def write_table(self, table: pa.Table) -> None:
        self._file.writelines(f"{json.dumps(row, ensure_ascii=False)}\n".encode() for row in table.to_pylist())


_WRITERS: dict[str, Any] = {
    ".parquet": pyarrow.parquet.ParquetWriter,
    ".csv": pyarrow.csv.CSVWriter,
    ".jsonl": _JsonLinesWriter,
}
