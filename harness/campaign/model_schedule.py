"""The driver's side of one model: what to do next on it, and the booking of what came back."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Literal

from tokspec.campaign import input_sources, mutation
from tokspec.campaign.coverage_bits import holds
from tokspec.campaign.history import History
from tokspec.campaign.input_sources import CORPUS, MUTATION, QUICK, InputSource, Maker, Shard
from tokspec.campaign.reporting import added
from tokspec.campaign.schema import GENERATED, ModelRun, Position, Run, StoredFinding, UnitProgress
from tokspec.campaign.store import Store
from tokspec.campaign.tasks import (
    Generation,
    ModelPlan,
    ModelState,
    Mutation,
    OpenModel,
    Replay,
    Reproduced,
    Target,
    TaskResult,
    Work,
)
from tokspec.impl.definition import Format
from tokspec.properties.crash_limits import Limits
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.unanswered import Unanswered
from tokspec.reports.records import Coverage, Finding
from tokspec.runner.engines import FixedInputs

Stage = Literal["unopened", "opening", "unreplayed", "replaying", "ready", "failed"]

_PARENTS = 200
_MOST_REPEATED = 5
_WORTH_OF_A_FINDING = 20_000


@dataclass(frozen=True)
class SharedState:
    """What all the models of a run share."""

    store: Store
    run: Run
    history: History
    hashes: dict[str, set[str]]
    """For each MODEL argument, the files that it has named on earlier nights."""
    corpus: Callable[[], Iterable[FixedInputs]] | None = None
    only: Collection[str] = ()
    formats: set[Format] = field(default_factory=set)
    """Those of tonight's models, in which tokenizers are generated."""

    @property
    def shard(self) -> Shard:
        return Shard(self.run.shard, self.run.shards)


@dataclass
class PendingTask:
    """A task that is out."""

    work: Work
    source: InputSource | None = None
    step: UnitProgress = UnitProgress(0)  # noqa: RUF009 (it is frozen)
    deposit: float = 0.0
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
    def __init__(self, target: Target, shared: SharedState) -> None:
        self.target, self._shared, self._store = target, shared, shared.store
        self.stage: Stage = "unopened"
        self.key = ""
        """The model's SHA-256, once it is known."""
        self.visit: ModelRun | None = None
        self.model_state = ModelState()
        self.sources: list[InputSource] = []
        self.cases: Counter[str] = Counter()
        self.counts: dict[str, Counter[str]] = {}
        self.unanswered: dict[str, Unanswered] = {}
        self._unanswered_steps: list[tuple[InputSource, UnitProgress]] = []
        self.gaps: list[str] = []
        self.absent: dict[str, str] = {}
        self.stored: list[StoredFinding] = []
        self._setbacks = 0
        self.has_begun = False
        self.promise, self.debt, self.opening_seconds = Position().promise, 0.0, 0.0

    @property
    def name(self) -> str:
        return self.visit.model.name if self.visit else self.target.model

    @property
    def has_work(self) -> bool:
        if self.target.model == GENERATED and not self._shared.formats:
            return False
        if self.stage == "ready":
            return any(source.has_work for source in self.sources)
        return self.stage in ("unopened", "unreplayed")

    @property
    def is_behind(self) -> bool:
        """Whether the quick pass is unfinished."""
        return any(one.name == QUICK and one.has_work and not one.wrapped for one in self.sources)

    def take(self, seconds: float) -> PendingTask | None:
        """Return the next task: the opening, the replay, the quick pass, then whatever is due."""
        if self.stage == "unopened":
            self.stage = "opening"
            return PendingTask(OpenModel())
        if self.stage == "unreplayed":
            self.stage = "replaying"
            return PendingTask(
                Replay(tuple(self.stored), tuple(self._store.cached_diagnoses(self.key)))
            )
        for source in sorted(self.sources, key=_urgency):
            if taken := source.take():
                self.has_begun = True
                # Charged in advance, or every idle worker would turn to the same source.
                source.debt += (deposit := seconds / source.weight)
                return PendingTask(taken[1], source, taken[0], deposit)
        return None

    def give_back(self, pending: PendingTask) -> bool:
        """Have a lost task done again; say False if it has been lost too often."""
        if pending.source:
            pending.source.debt -= pending.deposit
            return pending.source.retry(pending.step)
        self._setbacks += 1
        again: Stage = "unopened" if self.stage == "opening" else "unreplayed"
        self.stage = again if self._setbacks < input_sources.MOST_TRIES else "failed"
        return self.stage != "failed"

    def book(self, pending: PendingTask, task_result: TaskResult, seconds: float) -> list[Finding]:
        """Write a harvest into the store's open transaction; return the findings that opened."""
        if task_result.model_plan and self.stage == "opening":
            self._open(task_result.model_plan)
            self.opening_seconds = seconds
        opened = self._book_findings(task_result)
        pending.stalled = task_result.stalled
        if not task_result.final:
            for pair in task_result.learned:
                pending.suspects.append(pair)
                self._store.put_cached(self.key, pair[0])
            return opened
        self._book_cached_diagnoses(task_result, [cached.key for cached, _ in pending.suspects])
        novelty = self._book_exercised(task_result) + _WORTH_OF_A_FINDING * len(opened)
        self._book_visit(pending, task_result)
        if isinstance(pending.work, Replay):
            self.stage = "ready"
        if source := pending.source:
            source.debt += seconds / source.weight - pending.deposit
            source.promise = input_sources.promise_after(source.promise, novelty, seconds)
            self.promise = input_sources.promise_after(self.promise, novelty, seconds / 4)
            source.settle(pending.step, task_result.resume_at)
            self._put_position(source)
            if _is_incomplete(task_result.unanswered):
                self._unanswered_steps.append((source, pending.step))
        return opened

    def finish(self) -> None:
        """Have the next run start with what was left unanswered, or it could pass by chance."""
        if _is_incomplete(self.unanswered):
            for source, step in self._unanswered_steps[:_MOST_REPEATED]:
                source.repeat_next_run(step)
                self._put_position(source)

    def _put_position(self, source: InputSource) -> None:
        self._store.put_position(self.key, str(self._shared.shard), source.name, source.position)

    def _open(self, model_plan: ModelPlan) -> None:
        shared, self.visit = self._shared, model_plan.visit
        sha256 = model_plan.visit.model.sha256
        self.key = sha256 or GENERATED
        self.stored = [
            stored_finding
            for key in sorted({self.key, *shared.hashes.get(self.target.model, ())})
            for _, stored_finding in self._store.findings(key)
            if not shared.history.is_superseded(stored_finding.finding.id)
        ]
        self.model_state = ModelState(sha256, reached=self._store.reached(self.key))
        positions = self._store.positions(self.key, str(shared.shard))
        least = min((position.debt for position in positions.values()), default=0.0)
        self.sources = [
            InputSource(name, make, positions.get(name, Position(debt=least)))
            for name, make in self._makers(model_plan).items()
            if name in shared.only or not shared.only
        ]
        self.stage = "unreplayed" if model_plan.visit.engines or not sha256 else "failed"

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
            makers[CORPUS] = input_sources.CorpusMaker(shared.corpus, shared.shard)
        makers[MUTATION] = self._mutation
        night = len(shared.history.nights)
        return makers | input_sources.sweep_makers(model_plan, shared.shard, seed, night)

    def _mutation(self, number: int) -> Mutation:
        seed = self._shared.shard.seed(self._shared.run.seed, MUTATION, number)
        texts = [entry.text for entry in self._store.corpus(self.key)]
        parents = Random(seed).sample(texts, min(len(texts), _PARENTS))
        # Bugs keep company, so what has failed before is always among the parents.
        failed = (
            stored_finding.finding.text or ""
            for _, stored_finding in self._store.findings(self.key)
        )
        parents += sorted(text for text in failed if 0 < len(text) <= mutation.LONGEST_ENTRY)
        return Mutation(seed, tuple(parents))

    def _book_findings(self, task_result: TaskResult) -> list[Finding]:
        run, open, opened = self._shared.run.id, set(self.model_state.open_findings), []
        for update in task_result.updates:
            finding = update.stored_finding.finding
            if update.fresh:
                self._store.put_finding(run, self.key, update.stored_finding)
            self._store.sight(run, finding.id, update.state, update.count)
            if update.state != "failing":
                open.discard(finding.id)
            elif finding.id not in open:
                open.add(finding.id)
                opened += [] if self._shared.history.was_open(finding.id) else [finding]
        self.model_state = replace(self.model_state, open_findings=frozenset(open))
        return opened

    def _book_cached_diagnoses(self, task_result: TaskResult, cleared: Sequence[str]) -> None:
        known = self.model_state
        cached_diagnoses = {pair[0].key: pair for pair in known.cached_diagnoses}
        for key in (*cleared, *task_result.unlearned):
            cached_diagnoses.pop(key, None)
            self._store.drop_cached(self.key, key)
        refuted = {cached.key: cached for cached in (*known.refuted, *task_result.refuted)}
        for cached, answer in task_result.learned:
            if cached.key not in refuted and cached.key not in cached_diagnoses:
                cached_diagnoses[cached.key] = cached, answer
                self._store.put_cached(self.key, cached)
        limits = dict(known.limits)
        for name, found in task_result.limits.items():
            limits[name] = limits.get(name, Limits()).joined(found)
        self.model_state = replace(
            known,
            cached_diagnoses=tuple(cached_diagnoses.values()),
            refuted=tuple(refuted.values()),
            limits=limits,
        )

    def _book_exercised(self, task_result: TaskResult) -> float:
        """Return the worth of what is new."""
        before = self.model_state.reached
        # Another worker may have got there while this one was out.
        seen = mutation.seen_in(before)
        entries = [e for e in task_result.entries if not all(holds(seen, f) for f in e.features)]
        self._store.put_corpus(self.key, entries)
        if entries and self._store.corpus_size(self.key) > mutation.MOST_ENTRIES:
            room = mutation.MOST_ENTRIES * 9 // 10
            kept = mutation.trimmed(self._store.corpus(self.key), room)
            self._store.put_corpus(self.key, kept, only=True)
        if (reached := before | task_result.reached) != before:
            self._store.put_reached(self.key, reached)
            self.model_state = replace(self.model_state, reached=reached)
        return reached.worth - before.worth

    def _book_visit(self, pending: PendingTask, task_result: TaskResult) -> None:
        assert self.visit
        self.gaps += task_result.gaps
        self.absent |= task_result.absent
        self.cases += Counter({pending.label: task_result.cases})
        for name, counts in task_result.counts.items():
            self.counts.setdefault(name, Counter()).update(counts)
        for name, unanswered in task_result.unanswered.items():
            self.unanswered.setdefault(name, Unanswered()).add(unanswered)
        if task_result.model_plan:  # which engines take generated tokenizers shows only bit by bit
            engines = {
                e.name: e for e in (*self.visit.engines, *task_result.model_plan.visit.engines)
            }
            self.visit = replace(self.visit, engines=tuple(engines.values()))
        coverage = self.model_state.reached.fill(self.visit.model.coverage or Coverage())
        model = replace(
            self.visit.model, coverage=replace(coverage, cases_by_source={**self.cases})
        )
        rows = (
            added(one, self.counts.get(one.name, Counter()), self._accepted(one.name))
            for one in self.visit.engines
        )
        self._store.put_visit(self._shared.run.id, self.key, ModelRun(model, tuple(rows)))

    def _accepted(self, engine: str) -> Iterable[str]:
        return self.unanswered.get(engine, Unanswered()).accepted


def _urgency(source: InputSource) -> tuple[bool, bool, float]:
    return not source.has_unanswered, source.name != QUICK or source.wrapped, source.debt


def _is_incomplete(unanswered: dict[str, Unanswered]) -> bool:
    return any(one.why_incomplete(name) for name, one in unanswered.items())
