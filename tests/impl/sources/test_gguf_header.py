import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import ggufs
from tokspec.impl.errors import LoadError
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf.container import Type, Value, pack_file, read_metadata
from tokspec.impl.formats.gguf.keys import to_values
from tokspec.impl.formats.ranks import known_encodings
from tokspec.impl.sources import gguf_header

WEIGHTS_BYTES = 1 << 30


class Handler(BaseHTTPRequestHandler):
    """Serves `server.content`, followed by `server.weights` zeros."""

    def do_GET(self):
        server = self.server
        server.seen.append(dict(self.headers))
        if server.status and len(server.seen) <= server.failures:
            return self.send_error(server.status)
        size = len(server.content) + server.weights
        start, end = 0, size
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        ranged = asked and server.ranges
        if ranged:
            start, end = int(asked[1]) + server.skew, min(int(asked[2]) + 1, size)
        self.send_response(206 if ranged else 200)
        if ranged:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        self.send_header("Content-Length", str(end - start))
        self.end_headers()
        with suppress(ConnectionError):
            for at in range(start, end, 1 << 16):
                stop = min(at + (1 << 16), end)
                self.wfile.write(server.content[at:stop].ljust(stop - at, b"\0"))
                server.sent += stop - at
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKSPEC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(gguf_header, "FIRST_RANGE_BYTES", 500)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.local = ggufs.write(tmp_path / "local.gguf", ggufs.byte_level())
        served.content, served.weights = served.local.read_bytes(), WEIGHTS_BYTES
        served.ranges, served.status, served.skew, served.sent, served.seen = True, 0, 0, 0, []
        served.failures = 99
        served.url = f"http://127.0.0.1:{served.server_port}/m.gguf?signature=secret"
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        yield served
        served.shutdown()


@pytest.mark.parametrize("ranges", [True, False])
def test_only_the_metadata_is_downloaded(server, ranges):
    server.ranges = ranges
    path = gguf_header.fetch_vocabulary(server.url, {"Authorization": "Bearer x"})
    assert gguf_reader.read(path) == gguf_reader.read(server.local)
    # Without ranges, the sockets' buffers fill before the connection is closed.
    assert server.sent < (3 * len(server.content) if ranges else WEIGHTS_BYTES // 20)
    assert len(server.seen) > 1 or not ranges
    assert all(headers["Authorization"] == "Bearer x" for headers in server.seen)


def test_the_copy_of_a_first_shard_stands_alone(server):
    shard = {"split.no": Value(Type.UINT16, 0), "split.count": Value(Type.UINT16, 3)}
    server.content = pack_file(shard | to_values(ggufs.byte_level()), order=">")
    path = gguf_header.fetch_vocabulary(server.url, {})
    assert read_metadata(path).values == to_values(ggufs.byte_level())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"status": 404}, "HTTP 404; check the address"),
        ({"status": 401}, "gated"),
        ({"skew": 1}, "another range"),
        ({"content": b"<!doctype html>"}, "not a GGUF"),
        ({"content": b"GGUF\3\0\0\0", "weights": 0}, "truncated"),
        ({"content": b"GGUF\3\0\0\0", "weights": 0, "ranges": False}, "truncated"),
    ],
)
def test_a_failure_is_one_line_without_the_query(server, changes, message):
    vars(server).update(changes)
    with pytest.raises(LoadError, match=message) as raised:
        gguf_header.fetch_vocabulary(server.url, {})
    assert "secret" not in str(raised.value)


def test_a_named_encoding_is_downloaded_once_and_checked(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    digest = "4bf5122f344554c53bde2ebb8cd2b7e3d1600ad631c385a5d7cce23c7785459a"  # of one byte, 01
    encoding = known_encodings.Encoding(
        name="toy", sha256=digest, pattern=".", special_tokens=dict, url=server.url
    )
    monkeypatch.setitem(known_encodings.ENCODINGS, "toy", encoding)
    server.content, server.weights = b"\2", 0
    with pytest.raises(LoadError, match="the file that tiktoken pins"):
        known_encodings.fetch_named("toy")
    server.content = b"\1"
    assert known_encodings.fetch_named("toy").read_bytes() == b"\1"
    server.status = 500
    assert known_encodings.fetch_named("toy").read_bytes() == b"\1"
    assert known_encodings.fetch_named("no such encoding") is None


def test_a_download_is_retried_after_a_passing_error(server):
    server.status, server.failures = 503, 2
    path = gguf_header.fetch_vocabulary(server.url, {})
    assert gguf_reader.read(path) == gguf_reader.read(server.local)
