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
from tokspec.campaign.casework import Casework
from tokspec.campaign.kept import Visit
from tokspec.campaign.reached import Reached, bits
from tokspec.campaign.tasks import (
    Harvest,
    Mutation,
    Opening,
    Replay,
    Survey,
    Target,
    Task,
    Tell,
    Timing,
)
from tokspec.impl.definition import Definition
from tokspec.impl.unicode import ucd
from tokspec.jobs import Bench, Given, Job, Seat, start_engine
from tokspec.ledger import Ledger
from tokspec.oracles.engine import EngineError, Role
from tokspec.oracles.opening import default_oracles
from tokspec.properties import sweeps
from tokspec.properties.coverage import Reach
from tokspec.properties.sweeps.base import BOTH_WAYS, EVERY_MODE, Batch, spread
from tokspec.properties.traits import Traits
from tokspec.properties.unanswered import Unanswered

_MUTANTS = 1000
_SAMPLED_FOR_THE_CORPUS = 20
_STALL_SECONDS = 5.0
_SLICE_SECONDS = 1.0
_FIRST_SLICE, _LARGEST_SLICE = 20_000, 2_000_000


class Desk:
    def __init__(self, target: Target, definition: Definition, tell: Tell) -> None:
        """Start every engine that will start. One that does not is no reason to lose a night."""
        self.target, self.traits, self._tell = target, Traits(definition), tell
        self.bench = Bench(self.traits, {}, target.accept_declined)
        self._absent: dict[str, str] = {}
        self._left_out: list[str] = []
        try:
            self.seats = tuple(self._start_engines())
        except BaseException:
            self.close()
            raise
        self._casework = Casework(self.bench, self.seats, tell)
        self._slice_size, self._slice_was_full = _FIRST_SLICE, False

    def _start_engines(self) -> Iterator[Seat]:
        target, definition, engines = self.target, self.traits.definition, self.bench.engines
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
            yield Seat(spec, role, name)

    def close(self) -> None:
        self.bench.close()

    def visit(self) -> tuple[Visit, Sequence[str]]:
        """Describe the model and the engines, and say what they leave unchecked."""
        job = Job(self.target.model, self.seats, self.target.pattern)
        ledger = Ledger(job, self.bench)
        blank = ledger.result("fuzz", {})
        return Visit(blank.models[0], blank.engines), ledger.gaps()

    def run(self, task: Task) -> Harvest:
        harvest, work = Harvest(absent=self._absent), task.work
        if isinstance(work, Opening):
            visit, gaps = self.visit()
            quick, deep = (tuple(sweeps.plan(self.traits, p, 0)) for p in ("quick", "deep"))
            harvest.survey, harvest.gaps = Survey(visit, quick, deep), [*self._left_out, *gaps]
        elif isinstance(work, Replay):
            self._casework.replay(work, harvest)
        else:
            with self._casework.recording(task.knowledge, harvest):
                if isinstance(work, Timing):
                    self._casework.measure_growth()
                else:
                    self._compare(task, harvest)
        return harvest

    def _batches(self, task: Task) -> tuple[str, Iterable[Batch]]:
        if isinstance(work := task.work, Mutation):
            texts = mutation.mutants(self.traits, work.parents, work.seed, _MUTANTS)
            work = Given(
                "mutation", [Batch(texts[:300], EVERY_MODE), Batch(texts[300:], BOTH_WAYS)]
            )
        assert isinstance(work, Given | sweeps.Unit)
        return work.sweep, work.batches(self.traits)

    def _compare(self, task: Task, harvest: Harvest) -> None:
        until = monotonic() + task.seconds
        source, batches = self._batches(task)
        inputs: set[int] = set()
        reach, texts, began = Reach(), [], False
        for at, part in self._slices(batches, task.done):
            # Ending the task is what gets a finding into the store.
            if began and (monotonic() > until or self._casework.has_news):
                harvest.resume_at = at
                break
            with self._timed():
                first = self.bench.run(Given(source, [part]), self._casework.limits)
            began = True
            for report in self.bench.with_postponed(first, lambda: self._casework.limits):
                inputs.update(report.inputs)
                reach.merge(report.reach)
                for name, answers in report.engines.items():
                    harvest.counts.setdefault(name, Counter()).update(answers.counts)
                    harvest.unanswered.setdefault(name, Unanswered()).add(answers.unanswered)
                self._casework.take(report)
            sample = part.inputs if source == "mutation" else spread(part.inputs, 5)
            texts += [text for text in sample if isinstance(text, str)]
        harvest.cases, harvest.reached = len(inputs), self._reached(reach)
        if texts and not self._casework.has_news:
            sample = texts if source == "mutation" else spread(texts, _SAMPLED_FOR_THE_CORPUS)
            self._collect(sample, task.knowledge.reached, harvest, until)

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
        alarm = Timer(_STALL_SECONDS, self._tell, [Harvest(final=False, stalled=True)])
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

    def _collect(self, texts: Sequence[str], known: Reached, into: Harvest, until: float) -> None:
        for entry in mutation.entries(self.traits, known, texts):
            if entry:
                into.entries.append(entry)
            if monotonic() > until:
                break
        features = chain.from_iterable(entry.features for entry in into.entries)
        into.reached |= Reached(features=bits(f for f in features if f < mutation.HASHED))

    def _reached(self, reach: Reach) -> Reached:
        everything = self.traits.all_ids
        return Reached(
            tokens=bits(bisect_left(everything, id) for id in reach.ids),
            merges=bits(
                bisect_left(everything, id) for id in reach.merged_ids if id in self._merged
            ),
            characters=bits(map(ord, reach.characters)) & _assigned(),
            clauses=frozenset(reach.clauses),
        )

    @cached_property
    def _merged(self) -> frozenset[int | None]:
        model = self.traits.definition.model
        return frozenset(model.ids.get(model.join(*pair)) for pair in self.traits.merges)  # type: ignore[attr-defined]


@cache
def _assigned() -> int:
    ranges = (ucd.assigned() - ucd.category("Co Cs", ucd.NEWEST)).ranges()
    return sum((1 << high + 1) - (1 << low) for low, high in ranges)
