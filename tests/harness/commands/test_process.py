"""What only a real process shows: signals, terminals and the shell."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support.commands import PORT, make_project

TOKSPEC = [sys.executable, "-m", "tokspec"]
pytestmark = pytest.mark.skipif(
    os.name != "posix", reason="needs process groups and terminals: run it on Linux"
)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def engines_under(pid):
    with suppress(psutil.Error):
        return sum("Port" in child.cmdline() for child in psutil.Process(pid).children(True))
    return 0


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    "send, jobs, bugs, status",
    [
        (lambda pid: os.killpg(pid, signal.SIGINT), 2, "stalls", 2),
        (lambda pid: os.kill(pid, signal.SIGTERM), 1, "stalls trims-start", 1),
    ],
    ids=["ctrl-c", "sigterm"],
)
@pytest.mark.slow
def test_an_interrupted_run_is_written_and_leaves_no_child(
    tmp_path, monkeypatch, send, jobs, bugs, status
):
    make_project(tmp_path, monkeypatch)
    monkeypatch.setenv("PORT_BUGS", bugs)
    monkeypatch.setenv("PORT_STALLED", "stalled")
    Path("mine.txt").write_text("zqs")
    command = [*TOKSPEC, "check", "tokenizer.json", "--subject", PORT, "--corpus", "mine.txt"]
    command += ["--jobs", str(jobs), "--timeout", "500", "--json", "mine.json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as run:
        try:
            wait_until(lambda: Path("stalled").exists() or run.poll() is not None)
            wait_until(lambda: engines_under(run.pid) >= jobs)
            children = psutil.Process(run.pid).children(recursive=True)
            send(run.pid)
            out, err = run.communicate(timeout=120)
        finally:
            run.kill()
    result = json.loads(Path("mine.json").read_text())
    assert (run.returncode, err, result["partial"]) == (status, "", True)
    assert "(partial)" in out
    assert result["cases"] > 0
    assert len(children) > jobs
    wait_until(lambda: not any(map(is_alive, children)))


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_no_color_is_set(tokspec, monkeypatch, no_color):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    if no_color:
        assert "\x1b" not in tokspec("check", "tokenizer.json", "--oracle", "hf").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    ran = tokspec("check", "tokenizer.json", "--oracle", "hf")
    assert ("32mPASS" in ran.out, "PASS" in ran.out) == (not no_color, True)


@pytest.mark.parametrize(
    "typed, offered",
    [("rep", "replay"), ("check --prof", "--profile"), ("check --profile q", "quick")],
)
def test_the_shell_completes_commands_options_and_values(tokspec, monkeypatch, typed, offered):
    monkeypatch.setenv("_TOKSPEC_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"tokspec {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    assert offered in tokspec().out.split()
