from dataclasses import replace

import pytest

from support.chats import CHATML
from support.planted import builtin_context
from tokspec.impl.models.bpe import MergeBpe
from tokspec.impl.unicode import ucd
from tokspec.oracles.variation import apply_variations
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.sweeps import characters, vocabulary
from tokspec.properties.model_context import ModelContext


def inputs(context, sweep, profile="standard", seed=0):
    planned = sweeps.plan(context, profile, seed, can=("encode", "render", "offsets", "prepare"))
    units = (unit for unit in planned if unit.sweep == sweep)
    return [input for unit in units for batch in unit.batches(context) for input in batch.inputs]


@pytest.mark.parametrize("sweep", sweeps.SWEEPS)
def test_a_unit_gives_the_same_valid_inputs_wherever_it_runs(sweep):
    source = builtin_context().definition.source.with_chat_templates({"default": CHATML})
    context = ModelContext(replace(builtin_context().definition, source=source))
    first = inputs(context, sweep, "quick")
    assert first == inputs(ModelContext(context.definition), sweep, "quick")
    assert all(input.encode() is not None for input in first if isinstance(input, str))
    assert first


def test_every_assigned_code_point_and_every_possible_byte_is_sent():
    text = "".join(inputs(builtin_context(), "code points"))
    assert set(ucd.assigned() - ucd.category("Co Cs", ucd.NEWEST)) <= set(text)
    assert set(text.encode()) == set(range(0xF5)) - {0xC0, 0xC1}


def test_a_characters_probe_shows_its_class():
    context = builtin_context()
    wrong = apply_variations(
        context.definition, [CATALOGUE["characters-in-wrong-class"].variation(("1C89", "§"))]
    )
    (probe,) = characters.probes(context, "\u1c89")
    assert wrong.encode("a\u1c89b") == context.ids("a\u1c89b")
    assert wrong.encode(probe) != context.ids(probe)


@pytest.mark.parametrize("name", ["bytes.json", "spm.json", "unigram.model", "wordpiece.json"])
def test_nearly_every_token_is_produced(name):
    context = builtin_context(name)
    reached = {id for text in inputs(context, "every token") for id in context.ids(text)}
    assert len(reached) > 0.85 * (len(context.tokens) - 256 * context.byte_fallback)


@pytest.mark.parametrize("data", [b"\xe4\xb8", b"\xad", b"\x9f\x98", b"\x80a\xf0", b" \xd0"])
def test_a_part_of_a_character_is_completed(data):
    texts = vocabulary.completions(data)
    assert texts
    assert all(data in text.encode() for text in texts)


def test_rival_merges_are_spelled_together():
    ids = {token: id for id, token in enumerate(["a", "b", "c", "ab", "bc"])}
    model = MergeBpe(ids, {("a", "b"): 0, ("b", "c"): 1})
    definition = replace(builtin_context().definition, model=model, added=())
    assert vocabulary.rivals(ModelContext(definition)) == ["abc"]


def test_documents_pass_a_mebibyte_and_runs_straddle_the_word_limit():
    assert max(map(len, inputs(builtin_context(), "documents"))) > 1 << 20
    assert {"a" * 99, "a" * 100, "a" * 101} <= set(
        inputs(builtin_context("wordpiece.json"), "runs")
    )


def test_a_token_lies_across_each_round_offset_and_lengths_leave_a_remainder():
    texts = inputs(builtin_context(), "documents")
    longest = max(texts, key=len)
    assert all(longest[at - 1 : at + 1].isalpha() for at in (4096, 65_536, 10**6, 1 << 20))
    assert any(text[8190:8193] in "<|endoftext|>" for text in texts if len(text) > 8200)
    assert all(len(text) % workers for text in texts for workers in range(2, 65))


@pytest.mark.parametrize("name", ["bytes.json", "spm.json", "wordpiece.json"])
def test_some_answer_just_fills_a_buffer_with_and_without_the_template(name):
    context = builtin_context(name)
    sizes = {len(context.ids(text)) for text in inputs(context, "exact sizes")}
    assert {510, 511, 512, 513} <= sizes


def test_the_space_marker_is_decoded_from_its_bytes():
    context = builtin_context("spm.json")
    spelled = tuple(context.byte_ids[byte] for byte in "a▁b".encode())
    assert spelled in inputs(context, "odd id sequences", "quick")


def test_with_too_many_straddlers_each_token_gets_one_in_which_it_loses(monkeypatch):
    context = builtin_context("unigram.json")
    every = inputs(context, "rival merges")
    monkeypatch.setattr(vocabulary, "_MOST_RIVALS", 10)
    chosen = inputs(context, "rival merges")

    def beaten(texts):
        spelled = (("".join(context.pieces(text)), context.ids(text)) for text in texts)
        ids = context.definition.model.ids
        return {
            token
            for piece, given in spelled
            for token in (piece[:end] for end in range(3, len(piece)))
            if token in ids and ids[token] not in given
        }

    assert 10 < len(chosen) < len(every)
    assert len(beaten(chosen)) > 0.8 * len(beaten(every))


def test_every_kind_of_whitespace_stands_alone_between_two_markers():
    texts = set(inputs(builtin_context("unigram.json"), "added tokens"))
    marker = builtin_context("unigram.json").typical_added[0].content
    assert {marker + space + marker for space in ucd.WHITE_SPACE} <= texts
