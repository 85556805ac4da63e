"""What one worker does with a task."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from support import real
from support.campaigns import MODEL, MOODY, TEXTS
from tokspec import corpora
from tokspec.campaign import model_bundle
from tokspec.campaign.records import StoredFinding
from tokspec.campaign.task_runner import TaskRunner
from tokspec.campaign.tasks import CampaignTask, ModelState, Mutation, Replay, Timing
from tokspec.findings.build import write_up
from tokspec.impl.formats.gguf import container as gguf_container
from tokspec.loading import read_model
from tokspec.oracles.engine import Failure
from tokspec.oracles.operations import ENCODE
from tokspec.properties.cases import Case
from tokspec.properties.diagnosis import growth
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.runner.coverage import CoverageBits
from tokspec.runner.job import FixedInputs, Job
from tokspec.runner.runner import Totals
from tokspec.spec.causes import Cause

pytestmark = pytest.mark.slow  # these start processes

ITSELF = Job.of(MODEL, (f"model:{MODEL}",))


def task_runner_for(job, messages=None):
    return closing(
        TaskRunner(job, read_model(job.model), ([] if messages is None else messages).append)
    )


def test_a_second_worker_is_spared_what_the_first_has_learned():
    Path("bugs").write_text("nul odd")
    job, messages = Job.of(MODEL, (MOODY,)), []
    task = CampaignTask(job, FixedInputs("corpus", [Batch(TEXTS)]))
    with task_runner_for(job, messages) as first:
        found = first.run_task(task)
    assert [one.learned[0][0].kind for one in messages] == ["suspect", "suspect"]
    assert [cached.kind for cached, _ in found.learned] == ["cause", "dead end"]
    ids = frozenset(one.stored.finding.id for one in found.updates)
    with task_runner_for(job, messages) as second:
        again = second.run_task(
            replace(task, model_state=ModelState("", ids, tuple(found.learned)))
        )
    assert len(messages) == 2
    assert not again.learned and not any(one.fresh for one in again.updates)
    assert {one.stored.finding.id for one in again.updates} <= ids


def test_a_unit_done_in_parts_is_the_same_unit():
    unit = Unit("every token", "quick")
    with task_runner_for(ITSELF) as task_runner:
        task, parts = CampaignTask(ITSELF, unit, seconds=0), []
        while not parts or parts[-1].resume_at is not None:
            parts.append(
                task_runner.run_task(replace(task, done=parts[-1].resume_at if parts else 0))
            )
        task_runner.totals = Totals()
        task_runner.run(unit)
        whole, coverage = task_runner.totals.tallies, task_runner.model_info({}).coverage
    reached = CoverageBits()
    for part in parts:
        reached |= part.reached
    assert len(parts) > 1
    (name,) = whole
    assert (
        sum(part.tallies[name].counts["agreed"] for part in parts) == whole[name].counts["agreed"]
    )
    assert reached.fill(coverage).shares == coverage.shares
    assert CoverageBits.from_json(reached.to_json()) == reached


def test_mutation_keeps_only_what_is_new_and_is_the_same_anywhere():
    task = CampaignTask(ITSELF, Mutation(5, ("It's 42\n",)), seconds=600)
    with task_runner_for(ITSELF) as task_runner:
        first = task_runner.run_task(task)
        again = task_runner.run_task(replace(task, model_state=ModelState(reached=first.reached)))
    assert len(first.entries) > 100
    assert (again.entries, again.cases) == ([], first.cases)
    assert again.reached.characters == first.reached.characters


@pytest.mark.parametrize(
    "name", ["bytes.json", "spm.gguf", "unigram.model", "qwen2.5", "openai/cl100k_base.tiktoken"]
)
def test_a_bundle_is_the_same_tokenizer_elsewhere(name, tmp_path):
    model = f"builtin:{name}" if name in corpora.BUILTINS else str(real(name))
    here, there = (
        read_model(model),
        model_bundle.unpack(model_bundle.pack(model), tmp_path, Job(model)),
    )
    assert there == here
    assert there.source.path.parent == tmp_path
    assert replace(there.source, path=None) == replace(here.source, path=None)


def test_a_gguf_travels_without_its_weights():
    data = bytearray(sound := corpora.builtin("spm.gguf").read_bytes())
    data[8] = 3  # it now says that three tensors follow
    Path("big.gguf").write_bytes(data + bytes(5_000_000))
    bundle = model_bundle.pack("big.gguf")
    assert bundle.files["big.gguf"].rstrip(b"\0") == sound.rstrip(b"\0")
    assert bundle.sha256 == gguf_container.read_metadata(Path("big.gguf")).sha256


@pytest.mark.parametrize(("quiet_timings", "state"), [(0, "failing"), (2, "failing"), (3, "fixed")])
def test_slow_growth_is_fixed_only_after_three_quiet_timings(monkeypatch, quiet_timings, state):
    slow = growth.Growth("a" * 100_000, 250.0, 2.0, growth.CAUSES[0])
    timings, lengths = iter([slow, *[None] * quiet_timings, slow]), []

    def measure(context, engine, longest):
        lengths.append(longest)
        return next(timings)

    monkeypatch.setattr(growth, "measure", measure)
    Path("bugs").write_text("")
    with task_runner_for(Job.of(MODEL, (MOODY,))) as task_runner:
        (found,) = task_runner.run_task(CampaignTask(task_runner.engine_set.job, Timing())).updates
        (again,) = task_runner.run_task(
            CampaignTask(task_runner.engine_set.job, Replay((found.stored,)))
        ).updates
    assert (again.stored.finding.id, again.state) == (
        found.stored.finding.id,
        state,
    )
    assert min(lengths[1:]) >= len(slow.text)


def test_a_failure_that_is_put_down_to_growth_is_asked_again_and_not_timed(monkeypatch):
    # Like llama-quadratic-added: its clause is PROP-7, but one call shows it.
    monkeypatch.setattr(growth, "measure", lambda *arguments: None)
    group = FailureGroup(
        Case(ENCODE, "Z", Failure("crash")), Cause("slow", "added", "Slow", clause="PROP-7")
    )
    Path("bugs").write_text("crash")
    with task_runner_for(Job.of(MODEL, (MOODY,))) as task_runner:
        stored = StoredFinding(write_up(task_runner.context, "moody", group, ""), MOODY)
        updates = task_runner.run_task(
            CampaignTask(task_runner.engine_set.job, Replay((stored,)))
        ).updates
    assert {one.state for one in updates if one.stored == stored} == {"superseded"}
