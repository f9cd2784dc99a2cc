"""Profiles and verdicts, for audit."""

import os
from typing import Any

from steadyrec.errors import InputError, unknown_name
from steadyrec.prepare.audit import list_audits, read_audit, read_table
from steadyrec.workspace import Workspace

_FILES = "profiles.parquet", "verdicts.parquet"


def export(
    out: str | os.PathLike[str],
    *,
    name: str | None = None,
    audit: str | None = None,
    home: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Write what the LLM was asked and answered to `out`, as Parquet. It asks nothing.

    That is the latest LLM stage on the data called `name`, or the one whose id is `audit`.
    """
    workspace, target = Workspace.open(home), Workspace.open(out)
    record = _choose(workspace, name, audit)
    rows = {file: len(read_table(workspace, record["audit"], file)) for file in _FILES if file in record["files"]}
    folder = workspace / "audits" / record["audit"]
    contents = {file: folder.read(file) for file in rows}
    for file in _FILES:
        if target.exists(file) and target.read(file) != contents.get(file):
            raise InputError(f"{target.location} already holds another {file}. Choose another --out, or delete it.")
    target.check_writable()
    for file, content in contents.items():
        target.write(file, content)
    files = {(target / file).location: count for file, count in rows.items()}
    return {"audit": record["audit"], "data": record["data"], "files": files, "llm": record["summary"]}


def _choose(workspace: Workspace, name: str | None, audit: str | None) -> dict[str, Any]:
    audits = list_audits(workspace)
    if not audits:
        raise InputError(f"No LLM stage has finished in {workspace.location}. Run `steadyrec prepare` or a sweep.")
    if audit is not None:
        if audit not in audits:
            raise unknown_name("audit", audit, audits)
        audits = [audit]
    records = sorted((read_audit(workspace, each) for each in audits), key=lambda record: record["created"])
    latest = {record["data"]: record for record in records}
    if name is None and len(latest) > 1:
        raise InputError(f"The workspace has answers for several datasets. Choose with --name: {', '.join(latest)}.")
    if name is not None and name not in latest:
        raise unknown_name("name", name, latest)
    return latest[name] if name else records[-1]
