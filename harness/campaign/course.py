"""The driver's side of one model: what to do next on it, and the booking of what came back."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Literal

from tokspec.campaign import mutation, sources
from tokspec.campaign.history import History
from tokspec.campaign.kept import GENERATED, Filed, Position, Run, Step, Visit
from tokspec.campaign.reached import holds
from tokspec.campaign.reporting import added
from tokspec.campaign.sources import CORPUS, MUTATION, QUICK, Maker, Shard, Source
from tokspec.campaign.store import Store
from tokspec.campaign.tasks import (
    Generation,
    Harvest,
    Knowledge,
    Mutation,
    Opening,
    Replay,
    Survey,
    Target,
    Witnessed,
    Work,
)
from tokspec.impl.definition import Format
from tokspec.jobs import Given
from tokspec.properties.limits import Limits
from tokspec.properties.sweeps import Unit
from tokspec.properties.unanswered import Unanswered
from tokspec.reports.records import Coverage, Finding

Stage = Literal["unopened", "opening", "unreplayed", "replaying", "ready", "failed"]

_PARENTS = 200
_MOST_REPEATED = 5
_WORTH_OF_A_FINDING = 20_000


@dataclass(frozen=True)
class Setting:
    """What all the models of a run share."""

    store: Store
    run: Run
    history: History
    hashes: dict[str, set[str]]
    """For each MODEL argument, the files that it has named on earlier nights."""
    corpus: Callable[[], Iterable[Given]] | None = None
    only: Collection[str] = ()
    formats: set[Format] = field(default_factory=set)
    """Those of tonight's models, in which tokenizers are generated."""

    @property
    def shard(self) -> Shard:
        return Shard(self.run.shard, self.run.shards)


@dataclass
class Ticket:
    """A task that is out."""

    work: Work
    source: Source | None = None
    step: Step = Step(0)  # noqa: RUF009 (it is frozen)
    deposit: float = 0.0
    suspects: list[Witnessed] = field(default_factory=list)
    stalled: bool = False
    spare: bool = False
    """It only gets a worker ready, and nothing of it is kept."""

    @property
    def label(self) -> str:
        if isinstance(self.work, Unit | Given):
            return self.work.sweep
        return self.source.name if self.source else type(self.work).__name__.lower()


class Course:
    def __init__(self, target: Target, setting: Setting) -> None:
        self.target, self._setting, self._store = target, setting, setting.store
        self.stage: Stage = "unopened"
        self.key = ""
        """The model's SHA-256, once it is known."""
        self.visit: Visit | None = None
        self.knowledge = Knowledge()
        self.sources: list[Source] = []
        self.cases: Counter[str] = Counter()
        self.counts: dict[str, Counter[str]] = {}
        self.unanswered: dict[str, Unanswered] = {}
        self._unanswered_steps: list[tuple[Source, Step]] = []
        self.gaps: list[str] = []
        self.absent: dict[str, str] = {}
        self.stored: list[Filed] = []
        self._setbacks = 0
        self.has_begun = False
        self.promise, self.debt, self.opening_seconds = Position().promise, 0.0, 0.0

    @property
    def name(self) -> str:
        return self.visit.model.name if self.visit else self.target.model

    @property
    def has_work(self) -> bool:
        if self.target.model == GENERATED and not self._setting.formats:
            return False
        if self.stage == "ready":
            return any(source.has_work for source in self.sources)
        return self.stage in ("unopened", "unreplayed")

    @property
    def is_behind(self) -> bool:
        """Whether the quick pass is unfinished."""
        return any(one.name == QUICK and one.has_work and not one.wrapped for one in self.sources)

    def take(self, seconds: float) -> Ticket | None:
        """Return the next task: the opening, the replay, the quick pass, then whatever is due."""
        if self.stage == "unopened":
            self.stage = "opening"
            return Ticket(Opening())
        if self.stage == "unreplayed":
            self.stage = "replaying"
            return Ticket(Replay(tuple(self.stored), tuple(self._store.lessons(self.key))))
        for source in sorted(self.sources, key=_urgency):
            if taken := source.take():
                self.has_begun = True
                # Charged in advance, or every idle worker would turn to the same source.
                source.debt += (deposit := seconds / source.weight)
                return Ticket(taken[1], source, taken[0], deposit)
        return None

    def give_back(self, ticket: Ticket) -> bool:
        """Have a lost task done again; say False if it has been lost too often."""
        if ticket.source:
            ticket.source.debt -= ticket.deposit
            return ticket.source.retry(ticket.step)
        self._setbacks += 1
        again: Stage = "unopened" if self.stage == "opening" else "unreplayed"
        self.stage = again if self._setbacks < sources.MOST_TRIES else "failed"
        return self.stage != "failed"

    def book(self, ticket: Ticket, harvest: Harvest, seconds: float) -> list[Finding]:
        """Write a harvest into the store's open transaction; return the findings that opened."""
        if harvest.survey and self.stage == "opening":
            self._open(harvest.survey)
            self.opening_seconds = seconds
        opened = self._book_findings(harvest)
        ticket.stalled = harvest.stalled
        if not harvest.final:
            for pair in harvest.learned:
                ticket.suspects.append(pair)
                self._store.put_lesson(self.key, pair[0])
            return opened
        self._book_lessons(harvest, [lesson.key for lesson, _ in ticket.suspects])
        novelty = self._book_reach(harvest) + _WORTH_OF_A_FINDING * len(opened)
        self._book_visit(ticket, harvest)
        if isinstance(ticket.work, Replay):
            self.stage = "ready"
        if source := ticket.source:
            source.debt += seconds / source.weight - ticket.deposit
            source.promise = sources.promise_after(source.promise, novelty, seconds)
            self.promise = sources.promise_after(self.promise, novelty, seconds / 4)
            source.settle(ticket.step, harvest.resume_at)
            self._put_position(source)
            if _is_incomplete(harvest.unanswered):
                self._unanswered_steps.append((source, ticket.step))
        return opened

    def finish(self) -> None:
        """Have the next run start with what was left unanswered, or it could pass by chance."""
        if _is_incomplete(self.unanswered):
            for source, step in self._unanswered_steps[:_MOST_REPEATED]:
                source.repeat_next_run(step)
                self._put_position(source)

    def _put_position(self, source: Source) -> None:
        self._store.put_position(self.key, str(self._setting.shard), source.name, source.position)

    def _open(self, survey: Survey) -> None:
        setting, self.visit = self._setting, survey.visit
        sha256 = survey.visit.model.sha256
        self.key = sha256 or GENERATED
        self.stored = [
            filed
            for key in sorted({self.key, *setting.hashes.get(self.target.model, ())})
            for _, filed in self._store.findings(key)
            if not setting.history.is_superseded(filed.finding.id)
        ]
        self.knowledge = Knowledge(sha256, reached=self._store.reached(self.key))
        positions = self._store.positions(self.key, str(setting.shard))
        least = min((position.debt for position in positions.values()), default=0.0)
        self.sources = [
            Source(name, make, positions.get(name, Position(debt=least)))
            for name, make in self._makers(survey).items()
            if name in setting.only or not setting.only
        ]
        self.stage = "unreplayed" if survey.visit.engines or not sha256 else "failed"

    def _makers(self, survey: Survey) -> dict[str, Maker]:
        setting, seed = self._setting, self._setting.run.seed
        if self.key == GENERATED:
            return {
                GENERATED: lambda number: Generation(
                    setting.shard.seed(seed, GENERATED, number), tuple(sorted(setting.formats))
                )
            }
        makers: dict[str, Maker] = {}
        if setting.corpus:
            makers[CORPUS] = sources.CorpusMaker(setting.corpus, setting.shard)
        makers[MUTATION] = self._mutation
        night = len(setting.history.nights)
        return makers | sources.sweep_makers(survey, setting.shard, seed, night)

    def _mutation(self, number: int) -> Mutation:
        seed = self._setting.shard.seed(self._setting.run.seed, MUTATION, number)
        texts = [entry.text for entry in self._store.corpus(self.key)]
        parents = Random(seed).sample(texts, min(len(texts), _PARENTS))
        # Bugs keep company, so what has failed before is always among the parents.
        failed = (filed.finding.text or "" for _, filed in self._store.findings(self.key))
        parents += sorted(text for text in failed if 0 < len(text) <= mutation.LONGEST_ENTRY)
        return Mutation(seed, tuple(parents))

    def _book_findings(self, harvest: Harvest) -> list[Finding]:
        run, open, opened = self._setting.run.id, set(self.knowledge.open_findings), []
        for sighting in harvest.sightings:
            finding = sighting.filed.finding
            if sighting.fresh:
                self._store.put_finding(run, self.key, sighting.filed)
            self._store.sight(run, finding.id, sighting.state, sighting.count)
            if sighting.state != "failing":
                open.discard(finding.id)
            elif finding.id not in open:
                open.add(finding.id)
                opened += [] if self._setting.history.was_open(finding.id) else [finding]
        self.knowledge = replace(self.knowledge, open_findings=frozenset(open))
        return opened

    def _book_lessons(self, harvest: Harvest, cleared: Sequence[str]) -> None:
        known = self.knowledge
        lessons = {pair[0].key: pair for pair in known.lessons}
        for key in (*cleared, *harvest.unlearned):
            lessons.pop(key, None)
            self._store.drop_lesson(self.key, key)
        refuted = {lesson.key: lesson for lesson in (*known.refuted, *harvest.refuted)}
        for lesson, answer in harvest.learned:
            if lesson.key not in refuted and lesson.key not in lessons:
                lessons[lesson.key] = lesson, answer
                self._store.put_lesson(self.key, lesson)
        limits = dict(known.limits)
        for name, found in harvest.limits.items():
            limits[name] = limits.get(name, Limits()).joined(found)
        self.knowledge = replace(
            known, lessons=tuple(lessons.values()), refuted=tuple(refuted.values()), limits=limits
        )

    def _book_reach(self, harvest: Harvest) -> float:
        """Return the worth of what is new."""
        before = self.knowledge.reached
        # Another worker may have got there while this one was out.
        seen = mutation.seen_in(before)
        entries = [e for e in harvest.entries if not all(holds(seen, f) for f in e.features)]
        self._store.put_corpus(self.key, entries)
        if entries and self._store.corpus_size(self.key) > mutation.MOST_ENTRIES:
            room = mutation.MOST_ENTRIES * 9 // 10
            kept = mutation.trimmed(self._store.corpus(self.key), room)
            self._store.put_corpus(self.key, kept, only=True)
        if (reached := before | harvest.reached) != before:
            self._store.put_reached(self.key, reached)
            self.knowledge = replace(self.knowledge, reached=reached)
        return reached.worth - before.worth

    def _book_visit(self, ticket: Ticket, harvest: Harvest) -> None:
        assert self.visit
        self.gaps += harvest.gaps
        self.absent |= harvest.absent
        self.cases += Counter({ticket.label: harvest.cases})
        for name, counts in harvest.counts.items():
            self.counts.setdefault(name, Counter()).update(counts)
        for name, unanswered in harvest.unanswered.items():
            self.unanswered.setdefault(name, Unanswered()).add(unanswered)
        if harvest.survey:  # which engines take generated tokenizers shows only bit by bit
            engines = {e.name: e for e in (*self.visit.engines, *harvest.survey.visit.engines)}
            self.visit = replace(self.visit, engines=tuple(engines.values()))
        coverage = self.knowledge.reached.fill(self.visit.model.coverage or Coverage())
        model = replace(
            self.visit.model, coverage=replace(coverage, cases_by_source={**self.cases})
        )
        rows = (
            added(one, self.counts.get(one.name, Counter()), self._accepted(one.name))
            for one in self.visit.engines
        )
        self._store.put_visit(self._setting.run.id, self.key, Visit(model, tuple(rows)))

    def _accepted(self, engine: str) -> Iterable[str]:
        return self.unanswered.get(engine, Unanswered()).accepted


def _urgency(source: Source) -> tuple[bool, bool, float]:
    return not source.has_unanswered, source.name != QUICK or source.wrapped, source.debt


def _is_incomplete(unanswered: dict[str, Unanswered]) -> bool:
    return any(one.why_incomplete(name) for name, one in unanswered.items())
