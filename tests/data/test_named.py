"""Finding the studies' data, and downloading it from a server on loopback."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mistakebound.data import named
from mistakebound.data.named import DATASETS, download, find
from mistakebound.errors import InputError

PHISHING = "".join(f"{row % 2} 1:{row} 68:0.25\n" for row in range(11_055)).encode()
FASHION = {file: file.encode() * 200 for file in DATASETS["fashion-mnist"].files}
LAST = "t10k-labels-idx1-ubyte.gz"


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        if (body := self.server.files.get(self.path[1:])) is None:
            return self.send_error(404)
        self.send_response(200)
        if self.server.promised is not None:
            self.send_header("Content-Length", len(body) + self.server.promised)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """An empty machine, whose publishers are all this server."""
    server = HTTPServer(("127.0.0.1", 0), Publisher)
    server.files, server.promised = {"phishing": PHISHING, **FASHION}, 0
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("MISTAKEBOUND_DATA", raising=False)
    monkeypatch.setattr(named.pooch, "os_cache", lambda _: tmp_path / "cache")
    sums = {file: hashlib.sha256(body).hexdigest() for file, body in FASHION.items()}
    for name, listing in DATASETS.items():
        local = {
            "url": f"http://127.0.0.1:{server.server_port}/",
            "system_folder": tmp_path / "system" / name,
        }
        downloads = {file: sums.get(file) for file in listing.downloads}
        monkeypatch.setitem(DATASETS, name, replace(listing, downloads=downloads, **local))
    yield server
    server.shutdown()
    server.server_close()


def test_places_are_tried_in_order(tmp_path, monkeypatch):
    monkeypatch.setenv("MISTAKEBOUND_DATA", str(tmp_path / "variable"))
    (given := tmp_path / "given").mkdir()
    assert find("fashion-mnist", given) is None
    for place in (
        "system/fashion-mnist",
        "cache/fashion-mnist",
        "variable/fashion-mnist",
        "given",
        "given/fashion-mnist",
    ):
        (tmp_path / place).mkdir(parents=True, exist_ok=True)
        for file in FASHION:
            (tmp_path / place / file).touch()
        assert find("fashion-mnist", given).train.parent == tmp_path / place
    with pytest.raises(InputError, match="not a folder"):
        find("phishing", tmp_path / "typo")


def test_an_incomplete_copy_is_reported(tmp_path, caplog):
    (tmp_path / "phishing.train").touch()
    assert find("phishing", tmp_path) is None
    assert "lacks phishing.dev, phishing.test" in caplog.text


def test_the_courses_splits_come_with_their_folds(phishing_folder):
    found = find("phishing", phishing_folder)
    assert (found.folds.name, found.dev.name) == ("CVSplits", "phishing.dev")
    assert "Utah" in found.source


def test_fashion_mnist_downloads_quietly_with_progress(capfd):
    calls = []
    dataset = download("fashion-mnist", lambda *call: calls.append(call))
    assert dataset == find("fashion-mnist")
    assert {path.name: path.read_bytes() for path in dataset.train.parent.iterdir()} == FASHION
    assert calls[-1] == (f"Downloading {LAST}", len(FASHION[LAST]), len(FASHION[LAST]))
    assert capfd.readouterr() == ("", "")


def test_phishing_is_split_alike_every_time_and_says_so():
    dataset = download("phishing")
    splits = [path.read_bytes().splitlines() for path in (dataset.train, dataset.dev, dataset.test)]
    assert list(map(len, splits)) == [8291, 1382, 1382]
    assert sorted(line for split in splits for line in split) == sorted(PHISHING.splitlines())
    assert download("phishing").dev.read_bytes().splitlines() == splits[1]
    assert "not the course's" in find("phishing").source


@pytest.mark.parametrize(
    ("name", "file", "body", "promised"),
    [
        pytest.param("fashion-mnist", LAST, FASHION[LAST][:-1] + b"!", 0, id="altered"),
        pytest.param("fashion-mnist", LAST, FASHION[LAST][:-9], 9, id="connection cut"),
        pytest.param("fashion-mnist", LAST, None, 0, id="not found"),
        pytest.param("phishing", "phishing", PHISHING[:-2], None, id="cut inside the last value"),
        pytest.param("phishing", "phishing", PHISHING.partition(b"\n")[2], 0, id="a row short"),
        pytest.param("phishing", "phishing", b"2" + PHISHING[1:], 0, id="a third label"),
        pytest.param("phishing", "phishing", b"<html>Sign in</html>", 0, id="a web page"),
    ],
)
def test_a_damaged_download_is_refused_and_not_cached(server, tmp_path, name, file, body, promised):
    server.files[file], server.promised = body, promised
    with pytest.raises(InputError, match=r"download .*127\.0\.0\.1"):
        download(name)
    assert find(name) is None
    assert [path for path in (tmp_path / "cache").rglob("*") if path.is_file()] == []
