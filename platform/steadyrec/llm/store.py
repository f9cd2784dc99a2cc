"""Stored answers: both the cache and the way that a killed job resumes.

    answers/KIND/SCOPE/scope.json           the model and settings that SCOPE is the hash of
    answers/KIND/SCOPE/TIME-RANDOM.parquet  one batch: key, answer, error, prompt_tokens, answer_tokens

A part is written once and never changed, so any number of workers and jobs can share a store, on S3 too.
Keys and scopes are a released format: whatever changes them makes users pay for their answers again.
"""

import json
import time
import uuid
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from steadyrec.errors import InputError, check_format
from steadyrec.llm.chat import Conversation
from steadyrec.llm.model import Reply
from steadyrec.llm.questions import Question
from steadyrec.workspace import Workspace, content_hash

FORMAT_VERSION = 1
_SCOPE_FILE = "scope.json"
_PARALLEL_READS = 16


def key_of(prompt: Conversation | str) -> str:
    return content_hash(prompt if isinstance(prompt, str) else [[each["role"], each["content"]] for each in prompt])


class AnswerStore:
    """One model's answers to one question."""

    def __init__(self, workspace: Workspace, model_identity: str, question: Question) -> None:
        self._scope = {"model": model_identity, **question.settings}
        self._answer_type = question.answer_type
        self.folder = workspace / "answers" / question.kind / content_hash(self._scope)

    def create(self) -> None:
        try:
            self.folder.write(_SCOPE_FILE, json.dumps(self._scope, indent=2).encode())
        except OSError as error:
            raise InputError(f"Cannot store answers in {self.folder.location}: {error}") from None

    def exists(self) -> bool:
        return self.folder.exists(_SCOPE_FILE)

    def parts(self) -> list[str]:
        """The parts' names, oldest first."""
        return [name for name in self.folder.names() if name.endswith(".parquet")]

    def append(self, keys: Sequence[str], replies: Sequence[Reply]) -> None:
        """Store answers, and failures with their reasons. A failure is a record only: it is asked again next time."""
        columns = {
            "key": pa.array(keys, pa.string()),
            "answer": pa.array([reply.answer for reply in replies], self._answer_type),
            "error": pa.array([reply.error for reply in replies], pa.string()),
            "prompt_tokens": pa.array([reply.prompt_tokens for reply in replies], pa.int32()),
            "answer_tokens": pa.array([reply.answer_tokens for reply in replies], pa.int32()),
        }
        table, buffer = pa.table(columns, metadata={"format_version": str(FORMAT_VERSION)}), pa.BufferOutputStream()
        pq.write_table(table, buffer, compression="zstd", use_dictionary=False, write_page_checksum=True)
        self.folder.write(f"{time.time_ns():020}-{uuid.uuid4().hex[:12]}.parquet", buffer.getvalue().to_pybytes())

    def read(self, keys: Collection[str], parts: Sequence[str]) -> dict[str, Any]:
        """The answers that these parts have for the keys. Of two for one key the older counts, so reruns agree."""
        wanted = set(keys)
        answers: dict[str, Any] = {}
        with ThreadPoolExecutor(_PARALLEL_READS) as threads:
            for found in threads.map(lambda name: self._read_part(name, wanted), parts):
                answers |= {key: answer for key, answer in found if key not in answers}
        return answers

    def _read_part(self, name: str, wanted: set[str]) -> list[tuple[str, Any]]:
        content = self.folder.read(name)
        what = f"The stored answer file {(self.folder / name).location}"
        try:
            part = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
            version = (part.schema_arrow.metadata or {}).get(b"format_version", b"")
            check_format(what, int(version) if version.isdigit() else None, FORMAT_VERSION)
            keys = part.read(["key"], use_threads=False)["key"].to_pylist()
            if wanted.isdisjoint(keys):
                return []
            table = part.read(["key", "answer"], use_threads=False)
            table = table.filter(pa.array([key in wanted for key in keys])).drop_null()
            return list(zip(table["key"].to_pylist(), table["answer"].to_numpy(), strict=True))
        except (pa.ArrowException, OSError, KeyError, UnicodeError):
            raise InputError(f"{what} is damaged. Delete it, and its prompts will be asked again.") from None
