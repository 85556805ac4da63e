"""One model and its engines, in a clerk's process, doing one task at a time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from threading import Timer
from time import monotonic

from tokspec.campaign import mutation
from tokspec.campaign.coverage_bits import CoverageBits, bits
from tokspec.campaign.schema import ModelRun
from tokspec.campaign.tasks import (
    ModelPlan,
    Mutation,
    OpenModel,
    Replay,
    Target,
    Task,
    TaskResult,
    Tell,
    Timing,
)
from tokspec.campaign.triage import Triage
from tokspec.impl.definition import Definition
from tokspec.impl.unicode import ucd
from tokspec.oracles.engine import EngineError, Role
from tokspec.oracles.registry import default_oracles
from tokspec.properties.coverage import Exercised
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, EVERY_MODE, Batch, spread
from tokspec.properties.model_context import ModelContext
from tokspec.properties.unanswered import Unanswered
from tokspec.runner.engines import EngineConfig, EngineSet, FixedInputs, Job, start_engine
from tokspec.runner.runner import Runner

_MUTANTS = 1000
_SAMPLED_FOR_THE_CORPUS = 20
_STALL_SECONDS = 5.0
_SLICE_SECONDS = 1.0
_FIRST_SLICE, _LARGEST_SLICE = 20_000, 2_000_000


class TaskRunner:
    def __init__(self, target: Target, definition: Definition, tell: Tell) -> None:
        """Start every engine that will start. One that does not is no reason to lose a night."""
        self.target, self.context, self._tell = target, ModelContext(definition), tell
        self.engine_set = EngineSet(self.context, {}, target.accept_declined)
        self._absent: dict[str, str] = {}
        self._left_out: list[str] = []
        try:
            self.seats = tuple(self._start_engines())
        except BaseException:
            self.close()
            raise
        self._triage = Triage(self.engine_set, self.seats, tell)
        self._slice_size, self._slice_was_full = _FIRST_SLICE, False

    def _start_engines(self) -> Iterator[EngineConfig]:
        target, definition, engines = self.target, self.context.definition, self.engine_set.engines
        defaults: list[str] = []
        if target.default_oracles:
            defaults, self._left_out = default_oracles(definition)
        wanted: list[tuple[str, Role]] = [(spec, "subject") for spec in target.subjects]
        wanted += [(spec, "oracle") for spec in (*target.oracles, *defaults)]
        for spec, role in dict.fromkeys(wanted):
            try:
                engine = start_engine(spec, role, definition, target.timeout_seconds)
            except EngineError as error:
                self._absent[spec] = str(error)
                continue
            name, version = engine.info.name, engine.info.version
            names = [name, f"{name} {version}".strip()]
            names += [f"{name} ({number})" for number in range(2, len(engines) + 3)]
            name = next(name for name in names if name not in engines)
            engines[name] = engine
            yield EngineConfig(spec, role, name)

    def close(self) -> None:
        self.engine_set.close()

    def visit(self) -> tuple[ModelRun, Sequence[str]]:
        """Describe the model and the engines, and say what they leave unchecked."""
        job = Job(self.target.model, self.seats, self.target.pattern)
        runner = Runner(job, self.engine_set)
        blank = runner.result("fuzz", {})
        return ModelRun(blank.models[0], blank.engines), runner.gaps()

    def run(self, task: Task) -> TaskResult:
        task_result, work = TaskResult(absent=self._absent), task.work
        if isinstance(work, OpenModel):
            visit, gaps = self.visit()
            quick, deep = (tuple(sweeps.plan(self.context, p, 0)) for p in ("quick", "deep"))
            task_result.model_plan, task_result.gaps = (
                ModelPlan(visit, quick, deep),
                [*self._left_out, *gaps],
            )
        elif isinstance(work, Replay):
            self._triage.replay(work, task_result)
        else:
            with self._triage.recording(task.model_state, task_result):
                if isinstance(work, Timing):
                    self._triage.measure_growth()
                else:
                    self._compare(task, task_result)
        return task_result

    def _batches(self, task: Task) -> tuple[str, Iterable[Batch]]:
        if isinstance(work := task.work, Mutation):
            texts = mutation.mutants(self.context, work.parents, work.seed, _MUTANTS)
            work = FixedInputs(
                "mutation", [Batch(texts[:300], EVERY_MODE), Batch(texts[300:], BOTH_WAYS)]
            )
        assert isinstance(work, FixedInputs | sweeps.Unit)
        return work.sweep, work.batches(self.context)

    def _compare(self, task: Task, task_result: TaskResult) -> None:
        until = monotonic() + task.seconds
        source, batches = self._batches(task)
        inputs: set[int] = set()
        exercised, texts, began = Exercised(), [], False
        for at, part in self._slices(batches, task.done):
            # Ending the task is what gets a finding into the store.
            if began and (monotonic() > until or self._triage.has_news):
                task_result.resume_at = at
                break
            with self._timed():
                first = self.engine_set.run(FixedInputs(source, [part]), self._triage.limits)
            began = True
            for comparison in self.engine_set.with_postponed(first, lambda: self._triage.limits):
                inputs.update(comparison.inputs)
                exercised.merge(comparison.exercised)
                for name, answers in comparison.engines.items():
                    task_result.counts.setdefault(name, Counter()).update(answers.counts)
                    task_result.unanswered.setdefault(name, Unanswered()).add(answers.unanswered)
                self._triage.take(comparison)
            sample = part.inputs if source == "mutation" else spread(part.inputs, 5)
            texts += [text for text in sample if isinstance(text, str)]
        task_result.cases, task_result.reached = len(inputs), self._reached(exercised)
        if texts and not self._triage.has_news:
            sample = texts if source == "mutation" else spread(texts, _SAMPLED_FOR_THE_CORPUS)
            self._collect(sample, task.model_state.reached, task_result, until)

    def _slices(self, batches: Iterable[Batch], done: int) -> Iterator[tuple[int, Batch]]:
        """Cut batches to about a second's work, so that a slow engine cannot overrun the budget."""
        before = 0
        for batch in batches:
            start = end = max(done - before, 0)
            while start < len(batch.inputs):
                room = self._slice_size // len(batch.modes)
                while end < len(batch.inputs) and room >= 0:
                    room -= len(batch.inputs[end]) + 20
                    end += 1
                self._slice_was_full = room < 0
                yield before + start, replace(batch, inputs=batch.inputs[start:end])
                start = end
            before += len(batch.inputs)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        began = monotonic()
        alarm = Timer(_STALL_SECONDS, self._tell, [TaskResult(final=False, stalled=True)])
        alarm.start()
        try:
            yield
        finally:
            alarm.cancel()
            alarm.join()
        ratio = _SLICE_SECONDS / max(monotonic() - began, 1e-3)
        if ratio < 1 or self._slice_was_full:
            size = self._slice_size * min(max(ratio, 0.25), 4)
            self._slice_size = int(min(max(size, 200), _LARGEST_SLICE))

    def _collect(
        self, texts: Sequence[str], known: CoverageBits, into: TaskResult, until: float
    ) -> None:
        for entry in mutation.entries(self.context, known, texts):
            if entry:
                into.entries.append(entry)
            if monotonic() > until:
                break
        features = chain.from_iterable(entry.features for entry in into.entries)
        into.reached |= CoverageBits(features=bits(f for f in features if f < mutation.HASHED))

    def _reached(self, exercised: Exercised) -> CoverageBits:
        everything = self.context.all_ids
        return CoverageBits(
            tokens=bits(bisect_left(everything, id) for id in exercised.ids),
            merges=bits(
                bisect_left(everything, id) for id in exercised.merged_ids if id in self._merged
            ),
            characters=bits(map(ord, exercised.characters)) & _assigned(),
            clauses=frozenset(exercised.clauses),
        )

    @cached_property
    def _merged(self) -> frozenset[int | None]:
        model = self.context.definition.model
        return frozenset(model.ids.get(model.join(*pair)) for pair in self.context.merges)  # type: ignore[attr-defined]


@cache
def _assigned() -> int:
    ranges = (ucd.assigned() - ucd.category("Co Cs", ucd.NEWEST)).ranges()
    return sum((1 << high + 1) - (1 << low) for low, high in ranges)
