"""Hub ids and URLs, against a stand-in for the Hub on this machine."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from tokspec import corpora
from tokspec.impl.errors import LoadError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.sources.hub import HubAddress, hub_address

BYTES, GGUF = (corpora.builtin(name).read_bytes() for name in ("bytes.json", "bytes.gguf"))
WEIGHTS = {"model.safetensors": b"weights"}
REPOSITORIES = {
    "acme/plain": {"tokenizer.json": BYTES, "chat_template.jinja": b"T", **WEIGHTS},
    "acme/quantized": {"m-Q4_0.gguf": GGUF, "m-Q8_0.gguf": GGUF, "mmproj.gguf": b""},
    "acme/many": dict.fromkeys(
        "M-BF16.gguf M-F16.gguf M-IQ4_XS.gguf M-Q4_K_M.gguf M-Q4_K_S.gguf mmproj-M-F16.gguf "
        "mtp-M-Q4_K_M.gguf Q8_0/M-Q8_0-00001-of-00002.gguf Q8_0/M-Q8_0-00002-of-00002.gguf".split(),
        GGUF,
    ),
    "acme/bf16": {"m.bf16.gguf": GGUF},
    "acme/settings": {"tokenizer.json": BYTES, "added_tokens.json": b'{"<new>": 2005}'},
    "acme/nested": {"text/tokenizer.json": BYTES},
    "acme/weights": WEIGHTS,
    "acme/gated": {"tokenizer.json": BYTES},
}
LOAD = """
import json, sys
from tokspec.impl.errors import LoadError
from tokspec.impl.formats.detect import load_definition
def load(model):
    try:
        source = load_definition(model).source
        return [source.path.name, source.chat_template, [notice.text for notice in source.notices]]
    except LoadError as error:
        return str(error)
print(json.dumps({model: load(model) for model in sys.argv[1:]}))
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.server.troubles and self.server.troubles[0][0] in self.path:
            _, status, pause = self.server.troubles.pop(0)
            return self.reply(status, b"", pause=pause)
        parts = [*map(unquote, urlsplit(self.path).path.removeprefix("/api/models").split("/"))]
        repository, verb, name = "/".join(parts[1:3]), parts[3:4], "/".join(parts[5:])
        files = REPOSITORIES.get(repository)
        if files is None:
            return self.reply(401, b"", "RepoNotFound")
        if not {"main", "refs/pr/1", "release/v2", "a" * 40}.issuperset(parts[4:5]):
            return self.reply(404, b"", "RevisionNotFound")
        if verb == ["tree"]:
            entries = [{"type": "file", "path": path, "size": 1, "oid": "0"} for path in files]
            return self.reply(200, json.dumps(entries).encode())
        if repository == "acme/gated":
            return self.reply(401, b"", "GatedRepo")
        return (
            self.reply(200, files[name]) if name in files else self.reply(404, b"", "EntryNotFound")
        )

    def do_HEAD(self):
        self.do_GET()

    def reply(self, status, body, error="", pause=None):
        self.send_response(status)
        if pause:
            self.send_header("Retry-After", pause)
        self.send_header("X-Error-Code", error)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *arguments):
        """Keep the test's output quiet."""


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.troubles = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def load(server, tmp_path_factory):
    """The Hub's client reads its settings when it is imported, so it gets a process of its own."""
    home = tmp_path_factory.mktemp("home")
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment = inherited | {
        "HF_ENDPOINT": server.url,
        "HF_HOME": str(home),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "TOKSPEC_CACHE": str(home),
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }

    def load(*models, **more):
        command = [sys.executable, "-c", LOAD, *models]
        return json.loads(subprocess.check_output(command, env=environment | more, cwd=home))

    return load


def test_ids_name_a_repository_a_file_a_folder_or_a_quantization(load, server):
    models = "plain quantized quantized:q8_0 quantized/m-Q8_0.gguf nested nested@main/text".split()
    found = list(load(*(f"acme/{model}" for model in models)).values())
    assert [name for name, _, _ in found] == [
        *("tokenizer.json", "m-Q4_0.gguf", "m-Q8_0.gguf", "m-Q8_0.gguf"),
        *("tokenizer.json", "tokenizer.json"),
    ]
    assert found[0][1] == "T"
    assert found[1][2][0].startswith("using m-Q4_0.gguf; acme/quantized also holds m-Q8_0.gguf")
    assert not [path for path in server.asked if "safetensors" in path]
    offline = load("acme/plain", "acme/unseen", HF_HUB_OFFLINE="1")
    assert offline["acme/plain"] == found[0]
    assert "could not be asked" in offline["acme/unseen"]


@pytest.fixture
def on_loopback(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKSPEC_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_a_tag_is_a_whole_word_of_a_models_name(load):
    expected = {
        "many:F16": "M-F16.gguf",
        "many:bf16": "M-BF16.gguf",
        "many:q4_k_m": "M-Q4_K_M.gguf",
        "many:latest": "M-Q4_K_M.gguf",
        "quantized:latest": "m-Q8_0.gguf",
        "many:Q8_0": "M-Q8_0-00001-of-00002.gguf",
        "many:IQ4": "M-IQ4_XS.gguf",
    }
    found = load(*(f"acme/{model}" for model in expected))
    assert [name for name, _, _ in found.values()] == [*expected.values()]


def test_a_tag_that_fits_several_files_or_none_lists_the_choices(load):
    several, none, no_gguf = load("acme/many:Q4_K", "acme/bf16:F16", "acme/plain:Q4_0").values()
    assert "2 GGUFs with the tag Q4_K" in several
    assert several.endswith(": M-Q4_K_M.gguf, M-Q4_K_S.gguf")
    assert "no GGUF with the tag F16" in none and none.endswith(": m.bf16.gguf")
    assert "leave the tag out" in no_gguf


def test_a_revision_may_have_slashes(load, server):
    models = ["plain@refs/pr/1", "nested@refs/pr/1/text", "nested@release/v2/text/tokenizer.json"]
    models = [f"acme/{model}" for model in [*models, "many@refs/pr/1:F16"]]
    found = load(*models)
    assert [name for name, _, _ in found.values()] == [*["tokenizer.json"] * 3, "M-F16.gguf"]
    assert "/acme/many/resolve/refs%2Fpr%2F1/M-F16.gguf" in server.asked
    assert load(*models, HF_HUB_OFFLINE="1") == found


def test_offline_a_gguf_that_was_fetched_before_is_read(load, server):
    models = ["acme/many:Q8_0", "acme/many/M-BF16.gguf", "acme/bf16"]
    online, asked = load(*models), len(server.asked)
    assert load(*models, HF_HUB_OFFLINE="1") == online
    assert (len(server.asked), online["acme/bf16"][0]) == (asked, "m.bf16.gguf")


def test_an_id_brings_the_settings_and_a_file_of_it_does_not(load):
    of_id, of_file = load("acme/settings", "acme/settings/tokenizer.json").values()
    assert (of_id[2], of_file[2]) == (["the settings change the file's added tokens"], [])


@pytest.mark.slow
@pytest.mark.parametrize("path", ["/tree/", "m.bf16.gguf"])
def test_a_busy_hub_is_asked_again(load, server, path):
    server.troubles[:] = [(path, 429, "1"), (path, 503, None)]
    assert (load("acme/bf16@release/v2")["acme/bf16@release/v2"][0], server.troubles) == (
        "m.bf16.gguf",
        [],
    )


@pytest.mark.parametrize(
    "file", ["plain/resolve/main/tokenizer.json", "bf16/resolve/main/m.bf16.gguf"]
)
def test_a_download_waits_as_long_as_it_is_asked_to(server, on_loopback, monkeypatch, file):
    monkeypatch.setattr("urllib3.util.retry.time.sleep", (pauses := []).append)
    server.troubles[:] = [("/", 429, "7"), ("/", 503, "9"), ("/", 502, "soon")]
    assert load_definition(f"{server.url}/acme/{file}").model.ids
    assert (pauses[:2], server.troubles) == ([7, 9], [])
    server.troubles[:] = [("/", 429, "3600")]
    with pytest.raises(LoadError, match="asks for a pause of 3,600 s; try again later"):
        load_definition(f"{server.url}/acme/{file}")


def test_each_failure_names_its_cause_and_the_next_step(load):
    expected = {
        "acme/gated": "is gated on the Hugging Face Hub; accept its terms",
        "acme/unknown": "neither a file or folder here nor a model on the Hugging Face Hub",
        "acme/plain@v9": "no such revision",
        "acme/weights": "acme/weights holds no tokenizer",
        "acme/plain/model.safetensors": "is not one of tokenizer.json",
        "acme/plain/vocab.txt": "acme/plain has no file or folder vocab.txt",
    }
    for model, message in load(*expected).items():
        assert expected[model] in message


@pytest.mark.parametrize(
    ("model", "address"),
    [
        ("hf.co/a/b:Q4_K_M", HubAddress("a/b", None, "", "Q4_K_M")),
        ("https://huggingface.co/a/b/tree/refs/pr/7/c", HubAddress("a/b", "refs/pr/7", "c")),
        ("https://huggingface.co/a/b", HubAddress("a/b")),
        ("https://huggingface.co/a/b/blob/v1/c%20d.gguf?x=1", HubAddress("a/b", "v1", "c d.gguf")),
        ("https://huggingface.co.example.org/a/b", None),
        ("gpt2", HubAddress("openai-community/gpt2")),
        ("bert-base-uncased", HubAddress("google-bert/bert-base-uncased")),
        ("bert-base.gguf", None),
        ("../a/b", None),
    ],
)
def test_addresses_copied_from_a_browser_are_understood(model, address):
    assert hub_address(model) == address


def test_a_url_is_downloaded_and_its_query_stays_private(server, on_loopback):
    url = f"{server.url}/acme/plain/resolve/main/"
    definition = load_definition(url + "tokenizer.json?key=secret")
    assert definition == load_definition(corpora.builtin("bytes.json"))
    assert definition.source.name == url + "tokenizer.json"
    with pytest.raises(LoadError, match=r"gone\.json answered HTTP 404"):
        load_definition(url + "gone.json?key=secret")
