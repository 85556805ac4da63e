"""`check` finds and names the bugs of released libraries, without being given their inputs."""

import json
from contextlib import closing

import pytest

import tokspec
from support import hf1_python, hub, real
from support.adapters import node_adapter, python_adapter
from support.chats import USER, template_file
from tokspec.impl.chat.record import Chat
from tokspec.oracles.engine import Failure
from tokspec.oracles.operations import ENCODE, RENDER
from tokspec.oracles.registry import open_engine
from tokspec.properties.inputs.sweeps import SWEEPS
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.runner import check_run
from tokspec.runner.job import FixedInputs, Job

GPT2, BERT = "openai-community/gpt2", "google-bert/bert-base-uncased"
SMOL, XLM = "HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/xlm-roberta-base"
NODE, JINJA = "huggingface-tokenizers-js", "huggingface-jinja"
QWEN2, QWEN3, GEMMA = "Qwen-Qwen2.5-7B-Instruct", "Qwen-Qwen3-0.6B", "google-gemma-4-31B-it"
# The engine, a template that shows the bug, an expression, its `x`, the right and the given text.
TEMPLATE_BUGS = [
    (JINJA, QWEN2, "x | tojson", "1.0", "1.0", "1", "whole-floats-become-integers"),
    (JINJA, QWEN2, "x | tojson", "1e-7", "1e-07", "1e-7", "tojson-float-notation"),
    (JINJA, QWEN2, "x | tojson", *[str(2**53 + 1)] * 2, str(2**53), "large-integers-changed"),
    (JINJA, QWEN2, "x | tojson", *['{"x": 0, "1": 0}'] * 2, '{"1": 0, "x": 0}', "keys-reordered"),
    (JINJA, GEMMA, "x", "1e-7", "1e-07", "1e-7", "printed-float-notation"),
    (JINJA, GEMMA, "x", "null", "None", "", "null-printed-otherwise"),
    (JINJA, GEMMA, "x | trim | length", r'"a\u001f"', "1", "2", "trim-whitespace-differs"),
    (JINJA, "Qwen3-Coder", "x | string", "null", "None", None, "value-refused"),
    (JINJA, "Qwen3-Coder", "x | string", "true", "True", "true", "booleans-printed-otherwise"),
    ("minijinja", QWEN3, "x | tojson", '"<"', '"<"', r'"\u003c"', "tojson-escapes-html"),
    ("minijinja", QWEN3, "x | tojson", "1e-7", "1e-07", "1e-7", "tojson-float-notation"),
    ("minijinja", GEMMA, "x", "1e-7", "1e-07", "0.0000001", "printed-float-notation"),
    ("minijinja", GEMMA, "x | trim | length", r'"a\u001f"', "1", "2", "trim-whitespace-differs"),
    (
        "minijinja",
        "GLM-4.6",
        "x | tojson(ensure_ascii=false)",
        "1",
        "1",
        None,
        "keyword-argument-refused",
    ),
    ("minijinja", "Qwen3-Coder", "x is iterable and 1 or 0", "null", "0", "1", "type-test-wrong"),
]


@pytest.fixture
def adapter(tmp_path_factory):
    def subject(name):
        if name == "hf":
            return f"hf@{hf1_python()}"
        return (
            node_adapter(name, tmp_path_factory) if name in (NODE, JINJA) else python_adapter(name)
        )

    return subject


@pytest.mark.parametrize(
    ("name", "model", "text", "right"),
    [
        ("kitoken", GPT2, "\n's", [198, 338]),
        ("kitoken", BERT, "e\u03a3", [1041, 29733]),
        ("kitoken", BERT, "\ufffe", [100]),
        (NODE, GPT2, "\n\n\x85", [628, 126, 227]),
        (NODE, GPT2, "\n\n\ufeff", [198, 198, 171, 119, 123]),
        (NODE, SMOL, " \u0663", [216, 164, 113]),
        (NODE, SMOL, " \x1d.", [1673]),
        (NODE, XLM, "\u1100\u1161", [6, 244134, 246073]),
    ],
)
def test_the_reference_sides_with_the_authority(adapter, name, model, text, right):
    reference = tokspec.load(hub(model))
    with open_engine("hf", reference.definition) as authority:
        assert authority.ask(ENCODE, [text]) == [right] == [reference.encode(text)]
    with open_engine(adapter(name), reference.definition) as engine:
        assert engine.ask(ENCODE, [text]) != [right]


@pytest.mark.parametrize(
    ("name", "model", "sweep", "cause"),
    [
        ("kitoken", GPT2, "class strings", "split-pattern-miscopied"),
        ("kitoken", BERT, "normal forms", "wrong-lowercasing"),
        (NODE, GPT2, "atom pairs", "wrong-regex-class"),
        (NODE, SMOL, "atom pairs", "digits-step-too-narrow"),
        (NODE, XLM, "normal forms", "wrong-normal-form"),
        (NODE, "google-t5/t5-small", "ties", "scores-differ-in-last-digits"),
        ("hf", BERT, "code points", "hf1-newer-unicode"),
    ],
)
def test_a_sweep_finds_it(adapter, name, model, sweep, cause):
    with closing(check_run.start(Job.of(str(hub(model)), [adapter(name)]))) as runner:
        result = check_run.run(runner, profile="quick", without={*SWEEPS, "growth"} - {sweep})
    assert cause in {finding.cause.id for finding in result.findings if finding.cause}


@pytest.mark.parametrize("row", TEMPLATE_BUGS, ids=lambda row: f"{row[0]} {row[6]}")
def test_one_expression_shows_a_bug_of_a_template_engine(adapter, row):
    name, _, source, value, right, given, _ = row
    model = tokspec.load("builtin:bytes.json", chat_template=f"{{{{ {source} }}}}")
    chat = Chat.of({"messages": USER, "variables": {"x": json.loads(value)}})
    with open_engine(adapter(name), model.definition) as engine:
        (prompt,) = engine.ask(RENDER, [chat])
    assert model.render_chat(USER, x=json.loads(value)) == right
    assert (None if isinstance(prompt, Failure) else prompt) == given


@pytest.mark.parametrize(("name", "template"), sorted({row[:2] for row in TEMPLATE_BUGS}))
def test_check_names_each_bug_of_a_template_engine_once(adapter, name, template):
    model, file = real("llama2/vocab.gguf"), template_file(template)
    with closing(
        check_run.start(Job.of(str(model), [adapter(name)], chat_template=file))
    ) as runner:
        result = check_run.run(runner, profile="quick")
    named = [finding.cause.id for finding in result.findings if finding.cause]
    listed = [row[6] for row in TEMPLATE_BUGS if row[:2] == (name, template)]
    assert [named.count(cause) for cause in listed] == [1] * len(listed), named


def test_a_second_fault_does_not_hide_that_the_template_is_never_applied(adapter):
    with closing(
        check_run.start(Job.of(str(hub("google-t5/t5-small")), [adapter("tokie")]))
    ) as runner:
        without, encode = {*SWEEPS, "growth"} - {"everyday text"}, frozenset({"encode"})
        result = check_run.run(runner, profile="quick", without=without, operations=encode)
    named = {finding.cause.id for finding in result.findings if finding.cause and finding.engine}
    assert "template-tokens-missing" in named and "template-skipped-for-some-texts" not in named


def test_a_filter_that_only_refuses_null_is_not_called_missing(adapter):
    template = template_file("meta-llama-Llama-3.1-8B-Instruct")
    job = Job.of("builtin:bytes.json", [adapter(JINJA)], chat_template=template)
    with closing(check_run.start(job)) as runner:
        chat = Chat.of({"messages": USER, "variables": {"builtin_tools": None}})
        runner.run(FixedInputs("corpus", [Batch([chat], (RENDER,))]))
        causes = {one.cause.id: one.cause.detail for one in runner.findings() if one.cause}
    assert "the filter reject, for null" in causes["value-refused"]
    assert "function-unsupported" not in causes
