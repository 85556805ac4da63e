"""The spec's examples of offsets, prepared inputs and limits, on the reference and tokenizers."""

from dataclasses import astuple, replace

import pytest
import tokenizers

from support import checks, spec_files
from support.beside_tokenizers import their_input, their_offsets
from support.folders import auto_tokenizer_of, folder_of
from tokspec.impl import offsets
from tokspec.impl.errors import EncodeError, UnsupportedError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.stages.span_rules import SpanRules
from tokspec.impl.tokenizer import Tokenizer
from tokspec.spec import clauses

ALLOWED = {
    "OFF-3": SpanRules(exact_rewrites=True),
    "OFF-5": SpanRules(exact_tokens=True),
    "OFF-6": SpanRules(exact_trimming=True),
}


def examples(key, wanted=lambda body: True):
    found = [
        pytest.param(example, id=f"{example.clause}/{example.name}")
        for clause in clauses().values()
        for example in clause.examples
        if key in example.body and wanted(example.body)
    ]
    return pytest.mark.parametrize("example", found)


def is_for_tokenizers(body):
    return spec_files.formats_of(body) == ["json"] and "settings" not in body


def written(body, folder):
    """Return the example's file, and what it or its folder defines."""
    (format,) = spec_files.formats_of(body)
    file = spec_files.write({k: v for k, v in body.items() if k != "settings"}, format, folder)
    if "settings" not in body:
        return file, load_definition(file.path, **file.options)
    file.path = file.path.rename(folder / "tokenizer.json")
    return file, load_definition(folder_of(folder, body["settings"]))


def spans(answers, file):
    return {
        text: ([file.ids[token] for token, _, _ in rows], [(start, end) for _, start, end in rows])
        for text, rows in answers.items()
    }


def lists(answer, file):
    """Return the ids, the type ids and the mask that an answer of `prepared` spells."""
    if answer is None:
        return None
    words = [spec_files.typed(word.strip("()")) for word in answer.split()]
    mask = [int(not word.startswith("(")) for word in answer.split()]
    return [file.ids[token] for token, _ in words], [type_id for _, type_id in words], mask


@checks("OFF-1", "OFF-2", "OFF-3", "OFF-4", "OFF-5", "OFF-6", "OFF-7")
@examples("spans")
def test_the_reference_gives_the_spans(example, tmp_path):
    file, definition = written(example.body, tmp_path)
    add = example.body.get("add_special", False)
    for text, expected in spans(example.body["spans"], file).items():
        assert astuple(Tokenizer(definition).offsets(text, add)) == expected
        assert astuple(offsets.offsets(definition, text, add_special=add)) == expected


@examples("allowed")
def test_the_other_rule_gives_the_allowed_spans(example, tmp_path):
    file, definition = written(example.body, tmp_path)
    tokenizer = Tokenizer(replace(definition, span_rules=ALLOWED[example.clause]))
    expected = spans(example.body["allowed"], file)
    assert {text: astuple(tokenizer.offsets(text)) for text in expected} == expected


@examples("spans", is_for_tokenizers)
def test_tokenizers_gives_the_spans_unless_said_not_to(example, tmp_path):
    file, _ = written(body := example.body, tmp_path)
    oracle, expected = tokenizers.Tokenizer.from_file(str(file.path)), spans(body["spans"], file)
    given = {text: their_offsets(oracle, text, body.get("add_special", False)) for text in expected}
    assert (given != expected) == ("unlike" in body), given


@checks("PREP-1", "PREP-2", "PREP-3", "PREP-4", "PREP-5", "PREP-7")
@examples("prepared")
def test_the_reference_prepares_the_input(example, tmp_path):
    file, definition = written(example.body, tmp_path)
    prepare = Tokenizer(definition).prepare
    for texts, options, answer in example.body["prepared"]:
        if answer is None:
            with pytest.raises((EncodeError, UnsupportedError)):
                prepare(*texts, **options)
        else:
            assert astuple(prepare(*texts, **options)) == lists(answer, file)


@examples("prepared", is_for_tokenizers)
def test_tokenizers_prepares_the_input_unless_said_not_to(example, tmp_path):
    file, _ = written(example.body, tmp_path)
    oracle = tokenizers.Tokenizer.from_file(str(file.path))
    padding = {key: oracle.padding[key] for key in ("pad_id", "pad_type_id") if oracle.padding}
    asked = example.body["prepared"]
    given = [their_input(oracle, texts, padding, **options) for texts, options, _ in asked]
    expected = [lists(answer, file) for _, _, answer in asked]
    assert (given != expected) == ("unlike" in example.body), given


@pytest.fixture(scope="module", params=[4, 5])
def auto_tokenizer(request):
    with auto_tokenizer_of(request.param) as ask:
        yield ask


@examples("prepared", lambda body: "settings" in body)
def test_transformers_prepares_the_input(example, auto_tokenizer, tmp_path):
    file, _ = written(example.body, tmp_path)
    for (text, second), options, answer in example.body["prepared"]:
        call = {"text": text, "text_pair": second, "max_length": options["pad_to"]}
        given = auto_tokenizer(tmp_path, call | {"padding": "max_length", "padding_side": "right"})
        keys = ("input_ids", "token_type_ids", "attention_mask")
        assert tuple(given[key] for key in keys) == lists(answer, file)


@checks("PREP-6")
@examples("limit")
def test_the_reference_reads_the_limit(example, tmp_path):
    assert written(example.body, tmp_path)[1].limits.max_length == example.body["limit"]
