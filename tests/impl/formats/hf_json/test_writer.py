import json
from dataclasses import replace

import pytest

from support import checks, ggufs, real
from support.documents import assert_agrees, define, odd_texts, theirs
from tokspec import corpora
from tokspec.impl.errors import UnsupportedError
from tokspec.impl.formats import split_patterns
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.gguf.container import pack_file
from tokspec.impl.formats.gguf.keys import TokenType, to_values
from tokspec.impl.formats.hf_json.writer import to_document, write
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.patterns.translation import to_oniguruma
from tokspec.impl.stages.byte_table import ALPHABET
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Failure, answer
from tokspec.oracles.operations import DECODE, DECODE_SKIPPING, PLAIN, WRAPPED
from tokspec.properties import generated

pytestmark = pytest.mark.slow


@checks("ADD-2", "GGUF-2")
def test_user_defined_tokens_stay_atomic_and_are_not_special(tmp_path):
    ordinary = [*ALPHABET, "th", *(f"t{n}" for n in range(248_068 - 257))]
    keys = {
        "general.architecture": "llama",
        "model": "gpt2",
        "pre": "qwen2",
        "tokens": [*ordinary, "<think>", "</think>"],
        "token_type": [int(TokenType.NORMAL)] * len(ordinary) + [int(TokenType.USER_DEFINED)] * 2,
        "merges": ["t h"],
    }
    (path := tmp_path / "think.gguf").write_bytes(pack_file(to_values(keys)))
    tokenizer = Tokenizer(load_definition(path))
    document = to_document(tokenizer.definition)
    converted, text, ids = theirs(document), "<think></think>", [248_068, 248_069]
    assert tokenizer.encode(text) == tokenizer.encode(text, parse_special=False) == ids
    assert converted.encode(text).ids == ids
    assert tokenizer.decode(ids, skip_special=True) == converted.decode(ids, True) == text
    assert converted.get_vocab_size() == tokenizer.vocab_size == 248_070
    assert {(t["normalized"], t["special"]) for t in document["added_tokens"]} == {(False, False)}
    assert theirs(document | {"added_tokens": []}).encode(text).ids != ids


@pytest.mark.parametrize("name", [name for name in corpora.BUILTINS if ".model" not in name])
def test_tokenizers_runs_what_is_written_as_the_reference_runs_the_original(name):
    definition = load_definition(corpora.builtin(name))
    converted = theirs(to_document(definition))
    assert converted.get_vocab_size() == definition.vocabulary_size
    texts = [
        text for text in odd_texts(definition, 150) if name != "unigram.gguf" or "<" not in text
    ]
    assert_agrees(Tokenizer(definition), converted, texts)


@pytest.mark.parametrize(
    "name", ["openai/cl100k_base.tiktoken", "llama2/vocab.gguf", "falcon/vocab.gguf"]
)
def test_real_files_convert_without_loss_of_ids(name):
    definition = load_definition(real(name))
    document, losses = write(definition)
    assert not [loss for loss in losses if loss.affects == "encode"]
    assert_agrees(Tokenizer(definition), theirs(document), odd_texts(definition, 300))


@checks("PROP-4")
@pytest.mark.parametrize("format", generated.FORMATS)
def test_a_written_file_differs_only_where_a_loss_says_so(tmp_path, format):
    exact = 0
    for seed in range(50):
        made = generated.generate(seed, [format])
        try:
            original = Tokenizer(made.load(tmp_path))
            document, losses = write(original.definition)
        except UnsupportedError:
            continue
        theirs(document)
        written, affected = Tokenizer(define(document)), {loss.affects for loss in losses}
        exact += len(affected) < 2
        for text in made.texts:
            ids = answer(original, WRAPPED, text)
            if "encode" not in affected:
                for mode in (WRAPPED, PLAIN):
                    assert answer(written, mode, text) == answer(original, mode, text), seed
            if "decode" not in affected and not isinstance(ids, Failure):
                for mode in (DECODE, DECODE_SKIPPING):
                    assert answer(written, mode, ids) == answer(original, mode, ids), seed
    assert exact or format == "SentencePiece"


def test_a_tokenizer_json_is_written_back_as_the_same_definition():
    for name in (name for name in corpora.BUILTINS if name.endswith(".json")):
        definition = load_definition(corpora.builtin(name))
        document, losses = write(definition)
        assert (define(json.loads(json.dumps(document))), losses) == (definition, [])


def test_what_the_format_cannot_express_is_refused_by_name():
    definition = load_definition(corpora.builtin("spm.model"))
    suffixed = replace(definition.normalizers[0], whitespace_as_suffix=True)
    with pytest.raises(UnsupportedError, match="cannot express treat_whitespace_as_suffix"):
        to_document(replace(definition, normalizers=(suffixed,)))


@checks("PAT-4")
def test_a_possessive_count_and_the_end_anchor_are_respelled_for_oniguruma():
    respelled = to_oniguruma(Pattern(split_patterns.CL100K, "fancy_regex"))
    expected = split_patterns.CL100K.replace(r"\p{N}{1,3}+", r"(?>\p{N}{1,3})").replace("$", r"\z")
    assert respelled == expected


@checks("LOAD-2")
@pytest.mark.parametrize("word", ["▁a", "▁##b"], ids=["no gap", "a gap that the token would fill"])
def test_an_id_that_is_both_a_word_and_a_control_token_is_refused(tmp_path, word):
    # Id 3 is the word "x" and the control token "▁x". Under "▁##b", ids 1 and 2 are both "##b".
    fields = {"model": "bert", "tokens": ["[UNK]", word, "b", "▁x"], "token_type": [3, 1, 1, 3]}
    path = ggufs.write(tmp_path / "m.gguf", fields | {"unknown_token_id": 0})
    with pytest.raises(UnsupportedError, match="shares its id with another token"):
        write(load_definition(path))
