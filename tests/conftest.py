import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["ray_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# No test may ask a cloud metadata address for credentials, or reach the developer's own cluster or store.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)


@pytest.fixture(scope="session", autouse=True)
def _scratch_workspace(tmp_path_factory):
    os.environ["STEADYREC_HOME"] = str(tmp_path_factory.mktemp("workspace"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real datasets that STEADYREC_TEST_DATA names. Without it, the test is skipped."""
    folder = os.environ.get("STEADYREC_TEST_DATA")
    if not folder:
        pytest.skip("STEADYREC_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def run_command(capfd):
    """Run `steadyrec ...` in this process, and return its exit code, standard output and standard error."""
    from steadyrec.cli.app import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code, *capfd.readouterr()

    return run
