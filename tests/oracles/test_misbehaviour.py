"""A subject may do anything, and `ask` still gives one answer for each input."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from support import ROOT, checks
from support.engines import ANY_MODEL, fake
from tokspec.impl.errors import UsageError
from tokspec.oracles.engine import EngineError, Failure
from tokspec.oracles.operations import DECODE, ENCODE, PLAIN, STREAM
from tokspec.oracles.registry import open_engine
from tokspec.oracles.transport import protocol_engine, request_limits, subprocess_transport

pytestmark = pytest.mark.slow  # these start processes

INNOCENT = [f"text {n} é" for n in range(40)]


def opened(how, *arguments, **options):
    return open_engine(fake(how, *arguments), ANY_MODEL, **options)


def right(texts):
    return [list(map(ord, text)) for text in texts]


def verdict_on_one_guilty_input(how, **options):
    with opened(how, **options) as engine:
        answers = engine.ask(ENCODE, [*INNOCENT[:25], "bang!", *INNOCENT[25:]])
        guilty = answers.pop(25)
        assert answers == right(INNOCENT) == engine.ask(ENCODE, INNOCENT)
    return guilty


@checks("PROP-6")
@pytest.mark.parametrize(
    ("how", "kind", "message"),
    [
        ("exits", "crash", "exited with status 3 without replying"),
        ("exits-quietly", "crash", "exited with status 0"),
        ("segfaults", "crash", "killed by SIGSEGV"),
        ("exits-mid-reply", "crash", "in the middle of a reply"),
        ("drops-one", "malformed", "gave 0 answers to a request for 1"),
        ("floats", "malformed", "answered 1.0 in a list of integer ids"),
        ("booleans", "malformed", "answered true in a list"),
        ("strings", "malformed", 'answered "1" in a list'),
        ("null", "malformed", "answered null, not a list"),
        ("flat", "malformed", "answered 7, not a list"),
        ("broken-json", "malformed", "not one line of JSON"),
        ("deep-nesting", "malformed", "not one line of JSON"),
        ("latin-1", "malformed", "not UTF-8 (byte 0xE9)"),
        ("wrong-key", "malformed", 'which is not {"ids": [...]}'),
        ("bare-list", "malformed", 'which is not {"ids": [...]}'),
        ("error-item", "error", "no good"),
        ("refuses-batch", "error", "no good"),
        ("unsupported-item", "unsupported", "not yet"),
        ("sluggish", "crash", "status 3"),
    ],
)
def test_a_failure_is_pinned_on_the_guilty_input(how, kind, message):
    failure = verdict_on_one_guilty_input(how)
    assert (failure.kind, failure.alone) == (kind, True)
    assert message in failure.message


@pytest.mark.parametrize("how", ["sleeps", "spins", "endless-logs"])
def test_a_hang_is_a_timeout(how):
    with opened(how, timeout_seconds=0.2) as engine:
        (failure,) = engine.ask(ENCODE, ["bang!"])
        assert failure.kind == "timeout"
        assert engine.ask(ENCODE, ["a"]) == [[97]]


def test_a_hang_in_a_batch_is_pinned_too():
    assert verdict_on_one_guilty_input("sleeps", timeout_seconds=0.3).kind == "timeout"


def test_a_subject_that_never_reads_cannot_block_the_writer():
    with opened("never-reads", timeout_seconds=0.1) as engine:
        assert engine.ask(ENCODE, ["x" * 300_000])[0].kind == "timeout"


def test_a_subject_that_eats_memory_is_stopped():
    with opened("eats-memory", memory_bytes=40 << 20) as engine:
        (failure,) = engine.ask(ENCODE, ["!"])
    assert (failure.kind, failure.message) == ("crash", "was stopped for using more than 40 MB")


def test_a_reply_without_end_is_cut_off(monkeypatch):
    monkeypatch.setattr(subprocess_transport, "_LINE_BYTES", 1 << 20)
    assert "no line end" in verdict_on_one_guilty_input("endless-line").message


def test_a_death_is_seen_while_a_grandchild_holds_the_pipe():
    with opened("exits-and-leaves-a-child") as engine:
        assert "status 3" in engine.ask(ENCODE, ["!"])[0].message


def test_a_crash_comes_with_the_tail_of_stderr():
    assert verdict_on_one_guilty_input("exits").stderr == "the last words"


def test_ids_out_of_range_are_answers():
    assert verdict_on_one_guilty_input("out-of-range") == [-1, 2**40]


@pytest.mark.parametrize("how", ["logs", "floods-stderr", "windows"])
def test_noise_changes_no_answer(how):
    with opened(how) as engine:
        assert engine.info.name == "fake"
        assert engine.ask(ENCODE, INNOCENT) == right(INNOCENT)
        assert engine.ask(DECODE, [(0x2028, 0x85, 13, 0)]) == ["\u2028\x85\r\0"]
        assert len(engine.transport.child.stderr()) <= 4000


def test_the_cost_of_a_batch_full_of_crashes_is_bounded():
    with opened("exits") as engine:
        kinds = [answer.kind for answer in engine.ask(ENCODE, ["!"] * 1000)]
    assert kinds == ["crash"] * 4 + ["skipped"] * 996


def test_a_failure_that_needs_the_whole_batch_is_still_reported():
    with opened("dies-on-batches") as engine:
        first, *others = engine.ask(ENCODE, INNOCENT)
    assert (first.kind, first.alone) == ("crash", False)
    assert "no single input reproduces this, it took a batch of 40" in first.message
    assert others == right(INNOCENT[1:])


def test_a_failure_that_needs_earlier_calls_says_so():
    with opened("wears-out") as engine:
        *early, (last,) = (engine.ask(ENCODE, ["a"]) for _ in range(3))
    assert early == [[[97]]] * 2
    assert (last.kind, last.alone) == ("crash", False)


def test_a_second_reply_is_never_taken_for_the_next_answer():
    with opened("replies-twice") as engine:
        assert engine.ask(ENCODE, ["a"]) == [[97]]
        time.sleep(0.2)
        assert "replied twice" in engine.ask(ENCODE, ["b"])[0].message


def test_a_slow_subject_is_not_accused():
    with opened("slow", timeout_seconds=0.5) as engine:
        assert engine.ask(ENCODE, INNOCENT[:20]) == right(INNOCENT[:20])


def test_time_spent_waiting_for_a_processor_is_not_charged(monkeypatch):
    def ticks_survived(usage):
        clock = iter(range(10_000))
        monkeypatch.setattr(request_limits.time, "monotonic", lambda: next(clock) / 8)
        monkeypatch.setattr(request_limits.RequestLimits, "_usage", usage)
        watch = request_limits.RequestLimits(1, 1 << 30, 0)
        return next(tick for tick in range(1000) if watch.exceeded(os.getpid()))

    asleep = ticks_survived(lambda watch: (0, False, 0))
    starved = ticks_survived(lambda watch: (watch._ticks / 80, True, 0))
    assert asleep == 8
    assert 78 <= starved <= 82


def test_wrong_text_and_chunks_are_malformed():
    with opened("surrogate") as engine:
        assert "lone surrogate U+D83D" in engine.ask(DECODE, [(0xD83D,)])[0].message
        assert "1 chunks for 2 ids" in engine.ask(STREAM, [(0, 97)])[0].message


def test_only_what_is_offered_is_asked():
    with opened("encode-only") as engine:
        assert engine.info.can == {"encode"}
        assert engine.ask(PLAIN, ["a"]) == [
            Failure("unsupported", "it cannot encode with special-token parsing off", excluded=True)
        ]
        assert engine.requests == 0


def test_a_subject_that_cannot_restart_does_not_end_the_run(tmp_path):
    with opened("starts-once", tmp_path / "lock") as engine:
        first, second = engine.ask(ENCODE, ["!", "a"])
    assert (first.kind, first.alone, second.kind) == ("crash", False, "skipped")
    assert "on a restart" in first.message


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (fake("cannot-start"), "status 1 .*RuntimeError: no such vocabulary"),
        (fake("refuses-model"), "could not start: only BPE, please"),
        (fake("can-is-text"), '"can" must be a list'),
        (fake("utf-16"), "replies are UTF-8"),
        (fake("never-flushes"), "flush every reply"),
        (fake("no-newline"), "end each reply with a newline"),
        ("cmd:no-such-program --flag", "there is no program 'no-such-program'"),
        (f"cmd:{ROOT / 'LICENSE'}", "is not executable"),
        ("py:no_such_module:load", "No module named 'no_such_module'"),
        ("py:os.path:basename", "returned str; return a function"),
        ("sentencepiece", "reads only SentencePiece"),
    ],
    ids=lambda value: value.split()[-1][-20:],
)
def test_an_engine_that_cannot_start_is_one_clear_line(spec, message, monkeypatch):
    if "flush" in message or "newline" in message:
        monkeypatch.setattr(protocol_engine, "_SHORTEST_START_SECONDS", 0.3)
    with pytest.raises(EngineError, match=message) as raised:
        open_engine(spec, ANY_MODEL, timeout_seconds=0.05)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("llama-cpp", "did you mean 'llama.cpp'"),
        ("tokenizers", "did you mean 'hf'"),
        ("node port.js", "did you mean 'cmd:node port.js'"),
        ("hf@", "name an interpreter"),
        ("py:port", "names no factory"),
        ("cmd: ", "needs a command line"),
        ("cmd:node 'port.js", "cannot be split"),
        ("cmd:port 2>&1", "do not go through a shell"),
    ],
)
def test_a_wrong_engine_argument_says_what_to_write(spec, message):
    with pytest.raises(UsageError, match=message):
        open_engine(spec, ANY_MODEL)


def test_commands_never_meet_a_shell(tmp_path):
    with open_engine(f"{fake('well')} $(touch\\ {tmp_path}/x) ';' `true`", ANY_MODEL) as engine:
        assert engine.ask(ENCODE, ["a"]) == [[97]]
    assert not list(tmp_path.iterdir())


def assert_all_end(pids):
    def running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert len(pids) == 2
    for _ in range(500):
        if not any(map(running, pids)):
            return
        time.sleep(0.02)
    pytest.fail(f"still running: {pids}")


def test_close_ends_a_stubborn_subject_and_its_children():
    before = psutil.Process().children()
    with opened("has-a-child") as engine:
        pids = engine.info.version.split()
    assert_all_end(pids)
    assert set(psutil.Process().children()) <= set(before)


HOST = """
import os, sys, time
from support.engines import ANY_MODEL, fake
from tokspec.oracles.registry import open_engine
engine = open_engine(fake("has-a-child"), ANY_MODEL)
if not os.fork():  # a worker of ours that lives on must not keep the subject alive
    sys.stdin.read()
    os._exit(0)
print(engine.info.version, flush=True)
time.sleep(60)
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_parent(how):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", HOST], cwd=ROOT / "tests", **pipes) as host:
        pids = host.stdout.readline().split()
        host.send_signal(how)
        assert_all_end(pids)
