"""Positions, shards, the budget and the corpus."""

from collections import Counter
from dataclasses import replace
from itertools import chain

import pytest

from support.campaigns import MODEL, Inline, night, rows
from tokspec import corpora
from tokspec.campaign import driver, mutation
from tokspec.campaign.driver import Listener
from tokspec.campaign.input_sources import QUICK, InputSource, Shard, sweep_makers
from tokspec.campaign.records import CorpusEntry, ModelRun, Position, UnitProgress
from tokspec.campaign.tasks import ModelPlan, Mutation, OpenModel, Replay, TaskResult
from tokspec.loading import read_model
from tokspec.properties.compare import Tally
from tokspec.properties.inputs import sweeps
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Checked, ModelInfo
from tokspec.runner.coverage import CoverageBits, bits
from tokspec.runner.job import Job

pytestmark = pytest.mark.slow

ITSELF = [Job.of(MODEL, (f"model:{MODEL}",))]


@pytest.fixture(scope="module")
def context():
    return ModelContext(read_model(MODEL))


@pytest.fixture(scope="module")
def model_plan(context):
    quick, deep = (
        tuple(sweeps.plan(context, profile, 0, can=("encode", "render")))
        for profile in ("quick", "deep")
    )
    return ModelPlan(ModelRun(ModelInfo("m"), ()), quick, deep)


def all_units(make):
    source = InputSource("any", make, Position())
    return [work for _, work in iter(source.take, None)]


def test_shards_share_out_each_sweep_and_never_share_a_seed(model_plan):
    makers = [sweep_makers(model_plan, Shard(index, 3), 7, 1) for index in (1, 2, 3)]
    ending = [name for name, sweep in sweeps.SWEEPS.items() if not sweep.seeded]
    done = [[unit for name in ending for unit in all_units(own[name])] for own in makers]
    assert Counter(chain(*done)) == Counter(u for u in model_plan.deep if u.sweep in ending)
    assert max(map(len, done)) < 1.2 * min(map(len, done))
    assert sum(len(all_units(own[QUICK])) for own in makers) == len(model_plan.quick)
    assert len({own["hypothesis"](number).seed for own in makers for number in range(50)}) == 150


def test_a_source_goes_on_from_its_position_and_runs_each_unit_once():
    def make(number):
        return "abcde"[number] if number < 5 else None

    source = InputSource("any", make, Position())
    (a, _), (b, _), _ = source.take(), source.take(), source.take()
    source.settle(b, None)
    source.settle(a, 40)
    assert source.position.unfinished == (UnitProgress(0, 40), UnitProgress(2))
    taken = list(iter(InputSource("any", make, source.position).take, None))
    assert "".join(work for _, work in taken) == "acdeabc"
    assert taken[0][0].done == 40


class StopAfter(Listener):
    def __init__(self, cases):
        self.cases = cases

    def progress(self, cases, seconds):
        if cases >= self.cases:
            raise KeyboardInterrupt


class Watched(Inline):
    def __init__(self):
        super().__init__()
        self.works = []

    def run(self, task):
        self.works.append(task.work)
        return super().run(task)


def test_an_interrupted_night_is_partial_and_the_next_run_goes_on_with_it():
    groups = [[letter] for letter in "abcde"]
    first = night(groups=groups, targets=ITSELF, listener=StopAfter(2))
    assert (first.partial, first.verdict) == (True, "inconclusive")
    second = night(groups=groups, targets=ITSELF, pool=(pool := Watched()))
    assert "".join(work.given[0].inputs[0] for work in pool.works[2:]) == "cdeab"
    assert (second.verdict, len(second.nights)) == ("pass", 1)


class Simulated:
    """Workers on a clock of their own, on which every task takes the time that it is given."""

    def __init__(self, monkeypatch, model_plan):
        self.now, self.model_plan = 0.0, model_plan
        self.spent, self.moves, self.model = Counter(), 0, None
        monkeypatch.setattr(driver, "monotonic", lambda: self.now)

    def workers(self):
        return [self]

    def close(self):
        self.model = None

    def run(self, task):
        name = task.job.model
        if name != self.model:
            self.now, self.moves, self.model = self.now + 3, self.moves + 1, name
        if isinstance(task.work, OpenModel):
            model_run = ModelRun(
                ModelInfo(name, name, sha256=name, identity=name), (Checked(name, "port"),)
            )
            return [TaskResult(model_plan=replace(self.model_plan, model_run=model_run))]
        if isinstance(task.work, Replay):
            return [TaskResult()]
        self.now += max(task.seconds, 0.1)
        self.spent.update({name: task.seconds, task.work.sweep: task.seconds})
        tallies = {"port": Tally(Counter(agreed=1))}
        return [TaskResult(cases=1, tallies=tallies)]


def test_the_budget_is_kept_and_shared_evenly(monkeypatch, model_plan):
    models = [f"builtin:{name}" for name in corpora.BUILTINS[:4]]
    pool, targets = Simulated(monkeypatch, model_plan), list(map(Job.of, models))
    only = ["neighbours", "mixtures"]
    result = night(targets=targets, only=only, pool=pool, seconds=2400, began=0)
    assert 2380 < result.seconds <= 2400 and result.verdict == "pass"
    assert min(pool.spent[model] for model in models) > 0.75 * 2400 / 4
    assert pool.spent["neighbours"] == pytest.approx(pool.spent["mixtures"], rel=0.1)
    assert pool.moves < 25


def test_a_night_too_short_for_every_model_is_no_pass_and_the_next_takes_the_rest(
    monkeypatch, model_plan
):
    targets, seen = [Job.of(f"builtin:{name}") for name in corpora.BUILTINS[:6]], Counter()
    for _ in range(2):
        pool = Simulated(monkeypatch, model_plan)
        result = night(targets=targets, only=["mixtures"], pool=pool, seconds=5, began=0)
        assert result.verdict == "inconclusive" and "longer --for" in result.not_checked[0]
        seen.update(model.name for model in result.models if model.coverage.cases_by_source)
    assert len(seen) == 6


def test_the_stored_corpus_is_bounded_and_is_what_gets_mutated(monkeypatch):
    monkeypatch.setattr(mutation, "MOST_ENTRIES", 50)
    night(targets=ITSELF, only=["mutation"], pool=(pool := Watched()), listener=StopAfter(1200))
    assert 45 <= len(rows("SELECT * FROM corpus")) <= 50
    assert [len(work.parents) for work in pool.works if isinstance(work, Mutation)] == [0, 45]


def test_an_entry_is_cut_down_to_what_is_new_in_it(context):
    known = mutation.transitions(context, "some words and more")
    everything = CoverageBits(tokens=bits(range(3000)), features=bits(known))
    entry, *_ = mutation.entries(context, everything, ["some words and\u0301 more"])
    assert "\u0301" in entry.text and len(entry.text) <= 3
    assert set(entry.features) <= mutation.transitions(context, entry.text) - known


def test_trimming_drops_what_is_covered_and_then_what_reaches_only_a_token():
    short, covered = CorpusEntry("a", (1, 2)), CorpusEntry("abc", (2,))
    long, token = CorpusEntry("abcdef", (2, 3)), CorpusEntry("b", (mutation.HASHED + 1,))
    assert mutation.trimmed([token, long, covered, short]) == [short, long, token]
    assert mutation.trimmed([token, long, covered, short], 2) == [short, long]
