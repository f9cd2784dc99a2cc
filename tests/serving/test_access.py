import pytest

from small_models import small_model
from steadyrec.errors import InputError
from steadyrec.serving.access import key_digest
from steadyrec.serving.options import API_KEY_VARIABLE


@pytest.mark.parametrize("key", ["", "  "])
def test_only_loopback_does_without_a_key(monkeypatch, key):
    monkeypatch.setenv(API_KEY_VARIABLE, key)
    assert [key_digest(host) for host in ("127.0.0.1", "localhost", "::1")] == [None] * 3
    for host in ("0.0.0.0", "::", "0", "192.0.2.1", "localhost.example.org"):
        with pytest.raises(InputError, match=API_KEY_VARIABLE):
            key_digest(host)


def test_a_key_guards_everything_but_health(monkeypatch, client_of):
    monkeypatch.setenv(API_KEY_VARIABLE, "open sesame\n")
    client = client_of(small_model(), key_digest("0.0.0.0"))

    def statuses(headers):
        reads = [client.get(path, headers=headers) for path in ("/model", "/metrics", "/docs", "/openapi.json")]
        single = client.post("/recommend", json={}, headers=headers)
        batch = client.post("/recommend/batch", json={"queries": []}, headers=headers)
        return {reply.status_code for reply in (*reads, single, batch)}

    for headers in ({}, {"authorization": "Bearer open"}, {"authorization": "open sesame"}, {"x-api-key": b"\xe9"}):
        assert statuses(headers) == {401}
    for headers in ({"authorization": "Bearer open sesame"}, {"x-api-key": "open sesame", "host": "example.org"}):
        assert statuses(headers) == {200}
    assert client.get("/health").json() == {"status": "ok"}


def test_without_a_key_a_web_page_cannot_call_it_by_its_own_name(client_of):
    client = client_of(small_model())
    hosts = {"localhost:8000": 200, "[::1]:80": 200, "127.0.0.1": 200, "example.org": 403, "127.0.0.1.example.org": 403}
    assert {host: client.get("/model", headers={"host": host}).status_code for host in hosts} == hosts
