"""One entry is corrupted. Comparing the definitions has to find it without the sweeps' help."""

import json
import os
from contextlib import suppress
from random import Random

import pytest

from support import checks, corruption, real
from tokspec.converting.conversion import convert
from tokspec.diffing import counterexamples, sweeping
from tokspec.diffing.comparison import diff
from tokspec.findings.outcomes import from_call
from tokspec.impl.errors import LoadError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.gguf.container import read_metadata
from tokspec.impl.tokenizer import Tokenizer
from tokspec.linting.linter import lint
from tokspec.oracles.engine import Failure, answer
from tokspec.properties.generated import generate

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("TOKSPEC_CORRUPTIONS", "2"))


@pytest.fixture(autouse=True)
def no_sweeps(monkeypatch):
    monkeypatch.setattr(sweeping, "swept", lambda *arguments: ())


def assert_witnesses_are_true(result, *definitions):
    witnessed = [finding for finding in result.findings if finding.call]
    assert bool(witnessed) == (result.comparison == "different")
    for finding in witnessed:
        one, other = (answer(Tokenizer(d), *from_call(finding.call)) for d in definitions)
        assert one != other
        assert not (isinstance(one, Failure) and isinstance(other, Failure))


@checks("PROP-4")
@pytest.mark.parametrize("change", corruption.CORRUPTIONS)
@pytest.mark.parametrize("kind", corruption.KINDS)
def test_a_change_of_behaviour_gets_a_true_witness(tmp_path, kind, change):
    for seed in range(ROUNDS):
        random = Random(f"{kind} {change} {seed}")
        fields = corruption.generated(kind, random)
        right = corruption.read(tmp_path / "right.gguf", fields)
        wrong = corruption.read(
            tmp_path / "wrong.gguf", corruption.corrupted(fields, change, random)
        )
        result = diff(right, wrong, native=False)
        assert_witnesses_are_true(result, right, wrong)
        if corruption.behaviour(right) != corruption.behaviour(wrong):
            assert (result.comparison, result.verdict) == ("different", "fail"), seed
        if right == wrong:
            assert result.comparison == "identical"


@checks("PROP-4")
@pytest.mark.parametrize("change", corruption.CORRUPTIONS)
@pytest.mark.parametrize("kind", ["gpt2", "lookup", "bert"])
def test_it_is_a_fault_against_a_source_of_another_format_too(tmp_path, kind, change):
    for seed in range(ROUNDS // 2):
        random = Random(f"{kind} {change} {seed} json")
        fields = corruption.generated(kind, random)
        sound = corruption.read(tmp_path / "sound.gguf", fields)
        source = corruption.as_json(tmp_path / "tokenizer.json", sound)
        assert diff(source, sound, native=False).comparison == "identical"
        wrong = corruption.read(
            tmp_path / "wrong.gguf", corruption.corrupted(fields, change, random)
        )
        result = diff(wrong, source, native=False)
        assert_witnesses_are_true(result, source, wrong)
        if corruption.behaviour(source) != corruption.behaviour(wrong):
            assert (result.comparison, result.verdict) == ("different", "fail"), seed


@checks("PROP-4")
@pytest.mark.parametrize(
    ("name", "change"),
    [("gpt2", change) for change in ("id", "merge", "order", "type")] + [("llama2", "score")],
)
def test_one_wrong_entry_of_a_real_file_is_found(tmp_path, name, change):
    values = read_metadata(real(f"{name}/vocab.gguf")).values
    fields = {key: value.data for key, value in values.items() if key.startswith("tokenizer.")}
    fields = {key.removeprefix("tokenizer.ggml."): data for key, data in fields.items()}
    right = corruption.read(tmp_path / "right.gguf", fields)
    # Seed 0 picks the score of a token that no merge competes with, which changes no id.
    random = Random(1 if change == "score" else 0)
    changed = corruption.corrupted(fields, change, random, range(300, 30_000))
    wrong = corruption.read(tmp_path / "wrong.gguf", changed)
    result = diff(right, wrong, native=False)
    assert_witnesses_are_true(result, right, wrong)
    assert result.verdict == "fail"


@checks("PROP-4")
@pytest.mark.parametrize("seed", range(5 * ROUNDS))
def test_any_components_are_only_identical_if_they_behave_alike(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(counterexamples, "MOST_DEEP_PROBES", 500)
    made, results = generate(seed), {}
    try:
        source = made.load(tmp_path)
    except LoadError:
        return
    assert lint(source.source.path, pattern=made.pattern, native=False).exit_status in (0, 1)
    for path in (tmp_path / "copy.json", tmp_path / "copy.gguf"):
        with suppress(LoadError):
            results[path] = convert(source, path, accept_loss=True, native=False)
    if made.format.startswith("tokenizer.json"):
        changed = corruption.with_one_leaf_changed(json.loads(made.content), Random(seed))
        (path := tmp_path / "changed.json").write_text(json.dumps(changed))
        with suppress(LoadError):
            results[path] = diff(source, path, native=False)
    for path, result in results.items():
        other = load_definition(path)
        assert_witnesses_are_true(result, source, other)
        if result.comparison == "identical":
            assert corruption.first_disagreement(source, other, made.texts) is None
