"""`tokspec check` and `tokspec replay`, as a CI job and its reader use them."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from support.commands import PORT
from tokspec import corpora

pytestmark = pytest.mark.slow  # these start processes

CHECK = ("check", "tokenizer.json", "--subject", PORT)


def test_a_fault_is_saved_and_replays_until_it_is_fixed(tokspec):
    ran = tokspec(*CHECK, bugs="nul")
    (fault,) = ran.findings("fault")
    assert (ran.status, fault["cause"]["id"], ran.err) == (1, "nul-ends-text", "")
    assert fault["replay"] in ran.out
    assert fault["id"] in Path("tokspec-out/report.html").read_text(encoding="utf-8")
    again = tokspec(*shlex.split(fault["replay"])[1:], bugs="nul")
    assert (again.status, again.err) == (1, f"tokspec: running {PORT}\n")
    assert "nul-ends-text" in again.out
    fixed = tokspec("replay", fault["id"][:5])
    assert (fixed.status, f"{fault['id']} is fixed" in fixed.out) == (0, True)
    other = tokspec("replay", fault["id"], bugs="raises")
    assert (other.status, "embedded NUL" in other.out) == (1, True)
    assert "nul-ends-text" not in other.out

    Path("changed.json").write_text(Path("tokenizer.json").read_text("utf-8") + " ", "utf-8")
    moved = tokspec("replay", fault["id"], "--model", "changed.json", "--subject", "hf")
    assert (moved.status, "is not the file that" in moved.err) == (0, True)


def received(call, **changes):
    """Write a finding as somebody else might have."""
    finding = {"id": "abcd1234", "severity": "fault", "property": "agreement", "engine": "port"}
    finding |= {"clause": "IN-2", "text": "", "model": "m", "call": call} | changes
    result = {"schema": 1, "verdict": "fail", "cases": 1, "seconds": 1, "findings": [finding]}
    result["models"] = [{"name": "m", "argument": "tokenizer.json"}]
    result["engines"] = [{"model": "m", "name": "port", "spec": PORT}]
    Path("received.json").write_text(json.dumps(result), encoding="utf-16")
    return "received.json"


def test_a_strangers_command_is_shown_and_not_run(tokspec):
    file = received({"text": "a"})
    port = Path("port.py")
    port.write_text(port.read_text() + "\nopen('ran', 'w').close()\n")
    refused = tokspec("replay", file)
    assert (refused.status, Path("ran").exists()) == (2, False)
    assert PORT in refused.err and "--trust" in refused.err
    assert (tokspec("replay", file, "--trust").status, Path("ran").exists()) == (0, True)
    Path("tokspec.toml").write_text(f'subject = "{PORT}"')
    assert tokspec("replay", file).status == 0


def test_earlier_calls_are_made_first(tokspec):
    call, earlier = {"text": "zq after"}, [{"text": "zq before"}]
    assert tokspec("replay", received(call), "--trust", bugs="remembers").status == 0
    file = received(call, earlier_calls=earlier)
    assert tokspec("replay", file, "--trust", bugs="remembers").status == 1


@pytest.mark.parametrize(
    "call, changes, message",
    [
        ({"op": "decode", "ids": [1]}, {}, "Cannot tell"),
        ({"text": "a"}, {"property": "determinism"}, "Cannot tell"),
        ({"text": "a"}, {"property": "equivalence", "engine": ""}, "Cannot tell"),
        ({"text": "a", "options": {"what": True}}, {}, "has no option"),
        ({"op": "decode", "text": "a"}, {}, "recorded call is wrong"),
    ],
)
def test_a_replay_that_shows_nothing_is_not_a_fix(tokspec, call, changes, message):
    ran = tokspec("replay", received(call, **changes), "--trust")
    assert (ran.status, message in ran.out + ran.err) == (2, True)


def test_growth_is_timed_again(tokspec, monkeypatch):
    from tokspec.properties.diagnosis import growth

    file = received({"text": "a" * 50}, property="growth")
    assert tokspec("replay", file, "--trust").status == 0
    monkeypatch.setattr(growth, "measure", lambda *_: growth.Growth("aa", 250, 3, None))
    ran = tokspec("replay", file, "--trust")
    assert (ran.status, "250 times" in ran.out) == (1, True)


@pytest.mark.parametrize(
    "words, message",
    [
        (["replay", "abcd"], "there is no finding abcd"),
        (["smoke", "tokenizer.json", PORT], f"run tokspec smoke {PORT} tokenizer.json"),
        (["replay", "nope.json"], "cannot read nope.json"),
        (["replay", "tokenizer.json"], "not a tokspec result"),
        ([*CHECK, "--corpus", "nope"], "there is no corpus nope"),
        ([*CHECK, "--baseline", "nope"], "there is no baseline nope"),
        ([*CHECK, "--write-baseline"], "add --baseline FILE"),
        ([*CHECK, "--baseline", "tokenizer.json", "--write-baseline"], "is not a baseline"),
        ([*CHECK, "--junit", "port.py/x.xml"], "cannot write port.py/x.xml"),
    ],
)
def test_a_mistake_is_one_line_and_exit_2(tokspec, words, message):
    ran = tokspec(*words)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err


def test_a_corpus_finds_what_no_sweep_spells_and_the_finding_is_shrunk(tokspec):
    Path("mine.txt").write_text("Some prose.\nOur product, the zqx, is good.\n", "utf-16")
    assert tokspec(*CHECK, bugs="zqx").status == 0
    (fault,) = tokspec(*CHECK, "--corpus", "mine.txt", bugs="zqx").findings("fault")
    assert (fault["text"], fault["found_by"]) == ("zqx", "corpus")


def test_settings_give_several_models_and_flags_win(tokspec, monkeypatch):
    Path("b").mkdir()
    shutil.copy(corpora.builtin("wordpiece.json"), "b/tokenizer.json")
    Path("pyproject.toml").write_text(f"""[tool.tokspec]
        models = ["tokenizer.json", "b"]
        subjects = ["{PORT}"]
        seed = 3
        profile = "deep"
        junit = "out/junit.xml"
    """)
    monkeypatch.chdir("b")
    ran = tokspec("check", "--seed", "0")
    assert (ran.status, len({one["model"] for one in ran.result["engines"]})) == (0, 2)
    assert (ran.result["facts"]["seed"], ran.result["facts"]["profile"]) == ("0", "deep")
    assert Path("../out/junit.xml").exists()
    alone = tokspec("check", "tokenizer.json", "--oracle", "hf").result
    assert [one["spec"] for one in alone["engines"]] == ["hf"]


def test_with_no_arguments_the_built_in_gguf_is_also_compared_with_its_json(tokspec):
    ran = tokspec("check")
    assert ran.status == 0
    assert {"hf", "model:builtin:bytes.json"} <= {one["spec"] for one in ran.result["engines"]}


def test_the_verdict_survives_a_folder_that_cannot_be_written(tokspec):
    Path("tokspec-out").touch()
    ran = tokspec(*CHECK, "--json", "kept.json", bugs="nul")
    assert (ran.status, "FAIL" in ran.out, "not everything is saved" in ran.err) == (1, True, True)
    assert "tokspec replay" not in ran.out
    assert json.loads(Path("kept.json").read_text())["verdict"] == "fail"


def test_a_baseline_accepts_what_is_known_and_nothing_else(tokspec):
    check = (*CHECK, "--baseline", "known.json")
    written = tokspec(*check, "--write-baseline", "--reason", "C strings", bugs="nul")
    assert (written.status, "known.json now accepts 1 fault;" in written.err) == (0, True)
    worse = tokspec(*check, "--fail-fast", bugs="nul trims-start")
    assert [one["cause"]["id"] for one in worse.findings("fault")] == ["text-trimmed"]
    assert [one["excuse"] for one in worse.findings("note") if one["engine"]] == [
        "Accepted by the baseline: C strings"
    ]
    better = tokspec(*check)
    assert (better.status, "nul-ends-text no longer reproduces" in better.out) == (0, True)
    assert "removed nul-ends-text" in tokspec(*check, "--write-baseline").err
    assert json.loads(Path("known.json").read_text()) == {"schema": 1, "accepted": []}


def test_a_new_fault_cannot_hide_behind_one_without_a_cause(tokspec):
    Path("mine.jsonl").write_text('"a zqx"\n"a zqyyy"\n')
    check = (*CHECK, "--baseline", "known.json", "--corpus", "mine.jsonl")
    assert tokspec(*check, "--write-baseline", bugs="zqx").status == 0
    assert tokspec(*check, bugs="zqx zqyyy").status == 1


@pytest.mark.parametrize("command", ["bug-report", "promote"])
def test_a_saved_fault_is_found_by_its_id_after_a_later_run(tokspec, command):
    (fault,) = tokspec(*CHECK, bugs="nul").findings("fault")
    assert tokspec(*CHECK).status == 0
    assert tokspec(command, fault["id"]).status == 0
    Path("tokspec-out/result.json").unlink()  # pytest writes none
    assert tokspec(command, fault["id"]).status == 0
