"""Published tokenizers, with values that their own libraries give."""

import json
import subprocess

import pytest
import tokenizers

from support import HUB_MODELS, JSON_FILES, checks, hf1_python, hub, library, model_path, real
from support.documents import assert_agrees, odd_texts
from tokspec import corpora
from tokspec.impl.definition import Template
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.registry import open_engine
from tokspec.properties.generated.cross_check import compare

CHAT = (
    "<|im_start|>system\nYou are helpful.<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n"
    "<|im_start|>assistant\n"
)


@pytest.fixture(scope="module")
def qwen_json(tmp_path_factory):
    path = tmp_path_factory.mktemp("qwen") / "tokenizer.json"
    folder = real("qwen2.5")
    built = library("transformers").AutoTokenizer.from_pretrained(folder)
    built.backend_tokenizer.save(str(path))
    return path


@checks("PROP-4")
def test_qwen_gives_its_known_ids_from_every_format(qwen_json):
    paths = (real("qwen2/vocab.gguf"), real("qwen2.5"), qwen_json)
    gguf, folder, single = (Tokenizer(load_definition(path)) for path in paths)
    known = {
        "Hello": [9707],
        "<|im_start|>": [151644],
        "\n": [198],
        "The capital of France is": [785, 6722, 315, 9625, 374],
    }
    for tokenizer in (gguf, folder, single):
        assert {text: tokenizer.encode(text) for text in known} == known
        assert tokenizer.encode(CHAT)[:7] == [151644, 8948, 198, 2610, 525, 10950, 13]
        assert all(tokenizer.decode(tokenizer.encode(text)) == text for text in [*known, CHAT])
    for text in ("What is 2 + 2?", "<|im_start|>user\nHi<|im_end|>"):
        assert gguf.encode(text) == folder.encode(text) == single.encode(text)
    assert folder.encode("<tool_call>", parse_special=False) == [151657]
    assert folder.decode([151657, 151644], skip_special=True) == "<tool_call>"
    assert folder.definition == single.definition
    oracle = tokenizers.Tokenizer.from_file(str(qwen_json))
    assert_agrees(folder, oracle, odd_texts(folder.definition, 1000))


@checks("BPE-5", "TPL-2")
@pytest.mark.parametrize(
    ("name", "the_cat"), [("llama2", [278, 6635]), ("mistral-v0.1", [272, 5255])]
)
def test_llama_2_and_mistral_are_bpe_with_byte_fallback(name, the_cat):
    definition = load_definition(real(f"{name}/tokenizer.json"), policy="template-only")
    tokenizer = Tokenizer(definition)
    assert definition.template == Template((tokenizer.token_to_id("<s>"),), ())
    assert definition.model.byte_fallback and definition.model.fuse_unk
    assert tokenizer.encode("the cat") == the_cat
    assert list(map(tokenizer.id_to_token, the_cat)) == ["▁the", "▁cat"]
    llama = tokenizer.encode("🦙")
    assert list(map(tokenizer.id_to_token, llama)) == ["▁", "<0xF0>", "<0x9F>", "<0xA6>", "<0x99>"]
    assert tokenizer.decode(llama) == "🦙"


@checks("IN-2", "DEC-1")
@pytest.mark.parametrize("name", HUB_MODELS + JSON_FILES)
def test_the_reference_agrees_with_tokenizers(name):
    path = model_path(name)
    tokenizer = Tokenizer(load_definition(name if name in HUB_MODELS else path))
    oracle = tokenizers.Tokenizer.from_file(str(path))
    assert tokenizer.vocab_size == oracle.get_vocab_size()
    assert_agrees(tokenizer, oracle, odd_texts(tokenizer.definition, 1000))


@checks("SPLIT-8", "ADD-8")
@pytest.mark.parametrize("name", [*HUB_MODELS[1:3], *HUB_MODELS[4:6], *JSON_FILES[:2]])
def test_version_2_files_agree_with_the_library_that_wrote_them(tmp_path, name):
    upgrade = "import sys, tokenizers as t; t.Tokenizer.from_file(sys.argv[1]).save(sys.argv[2])"
    path = tmp_path / "tokenizer.json"
    subprocess.run([hf1_python(), "-c", upgrade, model_path(name), path], check=True)
    definition = load_definition(path)
    assert definition.source.format == "tokenizer.json 2.0"
    with open_engine(f"hf@{hf1_python()}", definition) as oracle:
        result = compare(definition, odd_texts(definition, 300)[1:], oracle)
    assert (result.unexplained, list(result.counts)) == ([], ["agreed"])


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("openai-community/gpt2", "vocab.json"),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "vocab.json"),
        ("google-bert/bert-base-uncased", "vocab.txt"),
        ("google-bert/bert-base-multilingual-cased", "vocab.txt"),
    ],
)
def test_older_files_on_the_hub_hold_the_same_vocabulary_as_the_newer(name, file):
    newer = json.loads(hub(name).read_text(encoding="utf-8"))["model"]
    older = load_definition(f"{name}/{file}")
    assert (older.source.format, older.model.ids) == (file, newer["vocab"])
    if "SmolLM2" not in name:  # its class splits as GPT-2 does; only its tokenizer.json has Digits
        oracle = tokenizers.Tokenizer.from_file(str(hub(name)))
        assert_agrees(Tokenizer(older), oracle, odd_texts(older, 200))


@checks("PROP-4")
@pytest.mark.parametrize("stem", ["bytes", "spm", "unigram", "wordpiece"])
def test_the_built_in_files_of_one_stem_are_one_tokenizer(stem):
    names = [name for name in corpora.BUILTINS if name.startswith(stem)]
    _, gguf, *model = (Tokenizer(load_definition(corpora.builtin(name))) for name in names)
    oracle = tokenizers.Tokenizer.from_file(str(corpora.builtin(names[0])))
    texts = odd_texts(gguf.definition, 300)
    assert_agrees(gguf, oracle, texts)
    assert all(one.encode(t) == gguf.encode(t, parse_special=False) for one in model for t in texts)
