"""A server that fails gives status 2 and never a finding, and the key is never shown."""

import json
import sys
import time
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread

import pytest

from support.engines import command
from support.planted import builtin_context
from support.servers import free_port
from tokspec.oracles.servers import client

MODEL, KEY = "builtin:bytes.gguf", "sk-very-secret"
FEW = ("--max-inputs", 30)


class Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def reply(self, status, body, **headers):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(data)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)
        return True

    def do_GET(self):
        self.server.seen.append(self)
        self.reply(404, "<h1>Not found</h1>")

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(request := type("Seen", (), vars(self) | {"at": time.monotonic()}))
        self.server.posts.append(request)
        if not self.server.trouble(self, len(self.server.posts)):
            self.count()

    def count(self, more=0):
        ids = builtin_context("bytes.gguf").reference.encode_chat(self.body["messages"])
        return self.reply(200, {"usage": {"prompt_tokens": len(ids) + more}})

    def cut(self):
        self.close_connection = True
        return True

    def log_message(self, *_):
        pass


@contextmanager
def endpoint(trouble=lambda request, number: False):
    """`trouble` returns True if it has dealt with a request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.trouble, server.seen, server.posts = trouble, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def check(unshortened, monkeypatch):
    monkeypatch.setattr(client, "BACKOFF_SECONDS", 0)
    monkeypatch.setenv("TOKSPEC_API_KEY", KEY)
    return lambda url, *more: unshortened("check", MODEL, "--subject", url, *more)


def everything_written(ran):
    files = (one for one in Path().rglob("*") if one.is_file())
    return ran.out + ran.err + "".join(one.read_text(errors="replace") for one in files)


def about_engine(ran):
    return [one for one in ran.result["findings"] if one["engine"]]


TROUBLES = {
    "refuses access (HTTP 401)": lambda r: r.reply(401, {"error": f"{KEY} is wrong"}),
    "still gave HTTP 429": lambda r: r.reply(429, "", Retry_After="soon"),
    "asks for a pause of 3,600 s": lambda r: r.reply(429, "", Retry_After=3600),
    "still gave HTTP 503": lambda r: r.reply(503, "<html>Down</html>"),
    "gave HTTP 500 ('no *** here')": lambda r: r.reply(500, {"error": f"no {KEY} here"}),
    "gave HTTP 402": lambda r: r.reply(402, {"error": {"message": "Pay"}}),
    "no JSON object ('<html>Log in": lambda r: r.reply(200, "<html>Log in\x1b[2J</html>"),
    "without usage.prompt_tokens": lambda r: r.reply(200, {"usage": {"prompt_tokens": "9"}}),
    "cut the connection": lambda r: r.cut(),
    "gave no reply within": lambda r: Event().wait(60) or r.cut(),
    "redirects": lambda r: r.reply(307, "", Location="/elsewhere"),
}


@pytest.mark.parametrize("after", [0, 8])
@pytest.mark.parametrize("message", TROUBLES)
@pytest.mark.slow
def test_a_server_in_trouble_gives_status_2_and_no_finding(check, message, after):
    with endpoint(lambda request, n: n > after and TROUBLES[message](request)) as server:
        ran = check(server.url, "--timeout", 0.3, *FEW)
    assert (ran.status, about_engine(ran) if after else []) == (2, [])
    assert message in ran.out + ran.err
    assert KEY not in everything_written(ran) and "\x1b[2J" not in ran.out + ran.err
    assert len(server.posts) <= after + 2 + client.RETRIES


def test_a_server_that_is_down(check):
    ran = check(f"http://127.0.0.1:{free_port()}/v1")
    assert (ran.status, "cannot be reached (Connection refused)" in ran.err) == (2, True)


def test_the_request_that_a_server_died_on_is_shown(check):
    with endpoint(lambda request, n: n > 8 and request.cut()) as server:
        ran = check(server.url, *FEW)
    assert json.dumps(server.posts[8].body)[:200] in ran.result["why_incomplete"][0]


@pytest.mark.parametrize("message", ["gave HTTP 500 ('no *** here')", "cut the connection"])
def test_a_failure_that_passes_accuses_no_input(check, message):
    with endpoint(lambda request, n: n % 7 == 0 and TROUBLES[message](request)) as server:
        assert check(server.url, *FEW).status == 0


@pytest.mark.slow
def test_an_error_that_one_input_always_gives_is_a_fault(check):
    def trouble(request, _):
        return "\\t" in json.dumps(request.body) and request.reply(500, "Tab")

    with endpoint(trouble) as server:
        (finding,) = about_engine(check(server.url))
    assert (finding["property"], "\\t" in json.dumps(finding["call"])) == ("robustness", True)


def test_retry_after_is_honoured(check):
    with endpoint(lambda request, n: n == 5 and request.reply(429, "", Retry_After=1)) as server:
        assert check(server.url, *FEW).status == 0
    assert server.posts[5].at - server.posts[4].at >= 1


@pytest.mark.slow
def test_an_endpoint_gets_300_requests_on_one_connection_for_one_token_each(check):
    with endpoint(lambda request, n: n % 5 == 0 and request.reply(429, "")) as server:
        ran = check(server.url)
    (engine,) = ran.result["engines"]
    assert (ran.status, engine["requests"]) == (0, len(server.seen))
    assert 250 < len(server.seen) <= 300 < engine["tokens"]
    assert len({one.client_address for one in server.seen}) == 1
    assert {one.body["max_tokens"] for one in server.posts} == {1}
    assert {one.headers["Authorization"] for one in server.seen} == {f"Bearer {KEY}"}


def test_an_endpoint_that_refuses_ordinary_chats_does_not_pass(check):
    with endpoint(lambda request, n: n > 5 and request.reply(400, {"error": "No"})) as server:
        assert check(server.url, *FEW).status == 2


def test_secrets_in_a_url_are_sent_and_not_shown_and_replay_calls_no_url_unasked(
    check, unshortened
):
    with endpoint(lambda request, _: request.count(more=3)) as server:
        ran = check(server.url.replace("//", "//someone:pass%2Fword@") + "?key=in-query", *FEW)
        asked, (finding,) = len(server.seen), about_engine(ran)
        login = b64encode(b"someone:pass/word").decode()
        assert server.posts[0].headers["Authorization"] == f"Basic {login}"
        assert server.posts[0].path == "/v1/chat/completions?key=in-query"
        assert not any(one in everything_written(ran) for one in ("pass%2F", "pass/w", "in-query"))
        _, *words = finding["replay"].split()
        refused = unshortened(*words[:2])
        assert (refused.status, len(server.seen)) == (2, asked)
        assert "would call a URL" in refused.err
        assert unshortened(*words).status == 1


@pytest.mark.parametrize(
    "url",
    ["http://me:se/cret@127.0.0.1:9", "http://me:se#cret@127.0.0.1:9", "htp://me:cret@127.0.0.1:9"],
)
def test_a_malformed_url_is_not_repeated(check, url):
    ran = check(url)
    assert (ran.status, "cret" in everything_written(ran)) == (2, False)


def test_no_other_engine_is_given_the_key(check):
    script = "import os, sys; sys.exit(os.environ.get('TOKSPEC_API_KEY', 'no key'))"
    assert "no key" in check(command(sys.executable, "-c", script)).err


@pytest.mark.parametrize("words", [("check", "--oracle"), ("fuzz", "--for", "1s", "--subject")])
def test_only_a_run_with_a_budget_takes_a_server(unshortened, words):
    with endpoint() as server:
        ran = unshortened(*words, server.url)
    assert (ran.status, server.seen, "is a server" in ran.err) == (2, [], True)


@pytest.mark.parametrize(("bugs", "status"), [("", 2), ("nul", 1)])
def test_the_other_subjects_are_checked_when_one_cannot_start(tokspec, bugs, status):
    subjects = ("--subject", "py:absent:load", "--subject", "py:port:Port")
    ran = tokspec("check", "tokenizer.json", *subjects, bugs=bugs)
    assert (ran.status, ran.result["engines"][0]["agreed"] > 0) == (status, True)
    assert "py:absent:load" in ran.result["why_incomplete"][0]
