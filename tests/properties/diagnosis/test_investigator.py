import re
from dataclasses import replace

import pytest

from support import checks
from support.planted import (
    EARLY,
    Scripted,
    about_port,
    builtin_context,
    causes,
    run,
    runner_for,
    with_faults,
)
from tokspec.oracles.engine import Failure, LocalEngine
from tokspec.oracles.operations import ENCODE
from tokspec.properties.cases import Case
from tokspec.properties.compare import EngineComparison
from tokspec.properties.diagnosis import growth
from tokspec.properties.inputs.sweeps import SWEEPS
from tokspec.properties.inputs.sweeps.base import EVERY_MODE, Batch
from tokspec.runner.job import FixedInputs

pytestmark = pytest.mark.slow

CONTEXT = builtin_context()
CLASSIC = [
    ("no-byte-table", False, None),
    ("added-tokens-not-cut-out",),
    ("ranks-taken-as-scores",),
    ("merges-lost",),
    ("no-split",),
]


@pytest.mark.parametrize("name", ["bytes.json", "spm.json", "unigram.gguf", "wordpiece.json"])
def test_a_correct_subject_gets_no_finding(name):
    context = builtin_context(name)
    result = run(context, LocalEngine(context.reference, "port"), (*EARLY, "mixtures"))
    assert (result.verdict, about_port(result)) == ("pass", [])
    assert all(finding.severity == "note" for finding in result.findings)


@pytest.mark.slow
def test_five_classic_mistakes_are_fixed_by_fixing_what_is_named():
    left, runs = list(CLASSIC), 0
    while named := causes(run(CONTEXT, with_faults(CONTEXT, *left), (*EARLY, "class strings"))):
        assert named - {None} <= {id for id, *_ in left}
        assert named - {None}
        left, runs = [fault for fault in left if fault[0] not in named], runs + 1
    assert left == []
    assert runs <= 4


@pytest.mark.slow
def test_a_loud_fault_does_not_hide_a_quiet_one():
    engine = with_faults(CONTEXT, ("merges-in-text-order",), ("nul-ends-text",), ("bom-dropped", 1))
    found = {finding.cause.id: finding for finding in about_port(run(CONTEXT, engine))}
    assert found.keys() == {"merges-in-text-order", "nul-ends-text", "bom-dropped"}
    assert found["nul-ends-text"].text == "\0"
    assert found["merges-in-text-order"].count > 10 * found["bom-dropped"].count


def test_many_inputs_are_one_finding_whose_id_does_not_depend_on_the_seed():
    engine = with_faults(CONTEXT, ("user-defined-not-atomic",))
    (one,), (other,) = (about_port(run(CONTEXT, engine, ["mixtures"], seed=n)) for n in (1, 2))
    assert one.id == other.id
    assert one.count > 20
    assert (one.clause, one.cause.stage) == ("ADD-2", "added")
    assert one.text in ("<think>", "</think>")


@checks("PROP-2")
def test_a_finding_says_which_property_it_breaks():
    (finding,) = about_port(run(CONTEXT, with_faults(CONTEXT, ("user-defined-not-atomic",))))
    assert "atomicity (PROP-2)" in finding.summary


@checks("PROP-3")
def test_a_control_id_from_plain_text_is_a_fault():
    (finding,) = about_port(run(CONTEXT, with_faults(CONTEXT, ("parse-special-ignored",))))
    assert "no-control-from-plain (PROP-3)" in finding.summary
    assert finding.call.options["parse_special"] is False


def test_a_fault_outside_the_catalogue_gets_no_cause():
    def backwards(right, text, memory):
        return right(text)[::-1] if "?" in text else right(text)

    (finding,) = about_port(run(CONTEXT, Scripted(CONTEXT, backwards)))
    assert (finding.severity, finding.cause, len(finding.text)) == ("fault", None, 2)


def test_a_fault_outside_the_catalogue_is_narrowed_to_a_stage_by_evidence():
    think = CONTEXT.reference.token_to_id("<think>")

    def twice(right, text, memory):
        return [new for id in right(text) for new in [id] * (1 + (id == think))]

    (finding,) = about_port(run(CONTEXT, Scripted(CONTEXT, twice)))
    assert (finding.cause.id, finding.text) == ("unidentified-in-added", "<think>")


def test_a_fault_that_normalizing_beforehand_cures_is_in_the_normalizer():
    context = builtin_context("wordpiece.json")

    def skips_capitals_beside_digits(right, text, memory):
        return right(re.sub(r"(?<=\d)[A-Z]", "", text))

    result = run(context, Scripted(context, skips_capitals_beside_digits), ["class strings"])
    assert causes(result) == {"unidentified-in-normalize"}


def divided(word, parts):
    """Return an engine that gives `parts` for `word`, which no catalogued fault would."""
    ids = [id for part in parts for id in CONTEXT.ids(part)]
    return Scripted(CONTEXT, lambda right, text, memory: ids if text == word else right(text))


def cause_of(engine, text):
    runner = runner_for(CONTEXT, engine)
    runner.run(FixedInputs("mine", [Batch([text])]))
    return causes(runner.result({}))


def test_a_word_divided_where_other_tokens_are_whole_is_the_models_doing():
    assert cause_of(divided("there", "there"), "there") == {"unidentified-in-model"}


def test_a_division_that_a_pattern_could_have_made_is_not_put_on_the_model():
    assert len(CONTEXT.ids("();")) < 3
    assert cause_of(divided("();", "();"), "();") == {None}


def test_ids_that_spell_another_form_of_the_text_are_the_normalizers_doing():
    engine = Scripted(
        CONTEXT, lambda right, text, _: right("\u0958" if text == "\u0915\u093c" else text)
    )
    assert cause_of(engine, "\u0915\u093c") == {"unidentified-in-normalize"}


def test_a_fault_that_takes_two_pieces_is_in_the_split():
    assert cause_of(divided("1 the", ["1", " ", "the"]), "1 the") == {"unidentified-in-split"}


def test_an_added_token_missed_deep_in_a_long_text_is_put_on_that_stage():
    def windowed(right, text, memory):
        at = text.find("<think>", 4090, 4103)
        return right(text[: at + 3]) + right(text[at + 3 :]) if 0 < at < 4096 else right(text)

    assert cause_of(Scripted(CONTEXT, windowed), "ab " * 1364 + "<think>") == {
        "unidentified-in-added"
    }


@checks("UNI-2")
@pytest.mark.slow
def test_unicode_skew_is_a_note_that_names_the_version():
    engine = with_faults(CONTEXT, ("unicode-version-of-classes", "14.0", "patterns"))
    result = run(CONTEXT, engine, ["code points"])
    (finding,) = about_port(result)
    assert (result.verdict, finding.severity) == ("pass", "note")
    assert "Unicode 14.0" in finding.cause.detail


@checks("UNI-2")
@pytest.mark.slow
def test_an_old_character_in_the_wrong_class_is_not_excused_as_skew():
    skewed = ("unicode-version-of-classes", "14.0", "patterns")
    engine = with_faults(CONTEXT, skewed, ("characters-in-wrong-class", "0531-0556", "§"))
    result = run(CONTEXT, engine, ["code points"])
    severities = {finding.cause.id: finding.severity for finding in about_port(result)}
    assert severities == {skewed[0]: "note", "characters-in-wrong-class": "fault"}


def test_a_cause_is_withdrawn_when_a_later_answer_refutes_it():
    spared = "an unlikely \0 sentence"

    def truncating(right, text, memory):
        return right(text if text == spared else text.partition("\0")[0])

    engine = Scripted(CONTEXT, truncating)
    investigator = runner_for(CONTEXT, engine).investigators["port"]
    investigator.take(EngineComparison(disagreements=[Case(ENCODE, "a\0b", CONTEXT.ids("a"))]))
    assert [group.cause.id for group, _ in investigator.groups()] == ["nul-ends-text"]
    investigator.take(EngineComparison(agreements=[(ENCODE, spared)]))
    assert [group.cause for group, _ in investigator.groups()] == [None]


@checks("PROP-5")
def test_a_finding_that_needs_an_earlier_call_records_it():
    def cached(right, text, memory):
        return memory.setdefault(text.lower(), right(text))

    (finding,) = about_port(run(CONTEXT, Scripted(CONTEXT, cached), ["repeats"]))
    (earlier,) = finding.earlier_calls
    assert (finding.property, finding.cause.id) == ("determinism", "stale-answer")
    assert earlier.text != finding.text
    assert earlier.text.lower() == finding.text.lower()


@checks("PROP-5")
def test_ids_kept_from_a_shorter_prompt_are_named_and_both_calls_are_shrunk():
    def incremental(right, text, memory):
        old, ids = memory.get("last", ("", []))
        reusable = len(old) > 20 and text.startswith(old)
        memory["last"] = text, ids + right(text[len(old) :]) if reusable else right(text)
        return memory["last"][1]

    (finding,) = about_port(run(CONTEXT, Scripted(CONTEXT, incremental), ["repeats"]))
    (earlier,) = finding.earlier_calls
    assert finding.cause.id == "prefix-ids-reused"
    assert (len(earlier.text), len(finding.text)) == (21, 22)


@checks("PROP-5")
def test_a_buffer_that_is_written_over_and_not_emptied_is_named():
    def overwriting(right, text, memory):
        old, memory["last"] = memory.get("last", ""), text
        return right(text + old[len(text) :] if text and len(old) > 100 else text)

    (finding,) = about_port(run(CONTEXT, Scripted(CONTEXT, overwriting), ["repeats"]))
    assert finding.cause.id == "leftover-text"


@checks("PROP-5")
def test_a_wrong_answer_that_never_repeats_is_still_a_fault():
    calls = []

    def flaky(right, text, memory):
        calls.append(text)
        return [] if len(calls) == 50 else right(text)

    (finding,) = about_port(run(CONTEXT, Scripted(CONTEXT, flaky)))
    assert (finding.severity, finding.property, finding.text) == ("fault", "determinism", calls[49])


@checks("PROP-6")
def test_a_crash_is_shrunk_and_its_trigger_then_avoided():
    crashes = []

    def fragile(right, text, memory):
        if "\x1b" in text:
            crashes.append(text)
            return Failure("crash", "killed by SIGSEGV", "at line 3")
        return right(text)

    result = run(CONTEXT, Scripted(CONTEXT, fragile), (*EARLY, "familiar characters"))
    (finding,) = about_port(result)
    assert (finding.property, finding.text) == ("robustness", "\x1b")
    assert finding.actual.stderr == "at line 3"
    assert len(crashes) < 25  # to shrink it, and to learn and test its trigger
    assert finding.trigger.description == "Fails when the text has U+001B; the engine crashes."
    assert any("port was not given" in gap for gap in result.not_checked)


@checks("PROP-6")
def test_an_operation_that_always_crashes_is_dropped_and_the_others_are_still_checked():
    crashes = []

    class Fragile(Scripted):
        def ask(self, mode, inputs):
            if mode.op != "decode":
                return super().ask(mode, inputs)
            crashes.append(inputs)
            return [Failure("crash", "killed by SIGSEGV")] + [Failure("skipped")] * (
                len(inputs) - 1
            )

    engine = Fragile(CONTEXT, lambda right, text, _: right(text.partition("\0")[0]), can=())
    result = run(CONTEXT, engine, (*EARLY, "hazards", "odd id sequences", "mixtures"))
    crash = next(one for one in about_port(result) if one.property == "robustness")
    assert "tokspec smoke" in crash.summary
    assert "nul-ends-text" in causes(result)
    assert len(crashes) < 12


@checks("PROP-6")
def test_a_stack_overflow_on_a_long_run_is_named():
    def recursive(right, text, memory):
        return Failure("crash", "stack overflow") if "a" * 900 in text else right(text)

    (finding,) = about_port(run(CONTEXT, Scripted(CONTEXT, recursive), ["long pieces"]))
    assert (finding.cause.id, finding.text) == ("long-run-overflows-stack", "a" * 900)


def test_a_fault_that_needs_one_run_of_over_100_000_characters_is_found():
    def limited(right, text, memory):
        return right(text.replace("a" * 100_001, "a"))

    result = run(CONTEXT, Scripted(CONTEXT, limited), ["long pieces"], "standard")
    (finding,) = about_port(result)
    assert finding.text == "a" * 100_001
    assert "has 100,001 characters or more" in finding.trigger.description


@checks("PROP-7")
@pytest.mark.parametrize(
    ("power", "named"),
    [(1, set()), (1.2, set()), (1.6, {"quadratic-in-piece"}), (2, {"quadratic-in-piece"})],
)
def test_time_that_grows_faster_than_the_input_is_a_fault(power, named, monkeypatch):
    clock = [0.0]

    def slow(right, text, memory):
        clock[0] += 1e-3 + sum(len(word) ** power for word in text.split()) * 0.5 / 4096**power
        return right(text)

    monkeypatch.setattr(growth, "perf_counter", lambda: clock[0])
    assert causes(run(CONTEXT, Scripted(CONTEXT, slow), (*EARLY, "growth"))) == named


def test_an_engine_that_declines_everything_does_not_pass():
    result = run(CONTEXT, Scripted(CONTEXT, lambda *_: Failure("unsupported", "no")))
    assert (result.verdict, result.cases, result.exit_status) == ("inconclusive", 0, 2)


def test_fail_fast_stops_at_the_first_fault():
    engine = with_faults(CONTEXT, ("merges-lost",))
    result = run(CONTEXT, engine, SWEEPS, fail_fast=True)
    assert list(result.models[0].coverage.cases_by_source) == ["everyday text"]
    assert result.verdict == "fail"


def test_coverage_counts_only_what_was_compared():
    def coverage(can):
        engine = Scripted(CONTEXT, lambda right, text, _: right(text), can)
        return run(CONTEXT, engine, (*EARLY, "odd id sequences")).models[0].coverage

    whole, partial = coverage(["encode", "plain", "decode", "stream"]), coverage(["encode"])
    assert whole.clauses_missed == ()
    assert {"ADD-3", "DEC-1", "DEC-2", "DEC-4", "DEC-11"} == set(partial.clauses_missed)
    assert 0 < whole.shares["merges"].reached < whole.shares["merges"].total


def test_an_input_met_twice_is_one_case():
    runner = runner_for(CONTEXT, LocalEngine(CONTEXT.reference, "port"))

    work = FixedInputs("mine", [Batch(["a", "b"], EVERY_MODE)])
    for one in (work, replace(work, sweep="again")):
        runner.run(one)
    assert runner.result({}).cases == 2
