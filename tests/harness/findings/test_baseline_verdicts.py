"""A baseline accepts what it recorded, and never turns an incomplete run into a pass."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from support.planted import Scripted, about_port, builtin_context, runner_for
from tokspec.findings import baseline
from tokspec.oracles.engine import Failure
from tokspec.properties.diagnosis import backlog
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.runner.job import FixedInputs
from tokspec.spec.causes import merged

CONTEXT = builtin_context()
PORT = ["tokenizer.json", "--subject", "py:port:Port"]
CRASH = Failure("crash", "was killed by SIGSEGV")


def run(function, *batches):
    """Check an engine whose `encode` is `function(right, text)` on these texts."""
    runner = runner_for(CONTEXT, Scripted(CONTEXT, lambda right, text, _: function(right, text)))
    for texts in batches:
        runner.run(FixedInputs("mine", [Batch(texts)]))
    return runner.result({"profile": "quick", "seed": "0"})


def verdicts(known, new, *batches):
    """Return the verdicts on two engines, under a baseline that was written for the first."""
    accepted = baseline.Baseline().updated(run(known, *batches), "known")
    return [accepted.apply(run(function, *batches)).verdict for function in (known, new)]


def crashes(when):
    return lambda right, text: CRASH if when(text) else right(text)


def also_wrong(function, when, tail=(7, 9, 7)):
    return lambda right, text: [*right(text), *tail] if when(text) else function(right, text)


def honest(right, text):
    return right(text)


@pytest.mark.parametrize("released_format", [False, True])
def test_a_run_that_fail_fast_stopped_is_not_made_a_pass(tokspec, released_format):
    assert tokspec("check", *PORT, "--baseline=b.json", "--write-baseline", bugs="nul").status == 0
    stopped = tokspec("check", *PORT, "--fail-fast", bugs="nul").result
    if released_format:
        stopped["not_checked"] = ["Whatever came after the first fault (--fail-fast)."]
        stopped = {k: v for k, v in stopped.items() if k not in ("complete", "why_incomplete")}
    Path("stopped.json").write_text(json.dumps(stopped))
    ran = tokspec("report", "stopped.json", "--baseline", "b.json", "--json", "judged.json")
    assert (ran.status, "--fail-fast" in ran.out.splitlines()[-1]) == (2, True)
    assert json.loads(Path("judged.json").read_text())["complete"] is False


def test_a_whole_run_is_complete_whatever_its_verdict(tokspec):
    assert [tokspec("check", *PORT, bugs=bugs).result["complete"] for bugs in ("", "nul")] == [1, 1]


@pytest.mark.slow
def test_what_a_crash_skipped_is_asked(tokspec):
    source = """
import os, tokspec
def load(path):
    inner, bugs = tokspec.load(path), os.environ["PORT_BUGS"]
    def encode(text):
        if "zqc" in text:
            os._exit(3)
        return inner.encode(text) + [7] * (bugs == "new" and text == "the last")
    return encode
"""
    Path("fragile.py").write_text(source)
    texts = [*(f"zqc {number}" for number in range(6)), "the last"]
    Path("texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    words = ["check", "tokenizer.json", "--subject=py:fragile:load", "--corpus=texts.jsonl"]
    assert tokspec(*words, "--baseline=b.json", "--write-baseline").status == 0
    assert tokspec(*words, "--baseline=b.json").status == 0
    ran = tokspec(*words, "--baseline=b.json", bugs="new")
    assert [one["text"] for one in ran.findings("fault")] == ["the last"]


def test_the_rest_of_a_text_that_would_crash_is_asked():
    known = crashes(lambda text: "\0" in text)
    new = also_wrong(known, lambda text: "zq" in text and "\0" not in text)
    assert verdicts(known, new, ["\0", "fine"], ["a\0 zq"]) == ["pass", "fail"]


@pytest.mark.parametrize("where", [str.startswith, str.endswith, str.__eq__])
def test_a_crash_at_one_place_holds_back_nothing_else(where):
    known = crashes(lambda text: where(text, "\0"))
    new = also_wrong(known, lambda text: "a\0b" in text and not where(text, "\0"))
    assert verdicts(known, new, ["\0", "fine"], ["a\0b"]) == ["pass", "fail"]


def test_long_inputs_that_were_held_back_leave_the_run_incomplete():
    known = crashes(lambda text: len(text) > 400)
    batches = (["a" * 500, "fine"], ["b" * 600])
    judged = baseline.Baseline().updated(run(known, *batches), "why").apply(run(known, *batches))
    assert judged.verdict == "inconclusive"
    assert "`--accept-declined longer-than-599`" in judged.why_incomplete[0]


def test_an_engine_that_always_crashes_is_not_made_a_pass():
    known = crashes(lambda text: text != "fine")
    assert verdicts(known, known, ["fine", "a"], ["b"]) == ["inconclusive"] * 2


@pytest.mark.parametrize("count", [3, 400, 2500])
@pytest.mark.slow
def test_an_unexplained_entry_accepts_no_other_wrong_answer(count):
    texts = [f"zq {number}" for number in range(count)]
    known = also_wrong(honest, lambda text: "zq" in text)
    new = also_wrong(known, texts[-1].__eq__, tail=[8])
    assert verdicts(known, new, texts, ["fine"]) == ["pass", "fail"]


def test_an_unexplained_entry_accepts_no_other_input_in_place_of_a_mended_one():
    known = also_wrong(honest, lambda text: "zq" in text)
    new = also_wrong(honest, lambda text: text == "other" or ("zq" in text and "2" not in text))
    assert verdicts(known, new, ["zq", "zq 2", "other", "fine"]) == ["pass", "fail"]


def test_an_unexplained_entry_accepts_fewer_of_its_wrong_answers():
    known = also_wrong(honest, lambda text: "zq" in text)
    new = also_wrong(honest, lambda text: "zq" in text and "2" not in text)
    assert verdicts(known, new, ["zq", "zq 2", "fine"]) == ["pass", "pass"]


def test_wrong_answers_that_are_too_many_to_keep_are_still_compared(monkeypatch):
    monkeypatch.setattr(backlog, "MOST_WAITING_SIZE", 100, raising=False)
    test_an_unexplained_entry_accepts_no_other_wrong_answer(400)


def test_a_quiet_fault_is_not_counted_under_a_loud_one_that_is_accepted():
    quiet = "a long text that has zq in it"
    texts = [*(f"{number}\0b" for number in range(400)), quiet, "fine"]

    def known(right, text):
        return right(text.partition("\0")[0])

    assert verdicts(known, also_wrong(known, quiet.__eq__), texts) == ["pass", "fail"]


def test_a_baseline_matches_when_the_detail_is_reworded(monkeypatch):
    def trims(right, text):
        return right(text.rstrip(" "))

    released = baseline.Entry("port", "known", "text-trimmed", details=("spaces, at the end",))
    reworded = replace(CATALOGUE["text-trimmed"], detail="it drops {1} from {0}")
    monkeypatch.setitem(CATALOGUE, "text-trimmed", reworded)
    result = run(trims, ["a ", " a", "a\n", "a"])
    assert [one.cause.detail for one in about_port(result)] == ["it drops spaces from the end"]
    assert baseline.Baseline((released,)).apply(result).verdict == "pass"


def test_an_instance_whose_name_is_part_of_another_is_listed_too():
    wide, narrow = (CATALOGUE["token-missing"].variation((id,)) for id in (412, 41))
    assert merged([wide, narrow]).instances == ("id 412", "id 41")


@pytest.mark.parametrize(
    ("where", "other"), [(lambda text: len(text) < 100, "b" * 200), (str.isascii, "é" * 9)]
)
def test_an_input_is_held_back_only_while_its_like_do_crash(where, other):
    known = crashes(lambda text: "\0" in text and where(text))
    new = also_wrong(known, lambda text: "\0" in text and not where(text))
    assert verdicts(known, new, ["\0", "fine"], [f"\0{other}"]) == ["pass", "fail"]
    assert verdicts(known, known, ["\0", "fine"], ["a\0", f"\0{other}"]) == ["inconclusive"] * 2


def run_with_cache(fault, *batches):
    def encode(right, text, memory):
        return memory.setdefault(text.lower(), [*right(text), *[7, 9, 7] * (text == fault)])

    runner = runner_for(CONTEXT, Scripted(CONTEXT, encode))
    for texts in batches:
        runner.run(FixedInputs("mine", [Batch(texts)]))
    return runner.result({"profile": "quick", "seed": "0"})


@pytest.mark.slow
def test_an_entry_on_state_holds_in_any_order_and_hides_no_other_fault():
    first, second = ["hello", "Hello"], ["ab", "Ab", "aB", "the last text"]
    accepted = baseline.Baseline().updated(run_with_cache(None, first, second), "known")
    assert [entry.cause for entry in accepted.entries] == ["stale-answer"]
    assert accepted.apply(run_with_cache(None, first, second[::-1])).verdict == "pass"
    judged = accepted.apply(run_with_cache("the last text", first, second))
    assert [one.text for one in judged.findings if one.severity == "fault"] == ["the last text"]


def test_a_count_of_crashes_accuses_nobody_when_the_engine_was_given_up_on():
    known = crashes(lambda text: not text.isascii())
    batches = (["fine", *map(chr, range(0x4E00, 0x4F00))], ["more"])
    (entry,) = baseline.Baseline().updated(run(known, *batches), "known").entries
    released = replace(entry, wrong_answers=None, counts=dict.fromkeys(entry.counts, 4))
    assert baseline.Baseline((released,)).apply(run(known, *batches)).verdict == "inconclusive"


def test_a_fault_that_a_corpus_showed_is_gone_only_in_a_run_with_that_corpus(tokspec):
    def entries_after(*corpus, bugs):
        tokspec("check", *PORT, *corpus, "--baseline=b.json", "--write-baseline", bugs=bugs)
        return len(baseline.read(Path("b.json")).entries)

    Path("mine.txt").write_text("the zqx")
    Path("other.txt").write_text("the end")
    assert entries_after("--corpus=mine.txt", bugs="zqx") == 1
    assert [entries_after(*words, bugs="zqx") for words in ([], ["--corpus=other.txt"])] == [1, 1]
    assert entries_after("--corpus=mine.txt", bugs="") == 0
