"""A quick run of what benchmarks/generated.py does at length."""

import os
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import find

from support import checks, hf1_python, library
from tokspec.impl.errors import UnsupportedError
from tokspec.impl.models.bpe import MergeBpe
from tokspec.oracles.registry import open_engine
from tokspec.properties import generated
from tokspec.properties.generated.cross_check import compare

pytestmark = pytest.mark.slow

ORACLES = {
    "tokenizer.json": ("hf", 40),
    "tokenizer.json 2.0": ("hf@", 20),
    "SentencePiece": ("sentencepiece", 10),
    "rank file": ("tiktoken", 5),
    "tekken.json": ("tiktoken", 5),
    "GGUF": ("llama.cpp", 12),
}


@checks("IN-2", "DEC-1", "DEC-11", "JSON-1", "JSON-2", "JSON-3", "SPM-1", "RANK-1", "GGUF-1")
@pytest.mark.parametrize("format", generated.FORMATS)
def test_the_reference_agrees_with_the_native_oracle(tmp_path, format):
    spec, count = ORACLES[format]
    if spec == "hf@":
        spec += hf1_python()
    if spec == "llama.cpp":
        library("llama_cpp")
    if not os.environ.get("TOKSPEC_MODELS"):
        count = max(count // 3, 5)  # some seeds are refused by name
    counts = Counter()
    for seed in range(count):
        made = generated.generate(seed, [format])
        try:
            definition = made.load(tmp_path)
        except UnsupportedError:
            continue
        with open_engine(spec, definition) as oracle:
            assert (definition.source.format, oracle.info.reads) == (format, "native")
            result = compare(definition, made.texts, oracle)
        assert result.unexplained == [], seed
        counts += result.counts
    assert counts["agreed"] > 30 * count


def test_the_comparison_notices_a_wrong_reading(tmp_path):
    found = []
    for seed in range(8):
        made = generated.generate(seed, ["tokenizer.json"])
        if isinstance((definition := made.load(tmp_path)).model, MergeBpe):
            wrong = replace(definition, model=replace(definition.model, merges={}))
            with open_engine("hf", definition) as oracle:
                found += compare(wrong, made.texts, oracle).unexplained
    assert found


def test_a_seed_always_gives_the_same_tokenizer():
    assert generated.generate(7) == generated.generate(7) != generated.generate(8)


def test_the_strategy_shrinks_away_what_does_not_matter(tmp_path, monkeypatch):
    monkeypatch.setattr(generated, "TEXTS", 2)
    smallest = find(
        generated.tokenizers(["SentencePiece"]),
        lambda made: b"aa" in made.content,
    )
    definition = smallest.load(tmp_path)
    assert definition.vocabulary_size <= 8
    assert set(smallest.texts) == {""}
