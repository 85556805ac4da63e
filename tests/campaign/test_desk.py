"""What one worker does with a task."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from support import real
from support.campaigns import MODEL, MOODY, TEXTS
from tokspec import corpora, ledger
from tokspec.campaign import parcels
from tokspec.campaign.desk import Desk
from tokspec.campaign.kept import Filed
from tokspec.campaign.reached import Reached
from tokspec.campaign.tasks import Knowledge, Mutation, Replay, Target, Task, Timing
from tokspec.findings import write_up
from tokspec.impl.formats import gguf_container
from tokspec.jobs import Given
from tokspec.loading import read_model
from tokspec.oracles.engine import ENCODE, Failure
from tokspec.oracles.variation import Variation
from tokspec.properties import growth
from tokspec.properties.cases import Case
from tokspec.properties.coverage import Reach
from tokspec.properties.leads import Lead
from tokspec.properties.sweeps import Unit
from tokspec.properties.sweeps.base import Batch

pytestmark = pytest.mark.slow  # these start processes

ITSELF = Target(MODEL, (f"model:{MODEL}",))


def desk_for(target, news=None):
    return closing(Desk(target, read_model(target.model), ([] if news is None else news).append))


def test_a_second_worker_is_spared_what_the_first_has_learned():
    Path("bugs").write_text("nul odd")
    target, news = Target(MODEL, (MOODY,)), []
    task = Task(target, Given("corpus", [Batch(TEXTS)]))
    with desk_for(target, news) as first:
        found = first.run(task)
    assert [one.learned[0][0].kind for one in news] == ["suspect", "suspect"]
    assert [lesson.kind for lesson, _ in found.learned] == ["cause", "dead end"]
    ids = frozenset(one.filed.finding.id for one in found.sightings)
    with desk_for(target, news) as second:
        again = second.run(replace(task, knowledge=Knowledge("", ids, tuple(found.learned))))
    assert len(news) == 2
    assert not again.learned and not any(one.fresh for one in again.sightings)
    assert {one.filed.finding.id for one in again.sightings} <= ids


def test_a_unit_done_in_parts_is_the_same_unit():
    unit = Unit("every token", "quick")
    with desk_for(ITSELF) as desk:
        task, parts = Task(ITSELF, unit, seconds=0), []
        while not parts or parts[-1].resume_at is not None:
            parts.append(desk.run(replace(task, done=parts[-1].resume_at if parts else 0)))
        whole, reach = desk.bench.run(unit), Reach()
        reach.merge(whole.reach)
        coverage = ledger.coverage(reach, desk.traits, {})
    reached = Reached()
    for part in parts:
        reached |= part.reached
    assert len(parts) > 1
    (name,) = whole.engines
    assert (
        sum(part.counts[name]["agreed"] for part in parts) == whole.engines[name].counts["agreed"]
    )
    assert reached.fill(coverage).shares == coverage.shares
    assert Reached.from_json(reached.to_json()) == reached


def test_mutation_keeps_only_what_is_new_and_is_the_same_anywhere():
    task = Task(ITSELF, Mutation(5, ("It's 42\n",)), seconds=600)
    with desk_for(ITSELF) as desk:
        first = desk.run(task)
        again = desk.run(replace(task, knowledge=Knowledge(reached=first.reached)))
    assert len(first.entries) > 100
    assert (again.entries, again.cases) == ([], first.cases)
    assert again.reached.characters == first.reached.characters


@pytest.mark.parametrize(
    "name", ["bytes.json", "spm.gguf", "unigram.model", "qwen2.5", "openai/cl100k_base.tiktoken"]
)
def test_a_parcel_is_the_same_tokenizer_elsewhere(name, tmp_path):
    model = f"builtin:{name}" if name in corpora.BUILTINS else str(real(name))
    here, there = read_model(model), parcels.unpack(parcels.pack(model), tmp_path, None)
    assert there == here
    assert there.source.path.parent == tmp_path
    assert replace(there.source, path=None) == replace(here.source, path=None)


def test_a_gguf_travels_without_its_weights():
    data = bytearray(sound := corpora.builtin("spm.gguf").read_bytes())
    data[8] = 3  # it now says that three tensors follow
    Path("big.gguf").write_bytes(data + bytes(5_000_000))
    parcel = parcels.pack("big.gguf")
    assert parcel.files["big.gguf"].rstrip(b"\0") == sound.rstrip(b"\0")
    assert parcel.sha256 == gguf_container.read_metadata(Path("big.gguf")).sha256


@pytest.mark.parametrize(("quiet_timings", "state"), [(0, "failing"), (2, "failing"), (3, "fixed")])
def test_slow_growth_is_fixed_only_after_three_quiet_timings(monkeypatch, quiet_timings, state):
    slow = growth.Growth("a" * 100_000, 250.0, 2.0, growth.CAUSES[0])
    timings, lengths = iter([slow, *[None] * quiet_timings, slow]), []

    def measure(traits, engine, longest):
        lengths.append(longest)
        return next(timings)

    monkeypatch.setattr(growth, "measure", measure)
    Path("bugs").write_text("")
    with desk_for(Target(MODEL, (MOODY,))) as desk:
        (found,) = desk.run(Task(desk.target, Timing())).sightings
        (again,) = desk.run(Task(desk.target, Replay((found.filed,)))).sightings
    assert (again.filed.finding.id, again.state) == (found.filed.finding.id, state)
    assert min(lengths[1:]) >= len(slow.text)


def test_a_failure_that_is_put_down_to_growth_is_asked_again_and_not_timed(monkeypatch):
    # Like llama-quadratic-added: its clause is PROP-7, but one call shows it.
    monkeypatch.setattr(growth, "measure", lambda *arguments: None)
    lead = Lead(Case(ENCODE, "Z", Failure("crash")), Variation("slow", "added", "PROP-7", "Slow"))
    Path("bugs").write_text("crash")
    with desk_for(Target(MODEL, (MOODY,))) as desk:
        filed = Filed(write_up(desk.traits, "moody", lead, ""), MOODY)
        sightings = desk.run(Task(desk.target, Replay((filed,)))).sightings
    assert {one.state for one in sightings if one.filed == filed} == {"superseded"}
