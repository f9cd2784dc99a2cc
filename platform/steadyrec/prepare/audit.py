"""What the LLM was asked and what it answered, as Parquet tables with ids and titles."""

import io
import json
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from steadyrec.errors import InputError, check_format
from steadyrec.workspace import Workspace, content_hash

if TYPE_CHECKING:
    from steadyrec.data.dataset import TrainingSet
    from steadyrec.llm.chat import Conversation
    from steadyrec.prepare.profiles import Written

FORMAT = 1
_SUMMARY_FILE = "summary.json"

_SAMPLES = 4  # of each kind, for the report


class VerdictRow(NamedTuple):
    user: int
    item: int
    candidate: str
    probability: float
    decision: str | None
    prompt: "Conversation"


def profile_table(train: "TrainingSet", written: Mapping[str, "Written"]) -> pa.Table:
    tables = []
    for side, profiles in written.items():
        ids = getattr(train, side).ids
        statuses = [
            "written" if text else "failed" if prompt else "no text"
            for text, prompt in zip(profiles.texts, profiles.prompts, strict=True)
        ]
        columns = {
            "side": [side[:-1]] * len(ids),
            "id": ids.to_pylist(),
            "title": _titles(train) if side == "items" else [None] * len(ids),
            "status": statuses,
            "profile": [text or None for text in profiles.texts],
            "prompt": [prompt and _shown(prompt) for prompt in profiles.prompts],
        }
        tables.append(pa.table({name: pa.array(values, pa.large_string()) for name, values in columns.items()}))
    return pa.concat_tables(tables)


def verdict_table(train: "TrainingSet", rows: Sequence[VerdictRow]) -> pa.Table:
    users, items, candidates, probabilities, decisions, prompts = map(list, zip(*rows, strict=True))
    titles = _titles(train)
    return pa.table(
        {
            "user": train.users.ids.take(users),
            "item": train.items.ids.take(items),
            "title": pa.array([titles[item] for item in items], pa.string()),
            "candidate": candidates,
            "probability": pa.array(probabilities, pa.float64(), from_pandas=True),  # NaN becomes null
            "decision": pa.array(decisions, pa.string()),
            "prompt": pa.array(map(_shown, prompts), pa.large_string()),
        }
    )


def samples(tables: Mapping[str, pa.Table]) -> dict[str, list[dict[str, Any]]]:
    """A few profiles of each side, and a few verdicts of each outcome."""

    def first(name: str, condition: Any) -> list[dict[str, Any]]:
        return tables[name].filter(condition).slice(0, _SAMPLES).to_pylist() if name in tables else []

    column = pc.field
    return {
        "profiles": [
            {"side": side, "id": row["id"], "title": row["title"], "text": row["profile"]}
            for side in ("item", "user")
            for row in first("profiles", (column("side") == side) & column("profile").is_valid())
        ],
        "verdicts": [
            {name: row[name] for name in ("user", "item", "title", "probability")} | {"removed": decision == "remove"}
            for decision in ("remove", "keep")
            for row in first("verdicts", (column("candidate") == "bottom") & (column("decision") == decision))
        ],
    }


def store_audit(workspace: Workspace, data_name: str, tables: Mapping[str, pa.Table], summary: dict[str, Any]) -> str:
    """Keep the tables under a hash of their content, and return it. The summary comes last, and marks them whole."""
    files = {}
    for name, table in tables.items():
        content = io.BytesIO()
        pq.write_table(table, content, compression="zstd", write_page_checksum=True)
        files[f"{name}.parquet"] = content.getvalue()
    audit = content_hash(data_name, *files.values())[:12]
    folder = workspace / "audits" / audit
    for name in files:
        folder.write(name, files[name])
    record = {"format": FORMAT, "audit": audit, "data": data_name, "created": time.time(), "files": list(files)}
    folder.write(_SUMMARY_FILE, json.dumps(record | {"summary": summary}, indent=1).encode())
    return audit


def list_audits(workspace: Workspace) -> list[str]:
    folder = workspace / "audits"
    return [audit for audit in folder.names() if folder.exists(f"{audit}/{_SUMMARY_FILE}")]


def read_audit(workspace: Workspace, audit: str) -> dict[str, Any]:
    folder = workspace / "audits" / audit
    what = (folder / _SUMMARY_FILE).location
    try:
        record = json.loads(folder.read(_SUMMARY_FILE))
        check_format(what, record.get("format"), FORMAT)
        return {key: record[key] for key in ("audit", "data", "created", "files", "summary")}
    except (json.JSONDecodeError, UnicodeDecodeError, AttributeError, KeyError):
        raise _damaged(what) from None


def read_table(workspace: Workspace, audit: str, file: str) -> pa.Table:
    folder = workspace / "audits" / audit
    try:
        return pq.read_table(pa.BufferReader(folder.read(file)), page_checksum_verification=True)
    except (OSError, pa.ArrowException):
        raise _damaged((folder / file).location) from None


def _damaged(what: str) -> InputError:
    return InputError(f"{what} is damaged. Run the step that wrote it again; it will ask nothing.")


def _titles(train: "TrainingSet") -> list[str | None]:
    titles = train.item_text.attributes.get("title")
    return [None] * len(train.items) if titles is None else titles.to_pylist()


def _shown(conversation: "Conversation") -> str:
    return "\n---\n".join(message["content"] for message in conversation)
