"""Keep workers busy for a time, and commit what each brings back as it arrives.

The driver loads no model and starts no engine. A worker holds one model for a *shift*, so memory
is set by the largest model, and not by their number or by the length of the night.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from queue import Empty, SimpleQueue
from random import SystemRandom
from time import monotonic
from typing import cast
from uuid import uuid4

from tokspec.campaign import parcels, reporting, shortfalls
from tokspec.campaign.clerk import GRACE_SECONDS, Pool, Worker
from tokspec.campaign.course import Course, Setting, Ticket
from tokspec.campaign.history import History
from tokspec.campaign.kept import GENERATED, Run
from tokspec.campaign.sources import Shard
from tokspec.campaign.store import Store
from tokspec.campaign.tasks import Harvest, Lost, Opening, OutOfTime, Target, Task
from tokspec.impl.definition import Format
from tokspec.impl.errors import TokspecError, UsageError
from tokspec.jobs import Given
from tokspec.ledger import version
from tokspec.reports.records import Finding, Result

_LONGEST_SHIFT_SECONDS = 120.0
_LONGEST_TASK_SECONDS = 10.0
_TASK_LIMIT_SECONDS = 1800.0
_GENERATED_WEIGHT = 0.3
_HEAD_START = 4
_GENERATED_FORMATS = (
    "tokenizer.json",
    "tokenizer.json 2.0",
    "SentencePiece",
    "tekken.json",
    "GGUF",
)


@dataclass(frozen=True)
class Plan:
    targets: Sequence[Target]
    seconds: float
    seed: int | None = None
    """By default the store's last, with which its unfinished units are the same units."""
    shard: Shard = Shard()  # noqa: RUF009 (it is frozen)
    corpus: Callable[[], Iterable[Given]] | None = None
    only: Collection[str] = ()
    """If given, the names of the only sources to draw on. The run ends when they do."""
    gaps: Sequence[str] = ()
    began: float = field(default_factory=monotonic)


class Listener:
    """Is told how a run is going. This one ignores it all."""

    def found(self, finding: Finding) -> None:
        """A finding that was not open is now safely in the store."""

    def progress(self, cases: int, seconds: float) -> None:
        """So much has been done."""

    def trouble(self, sentence: str) -> None:
        """Something went wrong, and the run goes on."""


@dataclass
class _Post:
    """What one worker is doing."""

    course: Course | None = None
    shift_end: float = 0.0
    ticket: Ticket | None = None
    since: float = 0.0


class Driver:
    def __init__(self, store: Store, pool: Pool, plan: Plan, listener: Listener) -> None:
        self._store, self._pool, self._plan, self._listener = store, pool, plan, listener
        self._began = plan.began
        self._end = self._began + plan.seconds
        self._last_call = self._end - min(plan.seconds / 20, 10)
        hashes = store.hashes()
        # A name that has never worked is a slip. One that has may be an outage, and can wait.
        for target in plan.targets:
            if target.model not in (GENERATED, *hashes):
                parcels.find(target.model)
        # The run is stored with its first harvest, so a mistyped command leaves no trace.
        self._run, history = self._new_run(), History(store)
        self._setting = Setting(store, self._run, history, hashes, plan.corpus, plan.only)
        self._courses = [Course(target, self._setting) for target in self._in_order(plan.targets)]
        self._posts: dict[Worker, _Post] = {}
        self._events: SimpleQueue[tuple[_Post, Harvest | BaseException]] = SimpleQueue()
        self._gaps, self._doubts = list(plan.gaps), list[str]()

    def _new_run(self) -> Run:
        runs, seed, shard = self._store.runs(), self._plan.seed, self._plan.shard
        if seed is None:
            seed = runs[-1].seed if runs else SystemRandom().getrandbits(31)
        started = datetime.now(UTC).isoformat(timespec="microseconds")
        return Run(uuid4().hex, started, seed, version(), shard.index, shard.count)

    def _in_order(self, targets: Sequence[Target]) -> list[Target]:
        """Put first the models that have waited longest, in case the night is too short for all."""
        last = {
            visit.model.argument: run.started
            for run in self._store.runs()[-50:]
            for visit in self._store.visits(run.id).values()
            if any(engine.agreed + engine.diverged for engine in visit.engines)
        }
        return sorted(targets, key=lambda one: (one.model == GENERATED, last.get(one.model, "")))

    def run(self) -> Result:
        """Run to the end of the budget. Ctrl-C gives what has been found, marked partial."""
        finished = False
        try:
            while self._step():
                cases = sum(course.cases.total() for course in self._courses)
                self._listener.progress(cases, monotonic() - self._began)
            finished = True
        except KeyboardInterrupt:
            pass
        for post in self._posts.values():
            self._cut_short(post)
        with self._store.transaction():
            gaps, doubts = shortfalls.of(self._courses, had_workers=bool(self._posts))
            for course in self._courses:
                course.finish()
            stale = shortfalls.stale(self._courses, self._setting)
            gaps += shortfalls.on_stale(stale, self._setting)
            self._run = replace(
                self._run,
                seconds=monotonic() - self._began,
                finished=finished,
                gaps=(*self._gaps, *gaps),
                doubts=(*self._doubts, *doubts),
            )
            self._store.put_run(self._run)
        with self._store.transaction(write=False):
            return reporting.result(self._store, without=stale, one_shard=True)

    def _step(self) -> bool:
        workers = self._pool.workers()
        for worker in workers:
            post = self._posts.setdefault(worker, _Post())
            if post.ticket is None:
                self._dispatch(worker, post, len(workers))
        if any(post.ticket for post in self._posts.values()):
            # Workers stop themselves. This is for one that is cut off from us.
            if monotonic() > self._end + 2 * GRACE_SECONDS + 2:
                return False
        elif not any(map(self._is_due, self._courses)):
            return False
        try:
            post, event = self._events.get(timeout=0.25)
        except Empty:
            return True
        if isinstance(event, Harvest):
            self._book(post, event)
        else:
            self._fail(post, event)
        return True

    def _overtime(self, course: Course) -> float:
        """A run that compares nothing is of no use, so a model gets longer to start."""
        return 0 if course.cases or course.target.model == GENERATED else GRACE_SECONDS

    def _is_due(self, course: Course) -> bool:
        return course.has_work and monotonic() < self._last_call + self._overtime(course)

    def _dispatch(self, worker: Worker, post: _Post, workers: int) -> None:
        now, ticket = monotonic(), None
        seconds = min(max(self._plan.seconds / 30, 1), _LONGEST_TASK_SECONDS)
        seconds = min(seconds, max(self._last_call - now, 0))
        while not ticket and (course := self._course_for(post, workers)):
            post.course, ticket = course, course.take(seconds)
        if not ticket:
            # Load the model while another worker replays its findings.
            coming = (c for c in self._courses if c.stage in ("opening", "replaying"))
            if post.course or now > self._last_call or not (course := next(coming, None)):
                return
            post.course, ticket = course, Ticket(Opening(), spare=True)
        assert course
        post.ticket, post.since = ticket, now
        limit = min(
            self._end - now + (0 if ticket.spare else self._overtime(course)), _TASK_LIMIT_SECONDS
        )
        task = Task(course.target, ticket.work, course.knowledge, ticket.step.done, seconds, limit)
        threading.Thread(target=self._attend, args=(worker, post, task), daemon=True).start()

    def _attend(self, worker: Worker, post: _Post, task: Task) -> None:
        try:
            for harvest in worker.run(task):
                self._events.put((post, harvest))
        except BaseException as error:
            self._events.put((post, error))

    def _course_for(self, post: _Post, workers: int) -> Course | None:
        """Keep a worker on its model for a shift; then move it to the one that is owed most."""
        now, own = monotonic(), post.course
        if own and self._is_due(own) and (now < post.shift_end or not own.has_begun):
            return own
        if not (courses := [course for course in self._courses if self._is_due(course)]):
            return None
        fair = self._plan.seconds * workers / len(self._courses)
        shift = min(fair / 2, _LONGEST_SHIFT_SECONDS)

        def owed(course: Course) -> float:
            if course.stage == "unopened":
                return -_TASK_LIMIT_SECONDS
            # Moving costs the time that it takes to load the other model.
            worthwhile = course is own or self._last_call - now > 2 * course.opening_seconds
            moving = 0 if course is own else course.opening_seconds
            debt = course.debt / (_HEAD_START if course.is_behind else 1)
            return debt + moving / _weight(course) if worthwhile else float("inf")

        course = min(courses, key=owed)
        if course.target.model == GENERATED:
            shift *= _GENERATED_WEIGHT
        elif course is not own and course.stage != "unopened":
            shift = max(shift, min(8 * course.opening_seconds, fair))
        course.debt += shift / _weight(course)
        post.shift_end = now + shift
        return course

    def _book(self, post: _Post, harvest: Harvest) -> None:
        course, ticket, now = post.course, post.ticket, monotonic()
        assert course and ticket
        opened: list[Finding] = []
        if not ticket.spare and not self._is_duplicate(course, ticket, harvest):
            with self._store.transaction():
                opened = course.book(ticket, harvest, now - post.since)
                self._store.put_run(replace(self._run, seconds=now - self._began))
        if harvest.final:
            post.ticket = None
        if isinstance(ticket.work, Opening) and course.visit and not ticket.spare:
            self._welcome(course)
        for finding in opened:
            self._listener.found(finding)

    def _is_duplicate(self, course: Course, ticket: Ticket, harvest: Harvest) -> bool:
        if not isinstance(ticket.work, Opening) or not harvest.survey:
            return False
        key = harvest.survey.visit.model.sha256
        if first := next((other for other in self._courses if key and other.key == key), None):
            self._courses.remove(course)
            course.stage = "failed"
            self._gaps.append(f"{course.name}, which is the same file as {first.target.model}.")
        return first is not None

    def _welcome(self, course: Course) -> None:
        assert course.visit
        readers = {one.spec for one in course.visit.engines if one.reads == "native"}
        format = course.visit.model.format
        for target in self._plan.targets if format in _GENERATED_FORMATS else ():
            takers = readers if target.default_oracles else {*target.subjects, *target.oracles}
            if target.model == GENERATED and readers & takers:
                self._setting.formats.add(cast(Format, format))
        for spec, reason in course.absent.items():
            if spec in course.target.subjects:
                self._listener.trouble(f"{course.name}: {reason}")
        self._require_something(course, " ".join([*course.absent.values(), *course.gaps]))

    def _require_something(self, course: Course, reason: str) -> None:
        """A run that can check nothing is a mistake in the command, and is refused as one."""
        models = [one for one in self._courses if one.target.model != GENERATED]
        if all(one.stage == "failed" for one in models):
            raise UsageError(reason or f"no oracle can check {course.name}; name a --subject")

    def _fail(self, post: _Post, error: BaseException) -> None:
        course, ticket = post.course, post.ticket
        assert course and ticket
        if isinstance(error, UsageError) or not isinstance(error, TokspecError | OSError):
            raise error
        if isinstance(error, OutOfTime) and monotonic() >= self._last_call:
            self._cut_short(post)
            return
        post.ticket = None
        if ticket.spare:
            return
        if isinstance(error, Lost | OSError):
            sentence = f"{course.name}: a task ({ticket.label}) was lost, as {error}"
            if course.give_back(ticket):
                self._listener.trouble(f"{sentence}; it will be done again")
                return
        else:
            course.stage = "failed"
            sentence = str(error) if course.name in str(error) else f"{course.name}: {error}"
        if not course.visit:
            self._require_something(course, sentence)
        self._listener.trouble(sentence)
        self._doubts.append(f"{sentence}.")

    def _cut_short(self, post: _Post) -> None:
        if post.course and post.ticket:
            self._doubts += shortfalls.of_task(post.course, post.ticket)
        post.ticket = None


def _weight(course: Course) -> float:
    return (1 + course.promise) * (_GENERATED_WEIGHT if course.target.model == GENERATED else 1)
