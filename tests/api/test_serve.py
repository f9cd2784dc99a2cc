import socket

import pytest


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "steadyrec sweep"),
        (["--model", "{home}"], "not a saved model"),
        (["--port", "{taken}"], "already in use"),
        (["--port", "70000"], "port"),
        (["--host", "0.0.0.0"], "STEADYREC_API_KEY"),
        (["--min-replicas", "3", "--max-replicas", "2"], "max_replicas"),
    ],
)
def test_a_mistake_is_one_line_before_ray_starts(run_command, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.delenv("STEADYREC_API_KEY", raising=False)
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        given = [each.format(home=tmp_path, taken=taken.getsockname()[1]) for each in arguments]
        code, printed, errors = run_command("serve", "--home", tmp_path, "--port", 0, *given)
    assert (code, printed, len(errors.splitlines()), cause in errors) == (2, "", 1, True)
