"""The quick part of benchmarks/faults.py."""

import json
import zlib
from functools import cache

import pytest

from support import model_path
from support.planted import about_port, builtin_context, runner_for
from tokspec.loading import read_model
from tokspec.oracles.engine import LocalEngine
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.faults.planting import plants
from tokspec.properties.inputs import sweeps
from tokspec.properties.model_context import ModelContext
from tokspec.spec import clauses

MODELS = ["bytes.json", "spm.json", "wordpiece.json", "unigram.json", "spm.model", "unigram.model"]
# For the faults that change nothing on a built-in tokenizer.
REAL_MODELS = [
    *("mistral-v0.1/tokenizer.json", "google-t5/t5-small", "deepseek-coder/vocab.gguf"),
    *(
        "google-bert/bert-base-uncased",
        "gpt-neox/vocab.gguf",
        "qwen2/vocab.gguf",
        "qwen2/qwen.tiktoken",
        "llama3/vocab.gguf",
        "gemma-4/vocab.gguf",
    ),
]


def test_each_fault_says_what_it_breaks_and_how_to_fix_it():
    assert len(CATALOGUE) >= 60
    for fault in CATALOGUE.values():
        assert fault.clause in clauses(), fault.id
        assert fault.title
        assert fault.fix or fault.allowed, fault.id


def models():
    yield from map(builtin_context, MODELS)
    for name in REAL_MODELS:
        yield real_context(name)


@cache
def real_context(name):
    return ModelContext(read_model(str(model_path(name))))


def first_plant(id):
    return next((context, plant) for context in models() for plant in plants(context, id))


# Features that no built-in tokenizer has; test_rare_features.py plants these.
RARE = {
    *("lstrip-ignored", "rstrip-ignored", "single-word-ignored", "normalized-ignored"),
    *("overlap-resolved-wrongly", "digits-step-too-narrow", "unknown-dropped-after-merging"),
    "added-decoded-as-text",
}


# These need a model that states its limits; tests/harness/test_encodings.py has them in an engine.
RARE |= {"own-limits-applied", "padded-with-another-id"}
OTHER_STAGES = ("chat", "offsets", "prepare")
OF_TEXT = [
    id for id, one in CATALOGUE.items() if one.stage not in OTHER_STAGES and not one.of_counts
]


def one_in_sixteen_is_quick(id):
    return pytest.param(id, marks=[pytest.mark.slow] * bool(zlib.crc32(id.encode()) % 16))


@pytest.mark.parametrize("id", [one_in_sixteen_is_quick(id) for id in OF_TEXT if id not in RARE])
def test_a_planted_fault_is_caught_blind_and_named(id):
    context, plant = first_plant(id)
    runner = runner_for(context, LocalEngine(plant.tokenizer(context), "port"))
    for unit in sweeps.plan(context, "standard", 0, without=("regressions", "hypothesis")):
        runner.run(unit)
        named = (one.cause for one in runner.findings(experiment=False) if one.engine and one.cause)
        if any(cause.is_identified for cause in named):
            break
    (finding,) = about_port(runner.result({}))
    assert finding.cause.id == id
    assert finding.severity == ("note" if plant.fault.allowed else "fault")


def test_a_cause_gives_each_parameter_by_name():
    cause = CATALOGUE["merge-missing"].variation(("e", "r", False)).as_record()
    assert cause.params == ({"left": "e", "right": "r", "any_split": False},)
    for fault in CATALOGUE.values():
        for params in filter(None, fault.instances(builtin_context())):
            (named,) = fault.variation(params).params
            *first, last = named.values()
            assert (*first, last) == params or (*first, *last) == params, fault.id
            json.dumps(named, allow_nan=False)
