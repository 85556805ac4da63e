"""Keep workers busy for a time, and commit what each brings back as it arrives.

The driver loads no model and starts no engine. A worker holds one model for a turn, so memory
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

from tokspec.campaign import model_bundle, reporting, unchecked
from tokspec.campaign.history import History
from tokspec.campaign.input_sources import Shard
from tokspec.campaign.model_schedule import ModelSchedule, PendingTask, SharedState, next_turn
from tokspec.campaign.records import GENERATED, Run
from tokspec.campaign.store import Store
from tokspec.campaign.tasks import GRACE_SECONDS, CampaignTask, OpenModel, TaskResult
from tokspec.impl.definition import Format
from tokspec.impl.errors import TokspecError, UsageError
from tokspec.reports.records import Finding, Result
from tokspec.runner.job import FixedInputs, Job
from tokspec.runner.pool import Pool, Worker
from tokspec.runner.result_builder import version
from tokspec.runner.tasks import OutOfTime, TaskLost

_LONGEST_TASK_SECONDS = 10.0
_TASK_LIMIT_SECONDS = 1800.0
_GENERATED_FORMATS = (
    "tokenizer.json",
    "tokenizer.json 2.0",
    "SentencePiece",
    "tekken.json",
    "GGUF",
)


@dataclass(frozen=True)
class CampaignPlan:
    """What one run of `fuzz` is to do."""

    targets: Sequence[Job]
    seconds: float
    seed: int | None = None
    """By default the store's last, with which its unfinished units are the same units."""
    shard: Shard = Shard()  # noqa: RUF009 (it is frozen)
    corpus: Callable[[bool], Iterable[FixedInputs]] | None = None
    """Gives its units, with chats or without."""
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

    def warn(self, sentence: str) -> None:
        """Something went wrong, and the run goes on."""


@dataclass
class _Assignment:
    """What one worker is doing."""

    schedule: ModelSchedule | None = None
    turn_end: float = 0.0
    pending: PendingTask | None = None
    since: float = 0.0


class Driver:
    """Gives tasks to the workers until the time is up, and records their results."""

    def __init__(self, store: Store, pool: Pool, plan: CampaignPlan, listener: Listener) -> None:
        self._store, self._pool, self._plan, self._listener = store, pool, plan, listener
        self._began = plan.began
        self._end = self._began + plan.seconds
        self._last_start = self._end - min(plan.seconds / 20, 10)
        hashes = store.hashes()
        # A name that has never worked is a typo. One that has may be an outage, and can wait.
        for job in plan.targets:
            if job.model not in (GENERATED, *hashes):
                model_bundle.find(job.model)
        # The run is stored with its first result, so a mistyped command leaves no trace.
        self._run, history = self._new_run(), History(store)
        self._shared = SharedState(
            store=store,
            run=self._run,
            history=history,
            hashes=hashes,
            corpus=plan.corpus,
            only=plan.only,
        )
        self._schedules = [ModelSchedule(job, self._shared) for job in self._in_order(plan.targets)]
        self._assignments: dict[Worker, _Assignment] = {}
        self._events: SimpleQueue[tuple[_Assignment, TaskResult | BaseException]] = SimpleQueue()
        self._gaps, self._why_incomplete = list(plan.gaps), list[str]()

    def _new_run(self) -> Run:
        runs, seed, shard = self._store.runs(), self._plan.seed, self._plan.shard
        if seed is None:
            seed = runs[-1].seed if runs else SystemRandom().getrandbits(31)
        started = datetime.now(UTC).isoformat(timespec="microseconds")
        return Run(
            id=uuid4().hex,
            started=started,
            seed=seed,
            tokspec=version(),
            shard=shard.index,
            shards=shard.count,
        )

    def _in_order(self, targets: Sequence[Job]) -> list[Job]:
        """Put first the models that have waited longest, in case the night is too short for all."""
        last = {
            model_run.model.argument: run.started
            for run in self._store.runs()[-50:]
            for model_run in self._store.model_runs(run.id).values()
            if any(engine.agreed + engine.diverged for engine in model_run.engines)
        }
        return sorted(targets, key=lambda one: (one.model == GENERATED, last.get(one.model, "")))

    def run(self) -> Result:
        """Run to the end of the budget. Ctrl-C gives what has been found, marked partial."""
        finished = False
        try:
            while self._step():
                cases = sum(schedule.cases.total() for schedule in self._schedules)
                self._listener.progress(cases, monotonic() - self._began)
            finished = True
        except KeyboardInterrupt:
            pass
        for assignment in self._assignments.values():
            self._cut_short(assignment)
        with self._store.transaction():
            gaps, reasons = unchecked.of(self._schedules, had_workers=bool(self._assignments))
            for schedule in self._schedules:
                schedule.finish()
            stale = unchecked.stale(self._schedules, self._shared)
            gaps += unchecked.on_stale(stale, self._shared)
            self._run = replace(
                self._run,
                seconds=monotonic() - self._began,
                finished=finished,
                gaps=(*self._gaps, *gaps),
                doubts=(*self._why_incomplete, *reasons),
            )
            self._store.put_run(self._run)
        with self._store.transaction(write=False):
            return reporting.result(self._store, without=stale, one_shard=True)

    def _step(self) -> bool:
        workers = self._pool.workers()
        for worker in workers:
            assignment = self._assignments.setdefault(worker, _Assignment())
            if assignment.pending is None:
                self._dispatch(worker, assignment, len(workers))
        if any(assignment.pending for assignment in self._assignments.values()):
            # Workers stop themselves. This is for one that is cut off from us.
            if monotonic() > self._end + 2 * GRACE_SECONDS + 2:
                return False
        elif not any(map(self._is_due, self._schedules)):
            return False
        try:
            assignment, event = self._events.get(timeout=0.25)
        except Empty:
            return True
        if isinstance(event, TaskResult):
            self._record(assignment, event)
        else:
            self._fail(assignment, event)
        return True

    def _overtime(self, schedule: ModelSchedule) -> float:
        """A run that compares nothing is of no use, so a model gets longer to start."""
        return 0 if schedule.cases or schedule.job.model == GENERATED else GRACE_SECONDS

    def _is_due(self, schedule: ModelSchedule) -> bool:
        return schedule.has_work and monotonic() < self._last_start + self._overtime(schedule)

    def _dispatch(self, worker: Worker, assignment: _Assignment, workers: int) -> None:
        now, pending = monotonic(), None
        seconds = min(max(self._plan.seconds / 30, 1), _LONGEST_TASK_SECONDS)
        seconds = min(seconds, max(self._last_start - now, 0))
        while not pending and (schedule := self._schedule_for(assignment, workers)):
            assignment.schedule, pending = schedule, schedule.take()
        if not pending:
            # Load the model while another worker replays its findings.
            coming = (c for c in self._schedules if c.stage in ("opening", "replaying"))
            if (
                assignment.schedule
                or now > self._last_start
                or not (schedule := next(coming, None))
            ):
                return
            assignment.schedule, pending = schedule, PendingTask(OpenModel(), spare=True)
        assert schedule
        assignment.pending, assignment.since = pending, now
        limit = min(
            self._end - now + (0 if pending.spare else self._overtime(schedule)),
            _TASK_LIMIT_SECONDS,
        )
        task = CampaignTask(
            schedule.job,
            pending.work,
            schedule.recorder.state,
            done=pending.step.done,
            seconds=seconds,
            limit_seconds=limit,
        )
        threading.Thread(
            target=self._forward_results, args=(worker, assignment, task), daemon=True
        ).start()

    def _forward_results(self, worker: Worker, assignment: _Assignment, task: CampaignTask) -> None:
        try:
            for result in worker.run(task):
                self._events.put((assignment, result))
        except BaseException as error:
            self._events.put((assignment, error))

    def _schedule_for(self, assignment: _Assignment, workers: int) -> ModelSchedule | None:
        """Keep a worker on its model for a turn, then move it on."""
        now, own = monotonic(), assignment.schedule
        if own and self._is_due(own) and (now < assignment.turn_end or not own.has_begun):
            return own
        if not (due := [*filter(self._is_due, self._schedules)]):
            return None
        share = self._plan.seconds * workers / len(self._schedules)
        schedule, seconds = next_turn(due, own, seconds_left=self._last_start - now, share=share)
        assignment.turn_end = now + seconds
        return schedule

    def _record(self, assignment: _Assignment, result: TaskResult) -> None:
        schedule, pending, now = assignment.schedule, assignment.pending, monotonic()
        assert schedule and pending
        opened: list[Finding] = []
        if not pending.spare and not self._is_duplicate(schedule, pending, result):
            with self._store.transaction():
                opened = schedule.record(pending, result, now - assignment.since)
                self._store.put_run(replace(self._run, seconds=now - self._began))
        if result.final:
            assignment.pending = None
        if isinstance(pending.work, OpenModel) and schedule.model_run and not pending.spare:
            self._on_model_opened(schedule)
        for finding in opened:
            self._listener.found(finding)

    def _is_duplicate(
        self, schedule: ModelSchedule, pending: PendingTask, result: TaskResult
    ) -> bool:
        if not isinstance(pending.work, OpenModel) or not result.model_plan:
            return False
        key = result.model_plan.model_run.model.identity
        if first := next((other for other in self._schedules if key and other.key == key), None):
            self._schedules.remove(schedule)
            schedule.stage = "failed"
            self._gaps.append(f"{schedule.name}, which is the same file as {first.job.model}.")
        return first is not None

    def _on_model_opened(self, schedule: ModelSchedule) -> None:
        assert schedule.model_run
        readers = {one.spec for one in schedule.model_run.engines if one.reads == "native"}
        format = schedule.model_run.model.format
        for job in self._plan.targets if format in _GENERATED_FORMATS else ():
            takers = readers if job.default_oracles else {*map(str, (*job.subjects, *job.oracles))}
            if job.model == GENERATED and readers & takers:
                self._shared.formats.add(cast(Format, format))
        for spec, reason in schedule.absent.items():
            if spec in map(str, schedule.job.subjects):
                self._listener.warn(f"{schedule.name}: {reason}")
        self._require_something(schedule, " ".join([*schedule.absent.values(), *schedule.gaps]))

    def _require_something(self, schedule: ModelSchedule, reason: str) -> None:
        """A run that can check nothing is a mistake in the command, and is refused as one."""
        models = [one for one in self._schedules if one.job.model != GENERATED]
        if all(one.stage == "failed" for one in models):
            raise UsageError(reason or f"no oracle can check {schedule.name}; name a --subject")

    def _fail(self, assignment: _Assignment, error: BaseException) -> None:
        schedule, pending = assignment.schedule, assignment.pending
        assert schedule and pending
        if isinstance(error, UsageError) or not isinstance(error, TokspecError | OSError):
            raise error
        if isinstance(error, OutOfTime) and monotonic() >= self._last_start:
            self._cut_short(assignment)
            return
        assignment.pending = None
        if pending.spare:
            return
        if isinstance(error, TaskLost | OSError):
            sentence = f"{schedule.name}: a task ({pending.label}) was lost, as {error}"
            if schedule.retry(pending):
                self._listener.warn(f"{sentence}; it will be done again")
                return
        else:
            schedule.stage = "failed"
            sentence = str(error) if schedule.name in str(error) else f"{schedule.name}: {error}"
        if not schedule.model_run:
            self._require_something(schedule, sentence)
        self._listener.warn(sentence)
        self._why_incomplete.append(f"{sentence}.")

    def _cut_short(self, assignment: _Assignment) -> None:
        if assignment.schedule and assignment.pending:
            self._why_incomplete += unchecked.of_task(assignment.schedule, assignment.pending)
        assignment.pending = None
