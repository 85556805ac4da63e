"""Folders and Hub ids against AutoTokenizer, in transformers 4 and 5."""

import shutil

import pytest
from hypothesis import example, given, settings

import tokspec
from support import HUB_MODELS, checks, hub
from support.documents import builtin_document, odd_texts
from support.folders import (
    CONFIG,
    TEXTS,
    auto_tokenizer_of,
    both_ways,
    folder_of,
    folders,
    unigram_model,
    warnings_of,
)
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.folders.folder import in_transformers_5
from tokspec.impl.tokenizer import Tokenizer

BYTES = {"tokenizer.json": builtin_document("bytes.json")}
PIECES = {"spiece.model": unigram_model("<pad>", "</s>", "<unk>")}
GENERIC = {"tokenizer_class": "PreTrainedTokenizerFast"}


@pytest.fixture(scope="module")
def versions():
    with auto_tokenizer_of(4) as older, auto_tokenizer_of(5) as newer:
        yield {4: older, 5: newer}


def names_a_difference(definition, version):
    """A warning on something else, such as a token without an id, excuses nothing."""
    words = (f"transformers {version}", "4 and 5", "not applied", "not reproduced", "declares id")
    return any(word in text for text in warnings_of(definition) for word in words)


@checks("DIR-1", "DIR-2", "DIR-3", "DIR-4", "DIR-5", "DIR-6", "DIR-7", "DIR-8")
@settings(max_examples=300)
@given(files=folders())
@example(
    files={
        "tokenizer.json": builtin_document("wordpiece.json"),
        CONFIG: GENERIC
        | {"extra_special_tokens": {"a_token": "<new>"}, "additional_special_tokens": ["<End>"]},
        "added_tokens.json": {"<End>": 5},
    }
)
@example(
    files={
        "tokenizer.json": builtin_document("wordpiece.json"),
        CONFIG: {"tokenizer_class": "ConvBertTokenizer", "strip_accents": False},
    }
)
@example(
    files=BYTES
    | {
        CONFIG: {"tokenizer_class": "Qwen2Tokenizer"},
        "added_tokens.json": {"</s>": 2005},
        "special_tokens_map.json": {
            "additional_special_tokens": ["<End>", "<new>"],
            "eos_token": "<new>",
        },
    }
)
@example(
    files=BYTES
    | {
        CONFIG: {"tokenizer_class": "RobertaTokenizer", "mask_token": "[x]"},
        "added_tokens.json": {"[x]": 2005},
    }
)
@example(
    files=BYTES
    | {
        CONFIG: GENERIC | {"bos_token": "<new>", "image_token": "<new>"},
        "special_tokens_map.json": {"mask_token": {"content": "<new>", "rstrip": True}},
    }
)
def test_any_settings_give_the_ids_of_transformers_or_a_warning(versions, tmp_path_factory, files):
    folder = folder_of(tmp_path_factory.mktemp("folder"), files)
    definition = load_definition(folder)
    ours = both_ways(Tokenizer(definition), TEXTS)
    for version, ask in versions.items():
        if not isinstance(theirs := ask(folder, TEXTS), str):
            assert ours == theirs or names_a_difference(definition, version), version
    # What a warning says of version 5, and what excuses it as an oracle, must be exact.
    if not isinstance(theirs, str) and not files[CONFIG].get("split_special_tokens"):
        if predicted := in_transformers_5(definition):
            assert both_ways(Tokenizer(predicted), TEXTS) == theirs


def without_json(repository, folder):
    from huggingface_hub import list_repo_files

    hub(repository)
    for name in list_repo_files(repository):
        if (
            name.endswith((".json", ".txt", ".model"))
            and "/" not in name
            and name != "tokenizer.json"
        ):
            shutil.copy(hub(repository, name), folder / name)
    return folder


WARNED = {
    ("HuggingFaceTB/SmolLM2-135M-Instruct", True): "5's GPT2Tokenizer has another pre-tokenizer",
    ("FacebookAI/roberta-base", False): "4's RobertaTokenizer gives '<mask>' lstrip=true",
    ("FacebookAI/xlm-roberta-base", True): "4's XLMRobertaTokenizer gives '<mask>' lstrip=true",
    ("FacebookAI/xlm-roberta-base", False): "converts a SentencePiece model",
    ("google-t5/t5-small", False): "converts a SentencePiece model",
}


@checks("DIR-1", "DIR-6", "DIR-7")
@pytest.mark.parametrize("has_json", [True, False])
@pytest.mark.parametrize("repository", HUB_MODELS)
def test_a_published_model_is_read_as_published(versions, tmp_path, repository, has_json):
    hub(repository)
    model = repository if has_json else without_json(repository, tmp_path)
    definition = load_definition(model)
    said, texts = " ".join(warnings_of(definition)), [*TEXTS, *odd_texts(definition, 300)]
    assert WARNED[repository, has_json] in said if (repository, has_json) in WARNED else not said
    ours = both_ways(Tokenizer(definition), texts)
    for version, ask in versions.items():
        theirs = ask(model, texts)
        assert [ids[:3] for ids in ours] == [ids[:3] for ids in theirs] or "pre-tokenizer" in said
        assert ours == theirs or names_a_difference(definition, version)


@checks("DIR-1")
def test_a_file_means_that_file_alone(tmp_path):
    folder_of(tmp_path, BYTES | {"added_tokens.json": {"<new>": 2005}})
    whole, alone = tokspec.load(tmp_path), tokspec.load(tmp_path / "tokenizer.json")
    assert (whole.encode("<new>"), len(alone.encode("<new>")) > 1) == ([2005], True)
    assert whole.definition.source.files == ("tokenizer.json", "added_tokens.json")
    assert whole.definition.source.file_alone == alone.definition


@checks("DIR-1", "DIR-2", "DIR-8")
@pytest.mark.parametrize(
    ("files", "words"),
    [
        (BYTES | {CONFIG: {"tokenizer_class": "AcmeTokenizer"}}, "'AcmeTokenizer' is not"),
        (BYTES | {"config.json": {"model_type": "acme"}}, "model type 'acme' is not"),
        (BYTES | {CONFIG: {"tokenizer_class": "T5Tokenizer"}}, "T5Tokenizer is not reproduced on"),
        (BYTES | {CONFIG: {"auto_map": {"AutoTokenizer": ["own.Own", None]}}}, "auto_map names"),
        (BYTES | {CONFIG: {"auto_map": ["own.Own", None]}}, "auto_map names"),
        (PIECES | {CONFIG: {"tokenizer_class": "MBartTokenizer"}}, "its ids may be wrong"),
        (PIECES | {"added_tokens.json": {"<new>": 5000}}, "name no tokenizer class"),
        (BYTES | {"added_tokens.json": "{"}, "added_tokens.json: it is not valid JSON"),
        (BYTES | {CONFIG: {"added_tokens_decoder": {"x": {}}}}, "were not applied"),
        (BYTES | {CONFIG: GENERIC | {"fix_mistral_regex": True}}, "fix_mistral_regex is true"),
    ],
)
def test_what_is_not_applied_is_named(tmp_path, files, words):
    (folder_of(tmp_path, files) / "own.py").write_text("raise SystemExit('it was run')")
    with pytest.warns(tokspec.TokspecWarning, match=words):
        tokenizer = tokspec.load(tmp_path)
    assert tokenizer.definition == load_definition(tmp_path / next(iter(files)))


@checks("DIR-1")
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_settings_as_an_editor_saves_them_mean_the_same(tmp_path, encoding, newline):
    files = PIECES | {CONFIG: {"tokenizer_class": "T5Tokenizer"}, "added_tokens.json": {"é": 9}}
    odd = load_definition(folder_of(tmp_path / "odd", files, encoding, newline))
    assert odd == load_definition(folder_of(tmp_path / "plain", files))
    assert odd.source.file_alone
