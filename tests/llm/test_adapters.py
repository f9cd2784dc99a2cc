from pathlib import Path

import pytest

from steadyrec.errors import SteadyrecError
from steadyrec.llm.adapters import Adapter, has_adapter, save_adapter
from steadyrec.workspace import Workspace


def test_an_adapter_at_a_uri_is_copied_to_the_worker_for_as_long_as_it_is_used(tmp_path):
    workspace = Workspace((tmp_path / "bucket").as_uri())  # not opened, which would make it a local path
    (tmp_path / "bucket/adapters/judge").mkdir(parents=True)
    (tmp_path / "adapter_config.json").write_text("{}")
    (tmp_path / "adapter_model.safetensors").write_text("weights")
    assert not has_adapter(workspace, "judge")
    with pytest.raises(SteadyrecError, match="no adapter"):
        Adapter(workspace, "judge")

    save_adapter(workspace, "judge", tmp_path)
    adapter = Adapter(workspace, "judge")
    copy = Path(adapter.path)
    assert (copy / "adapter_model.safetensors").read_text() == "weights"
    del adapter
    assert not copy.exists()
