"""Each known deviation still reproduces, and its predictor gives its engine's answers exactly."""

import random
import shlex
import sys
from dataclasses import replace

import pytest

from support import HUB_MODELS, checks, model_path
from support.deviations import awkward_inputs, same, spec_of, unexplained
from tokspec import check, corpora, spec
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.deviations import failures, known, known_failure
from tokspec.oracles.deviations.examples import call_of, model_of
from tokspec.oracles.deviations.failures import RECOGNISERS
from tokspec.oracles.deviations.predictors import PREDICTORS
from tokspec.oracles.deviations.table import deviations
from tokspec.oracles.engine import EngineInfo, Failure, answer
from tokspec.oracles.operations import ENCODE
from tokspec.oracles.registry import default_oracles, open_engine
from tokspec.oracles.variation import apply_variations

pytestmark = pytest.mark.slow

ROWS = {row.id: row for row in deviations()}


def test_every_row_has_code_and_a_clause():
    assert sorted(ROWS) == sorted([*PREDICTORS, *RECOGNISERS])
    assert {row.clause for row in ROWS.values()} <= set(spec.clauses())
    allowing = {id for id, clause in spec.clauses().items() if "**Also allowed.**" in clause.text}
    assert {row.clause for row in ROWS.values() if row.allowed} <= allowing


@checks("UNI-2")
@pytest.mark.parametrize(("id", "version"), [(id, v) for id in ROWS for v in ROWS[id].versions])
def test_the_deviation_still_reproduces(id, version, tmp_path):
    row = ROWS[id]
    definition, (mode, input) = model_of(row.example, tmp_path), call_of(row.example)
    seconds = row.example.get("timeout_seconds", 10)
    with open_engine(spec_of(row.library, version), definition, timeout_seconds=seconds) as engine:
        (given,) = engine.ask(mode, [input])
    gone = f"{engine.info.name} {engine.info.version} does not do this; update known.toml"
    if id in RECOGNISERS:
        assert isinstance(given, Failure), gone
        assert known_failure(engine.info, definition, mode, input, given).id == id
        return
    variations = known(engine.info, definition)
    without = [variation for variation in variations if variation.id != id]
    assert not same(given, answer(Tokenizer(definition), mode, input)), gone
    assert same(given, answer(apply_variations(definition, variations), mode, input))
    assert not same(given, answer(apply_variations(definition, without), mode, input))


def test_nothing_is_excused_in_somebody_elses_engine():
    definition = load_definition(corpora.builtin("bytes.gguf"))
    info = EngineInfo("cmd:port", "llama.cpp", "0.3.38", frozenset())
    assert known(info, definition) == []
    assert known(replace(info, library="llama.cpp"), definition)


@pytest.mark.parametrize(
    ("pre", "text", "failure"),
    [
        ("gpt-4o", "a" * 1000, Failure("crash", "was killed by SIGSEGV")),
        ("gpt-4o", "ab " * 40_000, Failure("crash", "was killed by SIGSEGV")),
        ("qwen2", "a" * 100_000, Failure("crash", "was killed by SIGSEGV")),
        ("gpt-4o", "a" * 100_000, Failure("crash", "was killed by SIGABRT")),
        ("gpt-4o", "a" * 100_000, Failure("timeout")),
    ],
    ids=["short", "short matches", "hand-written splitter", "another signal", "a hang"],
)
def test_a_failure_that_only_resembles_a_known_one_is_not_excused(pre, text, failure, tmp_path):
    definition = model_of({"gguf": {"pre": pre}}, tmp_path)
    info = EngineInfo("llama.cpp", "llama.cpp", "0.3.38", frozenset(), library="llama.cpp")
    assert known_failure(info, definition, ENCODE, text, failure) is None


def assert_predicted(definition, engine_spec, count):
    with open_engine(engine_spec, definition) as engine:
        compared, wrong = unexplained(engine, definition, *awkward_inputs(definition, count))
    assert wrong[:3] == []
    assert compared > count


@pytest.mark.parametrize("version", ["0", "1"])
@pytest.mark.parametrize("name", corpora.BUILTINS)
def test_tokenizers_is_predicted_on_every_format(name, version):
    assert_predicted(load_definition(corpora.builtin(name)), spec_of("hf", version), 150)


@pytest.mark.parametrize("name", [name for name in corpora.BUILTINS if "json" not in name])
def test_native_oracles_are_predicted(name):
    library = "llama.cpp" if name.endswith("gguf") else "sentencepiece"
    assert_predicted(load_definition(corpora.builtin(name)), spec_of(library), 300)


@pytest.mark.parametrize(
    "name",
    [
        *(f"{folder}/vocab.gguf" for folder in ("bert-bge", "deepseek-coder", "falcon", "gemma-4")),
        *(f"{folder}/vocab.gguf" for folder in ("gpt-neox", "nomic-bert-moe", "phi-3", "qwen2")),
        *("llama2/tokenizer.model", "mistral-nemo/tekken.json", "qwen2/qwen.tiktoken", "qwen2.5"),
    ],
)
def test_the_native_oracle_is_predicted_on_real_files(name):
    definition = load_definition(model_path(name))
    assert_predicted(definition, spec_of(default_oracles(definition)[0][0]), 400)


@pytest.mark.parametrize("name", [*HUB_MODELS[1:6], "mistral-v0.1/tokenizer.json"])
def test_tokenizers_1_is_predicted_on_real_files(name):
    assert_predicted(load_definition(model_path(name)), spec_of("hf", "1"), 400)


def pretending(folder, version, source=""):
    """Return an ENGINE for tokenizers that claims another version, after running `source`."""
    (folder / "sitecustomize.py").write_text(
        f"import tokenizers\ntokenizers.__version__ = {version!r}\n{source}"
    )
    (python := folder / "python").write_text(
        f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(folder))} exec {shlex.quote(sys.executable)} "$@"'
    )
    python.chmod(0o755)
    return f"hf@{python}"


FLUSHES_AT_ONCE = """
class Stream:
    def __init__(self, skip_special_tokens):
        self.ids, self.given = [], ""
    def step(self, tokenizer, id):
        self.ids.append(id)
        text = tokenizer.decode(self.ids)
        new, self.given = text[len(self.given):], text
        return new
tokenizers.decoders.DecodeStream = Stream
"""


@pytest.mark.parametrize(("source", "excused"), [("", True), (FLUSHES_AT_ONCE, False)])
def test_another_version_is_excused_only_what_it_shows_again(tmp_path, source, excused):
    definition = load_definition(corpora.builtin("bytes.json"))
    with open_engine(pretending(tmp_path, "0.99.0", source), definition) as engine:
        assert ("hf-stream-holds" in [one.id for one in known(engine.info, definition)]) == excused


def test_a_version_that_cannot_be_asked_inherits_nothing(tmp_path):
    definition = model_of({"gguf": {"pre": "gpt-4o"}}, tmp_path)
    info = EngineInfo("llama.cpp@absent", "llama.cpp", "0.99", frozenset(), library="llama.cpp")
    crash = (definition, ENCODE, "a" * 100_000, Failure("crash", "was killed by SIGSEGV"))
    assert (known(info, definition), known_failure(info, *crash)) == ([], None)
    assert known_failure(replace(info, version="0.3.38"), *crash)


def test_an_excuse_names_the_versions(tmp_path):
    row = ROWS["hf-inserted-text-panics"]
    path = model_of(row.example, tmp_path).source.path
    result = check(path, oracles=[pretending(tmp_path, "0.99.0")], profile="quick")
    excuses = {one.cause.id: one.excuse for one in result.findings if one.engine and one.cause}
    assert excuses[row.id].endswith("seen on 0.23.3, and confirmed just now on 0.99.0.")
    assert result.verdict == "pass"


def test_a_hang_on_many_added_tokens_is_not_excused(tmp_path, monkeypatch):
    monkeypatch.setattr(failures, "SECONDS_PER_SQUARED_CUT", 1e-11, raising=False)
    example = ROWS["llama-quadratic-added"].example
    definition, (mode, text) = model_of(example, tmp_path), call_of(example)
    info = EngineInfo(spec_of("llama.cpp"), "llama.cpp", "0.3.38", frozenset(), library="llama.cpp")
    assert known_failure(info, definition, mode, text + "a", Failure("timeout")) is None


@pytest.mark.parametrize("seed", range(3))
def test_tokenizers_is_predicted_after_text_is_inserted_at_the_start(tmp_path, seed):
    draw = random.Random(seed)
    pattern, content = {"Regex": draw.choice(["b*", "^", r"\s*"])}, draw.choice(["1", " ", "é1"])
    inserts = {"type": "Replace", "pattern": pattern, "content": content}
    strips = {"type": "Strip", "strip_left": False, "strip_right": True}
    example = {"json": {"normalizer": {"type": "Sequence", "normalizers": [inserts, strips]}}}
    assert_predicted(model_of(example, tmp_path), "hf", 150)
