"""The `datasets` step."""

import os
from typing import Any

from steadyrec.data.download import download_folder
from steadyrec.data.named import DATASETS
from steadyrec.workspace import Workspace


def datasets(*, home: str | os.PathLike[str] | None = None) -> dict[str, Any]:
    """List the datasets that can be asked for by name. Nothing is fetched."""
    workspace = Workspace.open(home)
    about = "Synthetic films, with planted spurious interactions"
    found: list[dict[str, Any]] = [
        {
            "name": "demo",
            "about": about,
            "protocol": "temporal 60/20/20",
            "terms": "Generated",
            "files": [],
            "ready": True,
        }
    ]
    for name, dataset in DATASETS.items():
        paths = {each.url: download_folder(dataset, workspace) / each.file_name for each in dataset.downloads}
        found.append(
            {
                "name": name,
                "about": dataset.about,
                "protocol": dataset.protocol,
                "terms": dataset.terms,
                "files": [{"url": url, "path": str(path)} for url, path in paths.items()],
                "ready": all(path.exists() for path in paths.values()),
            }
        )
    return {"datasets": found}
