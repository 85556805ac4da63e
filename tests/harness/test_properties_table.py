"""The table of properties counts inputs that were really judged, and breaks only what broke."""

import json
from dataclasses import replace

import pytest

import tokspec
from support.commands import unshortened  # noqa: F401
from support.planted import Scripted, builtin_context, run, runner_for, with_faults
from tokspec.findings import results
from tokspec.oracles.engine import Failure, LocalEngine, answer
from tokspec.oracles.operations import DECODE, ENCODE, PLAIN
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, Batch
from tokspec.runner.job import FixedInputs

CONTEXT = builtin_context()
THINK = CONTEXT.ids("<think>")[0]
TEXTS = ["one", "two words", "a<think>b", "<think>", "<|im_start|>user", "<thin"]


def table(result):
    return {row.name: row for row in result.properties}


def statuses(result):
    return {row.name: row.status for row in result.properties}


def on_texts(engine, *batches, context=CONTEXT):
    runner = runner_for(context, engine)
    runner.run(FixedInputs("corpus", batches or [Batch(TEXTS, (*BOTH_WAYS, PLAIN))]))
    return runner.result({})


def right_engine(context=CONTEXT):
    return LocalEngine(context.reference, "port")


@pytest.mark.slow
def test_the_first_run_shows_the_four_properties(unshortened):  # noqa: F811
    ran = unshortened("check", "--profile", "quick", "--jobs", "1", "--json", "result.json")
    with open("result.json") as file:
        rows = json.load(file)["properties"]
    for name in ("agreement", "round-trip", "atomicity", "equivalence"):
        own = [row for row in rows if row["name"] == name]
        assert own and all(row["status"] == "held" and row["inputs"] > 1000 for row in own)
        assert f"held on {own[-1]['inputs'] - own[-1]['failing']:,}" in ran.out


def test_each_property_counts_the_inputs_that_meet_its_precondition():
    counts = {row.name: row.inputs for row in on_texts(right_engine()).properties if row.inputs}
    assert counts == {"agreement": 6, "round-trip": 6, "atomicity": 3, "no-control-from-plain": 1}


def test_an_input_that_comes_twice_counts_once():
    result = on_texts(right_engine(), Batch(TEXTS, BOTH_WAYS), Batch(TEXTS[:3], BOTH_WAYS))
    assert table(result)["agreement"].inputs == table(result)["round-trip"].inputs == 6


def test_a_text_that_was_not_decoded_is_no_round_trip():
    assert (
        statuses(on_texts(right_engine(), Batch(TEXTS, (ENCODE,))))["round-trip"] == "not checked"
    )


def test_a_text_that_the_model_loses_by_design_is_no_round_trip():
    context = builtin_context("wordpiece.json")
    result = on_texts(right_engine(context), Batch(["the", "THE END"], BOTH_WAYS), context=context)
    assert (table(result)["round-trip"].inputs, table(result)["agreement"].inputs) == (1, 2)


def test_a_declined_input_is_not_counted():
    def declines(right, text, memory):
        return Failure("unsupported") if "<" in text else right(text)

    rows = table(on_texts(Scripted(CONTEXT, declines), Batch(TEXTS, (ENCODE,))))
    assert (rows["agreement"].inputs, rows["atomicity"].status) == (2, "not checked")


def test_what_an_engine_does_not_offer_is_not_checked_and_says_why():
    rows = table(on_texts(Scripted(CONTEXT, lambda right, text, memory: right(text))))
    assert (rows["round-trip"].status, rows["round-trip"].reason) == (
        "not checked",
        "port cannot decode",
    )
    assert "two files" in rows["equivalence"].reason


def test_a_split_token_breaks_atomicity_and_keeps_the_round_trip():
    result = on_texts(with_faults(CONTEXT, ("user-defined-not-atomic",)))
    rows = table(result)
    assert (rows["atomicity"].status, rows["atomicity"].failing) == ("broken", 2)
    assert (rows["atomicity"].example, rows["agreement"].status) == ("<think>", "broken")
    assert (rows["round-trip"].status, rows["round-trip"].inputs) == ("held", 4)


def test_lost_text_breaks_the_round_trip_and_keeps_atomicity():
    engine = Scripted(CONTEXT, lambda right, text, _: right(text.replace(" ", "")), can=())
    rows = table(on_texts(engine))
    assert (rows["round-trip"].status, rows["round-trip"].example) == ("broken", "two words")
    assert rows["atomicity"].status == "held"


def test_a_wrong_decoder_breaks_the_round_trip():
    class Upper(Scripted):
        def ask(self, mode, inputs):
            answers = super().ask(mode, inputs)
            return [one.upper() for one in answers] if mode.op == "decode" else answers

    rows = table(on_texts(Upper(CONTEXT, lambda right, text, _: right(text), can=())))
    assert (rows["round-trip"].status, rows["round-trip"].failing) == ("broken", 6)


def test_wrong_ids_that_the_engine_itself_decodes_back_keep_the_round_trip():
    def swap(ids):
        return [{THINK: 0, 0: THINK}.get(id, id) for id in ids]

    class Renumbered(Scripted):
        def ask(self, mode, inputs):
            if mode.op == "encode":
                return [swap(answer(self.reference, mode, text)) for text in inputs]
            return [answer(self.reference, DECODE, tuple(swap(ids))) for ids in inputs]

    engine = Renumbered(CONTEXT, None, can=("encode", "decode"))
    assert statuses(on_texts(engine))["round-trip"] == "held"


def test_a_control_id_from_plain_text_breaks_that_property():
    class Parses(Scripted):
        def ask(self, mode, inputs):
            return super().ask(ENCODE if mode == PLAIN else mode, inputs)

    row = table(on_texts(Parses(CONTEXT, lambda right, text, _: right(text), can=())))
    assert row["no-control-from-plain"].status == "broken"


def test_a_cache_with_a_short_key_breaks_determinism():
    def cached(right, text, memory):
        return memory.setdefault(text.lower(), right(text))

    result = run(CONTEXT, Scripted(CONTEXT, cached), sweeps=["repeats"])
    assert statuses(result)["determinism"] == "broken"


def test_runs_add_up_and_a_broken_property_stays_broken():
    good, bad = (
        on_texts(right_engine()),
        on_texts(with_faults(CONTEXT, ("user-defined-not-atomic",))),
    )
    row = table(results.combined([good, bad, replace(good, properties=())]))["atomicity"]
    assert (row.status, row.inputs, row.failing) == ("broken", 6, 2)


def test_diff_judges_equivalence_and_lint_judges_nothing():
    same = tokspec.diff("builtin:bytes.gguf", "builtin:bytes.json", native=False)
    other = tokspec.diff("builtin:spm.json", "builtin:bytes.json", native=False)
    assert [statuses(one)["equivalence"] for one in (same, other)] == ["held", "broken"]
    assert statuses(same)["round-trip"] == "not checked"
    assert {*statuses(tokspec.lint("builtin:bytes.json")).values()} == {"not checked"}
