import json
import sys
import time
from contextlib import closing
from dataclasses import replace

import psutil
import pytest

import tokspec
from support import ROOT, checks, hf1_python, library, model_path
from support.engines import command
from tokspec import corpora
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.runner import check_run, parallel
from tokspec.runner.job import FixedInputs, Job
from tokspec.runner.pool import WorkerProcess

pytestmark = pytest.mark.slow  # these start processes

KEPT = {"everyday text", "added tokens", "mixtures", "hazards", "everyday chats"}
FEW = {*sweeps.SWEEPS, "growth"} - KEPT


def faults(result):
    return [finding for finding in result.findings if finding.severity == "fault"]


def brief(model, subjects=(), oracles=(), **options):
    with closing(check_run.start(Job.of(str(model), subjects, oracles))) as runner:
        return check_run.run(runner, profile="quick", without=FEW, **options)


@pytest.mark.parametrize("name", corpora.BUILTINS)
def test_the_oracles_agree_with_the_reference_on_a_builtin(name):
    result = brief(f"builtin:{name}")
    assert (result.verdict, faults(result)) == ("pass", [])
    assert all(one.agreed > (1000 if "encode" in one.can else 10) for one in result.engines)


@pytest.mark.parametrize(
    "name",
    [
        *("qwen2/vocab.gguf", "llama3/vocab.gguf", "openai/cl100k_base.tiktoken"),
        *("openai/o200k_base.tiktoken", "openai-community/gpt2"),
        *("HuggingFaceTB/SmolLM2-135M-Instruct", "llama2/tokenizer.model", "google-t5/t5-small"),
        "google-bert/bert-base-uncased",
    ],
)
def test_the_oracles_agree_with_the_reference_on_a_real_model(name):
    path = model_path(name)
    library("llama_cpp")
    with closing(check_run.start(Job.of(str(path)))) as runner:
        oracles = [engine.info.spec for engine in runner.engines.values()]
    result = brief(path, oracles=oracles + [f"hf@{hf1_python()}"] * ("hf" in oracles))
    assert (result.verdict, faults(result)) == ("pass", [])
    assert "native" in {engine.reads for engine in result.engines}


@checks("PROP-4")
@pytest.mark.parametrize("stem", ["bytes", "spm", "unigram", "wordpiece"])
def test_a_builtin_gguf_and_its_json_are_equivalent(stem):
    result = brief(f"builtin:{stem}.gguf", [f"model:builtin:{stem}.json"])
    assert (result.verdict, faults(result)) == ("pass", [])


@checks("PROP-4")
def test_a_token_lost_in_conversion_breaks_equivalence(tmp_path):
    document = json.loads(corpora.builtin("bytes.json").read_bytes())
    for token in document["added_tokens"]:
        token["special"] |= token["content"] == "<think>"
    (tmp_path / "tokenizer.json").write_text(json.dumps(document))
    found = faults(brief("builtin:bytes.gguf", [f"model:{tmp_path}"]))
    assert {(finding.property, finding.text) for finding in found} == {("equivalence", "<think>")}


def test_two_processes_find_what_one_does_and_leave_no_child():
    subject = f"py:{ROOT / 'examples/python/naive_port.py'}:Port"
    one, two = (brief("builtin:bytes.json", [subject], jobs=jobs) for jobs in (1, 2))
    assert {f.id for f in faults(one)} == {f.id for f in faults(two)} != set()
    assert one.cases == two.cases
    children = psutil.Process().children(recursive=True)
    ours = [line for child in children if "tokspec" in (line := str(child.cmdline()))]
    assert ["sandbox_main" in line for line in ours] in ([], [True])  # which ends with its parent


def test_the_units_of_a_worker_that_cannot_start_are_run_by_the_driver():
    with closing(
        check_run.start(Job.of("builtin:bytes.json", ["model:builtin:bytes.gguf"]))
    ) as runner:
        units = sweeps.plan(runner.context, "quick", 0, FEW)
        runner.engine_set.job = replace(runner.engine_set.job, model="no/such/file")
        sources = [one.source for one in parallel.comparisons(runner, units, 1)]
        assert sources == [unit.sweep for unit in units]


def test_the_units_of_a_worker_that_is_killed_are_not_lost():
    def units():
        for number in range(400):
            if number == 300:
                for child in psutil.Process().children():
                    if "tokspec.runner.worker_main" in child.cmdline():
                        child.kill()
            time.sleep(0.01)
            yield FixedInputs(str(number), [Batch(["a"])])

    job = Job.of("builtin:bytes.json", ["model:builtin:bytes.gguf"])
    with closing(check_run.start(job)) as runner:
        sources = [int(one.source) for one in parallel.comparisons(runner, units(), 1)]
    assert sorted(sources) == [*range(400)]


def test_an_oracle_is_asked_about_each_fault_of_a_subject(tmp_path):
    port = tmp_path / "port.py"
    port.write_text(
        "import tokspec\n"
        "def make(path):\n"
        "    right = tokspec.load(path)\n"
        "    return lambda text: right.encode(text.lower())\n"
    )
    subject = f"py:{port}:make"
    result = tokspec.check(
        "builtin:bytes.json", subjects=[subject], profile="quick", fail_fast=True
    )
    assert "gives the reference's answer" in faults(result)[0].summary


def test_an_unknown_profile_is_refused():
    with pytest.raises(tokspec.UsageError, match="quick, standard, deep"):
        tokspec.check("builtin:bytes.json", profile="thorough")


@checks("GGUF-4")
def test_the_original_tokenizer_is_not_at_fault_for_what_a_gguf_reads_otherwise():
    """Qwen applies NFC and has no control token `</s>`; llama.cpp's reading differs on both."""
    result = brief(model_path("qwen2/vocab.gguf"), [f"model:{model_path('qwen2.5')}"])
    named = {finding.cause.id: finding.severity for finding in result.findings if finding.cause}
    assert (named["types-as-stated"], named["original-nfc-applied"]) == ("note", "note")


def test_a_worker_has_our_import_path_and_names_and_closes_its_engines(tmp_path, monkeypatch):
    source = (ROOT / "examples/python/tokenizers_adapter.py").read_text()
    source = source.replace('"name": ', '"name": str(__import__("os").getpid()), "was": ')
    (tmp_path / "adapter.py").write_text(
        source + f"\nopen({str(tmp_path / 'ended')!r}, 'a').write('.')"
    )
    # Only a worker that searches this folder first runs this module.
    (tmp_path / "platformdirs.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    job = Job.of("builtin:bytes.json", [command(sys.executable, tmp_path / "adapter.py")])
    work = FixedInputs("mine", [Batch(["a"])])
    with closing(check_run.start(job)) as runner, closing(WorkerProcess()) as worker:
        (comparison,) = worker.run(parallel.CompareTask(job, work, runner.limits))
    assert [*comparison.engines] == [*runner.engines]
    assert ((tmp_path / "ended").read_text(), (tmp_path / "imported").exists()) == ("..", True)
