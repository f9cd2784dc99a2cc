import subprocess
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config


@pytest.fixture
def config():
    return yaml.safe_load((Path(__file__).parents[2] / "cluster.yaml").read_text())


def test_it_passes_rays_schema(config):
    validate_config(prepare_config(config))
    with pytest.raises(Exception, match="max_worker"):
        validate_config(config | {"max_worker": 1})


def test_nothing_is_open_to_the_world(config):
    assert config["auth_mode"] == "token"
    assert all(node["node_config"]["SecurityGroupIds"] for node in config["available_node_types"].values())
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]


def test_its_commands_are_valid_shell(config):
    commands = [command for name in config if name.endswith("_commands") for command in config[name]]
    assert commands
    for command in commands:
        # The launcher wraps each in parentheses.
        checked = subprocess.run(["bash", "-n", "-c", f"({command})"], capture_output=True, text=True)
        assert (checked.returncode, checked.stderr) == (0, "")


def test_every_node_finds_the_workspace_and_mlflow(config, tmp_path):
    def settings(**environment):
        script = f"({config['setup_commands'][0]}); . ~/.bashrc; echo $STEADYREC_HOME $MLFLOW_TRACKING_URI"
        script = "hostname() { echo own-address other-address; }; " + script
        environment |= {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
        return subprocess.check_output(["bash", "-c", script], env=environment, text=True).split()

    assert settings() == ["s3://CHANGE-ME/steadyrec", "http://own-address:5000"]
    assert settings(RAY_HEAD_IP="head") == ["s3://CHANGE-ME/steadyrec", "http://head:5000"]
