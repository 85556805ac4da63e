"""Causes for faults that are nearly, or only in part, those of the catalogue."""

from dataclasses import replace

import pytest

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
from tokspec.campaign.diagnosis_cache import CachingInvestigator
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import LocalEngine
from tokspec.oracles.operations import DECODE, ENCODE
from tokspec.properties.diagnosis.experiments import Experiments
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.inputs.sweeps.base import DECODING, EVERY_MODE, Batch
from tokspec.runner.job import FixedInputs

CONTEXT = builtin_context()
THE, AND = (CONTEXT.ids(word)[0] for word in (" the", " and"))


def causes_after(engine, *batches):
    runner = runner_for(CONTEXT, engine)
    for batch in batches:
        runner.run(FixedInputs("mine", [batch]))
    return causes(runner.result({}))


@pytest.mark.parametrize("later", [[], [Batch([" the", " and"], EVERY_MODE)]])
def test_swapped_ids_are_one_cause_though_decoding_shows_them_first(later):
    engine = with_faults(CONTEXT, ("token-has-wrong-id", THE, AND, True))
    assert causes_after(engine, Batch([(THE,)], (DECODE,)), *later) == {"token-has-wrong-id"}


def test_ids_that_are_swapped_only_in_decoding_are_not_put_on_the_loader():
    tokens = CONTEXT.definition.tokens
    swapped = replace(CONTEXT.definition, tokens={**tokens, THE: tokens[AND], AND: tokens[THE]})
    engine = LocalEngine(Tokenizer(swapped), "port")
    assert causes_after(engine, Batch([(THE,), (AND,)], (DECODE,))) == {"token-decoded-wrongly"}


CORNER = " the"


def nearly_catalogued():
    faulty = with_faults(CONTEXT, ("ranks-taken-as-scores",))
    assert faulty.ask(ENCODE, [CORNER]) != [[THE]]

    def encode(right, text, memory):
        return [AND, AND] if text == CORNER else faulty.ask(ENCODE, [text])[0]

    return Scripted(CONTEXT, encode)


def test_a_fault_that_differs_from_the_catalogues_in_one_corner_is_named_and_the_corner_is_not():
    found = about_port(run(CONTEXT, nearly_catalogued()))
    named = {one.text == CORNER: one.cause and one.cause.id for one in found}
    assert (len(found), named) == (2, {False: "ranks-taken-as-scores", True: None})


def test_a_campaigns_next_worker_knows_that_the_cause_is_inexact():
    engine = nearly_catalogued()
    first, second = (
        CachingInvestigator(CONTEXT, engine, "port", "subject", lambda *_: None) for _ in "12"
    )
    first.take(runner_for(CONTEXT, engine).compare(Unit("everyday text")).engines["port"])
    second.recall(first.cached_diagnoses())
    assert second.causes.inexact == {("ranks-taken-as-scores", ())}


@pytest.mark.slow
def test_a_wide_fault_is_not_named_by_the_narrow_causes_that_fit_parts_of_it():
    model = CONTEXT.definition.model
    merges = {pair: rank for pair, rank in model.merges.items() if rank % 7 != 3 or rank < 900}
    port = Tokenizer(replace(CONTEXT.definition, model=replace(model, merges=merges)))
    (found,) = about_port(run(CONTEXT, LocalEngine(port, "port"), (*EARLY, "every token")))
    assert not (found.cause and found.cause.is_identified)


def test_a_lone_narrow_cause_is_named():
    (found,) = about_port(
        run(CONTEXT, with_faults(CONTEXT, ("token-has-wrong-id", THE, AND, True)))
    )
    assert found.cause.id == "token-has-wrong-id"


@pytest.mark.parametrize("name", ["spm.json", "spm.gguf"])
def test_a_port_that_looks_for_a_leading_space_in_the_raw_text_is_named(name):
    context = builtin_context(name)
    marker = context.definition.model.ids["▁"]

    def encode(right, text, memory):
        if not text.startswith(" "):
            return right(text)
        rest = right(text[1:])
        return [marker, *rest] if not rest or rest[0] in context.added_ids else rest

    result = run(context, Scripted(context, encode), (*EARLY, "mixtures"))
    assert causes(result) == {"first-space-taken-as-prefix"}


def after_decoding_one_lowercased_token():
    context = builtin_context("wordpiece.json")
    runner = runner_for(context, with_faults(context, ("normalized-imposed", "every added token")))
    runner.run(FixedInputs("mine", [Batch([(context.definition.unk_id,)], DECODING)]))
    return runner


def test_a_cause_is_not_named_if_its_input_also_fails_with_options_that_it_clears():
    assert causes(after_decoding_one_lowercased_token().result({})) == {"unidentified-in-decode"}


@pytest.mark.slow
def test_a_cause_that_was_fitted_on_top_of_a_withdrawn_one_is_withdrawn_too(monkeypatch):
    monkeypatch.setattr(Experiments, "_is_missed_part", lambda *_: False)
    runner = after_decoding_one_lowercased_token()
    assert len(about_port(runner.result({}))) == 2  # decoding alone suggests two other causes
    runner.run(Unit("added tokens", "quick"))
    assert causes(runner.result({})) == {"normalized-imposed"}
