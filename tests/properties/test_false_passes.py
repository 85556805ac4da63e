"""Wrong answers that a run must not pass, and gaps that a pass must state."""

import json
from itertools import permutations

import pytest

from support.chats import CHATML
from support.planted import Scripted, about_port, builtin_context, run, runner_for, with_faults
from tokspec.loading import GivenTemplates, read_model
from tokspec.oracles.budget import BudgetSpent
from tokspec.oracles.engine import LocalEngine, answer
from tokspec.oracles.operations import ENCODE, PLAIN
from tokspec.properties.diagnosis import backlog
from tokspec.properties.diagnosis.engine_options import Option
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.properties.model_context import ModelContext
from tokspec.runner.job import FixedInputs

CONTEXT = builtin_context()


@pytest.mark.parametrize(("first", "then"), [*permutations([ENCODE, PLAIN])])
def test_an_answer_that_is_reused_in_the_next_mode_is_found_in_either_order(first, then):
    class Reusing(Scripted):
        def ask(self, mode, inputs):
            return [self.one(mode, input) for input in inputs]

        def one(self, mode, input):
            is_stale = self.memory.get("last") == (first, input) and mode == then
            self.memory["last"] = mode, input
            return answer(self.reference, first if is_stale else mode, input)

    engine = Reusing(CONTEXT, None, can=("encode", "plain"))
    assert run(CONTEXT, engine, ["repeats"]).verdict == "fail"


def with_template(template):
    return ModelContext(read_model("builtin:bytes.json", templates=GivenTemplates.of(template)))


@pytest.mark.parametrize("op", ["render", "chat"])
@pytest.mark.parametrize(("has_clock", "verdict"), [("true", "pass"), ("false", "fail")])
@pytest.mark.slow
def test_a_templates_fallback_date_is_not_taken_for_the_engines_clock(op, has_clock, verdict):
    template = "{{ strftime_now('%d %b %Y') if strftime_now is defined else '26 Jul 2024' }}\n"
    theirs = template.replace("strftime_now is defined", has_clock)
    engine = Scripted(with_template(theirs + CHATML), None, can=(op,))
    assert run(with_template(template + CHATML), engine, ["everyday chats"]).verdict == verdict


def test_a_pass_says_how_many_inputs_the_reference_could_not_answer(tmp_path):
    model = {"type": "WordLevel", "vocab": {"a": 0, "b": 1}, "unk_token": "<unk>"}
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps({"version": "1.0", "added_tokens": [], "model": model}))
    context = ModelContext(read_model(str(path)))
    runner = runner_for(context, LocalEngine(context.reference, "port"))
    runner.run(FixedInputs("mine", [Batch(["a", "c", "d"])]))
    (gap,) = (one for one in runner.result({}).not_checked if "reference has no answer" in one)
    assert gap.startswith("2 inputs")


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_dropped_answers_that_an_option_is_taken_to_explain_rule_out_a_pass(
    is_cut_short, monkeypatch
):
    monkeypatch.setattr(backlog, "MOST_WAITING_SIZE", 100)
    fault = "nul-ends-text"
    runner = runner_for(CONTEXT, with_faults(CONTEXT, (fault,)))
    investigator = runner.investigators["port"]

    def diagnose(comparison):
        investigator._backlog.trim()
        if is_cut_short and investigator.causes.options:
            raise BudgetSpent("its budget")

    # The first unit stays unexplained, and the second switches the option.
    monkeypatch.setattr(investigator, "diagnose", diagnose)
    runner.run(FixedInputs("mine", [Batch([f"{number}\0b" for number in range(400)])]))
    investigator.causes.options = [Option(CATALOGUE[fault].variation(()), "It may.")]
    runner.run(FixedInputs("mine", [Batch(["a\0b"])]))
    result = runner.result({}, partial=True)
    assert any("too many to tell apart" in one for one in result.why_incomplete)
    assert sum(one.count for one in about_port(result)) == 401
