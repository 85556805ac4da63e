"""A fault that is in no catalogue gets a sentence that is true, with calls that show it."""

import re
from dataclasses import replace
from unittest.mock import patch

import pytest

from support import planted
from support.planted import Scripted, about_port, builtin_context
from tokspec.findings.baseline import Baseline
from tokspec.findings.outcomes import from_call
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Failure, LocalEngine, answer
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.runner.job import FixedInputs

CONTEXT = builtin_context()
ORDINARY = ["Hello world", "one, two", "x = 1\n"]


def result_on(function, *texts, context=CONTEXT):
    engine = Scripted(context, lambda right, text, _: function(right, text))
    result = planted.run(context, engine, (), more=[FixedInputs("few", [Batch([*texts])])])
    for finding in about_port(result):
        if finding.trigger:
            assert len(finding.trigger.examples) >= 2
            assert finding.trigger.near_misses
            assert all(is_wrong(engine, call) for call in finding.trigger.examples)
            assert not any(is_wrong(engine, call) for call in finding.trigger.near_misses)
    return result


def is_wrong(engine, call):
    mode, input = from_call(call)
    return engine.ask(mode, [input])[0] != answer(engine.reference, mode, input)


def drops_after_digit(right, text):
    return right(re.sub(r"(?<=[0-9])%", "", text))


def adds_before_hash(right, text):
    return right(re.sub("(?<=[a-z])#", "!#", text))


def fails_on_capitals(right, text):
    return Failure("error", "no") if re.search("_[A-Z]", text) else right(text)


@pytest.mark.parametrize(
    ("function", "text", "sentence"),
    [
        (
            drops_after_digit,
            "up 15% now",
            "Fails when the text has an ASCII digit, then `%`; the engine drops '%'.",
        ),
        (
            adds_before_hash,
            "see faq#3",
            "Fails when the text has an ASCII lowercase letter, then `#`; the engine adds '!'.",
        ),
        (
            fails_on_capitals,
            "MAX_SIZE",
            "Fails when the text has `_`, then an ASCII uppercase letter; "
            "the engine gives an error.",
        ),
        (
            lambda right, text: right(re.sub(r"\A;(?=[a-z])", "", text)),
            ";then",
            "Fails when the text begins with `;`, then an ASCII lowercase letter; "
            "the engine drops ';'.",
        ),
        (
            lambda right, text: Failure("error", "no") if len(text) > 76 else right(text),
            "word " * 40,
            "Fails when the text has 77 characters or more; the engine gives an error.",
        ),
        (
            lambda right, text: (
                Failure("error", "no") if re.search("(?s)@.*~", text) else right(text)
            ),
            "me@home ~ 5",
            "Fails when the text has `@`, then anything or nothing, then `~`; "
            "the engine gives an error.",
        ),
        (
            lambda right, text: (
                Failure("error", "no") if re.search(r"([0-9])=\1", text) else right(text)
            ),
            "so 7=7",
            "Fails when the text has an ASCII digit, then `=`, then the same again; "
            "the engine gives an error.",
        ),
        (
            lambda right, text: (
                Failure("error", "no") if re.search("[\0-\x07]", text) else right(text)
            ),
            "a\x03",
            "Fails when the text has a character from U+0000 to U+0007; the engine gives an error.",
        ),
        (
            lambda right, text: Failure("timeout", "slow") if "{{" in text else right(text),
            "a {{b}}",
            "Fails when the text has `{`, then `{`; the engine gives no answer.",
        ),
    ],
)
def test_the_sentence_is_the_planted_condition(function, text, sentence):
    (finding,) = about_port(result_on(function, text, *ORDINARY))
    assert finding.trigger.description == sentence


def test_a_fault_after_the_normalizer_is_worded_on_the_normalized_text():
    context = builtin_context("wordpiece.json")

    def function(right, text):
        is_met = "qu" in context.definition.normalize(text)
        return Failure("error", "no") if is_met else right(text)

    (finding,) = about_port(result_on(function, "Qu", "QUIT", "quit", context=context))
    assert finding.trigger.description.startswith(
        "Fails when the normalized text has `q`, then `u`"
    )


@pytest.mark.slow
def test_tokens_that_an_engine_lacks_are_one_finding_for_encoding_and_decoding():
    definition = CONTEXT.definition
    lost = sorted(token.id for token in definition.added)[-2:]
    fewer = replace(
        definition,
        added=tuple(token for token in definition.added if token.id not in lost),
        tokens={id: text for id, text in definition.tokens.items() if id not in lost},
    )
    with patch.dict(CATALOGUE, clear=True):
        result = planted.run(CONTEXT, LocalEngine(Tokenizer(fewer), "port"))
    (finding,) = about_port(result)
    assert finding.call.op == "encode"
    assert "also fails to decode" in finding.summary


def both(right, text):
    return adds_before_hash(lambda rest: drops_after_digit(right, rest), text)


def test_two_bugs_with_one_symptom_are_two_findings():
    found = about_port(result_on(both, "15%", "up 7%", "faq#3", *ORDINARY))
    assert sorted(one.text[-1] for one in found) == ["#", "%"]
    (whole,), (part,) = ([f for f in found if bool(f.split_from) == side] for side in (0, 1))
    assert part.split_from == whole.id != part.id


@pytest.mark.slow
def test_a_baseline_has_one_entry_for_both_and_accepts_no_other_answer():
    texts = ("1%", "faq#3", *ORDINARY)
    result = result_on(both, *texts)
    known = Baseline().updated(result, "known")
    assert len(known.entries) == 1
    assert {one.severity for one in about_port(known.apply(result))} == {"note"}
    assert known.apply(result_on(both, *texts, "q#4")).verdict == "fail"
    only_one = Baseline().updated(result_on(drops_after_digit, *texts), "known")
    assert only_one.apply(result).verdict == "fail"


@pytest.mark.slow
def test_errors_that_meet_the_trigger_of_wrong_ids_are_the_same_finding():
    def function(right, text):
        return Failure("error", "no") if "0%" in text else drops_after_digit(right, text)

    (finding,) = about_port(result_on(function, "1%", "2%", "0%", *ORDINARY))
    assert "give an error instead" in finding.summary


def test_an_error_on_other_inputs_stays_a_finding_of_its_own():
    def function(right, text):
        return fails_on_capitals(lambda rest: drops_after_digit(right, rest), text)

    assert len(about_port(result_on(function, "1%", "2%", "_A", *ORDINARY))) == 2


@pytest.mark.slow
def test_a_fault_on_ordinary_text_is_listed_first_however_few_inputs_showed_it():
    def function(right, text):
        return Failure("error", "no") if "the " in text else adds_before_hash(right, text)

    first, second = about_port(result_on(function, "the end", *(f"q#{n}" for n in range(30))))
    assert first.count == 1 < second.count
    assert first.impact.failing > 10 > second.impact.failing


def test_impact_is_measured_on_the_corpus_if_there_is_one():
    engine = Scripted(CONTEXT, lambda right, text, _: drops_after_digit(right, text))
    corpus = FixedInputs("corpus", [Batch(["up 5%", "down 7%", "level"])])
    (finding,) = about_port(planted.run(CONTEXT, engine, (), more=[corpus]))
    assert (finding.impact.failing, finding.impact.of) == (2, 3)
    assert finding.impact.source == "texts of your corpus"
