"""A reproducer passes where the engine is right, fails where it is wrong, and needs no tokspec."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import hf1_python, hub, library, program, real
from support.commands import tokspec  # noqa: F401
from support.planted import Scripted, about_port, builtin_context, run
from support.results import FAILURE
from tokspec.findings import literals
from tokspec.findings.outcomes import to_call
from tokspec.findings.reproducers import ReproducerTemplate, with_reproducer
from tokspec.loading import read_model
from tokspec.oracles.operations import (
    DECODE,
    DECODE_SKIPPING,
    ENCODE,
    OFFSETS_WRAPPED,
    PLAIN,
    STREAM,
    WRAPPED,
    Mode,
)
from tokspec.oracles.operations.encodings import Texts
from tokspec.oracles.registry import open_engine
from tokspec.properties.model_context import ModelContext
from tokspec.reports import markdown
from tokspec.reports.records import Finding, Reproducer

TEXT = 'It\'s "a" \\ <s> e\u0301\U0001f600\n' + " " * 40
RUNS = st.builds(lambda unit, count: unit * count, st.text(max_size=3), st.integers(0, 40))
TEXTS = st.lists(RUNS, max_size=4).map("".join)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXTS,
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=5,
)
PORT = """
import tokenizers
inner = tokenizers.Tokenizer.from_file({{ model }})
seen = {}
right = lambda text: inner.encode(text, add_special_tokens=False).ids
"""


def executed(code, python=sys.executable):
    assert "import tokspec" not in code
    return subprocess.run([python, "-"], input=code, capture_output=True, encoding="utf-8")


@given(VALUES)
def test_a_python_literal_is_its_value(value):
    assert eval(literals.python(value), {}) == value


def test_a_javascript_literal_is_its_value():
    values = [TEXT, "", "ab" * 500 + "\u2028`${x}`" + "\U0001f600" * 30, {"a": [None, 1.5, TEXT]}]
    code = f"console.log(JSON.stringify([{', '.join(map(literals.javascript, values))}]))"
    assert len(code) < 600
    assert json.loads(subprocess.check_output([program("node"), "-e", code])) == values


def controls(spec, model, *modes, python=sys.executable):
    """Run the library's reproducer for calls that it answers rightly."""
    context = ModelContext(read_model(str(model)))
    with open_engine(spec, context.definition, role="subject") as engine:
        for mode in modes:
            text = TEXT + context.added[0].content * (mode.op != "decode")
            input = tuple(context.ids(text)) if mode.takes_ids else text
            input = Texts("one two three four", "five six") if mode.op == "prepare" else input
            finding = Finding("0", "fault", "agreement", "x", "", text, call=to_call(mode, input))
            done = executed(with_reproducer(context, engine.info, finding).reproducer.code, python)
            assert (done.returncode, bool(done.stdout)) == (0, True), (mode, done.stderr)


def test_the_template_for_tokenizers_0():
    controls("hf", "builtin:spm.json", PLAIN, WRAPPED, DECODE_SKIPPING, STREAM, OFFSETS_WRAPPED)


def test_the_template_for_pairs():
    cut = Mode("prepare", max_length=7, truncation_side="left", pad_to=9)
    controls("hf", hub("google-t5/t5-small"), Mode("prepare"), cut)


def test_the_template_for_tokenizers_1():
    python = hf1_python()
    controls(f"hf@{python}", "builtin:spm.json", PLAIN, WRAPPED, DECODE, STREAM, python=python)


def test_the_template_for_tiktoken():
    controls("tiktoken", real("openai/cl100k_base.tiktoken"), ENCODE, PLAIN, DECODE)


def test_the_template_for_sentencepiece():
    controls("sentencepiece", real("llama2/tokenizer.model"), ENCODE, WRAPPED, DECODE)


def test_the_template_for_llama_cpp():
    library("llama_cpp")
    controls("llama.cpp", real("gpt2/vocab.gguf"), ENCODE, PLAIN, DECODE)


def test_the_template_for_transformers():
    library("transformers")
    hub("openai-community/gpt2")
    controls("transformers", "openai-community/gpt2", PLAIN, DECODE)


def test_a_model_from_the_hub_is_downloaded_and_not_named_by_its_path():
    hub("openai-community/gpt2")
    context = ModelContext(read_model("openai-community/gpt2"))
    finding = Finding("0", "fault", "agreement", "x", "", "a", call=to_call(ENCODE, "a"))
    with open_engine("hf", context.definition) as engine:
        code = with_reproducer(context, engine.info, finding).reproducer.code
    assert (str(context.definition.source.path) in code, executed(code).stdout) == (False, "[64]\n")


def test_an_allowed_answer_gets_none(tokspec):  # noqa: F811
    Path("corpus.txt").write_text("a\ufffd", encoding="utf-8")
    ran = tokspec("check", "tokenizer.json", "--subject", "hf", "--corpus", "corpus.txt")
    held = [one for one in ran.findings("note") if one["clause"] == "DEC-11"]
    assert [one["reproducer"] for one in held] == [None]


def test_a_library_that_ran_on_a_conversion_gets_none():
    context = builtin_context("bytes.gguf")
    finding = Finding("0", "fault", "agreement", "x", "", "a", call=to_call(ENCODE, "a"))
    with open_engine("hf", context.definition) as engine:
        assert with_reproducer(context, engine.info, finding).reproducer is None


@pytest.mark.parametrize(
    ("expression", "sweep"),
    [
        ("right(text.strip())", "first and last"),
        ("right(text)[:200]", "exact sizes"),
        ("seen.setdefault(text.lower(), right(text))", "repeats"),
    ],
)
def test_it_fails_with_the_bug_and_passes_without(expression, sweep):
    context = builtin_context()
    engine = Scripted(context, lambda right, text, seen: eval(expression))
    finding = about_port(run(context, engine, sweeps=[sweep]))[0]

    def outcome(body):
        setup = f"{PORT}encode = lambda text: {body}"
        template = ReproducerTemplate("python", setup, {"encode": "encode({{ text }})"})
        return executed(with_reproducer(context, engine.info, finding, template).reproducer.code)

    assert "AssertionError" in outcome(expression).stderr
    assert outcome("right(text)").returncode == 0


def test_a_bug_report_has_all_that_a_maintainer_needs(tokspec):  # noqa: F811
    ran = tokspec("check", "tokenizer.json", "--subject", "py:port:Port", bugs="nul")
    (finding,) = ran.findings("fault")
    said = tokspec("bug-report", finding["id"][:5])
    wanted = [ran.result["models"][0]["sha256"], finding["cause"]["title"], "Engine: port"]
    wanted += ["input     '\\x00'", "\nexpected  ", "\ngot       (no tokens)", "tokspec 0."]
    assert (said.status, [one for one in wanted if one not in said.out]) == (0, [])
    assert tokspec("bug-report", f"tokspec-out/findings/{finding['id']}.json").out == said.out
    assert "has no finding" in tokspec("bug-report", "ffff0").err
    assert "there is no other.json" in tokspec("bug-report", "other.json").err


def test_a_reproducer_cannot_end_its_block_in_markdown():
    hostile = Reproducer("py\n# x", "a\n```\n# heading\x1b[2J")
    finding = replace(FAILURE.findings[0], reproducer=hostile)
    assert "````\na\n```\n# heading\\x1b[2J\n````\n" in markdown.bug_report(FAILURE, finding)
