import pytest

from steadyrec.serving.network import serve_settings


@pytest.mark.parametrize(("host", "chosen"), [("192.0.2.1", None), ("::1", None), ("127.0.0.1", "0")])
def test_rays_python_proxy_steps_in_where_haproxy_cannot_or_is_not_wanted(monkeypatch, host, chosen):
    if chosen:
        monkeypatch.setenv("RAY_SERVE_ENABLE_HA_PROXY", chosen)
    settings = serve_settings(host, {})
    assert settings["RAY_SERVE_ENABLE_HA_PROXY"] == settings["RAY_SERVE_ENABLE_DIRECT_INGRESS"] == "0"
