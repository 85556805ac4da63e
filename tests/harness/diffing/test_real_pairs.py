"""Published files against their other formats, with each witness confirmed by the libraries."""

import pytest

from support import checks, files, library, model_path
from support.files import causes, ids
from tokspec.diffing.comparison import diff

pytestmark = checks("PROP-4")


@pytest.fixture
def compare(monkeypatch):
    files.sweep_lightly(monkeypatch)

    def run(one, other):
        paths = model_path(one), model_path(other)
        library("llama_cpp")
        result = diff(*paths)
        assert len(result.engines) == 1 + (result.comparison == "different")
        assert all(engine.agreed and not engine.diverged for engine in result.engines)
        return result

    return run


@pytest.mark.parametrize(
    ("one", "other", "verdict", "notes"),
    [
        ("gpt2/vocab.gguf", "openai-community/gpt2", "identical", []),
        ("bert-bge/vocab.gguf", "google-bert/bert-base-uncased", "identical", []),
        ("llama2/vocab.gguf", "llama2/tokenizer.json", "no difference found", []),
        (
            "llama2/vocab.gguf",
            "llama2/tokenizer.model",
            "different",
            ["token-made-atomic", "decoder"],
        ),
        (
            "llama3/vocab.gguf",
            "llama3/tokenizer.model",
            "different",
            ["added-token-differs", "template"],
        ),
    ],
)
def test_a_sound_conversion_draws_no_fault(compare, one, other, verdict, notes):
    result = compare(one, other)
    assert (result.comparison, result.verdict) == (verdict, "pass")
    assert [finding.cause.id for finding in result.findings if finding.call] == notes


def test_xlm_robertas_differences_are_limits(compare):
    result = compare("nomic-bert-moe/vocab.gguf", "FacebookAI/xlm-roberta-base")
    assert (result.comparison, result.verdict) == ("different", "pass")
    normalizer = causes(result, "note")["normalizer"]
    assert (ids(normalizer.expected), ids(normalizer.actual)) == ([91], [40320])


def test_qwen2_lacks_the_tokens_of_its_successor_and_cannot_say_nfc(compare):
    model_path("qwen2.5")
    library("transformers")
    result = compare("qwen2/vocab.gguf", "qwen2.5")
    # The base model of Qwen2 has an older template, and ends at <|endoftext|>.
    expected = ["added-token-differs", "chat-template-differs", "eos-differs"]
    assert list(causes(result, "fault")) == expected
    nfc = causes(result, "note")["normalizer"]
    assert (nfc.text, ids(nfc.expected), ids(nfc.actual)) == ("e\u0301", [963], [68, 53839])


def test_gpt_neox_is_missing_its_pre(compare):
    result = compare("gpt-neox/vocab.gguf", "gpt-neox/tokenizer.json")
    assert [(id, one.text) for id, one in causes(result, "fault").items()] == [
        ("pre-missing", "'s")
    ]


def test_mistrals_two_files_differ_on_a_leading_space(compare):
    result = compare("mistral-v0.1/tokenizer.json", "mistral-v0.1/tokenizer.model")
    (finding,) = causes(result, "fault").values()
    assert (finding.text, ids(finding.expected), ids(finding.actual)) == (" a", [28705, 264], [264])
    assert "even if the text starts with a space" in finding.cause.detail
    assert "unless it starts with one" in finding.cause.detail
