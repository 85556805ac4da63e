"""Decide which model a worker takes next, and which task on that model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from typing import Literal

from tokspec.campaign import input_sources, mutation
from tokspec.campaign.history import History
from tokspec.campaign.input_sources import CORPUS, MUTATION, QUICK, InputSource, Maker, Shard
from tokspec.campaign.recorder import Recorder
from tokspec.campaign.records import GENERATED, ModelRun, Position, Run, StoredFinding, UnitProgress
from tokspec.campaign.store import Store
from tokspec.campaign.tasks import (
    Generation,
    ModelPlan,
    Mutation,
    OpenModel,
    Replay,
    Reproduced,
    TaskResult,
    Work,
)
from tokspec.findings import property_rows
from tokspec.findings.results import with_counts
from tokspec.impl.definition import Format
from tokspec.properties.compare import Tally
from tokspec.properties.inputs.sweeps import Unit
from tokspec.reports.records import Coverage, Finding
from tokspec.runner.job import FixedInputs, Job

Stage = Literal["unopened", "opening", "unreplayed", "replaying", "ready", "failed"]

_LONGEST_TURN_SECONDS = 120.0
_GENERATED_WEIGHT = 0.3
_PARENTS = 200
_MOST_REPEATED = 5


@dataclass(frozen=True)
class SharedState:
    """What all the models of a run share."""

    store: Store
    run: Run
    history: History
    hashes: dict[str, set[str]]
    """For each MODEL argument, the models that it has named on earlier nights."""
    corpus: Callable[[bool], Iterable[FixedInputs]] | None = None
    only: Collection[str] = ()
    formats: set[Format] = field(default_factory=set)
    """Those of tonight's models, in which tokenizers are generated."""
    recorders: list[Recorder] = field(default_factory=list)

    @property
    def shard(self) -> Shard:
        return Shard(self.run.shard, self.run.shards)


@dataclass
class PendingTask:
    """A task that a worker is running."""

    work: Work
    source: InputSource | None = None
    step: UnitProgress = UnitProgress(0)  # noqa: RUF009 (it is frozen)
    suspects: list[Reproduced] = field(default_factory=list)
    stalled: bool = False
    spare: bool = False
    """It only gets a worker ready, and nothing of it is kept."""

    @property
    def label(self) -> str:
        if isinstance(self.work, Unit | FixedInputs):
            return self.work.sweep
        return self.source.name if self.source else type(self.work).__name__.lower()


class ModelSchedule:
    """Hands out one model's tasks, and takes their results."""

    def __init__(self, job: Job, shared: SharedState) -> None:
        self.job, self._shared, self._store = job, shared, shared.store
        self.stage: Stage = "unopened"
        self.key = ""
        """The model's identity, once it is known."""
        self.model_run: ModelRun | None = None
        self.recorder = Recorder(shared.store, shared.history, shared.run.id, shared.recorders)
        self.sources: list[InputSource] = []
        self.cases: Counter[str] = Counter()
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self._intermittent: list[str] = []
        self._unanswered_steps: list[tuple[InputSource, UnitProgress]] = []
        self.gaps: list[str] = []
        self.why_incomplete: dict[str, None] = {}
        self.absent: dict[str, str] = {}
        self.stored: list[StoredFinding] = []
        self._lost_tasks = 0
        self.has_begun = False
        self.turns, self.opening_seconds = 0, 0.0

    @property
    def name(self) -> str:
        return self.model_run.model.name if self.model_run else self.job.model

    @property
    def has_work(self) -> bool:
        if self.job.model == GENERATED and not self._shared.formats:
            return False
        if self.stage == "ready":
            return any(source.has_work for source in self.sources)
        return self.stage in ("unopened", "unreplayed")

    @property
    def is_behind(self) -> bool:
        """Whether the quick pass is unfinished."""
        return any(one.name == QUICK and one.has_work and not one.wrapped for one in self.sources)

    def take(self) -> PendingTask | None:
        """Return the next task: opening, replay, the quick pass, then each source in turn."""
        if self.stage == "unopened":
            self.stage = "opening"
            return PendingTask(OpenModel())
        if self.stage == "unreplayed":
            self.stage = "replaying"
            return PendingTask(
                Replay(tuple(self.stored), tuple(self._store.cached_diagnoses(self.key)))
            )
        for source in sorted(self.sources, key=lambda source: source.priority):
            if taken := source.take():
                self.has_begun = True
                return PendingTask(taken[1], source, taken[0])
        return None

    def retry(self, pending: PendingTask) -> bool:
        """Have a lost task done again; say False if it has been lost too often."""
        if pending.source:
            return pending.source.retry(pending.step)
        self._lost_tasks += 1
        again: Stage = "unopened" if self.stage == "opening" else "unreplayed"
        self.stage = again if self._lost_tasks < input_sources.MOST_TRIES else "failed"
        return self.stage != "failed"

    def record(self, pending: PendingTask, result: TaskResult, seconds: float) -> list[Finding]:
        """Write a result into the store's open transaction; return the findings that opened."""
        if result.model_plan and self.stage == "opening":
            self._open(result.model_plan)
            self.opening_seconds = seconds
        opened = self.recorder.record_findings(result)
        pending.stalled = result.stalled
        if not result.final:
            for pair in result.learned:
                pending.suspects.append(pair)
                self._store.put_cached(self.key, pair[0])
            return opened
        self.recorder.record_diagnoses(result, [cached.key for cached, _ in pending.suspects])
        self.recorder.record_coverage(result)
        self._intermittent += result.intermittent
        self._record_totals(pending, result)
        if isinstance(pending.work, Replay):
            self.stage = "ready"
        if source := pending.source:
            source.settle(pending.step, result.resume_at)
            self._put_position(source)
            if _is_incomplete(result.tallies):
                self._unanswered_steps.append((source, pending.step))
        return opened

    def finish(self) -> None:
        """Record what only the end of the run shows."""
        # One right answer did not clear these, but a whole quick pass does.
        if any(one.name == QUICK and one.is_finished for one in self.sources):
            for id in {*self._intermittent} - self.recorder.state.open_findings:
                self.recorder.put_state(id, "fixed", 0)
        # The next run starts with what was left unanswered, or it could pass by chance.
        if _is_incomplete(self.tallies):
            for source, step in self._unanswered_steps[:_MOST_REPEATED]:
                source.repeat_next_run(step)
                self._put_position(source)

    def _put_position(self, source: InputSource) -> None:
        self._store.put_position(self.key, str(self._shared.shard), source.name, source.position)

    def _open(self, model_plan: ModelPlan) -> None:
        shared, self.model_run = self._shared, model_plan.model_run
        identity = model_plan.model_run.model.identity
        self.key = identity or GENERATED
        if identity:
            self._store.inherit(model_plan.model_run.model)
        self.stored = [
            stored
            for key in sorted({self.key, *shared.hashes.get(self.job.model, ())})
            for _, stored in self._store.findings(key)
            if not shared.history.is_superseded(stored.finding.id)
        ]
        self.recorder.open(self.key, identity)
        positions = self._store.positions(self.key, str(shared.shard))
        self.sources = [
            InputSource(name, make, positions.get(name, Position()))
            for name, make in self._makers(model_plan).items()
            if name in shared.only or not shared.only
        ]
        self.stage = "unreplayed" if model_plan.model_run.engines or not identity else "failed"

    def _makers(self, model_plan: ModelPlan) -> dict[str, Maker]:
        shared, seed = self._shared, self._shared.run.seed
        if self.key == GENERATED:
            return {
                GENERATED: lambda number: Generation(
                    shared.shard.seed(seed, GENERATED, number), tuple(sorted(shared.formats))
                )
            }
        makers: dict[str, Maker] = {}
        if shared.corpus:
            units = partial(shared.corpus, model_plan.takes_chats)
            makers[CORPUS] = input_sources.CorpusMaker(units, shared.shard)
        makers[MUTATION] = self._mutation
        night = len(shared.history.nights)
        return makers | input_sources.sweep_makers(model_plan, shared.shard, seed, night)

    def _mutation(self, number: int) -> Mutation:
        seed = self._shared.shard.seed(self._shared.run.seed, MUTATION, number)
        texts = [entry.text for entry in self._store.corpus(self.key)]
        parents = Random(seed).sample(texts, min(len(texts), _PARENTS))
        # Faults cluster, so what has failed before is always among the parents.
        failed = (stored.finding.text or "" for _, stored in self._store.findings(self.key))
        parents += sorted(text for text in failed if 0 < len(text) <= mutation.LONGEST_ENTRY)
        return Mutation(seed, tuple(parents))

    def _record_totals(self, pending: PendingTask, result: TaskResult) -> None:
        assert self.model_run
        self.gaps += result.gaps
        self.why_incomplete |= dict.fromkeys(result.why_incomplete)
        self.absent |= result.absent
        self.cases += Counter({pending.label: result.cases})
        for name, tally in result.tallies.items():
            self.tallies[name].add(tally)
        if result.model_plan:  # which engines take generated tokenizers shows only bit by bit
            engines = (*self.model_run.engines, *result.model_plan.model_run.engines)
            by_name = {engine.name: engine for engine in engines}
            planned = (*self.model_run.properties, *result.model_plan.model_run.properties)
            self.model_run = ModelRun(
                self.model_run.model, tuple(by_name.values()), property_rows.added_up(planned)
            )
        model = self.model_run.model
        coverage = self.recorder.state.reached.fill(model.coverage or Coverage())
        model = replace(model, coverage=replace(coverage, cases_by_source={**self.cases}))
        tallies = ((row, self.tallies[row.name]) for row in self.model_run.engines)
        rows = (with_counts(row, one.counts, one.unanswered.accepted) for row, one in tallies)
        properties = property_rows.counted(self.model_run.properties, self.tallies)
        model_run = ModelRun(model, tuple(rows), tuple(properties))
        self._store.put_model_run(self._shared.run.id, self.key, model_run)


def next_turn(
    due: Sequence[ModelSchedule], loaded: ModelSchedule | None, *, seconds_left: float, share: float
) -> tuple[ModelSchedule, float]:
    """Start a turn on the model that has had fewest, and return it with the turn's seconds.

    `loaded` is the model that the worker holds, and `share` one model's seconds in the whole run.
    """

    def order(one: ModelSchedule) -> tuple[bool, bool, int]:
        too_late = one is not loaded and seconds_left < 2 * one.opening_seconds
        return one.stage != "unopened", too_late, one.turns

    schedule = min(due, key=order)
    schedule.turns += 1
    # A turn is long enough to pay for loading the model.
    seconds = max(min(share / 2, _LONGEST_TURN_SECONDS), min(8 * schedule.opening_seconds, share))
    return schedule, seconds * (_GENERATED_WEIGHT if schedule.job.model == GENERATED else 1)


def _is_incomplete(tallies: dict[str, Tally]) -> bool:
    return any(one.unanswered.why_incomplete(name) for name, one in tallies.items())
