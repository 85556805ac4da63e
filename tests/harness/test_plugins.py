"""Packages that add an engine or an operation, installed as a user would install them."""

import json
import os
import shutil
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from support import ROOT
from tokspec import load

pytestmark = pytest.mark.slow
MODEL = "builtin:bytes.json"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    sources = ("examples/plugin", "tests/support/toy_plugin")
    copies = [shutil.copytree(ROOT / one, folder / Path(one).name) for one in sources]
    flags = ["--no-index", "--no-deps", "--no-build-isolation", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *flags, *copies], check=True)
    return folder / "site"


@pytest.fixture
def run(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, cache="cache"):
        env = os.environ | {"PYTHONPATH": str(site), "TOKSPEC_CACHE": cache}
        line = [sys.executable, "-m", "tokspec", *words]
        return subprocess.run(line, env=env, capture_output=True, text=True, input="")

    return run


def faults(path="tokspec-out/result.json"):
    return [f for f in json.loads(Path(path).read_text())["findings"] if f["severity"] == "fault"]


def test_a_fault_in_a_new_operation_is_found_shrunk_stored_replayed_and_drawn(run):
    checked = run("check", MODEL, "--subject=toy:tab", "--profile=quick", "--jobs=2")
    assert checked.returncode == 1, checked.stderr
    (fault,) = faults()
    call = fault["call"]
    assert (call["op"], call["input"], call["options"]) == (
        "count_pair",
        ["", "\t"],
        {"limit": None},
    )
    assert (fault["expected"]["text"], fault["actual"]["text"], fault["cause"]) == ("1", "0", None)
    assert 'count_pair(["", "\\t"], limit=None)' in checked.stdout
    assert "count_pair([" in Path("tokspec-out/report.html").read_text("utf-8")

    saved = f"tokspec-out/findings/{fault['id']}.json"
    assert run("replay", saved).returncode == 1
    assert run("replay", saved, "--subject=toy:none").returncode == 0
    assert "add --trust" in run("replay", saved, cache="another user's").stderr

    night = ["fuzz", MODEL, "--store=store", "--for=5s", "--jobs=1", "--json=night.json"]
    assert run(*night, "--subject=toy:tab").returncode == 1
    assert [one["id"] for one in faults("night.json")] == [fault["id"]]
    assert run(*night, "--subject=toy:none").returncode == 0
    assert [one["status"] for one in faults("night.json")] == ["fixed"]


@pytest.mark.parametrize(("bug", "failure"), [("hangs", "timeout"), ("raises", "crash")])
def test_a_failure_is_pinned_on_one_input_over_any_transport(run, bug, failure):
    Path("texts.json").write_text(json.dumps(["one", "two", "the one", "three"]))
    flags = ["--profile=quick", "--jobs=1", "--corpus=texts.json", "--timeout=1", "--fail-fast"]
    assert run("check", MODEL, f"--subject=toy:{bug}", *flags).returncode == 1
    (fault,) = faults()
    assert (fault["text"], fault["actual"]["failure"].partition(":")[0]) == ("the one", failure)
    assert fault["actual"]["stderr"] == "the last line"


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        for request in map(json.loads, self.rfile):
            if request["op"] == "start":
                tokenizer, reply = load(request["model"]), {"name": "served", "can": ["encode"]}
            else:
                reply = {"ids": [tokenizer.encode(t.partition("\0")[0]) for t in request["texts"]]}
            self.wfile.write(json.dumps(reply).encode() + b"\n")


def test_the_example_checks_a_program_that_cannot_be_restarted(run):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        subject = f"--subject=tcp:127.0.0.1:{server.server_address[1]}"
        checked = run("check", MODEL, subject, "--profile=quick", "--jobs=1")
        server.shutdown()
    assert [one["cause"]["id"] for one in faults()] == ["nul-ends-text"]
    assert "it cannot be restarted" in checked.stdout


def test_a_plugin_that_cannot_connect_is_no_fault(run):
    checked = run("check", MODEL, "--subject=tcp:no port")
    assert (checked.returncode, "could not start" in checked.stderr) == (2, True)
    waiting = run("check", MODEL, "--subject=toy:never-connects", "--timeout=0.1")
    assert (waiting.returncode, "gave no reply" in waiting.stderr) == (2, True)
    assert "tcp:TARGET" in run("check", MODEL, "--subject=udp:x").stderr
