import io
from functools import cache
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import checks, library, real
from tokspec.impl.definition import Source
from tokspec.impl.errors import EncodeError, LoadError, UnsupportedError
from tokspec.impl.formats import sentencepiece_model
from tokspec.impl.formats.gguf import fitting as gguf_fitting
from tokspec.impl.tokenizer import Tokenizer

SOURCE = Source("SentencePiece", "toy.model")
WORDS = "the then there other a an banana cat catalogue 12 120 é <u> ab".split()


@cache
def trained(**options):
    random, model = Random(0), io.BytesIO()
    lines = (" ".join(random.choices(WORDS, k=8)) for _ in range(200))
    settings = {"vocab_size": 300 if options.get("byte_fallback") else 44, "num_threads": 1}
    settings |= {"hard_vocab_limit": False, "minloglevel": 2, "normalization_rule_name": "identity"}
    library("sentencepiece").SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=model, **settings | options
    )
    return model.getvalue()


def assert_agrees_with_sentencepiece(data):
    assert sentencepiece_model.looks_like(data)
    theirs = library("sentencepiece").SentencePieceProcessor(model_proto=data)
    ours, random = Tokenizer(sentencepiece_model.read(data, SOURCE)), Random(1)
    atoms = [*WORDS, " ", "  ", "▁", "<s>", "<c>", "ﬁ", "🦙", "\n"]
    texts = ["".join(random.choices(atoms, k=random.randint(0, 6))) for _ in range(300)]
    for text in (*gguf_fitting.TELLING_TEXTS, *texts):
        assert ours.encode(text) == theirs.encode(text), text
    assert ours.encode("a", add_special=True) == theirs.encode("a", add_bos=theirs.bos_id() >= 0)
    sequences = [random.choices(range(min(len(theirs), 400)), k=3) for _ in range(300)]
    for ids in (*sequences, *map(theirs.encode, texts)):
        assert ours.decode(ids) == theirs.decode(ids), ids


@checks("SPM-1", "NORM-10", "DEC-10")
@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"normalization_rule_name": "nmt_nfkc", "unk_surface": "?"},
        {"byte_fallback": True, "remove_extra_whitespaces": False},
        {"add_dummy_prefix": False, "remove_extra_whitespaces": False, "bos_id": -1},
        {"add_dummy_prefix": False, "bos_piece": "[B]"},
        {"treat_whitespace_as_suffix": True},
        {"user_defined_symbols": "<u>,ab,▁▁", "control_symbols": "<c>"},
    ],
    ids=" ".join,
)
def test_a_trained_model_agrees_with_sentencepiece(model_type, options):
    assert_agrees_with_sentencepiece(trained(model_type=model_type, **options))


@checks("SPM-1", "BPE-8")
@pytest.mark.parametrize(("name", "ids"), [("llama2", [278, 6635]), ("mistral-v0.1", [272, 5255])])
def test_a_real_model_agrees_with_sentencepiece(name, ids):
    data = real(f"{name}/tokenizer.model").read_bytes()
    assert Tokenizer(sentencepiece_model.read(data, SOURCE)).encode("the cat") == ids
    assert_agrees_with_sentencepiece(data)


@checks("LOAD-2")
@pytest.mark.parametrize("model_type", ["word", "char"])
def test_other_model_types_are_refused_by_name(model_type):
    with pytest.raises(UnsupportedError, match=f"toy.model: the model type {model_type.upper()}"):
        sentencepiece_model.read(trained(model_type=model_type), SOURCE)


@checks("SPM-1")
def test_a_file_cut_anywhere_is_called_truncated():
    data = trained(model_type="bpe", add_dummy_prefix=False)
    for length in range(len(data)):
        try:
            complaint = sentencepiece_model.read(data[:length], SOURCE).source.notices[0].text
        except LoadError as error:
            complaint = str(error)
        assert "truncated" in complaint


@pytest.mark.parametrize("data", [b"", b"\n", b"\n\n{}", b"\n{\n  'a': 1}" + b" " * 200, b"GGUF"])
def test_other_files_do_not_look_like_one(data):
    assert not sentencepiece_model.looks_like(data)


@settings(max_examples=400)
@given(model_type=st.sampled_from(["unigram", "bpe"]), data=st.data())
def test_a_mutated_file_loads_or_raises_our_error(model_type, data):
    content = bytearray(trained(model_type=model_type))
    for _ in range(data.draw(st.integers(1, 3))):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    try:
        tokenizer = Tokenizer(sentencepiece_model.read(bytes(content), SOURCE))
        assert isinstance(tokenizer.decode(tokenizer.encode("the other é🦙")), str)
    except (LoadError, EncodeError) as error:
        assert "\n" not in str(error)
