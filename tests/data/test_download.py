"""Every address here is a loopback server of the test's own."""

import dataclasses
import hashlib
import pickle
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import pytest
from scipy.sparse import coo_matrix

from steadyrec import InputError, datasets, inspect
from steadyrec.data.named import DATASETS, Download

PAIRS = b"0 0\n0 1\n"
PAIRS_BLOB = "git:96a48f410791c232eb08eccc13385ec7c4d8ede8"  # by `git hash-object`


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(server.content)))
            self.end_headers()
            self.wfile.write(server.content)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def redirect(monkeypatch):
    def redirect(name, port, checksum):
        files = [Download(f"http://127.0.0.1:{port}/{each.file_name}", checksum) for each in DATASETS[name].downloads]
        monkeypatch.setitem(DATASETS, name, dataclasses.replace(DATASETS[name], downloads=tuple(files)))

    return redirect


def zipped(files):
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_fetched_once_with_its_protocol_and_terms(server, redirect, tmp_path):
    server.content = PAIRS
    redirect("drgnn-yahoo", server.server_port, PAIRS_BLOB)
    summary = inspect("drgnn-yahoo", home=tmp_path)
    assert (summary["name"], summary["split"]) == ("drgnn-yahoo", "exposure")
    assert "no redistribution" in summary["notes"][0]
    assert inspect("drgnn-yahoo", home=tmp_path, split="random")["split"] == "random"
    assert server.requests == ["/train.txt", "/test.txt"]
    assert [each["name"] for each in datasets(home=tmp_path)["datasets"] if each["ready"]] == ["demo", "drgnn-yahoo"]


def test_an_archive_is_checked_when_fetched_and_when_used(server, redirect, tmp_path):
    archive = zipped({"ml-1m/ratings.dat": "1::2::5::978300760\n", "ml-1m/README": ""})
    redirect("ml-1m", server.server_port, f"md5:{hashlib.md5(archive).hexdigest()}")
    server.content = archive[:-1]
    with pytest.raises(InputError, match="does not match its checksum"):
        inspect("ml-1m", home=tmp_path)
    assert not list((tmp_path / "downloads/ml-1m").iterdir())

    server.content = archive
    assert inspect("ml-1m", home=tmp_path)["layout"] == "MovieLens"
    (tmp_path / "downloads/ml-1m/ml-1m.zip").write_bytes(b"damaged")
    with pytest.raises(InputError, match="Delete it"):
        inspect("ml-1m", home=tmp_path)


def test_one_archive_serves_several_datasets(server, redirect, tmp_path):
    sizes = {"yelp": 2, "steam": 3}
    matrices = {name: pickle.dumps(coo_matrix([[1] * size])) for name, size in sizes.items()}
    server.content = zipped({f"data/{n}/{part}_mat.pkl": matrices[n] for n in sizes for part in ("trn", "val", "tst")})
    for name, size in sizes.items():
        redirect(f"rlmrec-{name}", server.server_port, None)
        assert inspect(f"rlmrec-{name}", home=tmp_path)["items"] == size
    assert len(server.requests) == 1


def test_offline_the_error_says_where_to_put_the_file(redirect, monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        redirect("drgnn-douban", deaf.getsockname()[1], PAIRS_BLOB)
        for name in "train.txt", "test.txt":
            with pytest.raises(InputError, match=f"Cannot fetch {name}") as error:
                inspect("drgnn-douban", home=tmp_path)
            place = tmp_path / "downloads/drgnn-douban" / name
            assert str(error.value).endswith(f"put it at {place}")
            place.write_bytes(PAIRS)
        assert inspect("drgnn-douban", home=tmp_path)["split"] == "popularity"
