"""`check` and the commands around it, on subjects that wrap transformers."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from support.chats import CHATML, DATED, model_folder, subject
from tokspec.findings.results import faults
from tokspec.properties.inputs.sweeps import SWEEPS
from tokspec.reports import evidence, html, junit, markdown
from tokspec.runner import check_run
from tokspec.runner.job import Job

pytestmark = pytest.mark.slow
FEW = ("everyday chats", "chat text")


def check(model, engine, sweeps=FEW):
    with closing(check_run.start(Job.of(str(model), [engine]))) as runner:
        return check_run.run(runner, profile="quick", without={*SWEEPS, "growth"} - {*sweeps})


def causes(result):
    return [one.cause and one.cause.id for one in faults(result.findings)]


def tokspec(*words):
    command = [sys.executable, "-m", "tokspec", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKSPEC_CACHE", str(tmp_path / "cache"))
    return model_folder("model")


def test_an_uncatalogued_fault_in_a_chat_gets_a_trigger(model):
    (finding,) = faults(check(model, subject("render", "mirrors")).findings)
    assert "'content' has 'Why'" in finding.trigger.description
    assert all("Why" in json.dumps(call.chat) for call in finding.trigger.examples)
    assert not any("Why" in json.dumps(call.chat) for call in finding.trigger.near_misses)
    shown = dict(evidence.trigger_rows(finding))
    assert '"messages"' in shown["fails on"]
    assert '"messages"' in shown["passes on"]


def test_a_right_subject_passes_though_it_dies_on_rejected_chats(model):
    result = check(model, subject(), SWEEPS)
    assert (result.verdict, result.findings) == ("pass", ())
    assert result.engines[0].agreed >= 2 * result.cases > 400
    assert result.engines[0].unsupported == 0
    share = result.models[0].coverage.shares["template branches"]
    assert (share.reached, share.total) == (2, 2)


def test_a_wrong_prompt_is_one_finding_with_the_smallest_chat(model):
    result = check(model, subject("render,chat", "trims"))
    (finding,) = result.findings
    assert (finding.cause.id, finding.stage, finding.call.op) == (
        "chat-text-trimmed",
        "chat",
        "render",
    )
    (message,) = finding.call.chat["messages"]
    assert (
        message["role"] == "user" and message["content"].isspace() and len(message["content"]) == 1
    )
    assert "The text of the prompt differs." in finding.summary
    for view in (html.render(result), markdown.render(result), junit.render(result)):
        assert "chat-text-trimmed" in view and "role" in view
    prompts = [line for line in evidence.lines(finding) if line.label in ("reference", "wrapper")]
    assert prompts[0].marked[0] == prompts[1].marked[0] > 0


def test_a_second_bos_is_said_to_change_only_the_ids(model):
    (finding,) = check(model, subject("render,chat", "bos")).findings
    assert (finding.cause.id, finding.call.op) == ("chat-bos-or-eos-changed", "chat")
    assert "only the ids differ" in finding.summary


def test_two_faults_are_named_from_ids_alone(model):
    result = check(model, subject("chat", "bos", "trims"))
    assert sorted(causes(result)) == ["chat-bos-or-eos-changed", "chat-text-trimmed"]


@pytest.mark.parametrize("bug", ["drops-1f", "stutters"])
def test_a_fault_of_the_tokenizer_stays_one_finding(bug, model):
    result = check(model, subject("encode,render,chat", bug), ["first and last", *FEW])
    assert [one.call.op for one in faults(result.findings)] == ["encode"]


THINKS = CHATML + "{% if enable_thinking | default(true) %}<think>{% endif %}"


@pytest.mark.parametrize(
    ("bug", "cause"),
    [("false-is-missing", "function-wrong"), ("no-variables", "variables-ignored")],
)
def test_causes_that_one_template_cannot_tell_apart_are_tried_on_another(bug, cause, tmp_path):
    (finding,) = check(model_folder(tmp_path, THINKS), subject("render", bug), SWEEPS).findings
    assert finding.cause.id == cause and "may instead" not in finding.summary


def test_such_causes_are_all_listed_if_the_subject_keeps_to_its_template(tmp_path):
    engine = subject("render", "false-is-missing", "own-template")
    (finding,) = check(model_folder(tmp_path, THINKS), engine, SWEEPS).findings
    said = f"{finding.cause.id} {finding.summary}"
    assert "function-wrong" in said and "variables-ignored" in said


def test_a_fault_outside_the_catalogue_gets_only_its_stage(model):
    assert causes(check(model, subject("render,chat", "mirrors"))) == ["unidentified-in-chat"]


def test_a_crash_is_one_finding_and_the_other_chats_are_still_asked(model):
    result = check(model, subject("render,chat", "crashes"))
    (finding,) = result.findings
    assert finding.call.chat["messages"] == [{"role": "user", "content": "\0"}]
    assert result.engines[0].agreed > 200


def test_a_stale_prompt_is_shown_with_the_chat_before_it(model):
    (finding,) = check(model, subject("render", "caches"), ["conversations"]).findings
    (earlier,) = finding.earlier_calls
    assert finding.cause.id == "stale-prompt"
    assert (
        earlier.chat["messages"]
        == finding.call.chat["messages"]
        == [{"role": "user", "content": "a"}]
    )


@pytest.mark.parametrize("days", [0, 1, -400])
def test_the_date_causes_no_finding(days, tmp_path, monkeypatch):
    monkeypatch.setenv("DAYS_AHEAD", str(days))
    result = check(model_folder(tmp_path, DATED), subject(), FEW[:1])
    assert (result.verdict, result.findings) == ("pass", ())


@pytest.mark.parametrize("can", ["render", "chat"])
def test_an_unexplained_finding_is_the_same_on_another_day(can, tmp_path, monkeypatch):
    found = []
    for days in (3, 200):
        monkeypatch.setenv("DAYS_AHEAD", str(days))
        found += check(model_folder(tmp_path, DATED), subject(can, "mirrors"), FEW[:1]).findings
    assert len(found) == 2 and found[0] == found[1]


def test_a_subject_that_knows_one_template_is_right_on_a_model_with_two(tmp_path):
    named = {"default": "\n " + CHATML + " \n\n", "tool_use": "  {% if tools %}T{% endif %}\n  "}
    templates = [{"name": name, "template": text} for name, text in named.items()]
    assert check(model_folder(tmp_path, templates), subject(), FEW[:1]).verdict == "pass"


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        (None, "has no chat template"),
        ("{% if %}", "does not parse"),
        ("{{ raise_exception('never') }}", "rejects an ordinary chat: never"),
        ("{{ 'a' * 10 ** 11 }}", "needs more than"),
    ],
)
def test_a_subject_that_can_be_asked_no_chat_does_not_pass(template, reason, tmp_path):
    result = check(model_folder(tmp_path, template), subject())
    assert result.exit_status == 2 and reason in result.why_incomplete[0]


def test_a_template_that_no_engine_renders_does_not_pass(model):
    Path("t.jinja").write_text(CHATML)
    ran = tokspec("check", model, "--subject=hf", "--profile=quick", "--chat-template=t.jinja")
    assert ran.returncode == 2 and "no engine renders chats" in ran.stdout


def test_a_chat_finding_is_baselined_replayed_promoted_and_run_by_pytest(model, monkeypatch):
    Path("t.jinja").write_text("{{ 'other' }}" + DATED)
    engine, template = subject("render"), "--chat-template=t.jinja"
    arguments = ("check", model, "--subject", engine, template, "--profile=quick", "--jobs=1")
    monkeypatch.setenv("PORT_BUGS", "mirrors")
    assert tokspec(*arguments, "--baseline=known.json", "--write-baseline").returncode == 0
    monkeypatch.setenv("DAYS_AHEAD", "40")
    assert tokspec(*arguments, "--baseline=known.json").returncode == 0
    assert tokspec(*arguments).returncode == 1
    (saved,) = Path("tokspec-out/findings").iterdir()
    assert tokspec("replay", saved).returncode == 1
    assert tokspec("promote", saved, "--to=kept.jsonl").returncode == 0
    assert json.loads(Path("kept.jsonl").read_text())["call"]["chat"]["messages"]
    Path("test_port.py").write_text(
        "from tokspec.testing import suite\n"
        f"test = suite('model', {engine!r}, chat_template='t.jinja', regressions='kept.jsonl')\n"
    )
    pytest_run = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_port.py"]
    assert "2 failed" in subprocess.run(pytest_run, capture_output=True, text=True).stdout
    monkeypatch.setenv("PORT_BUGS", "")
    assert tokspec("replay", saved).returncode == 0
    assert "2 passed" in subprocess.run(pytest_run, capture_output=True, text=True).stdout


def test_a_campaign_stores_a_chat_fault_and_sees_it_fixed(model, monkeypatch):
    statuses = []
    for bugs in ("trims", "trims", ""):
        monkeypatch.setenv("PORT_BUGS", bugs)
        options = ("--for=25s" if not statuses else "--for=12s", "--jobs=1", "--json=night.json")
        tokspec("fuzz", model, "--subject", subject(), *options)
        found = json.loads(Path("night.json").read_text())["findings"]
        statuses += [(one["cause"]["id"], one["status"]) for one in found]
    assert statuses == [("chat-text-trimmed", one) for one in ("new", "still failing", "fixed")]


def test_vectors_hold_chats_that_are_also_ordinary_cases(model):
    assert tokspec("vectors", model, "-o", "v.jsonl").returncode == 0
    header, *cases = map(json.loads, Path("v.jsonl").read_text().splitlines())
    chats = [case for case in cases if "chat" in case]
    assert (header["chat_template"], len(cases)) == (CHATML, header["cases"]) and len(chats) >= 90
    assert any("chat-text-trimmed" in case["catches"] for case in chats)
    requests = [header | {"op": "start", "model": "model/tokenizer.json"}]
    requests += [{"op": op, "chats": [case["chat"] for case in chats]} for op in ("render", "chat")]
    script = Path(__file__).parents[1] / "support/chat_subject.py"
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    replies = subprocess.check_output([sys.executable, script, "chat"], input=lines, text=True)
    _, texts, ids = map(json.loads, replies.splitlines())
    assert [*zip(texts["texts"], ids["ids"], strict=True)] == [(c["text"], c["ids"]) for c in chats]


def test_smoke_tries_a_subject_that_only_renders(tmp_path):
    ran = tokspec("smoke", subject(), model_folder(tmp_path, DATED))
    assert ran.returncode == 0 and "ok    render" in ran.stdout and "ok    chat" in ran.stdout
