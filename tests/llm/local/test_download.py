"""Downloads, through the real hub client, from a hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from llmpsrl.llm.local import download_size
from llmpsrl.llm.local.calls import Cancelled
from llmpsrl.llm.local.download import fetch
from llmpsrl.llm.model import ProviderStopped

pytestmark = pytest.mark.local

SMALL_FILES = {"config.json": b"{}", "tokenizer.json": b"{ }", "tokenizer_config.json": b"{  }"}
NEEDED = SMALL_FILES | {"model.safetensors": b"w" * 1000}
UNNEEDED = {"pytorch_model.bin": b"p", "model.py": b"c", "vocab.json": b"v", "README.md": b"r"}
REPOSITORIES = {"lab/chat": NEEDED | UNNEEDED, "lab/pickled": SMALL_FILES | UNNEEDED}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, _, name = self.path.removeprefix("/").partition("/resolve/")
        body = REPOSITORIES.get(repository, {}).get(name.partition("/")[2])
        if files := REPOSITORIES.get(self.path.removeprefix("/api/models/").partition("/tree")[0]):
            rows = [{"type": "file", "path": n, "size": len(files[n]), "oid": n} for n in files]
            body = json.dumps(rows).encode()
        self.server.paths.append(self.path)
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("ETag", hashlib.sha256(body or b"").hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    from huggingface_hub import constants

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.paths = []
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", url)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def download(model_id, *, weights=True, checkpoint=lambda: None, notify=lambda news: None):
    return fetch(model_id, checkpoint, weights=weights, notify=notify)


def test_only_needed_files_are_counted_and_fetched_and_only_once(hub, capfd):
    assert download_size("lab/chat") == 1009
    download("lab/chat", weights=False)
    assert download_size("lab/chat") == 1000
    folder = download("lab/chat")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == NEEDED

    hub.paths.clear()
    assert (download_size("lab/chat"), download("lab/chat")) == (0, folder)
    assert hub.paths == []
    assert capfd.readouterr() == ("", "")


def test_progress_is_told(hub):
    news = []
    download("lab/chat", notify=news.append)
    assert news == ["Downloading model.safetensors of lab/chat: 0 of 0 MB"]


def test_a_download_that_nobody_wants_stops(hub):
    def abandon():
        raise Cancelled

    with pytest.raises(Cancelled):
        download("lab/chat", checkpoint=abandon)
    assert download_size("lab/chat") == 1009


def test_a_folder_needs_no_download(hub, tmp_path):
    assert (download_size(str(tmp_path)), hub.paths) == (0, [])


@pytest.mark.parametrize(
    ("model_id", "message"),
    [
        ("lab/absent", "neither a folder nor a model"),
        ("./no/such/folder", "neither a folder nor a model"),
        ("lab/pickled", "safetensors"),
    ],
)
def test_what_cannot_be_downloaded_has_no_size_and_a_reason(hub, model_id, message):
    assert download_size(model_id) is None
    with pytest.raises(ProviderStopped, match=message):
        download(model_id)
