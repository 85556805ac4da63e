"""A budget bounds a whole run. A run that spends it passes, and one that is cut accuses fairly."""

import time
from dataclasses import replace

import pytest

from support.chats import CHATML
from support.planted import Scripted, about_port, builtin_context, runner_for, with_faults
from tokspec.findings.baseline import Baseline
from tokspec.loading import GivenTemplates, read_model
from tokspec.oracles import budget
from tokspec.oracles.budget import Budget
from tokspec.oracles.engine import Failure, answer
from tokspec.oracles.operations import COUNT_CHAT, ENCODE, OFFSETS, RENDER
from tokspec.oracles.transport.base import Transport, TransportError
from tokspec.oracles.transport.protocol_engine import ProtocolEngine
from tokspec.properties.inputs import by_yield, sweeps
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, Batch
from tokspec.properties.model_context import ModelContext
from tokspec.runner import check_run
from tokspec.runner.job import FixedInputs

CONTEXT = builtin_context()
LATER_SWEEPS = {*sweeps.SWEEPS, "growth"} - {"everyday text", "added tokens"}


def run(limit, encode, asked=None, without=LATER_SWEEPS, **options):
    """Return the result, and every text that the engine was given."""
    asked = [] if asked is None else asked

    def counting(right, text, memory):
        asked.append(text)
        return encode(right, text)

    runner = runner_for(CONTEXT, Scripted(CONTEXT, counting), budget=limit)
    return check_run.run(runner, profile="quick", without=without, **options), asked


def honest(right, text):
    return right(text)


def trims(right, text):
    return right(text.rstrip(" "))


def drops_tabs(right, text):
    return right(text.replace("\t", ""))


@pytest.mark.parametrize("most", [1, 7, 100])
def test_a_run_that_spends_its_inputs_passes_and_says_so(most):
    result, asked = run(Budget(inputs=most), honest)
    assert (len(asked), result.verdict, result.complete) == (most, "pass", True)
    assert any(f"It was given {most} input" in one for one in result.not_checked)


@pytest.mark.parametrize("most", [8, 20, 60, 200])
def test_shrinking_and_diagnosis_are_within_the_count_and_the_fault_stands(most):
    result, asked = run(Budget(inputs=most), lambda right, text: right(text.replace("e", "")))
    (finding,) = about_port(result)
    assert len(asked) <= most
    assert (result.verdict, "e" in finding.text) == ("fail", True)


def test_a_small_budget_finds_shrinks_and_names_a_fault_that_a_pack_shows():
    result, asked = run(Budget(inputs=500), drops_tabs)
    assert ("\t", "characters-deleted") in [
        (f.text, f.cause and f.cause.id) for f in about_port(result)
    ]
    assert len(asked) <= 500


def test_a_budget_that_is_not_reached_finds_the_same():
    (whole, _), (limited, _) = (run(one, trims) for one in (Budget(), Budget(inputs=10**9)))
    assert [f.id for f in about_port(limited)] == [f.id for f in about_port(whole)] != []
    assert (limited.complete, limited.cases >= whole.cases) == (True, True)


def test_every_sweep_has_a_share_and_gives_inputs_to_a_small_run():
    assert by_yield.SHARES.keys() == sweeps.SWEEPS.keys()
    result, _ = run(Budget(inputs=200), honest, without=())
    of_ids = {"odd id sequences", "every id", "ties"}
    of_text = (name for name, one in sweeps.SWEEPS.items() if not (one.of_chats or one.needs))
    wanted = {*of_text} - of_ids
    assert wanted <= result.models[0].coverage.cases_by_source.keys()


def test_a_users_own_text_has_a_share():
    mine = [FixedInputs("corpus", [Batch(["my own words"])])]
    assert "my own words" in run(Budget(inputs=30), honest, more=mine)[1]


@pytest.mark.parametrize("most", [30, 60, 120, 400])
@pytest.mark.slow
def test_an_allowed_difference_is_no_fault_wherever_the_budget_ends(most):
    engine = with_faults(CONTEXT, ("unicode-version-of-classes", "13.0", "patterns"))
    runner = runner_for(CONTEXT, engine, budget=Budget(inputs=most))
    result = check_run.run(runner, without={*sweeps.SWEEPS} - {"code points"})
    assert [(one.severity, one.clause) for one in about_port(result)] == [("note", "UNI-2")]


def test_no_request_starts_after_the_deadline(monkeypatch):
    asked = []
    monkeypatch.setattr(budget, "monotonic", lambda: time.monotonic() + 1e6 * len(asked))
    monkeypatch.setattr(budget, "main_thread", lambda: None)
    result, _ = run(Budget(seconds=1e5), lambda right, text: [], asked)
    assert len(asked) == result.cases  # the first request, and none to shrink
    assert result.verdict == "fail"


def test_an_engine_that_hangs_until_the_deadline_does_not_pass():
    result, _ = run(Budget(seconds=3), lambda right, text: time.sleep(600))
    assert result.verdict == "inconclusive"
    assert "when the time was up" in result.why_incomplete[0]


def test_a_wrong_answer_is_kept_when_the_budget_ends_before_the_next_mode():
    engine = Scripted(CONTEXT, lambda right, text, _: trims(right, text), can=("encode", "decode"))
    runner = runner_for(CONTEXT, engine, budget=Budget(inputs=1))
    runner.run(FixedInputs("mine", [Batch(["a "], BOTH_WAYS)]))
    assert [one.text for one in runner.findings()] == ["a "]


@pytest.mark.parametrize("most", [4, 12, 40, 100])
def test_inputs_that_are_sent_again_after_a_crash_count(most):
    sent = []

    class Crashing(Transport):
        def exchange(self, request, seconds):
            if request["op"] == "start":
                return {"can": ["encode"]}
            sent.extend(request["texts"])
            if any("e" in text for text in request["texts"]):
                raise TransportError("crash", "exited")
            return {"ids": [CONTEXT.ids(text) for text in request["texts"]]}

    runner = runner_for(CONTEXT, ProtocolEngine("port", Crashing, {}), budget=Budget(inputs=most))
    assert check_run.run(runner).verdict != "pass"
    assert 0 < len(sent) <= most


def test_an_engine_that_declines_a_kind_still_answers_most_packs():
    def declines(right, text):
        return right(text) if text.isascii() else Failure("unsupported", "not ASCII")

    _, asked = run(Budget(inputs=200), declines)
    assert sum(text.isascii() for text in asked if len(text) > 1000) > 10


def test_a_run_within_a_budget_cannot_say_that_a_known_fault_is_gone():
    known = Baseline().updated(run(Budget(), trims)[0], "Known.")
    result, _ = run(Budget(inputs=5), honest)
    assert not [*known.gone(result)]
    assert [*known.gone(replace(result, facts={"profile": "quick", "seed": "0"}))]


def test_a_budget_that_ends_before_an_operation_is_asked_is_no_pass():
    def checked(most):
        engine = Scripted(CONTEXT, lambda right, text, _: right(text), can=("encode", "decode"))
        return check_run.run(runner_for(CONTEXT, engine, budget=Budget(inputs=most)))

    assert [checked(most).verdict for most in (1, 2)] == ["inconclusive", "pass"]
    assert "before port had answered any input to decode" in checked(1).why_incomplete[0]


@pytest.mark.slow
def test_the_time_that_an_engine_takes_to_start_is_within_the_budget(tmp_path):
    # It would answer rightly, and so pass, if the clock began when it was ready.
    source = (
        "import time, tokspec\ndef load(path):\n    time.sleep(8)\n    return tokspec.load(path)"
    )
    (file := tmp_path / "late.py").write_text(source)
    result = check_run.check("builtin:bytes.json", subjects=[f"py:{file}:load"], budget_seconds=2)
    assert (result.verdict, result.cases) == ("inconclusive", 0)
    assert "engines had started" in result.why_incomplete[0]


class Reverses(Scripted):
    """Has a fault that no catalogue has, in prompts and texts, and so in counts and spans too."""

    def ask(self, mode, inputs):
        def changed(text):
            return text[::-1] + "!" if "zq" in text else text

        if not mode.takes_chat:
            return [answer(self.reference, mode, changed(text)) for text in inputs]
        prompts = [changed(answer(self.reference, RENDER, chat)) for chat in inputs]
        return prompts if mode == RENDER else [len(self.reference.encode(p)) for p in prompts]


@pytest.mark.parametrize(("source", "derived"), [(RENDER, COUNT_CHAT), (ENCODE, OFFSETS)])
@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.slow
def test_an_answer_that_there_is_no_budget_to_trace_is_one_fault(source, derived, is_known):
    context = ModelContext(read_model("builtin:bytes.json", templates=GivenTemplates.of(CHATML)))
    engine = Reverses(context, None, can=(source.op, derived.op))
    runner = runner_for(context, engine, budget=Budget(inputs=100_000))
    if is_known:
        runner.run(FixedInputs("corpus", [Batch(["zq"], (source,))]))
    meter = runner.engines["port"].info.meter
    meter.spend(int(meter.left) - 1)
    runner.run(FixedInputs("corpus", [Batch(["a zq"], (derived,))]))
    found = [one.call.op for one in about_port(runner.result({}))]
    assert found == [source.op if is_known else derived.op]
