"""The table of properties counts inputs that were really judged, and breaks only what broke."""

import json
from dataclasses import replace

import pytest

import tokspec
from support.commands import tokspec as command  # noqa: F401
from support.commands import unshortened  # noqa: F401
from support.planted import Scripted, builtin_context, run, runner_for, with_faults
from tokspec.findings import results
from tokspec.oracles.budget import Budget
from tokspec.oracles.engine import Failure, LocalEngine, answer
from tokspec.oracles.operations import DECODE, ENCODE, PLAIN, STREAM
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
        assert f"held on {own[-1]['inputs'] - own[-1]['excused']:,}" in ran.out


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


class Renumbered(Scripted):
    """It swaps two ids, both ways, and encodes only what `function` leaves of a text."""

    def ask(self, mode, inputs):
        def swap(ids):
            return [{THINK: 0, 0: THINK}.get(id, id) for id in ids]

        if mode.op == "encode":
            return [swap(answer(self.reference, mode, self.function(text))) for text in inputs]
        return [answer(self.reference, DECODE, tuple(swap(ids))) for ids in inputs]


@pytest.mark.parametrize("most", [None, 10, 12, 16, 30])
def test_wrong_ids_that_the_engine_itself_decodes_back_keep_the_round_trip(most):
    engine = Renumbered(CONTEXT, str, can=("encode", "decode"))
    runner = runner_for(CONTEXT, engine, budget=Budget.of(None, most))
    runner.run(FixedInputs("corpus", [Batch(TEXTS, BOTH_WAYS)]))
    status = statuses(runner.result({}))["round-trip"]
    assert status == "held" or (most and status == "not checked")


def test_short_texts_that_come_back_do_not_clear_a_long_one_that_is_lost():
    engine = Renumbered(CONTEXT, lambda text: text[:20], can=("encode", "decode"))
    texts = [*(f"{n}<think>" for n in range(9)), "word " * 9]
    row = table(on_texts(engine, Batch(texts, (ENCODE,))))["round-trip"]
    assert (row.status, row.failing, row.example) == ("broken", 1, texts[-1])


def test_a_decoder_that_drops_every_space_breaks_the_round_trip_of_sentencepiece():
    class Joins(Scripted):
        def ask(self, mode, inputs):
            answers = super().ask(mode, inputs)
            return [one.replace(" ", "") for one in answers] if mode.op == "decode" else answers

    context = builtin_context("spm.model")
    engine = Joins(context, lambda right, text, _: right(text), can=("encode", "decode"))
    assert statuses(on_texts(engine, context=context))["round-trip"] == "broken"


def test_a_stream_that_joins_to_the_engines_own_wrong_text_keeps_streaming():
    class Upper(Scripted):
        def ask(self, mode, inputs):
            if mode.op == "encode":
                return super().ask(mode, inputs)
            texts = [answer(self.reference, mode.reference_mode, ids).upper() for ids in inputs]
            return texts if mode.op == "decode" else [[text] for text in texts]

    engine = Upper(CONTEXT, lambda right, text, _: right(text), can=())
    rows = statuses(on_texts(engine, Batch(TEXTS, (*BOTH_WAYS, STREAM))))
    assert (rows["streaming"], rows["round-trip"]) == ("held", "broken")


def test_a_note_breaks_nothing_beside_an_unrelated_fault():
    engine = with_faults(CONTEXT, ("user-defined-not-atomic",), ("stream-holds-replacement",))
    rows = table(on_texts(engine, Batch([*TEXTS, "\ufffd"], (*BOTH_WAYS, STREAM))))
    assert (rows["streaming"].status, rows["streaming"].excused) == ("held", 1)
    assert rows["atomicity"].status == "broken"


def test_an_answer_that_changes_breaks_determinism_even_if_a_restart_keeps_the_state():
    seen = set()

    def second_time_wrong(right, text, memory):
        return [] if text in seen else seen.add(text) or right(text)

    runner = runner_for(CONTEXT, Scripted(CONTEXT, second_time_wrong))
    runner.run(FixedInputs("repeats", [Batch(["one", "two"]), Batch(["one"], repeat=True)]))
    row = table(runner.result({}))["determinism"]
    assert (row.status, row.inputs, row.example) == ("broken", 1, "one")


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


def test_a_replayed_fault_breaks_only_what_its_call_shows(command):  # noqa: F811
    command("check", "tokenizer.json", "--subject", "py:port:Port", bugs="nul")
    command("replay", "tokspec-out/result.json", "--json", "again.json", bugs="nul")
    with open("again.json") as file:
        rows = json.load(file)["properties"]
    assert [row["name"] for row in rows if row["status"] != "not checked"] == ["agreement"]


def test_diff_judges_equivalence_and_lint_judges_nothing():
    same = tokspec.diff("builtin:bytes.gguf", "builtin:bytes.json", native=False)
    other = tokspec.diff("builtin:spm.json", "builtin:bytes.json", native=False)
    assert [statuses(one)["equivalence"] for one in (same, other)] == ["held", "broken"]
    assert statuses(same)["round-trip"] == "not checked"
    assert {*statuses(tokspec.lint("builtin:bytes.json")).values()} == {"not checked"}
