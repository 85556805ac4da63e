"""The runner: compare engines with the reference on units of work, and diagnose what differs.

`check` gives it a finite plan, a campaign one task after another, and pytest one test's inputs.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain
from math import inf
from time import monotonic

from tokspec import corpus
from tokspec.findings import property_rows
from tokspec.findings.build import of_engine, of_file
from tokspec.findings.results import by_impact, with_counts
from tokspec.findings.servers import of_server
from tokspec.oracles.budget import UNLIMITED, Budget, BudgetSpent, RunEnded, until
from tokspec.oracles.operations import Mode
from tokspec.properties import round_trip
from tokspec.properties.chat_engine import as_judged
from tokspec.properties.compare import Comparer, Comparison, Tally
from tokspec.properties.coverage import Exercised
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.investigator import Investigator
from tokspec.properties.file_checks import FileChecks
from tokspec.properties.inputs.chats import frames
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.properties.invariants import PROPERTIES
from tokspec.properties.property_counts import PropertyEvidence, PropertyTotals
from tokspec.reports.records import Checked, Finding, ModelInfo, PropertyRow, Result
from tokspec.runner import result_builder
from tokspec.runner.budget import BudgetedEngine, Slicer, deadline_of, meter_for, seconds_for
from tokspec.runner.coverage import CoverageBits, empty_coverage
from tokspec.runner.engines import EngineSet
from tokspec.runner.gc_tuning import not_collecting
from tokspec.runner.job import FixedInputs, Work

_MOST_DECODED = 500
"""Of the wrong ids in one unit that may have lost their text."""


@dataclass
class Totals:
    """What a runner has compared so far."""

    tallies: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    """By engine."""
    inputs: dict[str, "array[int]"] = field(default_factory=dict)
    """Checksums, by source."""
    exercised: Exercised = field(default_factory=Exercised)
    file_checks: FileChecks = field(default_factory=FileChecks)
    judged: dict[str, PropertyTotals] = field(default_factory=lambda: defaultdict(PropertyTotals))
    """By engine."""

    def add(self, comparison: Comparison) -> None:
        self.inputs.setdefault(comparison.source, array("L")).extend(comparison.inputs)
        self.exercised.merge(comparison.exercised)
        self.file_checks.merge(comparison.file_checks)
        for name, part in comparison.engines.items():
            self.tallies[name].add(part)

    def count_properties(self) -> None:
        """Bring each tally's counts of properties up to date."""
        for name, judged in self.judged.items():
            self.tallies[name].properties = judged.counts()

    def cases_by_source(self) -> dict[str, int]:
        """Count each input once, under the first source that had it."""
        cases: dict[str, int] = {}
        seen: set[int] = set()
        for source, inputs in self.inputs.items():
            before = len(seen)
            seen.update(inputs)
            cases[source] = len(seen) - before
        return cases


class Runner:
    """Runs work on one model. An engine whose run has ended drops out, and the others go on."""

    def __init__(
        self, engine_set: EngineSet, budget: Budget = UNLIMITED, began: float | None = None
    ) -> None:
        """The time is counted from `began`, a time of `time.monotonic()`, or else from now."""
        self.engine_set, self.context = engine_set, engine_set.context
        self._began = monotonic() if began is None else began
        self._seconds = seconds = seconds_for(engine_set.engines.values(), budget)
        self._is_timed = budget.seconds < inf
        self.deadline = deadline_of(self._began, seconds)
        self._budgeted = budgeted = {
            name: BudgetedEngine(engine, meter_for(engine, budget, self.deadline))
            for name, engine in engine_set.engines.items()
        }
        self.engines = {name: as_judged(self.context, e) for name, e in budgeted.items()}
        self.investigators = {
            name: Investigator(self.context, engine, name, engine_set.roles[name])
            for name, engine in self.engines.items()
        }
        self.totals = Totals()
        self._comparer = Comparer(self.context, self.engines, engine_set.job.accept_declined)
        self._slicer = Slicer(budgeted.values())
        if seconds < inf:
            self.model_info({})  # which takes long only the first time

    @property
    def is_limited(self) -> bool:
        return any(engine.info.meter.is_limited for engine in self.engines.values())

    @property
    def active(self) -> list[str]:
        """The engines that can still be asked."""
        return [name for name, engine in self._budgeted.items() if not engine.ended]

    @property
    def _budget_facts(self) -> dict[str, str]:
        most = min((one.info.meter.inputs for one in self.engines.values()), default=inf)
        limits = {
            f"{most:,} inputs": most,
        }
        if self._is_timed or monotonic() >= self.deadline:
            limits[f"{self._seconds:g} s"] = self._seconds
        said = " and ".join(words for words, limit in limits.items() if limit < inf)
        return {"budget": said} if said else {}

    @property
    def share_spent(self) -> float:
        meters = (one.info.meter for one in self.engines.values())
        inputs = min(meter.spent / max(meter.inputs, 1) for meter in meters)
        return max(inputs, (monotonic() - self._began) / self._seconds)

    def offered(self, planned: Sequence[Mode]) -> list[Mode]:
        """Return the modes in which some engine is asked what is planned in these."""
        modes = (self.engines[name].info.modes_for(planned) for name in self.active)
        return [*dict.fromkeys(chain.from_iterable(modes))]

    @contextmanager
    def _ending(self, *names: str) -> Iterator[None]:
        """End the run of these engines if the block raises `RunEnded`."""
        try:
            yield
        except RunEnded as reason:
            for engine in map(self._budgeted.__getitem__, names):
                engine.ended = engine.ended or reason

    @property
    def limits(self) -> dict[str, Limits]:
        return {name: one.limits for name, one in self.investigators.items()}

    @property
    def has_fault(self) -> bool:
        return any(one.has_fault for one in self.investigators.values())

    def compare(
        self, work: Work, limits: Mapping[str, Limits] | None = None, only: Sequence[str] = ()
    ) -> Comparison:
        """Ask the reference and the engines. A worker process can do this for another's runner."""
        with self._ending(*self.active), until(self.deadline), not_collecting():
            batches, names = work.batches(self.context), only or self.active
            return self._comparer.compare(work.sweep, batches, limits or self.limits, names)
        return Comparison(work.sweep, {})

    def take(self, first: Comparison) -> None:
        """Count and diagnose a comparison, then ask what a crash or a hang postponed."""
        comparisons = [first]
        for comparison in comparisons:
            self.totals.add(comparison)
            for name, part in comparison.engines.items():
                self._budgeted[name].ended = self._budgeted[name].ended or part.ended
                self.investigators[name].record(part)
            for name, part in comparison.engines.items():
                with self._ending(name):
                    self._diagnose(name, comparison)
                self._count_properties(name, part.evidence)
                if name in self.active and (batches := part.postponed_batches()):
                    again = FixedInputs(comparison.source, batches)
                    comparisons.append(self.compare(again, only=[name]))

    def _diagnose(self, name: str, comparison: Comparison) -> None:
        investigator = self.investigators[name]
        try:
            investigator.diagnose(comparison.engines[name])
        finally:
            self.totals.tallies[name].unanswered.unverified += investigator.pop_unverified()

    def _count_properties(self, name: str, evidence: PropertyEvidence) -> None:
        engine, investigator = self.engines[name], self.investigators[name]
        is_excused = investigator.excuse_test()
        evidence.lossy = [one for one in evidence.lossy if not is_excused(one.case)]
        if evidence.lossy and not PROPERTIES["round-trip"].why_not(self.context, engine.info):
            most = _MOST_DECODED
            if engine.info.meter.is_limited:  # one text that is lost is then enough
                most = 0 if self.totals.judged[name].failing["round-trip"] else 2
            if most and name in self.active:
                with self._ending(name):
                    evidence.decode_lossy(self.context, engine, investigator.limits, most)
        self.totals.judged[name].add(evidence, is_excused)

    def noting_corpus(self, work: Work) -> Work:
        """Return a unit as it is, having kept some of a user's texts to measure impact on."""
        if work.sweep == corpus.SOURCE:
            texts = [text for batch in work.batches(self.context) for text in batch.texts]
            for investigator in self.investigators.values():
                investigator.impacts.sample(texts)
        return work

    def run(self, work: Work) -> None:
        """Compare and diagnose one unit."""
        if not self.is_limited:
            self.take(self.compare(work))
        else:
            for _ in self.run_in_slices(work):
                pass

    def run_in_slices(
        self,
        work: Work,
        skip: int = 0,
        around: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> Iterator[tuple[int, Batch]]:
        """As `run`, but yield before each slice, with the number of inputs that are done."""
        for done, batch in self._slicer.slices(self._batches(work), skip):
            if not self.active:
                return
            yield done, batch
            began = monotonic()
            with around():
                comparison = self.compare(FixedInputs(work.sweep, [batch]))
            self._slicer.took(monotonic() - began)
            self.take(comparison)

    def _batches(self, work: Work) -> Iterator[Batch]:
        batches = None
        while self.active:
            batch = None
            with self._ending(*self.active), until(self.deadline):
                batches = batches or iter(work.batches(self.context))
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    def measure_growth(self, longest: int) -> None:
        for name in self.active:
            investigator = self.investigators[name]
            if (
                investigator.role == "subject"
                and "encode" in investigator.engine.info.can
                and not investigator.limits.abandoned
                and not (investigator.engine.info.meter.is_tight or investigator.engine.info.server)
            ):
                with self._ending(name):
                    investigator.measure_growth(longest)

    def close(self) -> None:
        self.engine_set.close()

    def findings(self, *, experiment: bool = True) -> list[Finding]:
        """Return faults, then notes. With `experiment` off, no engine is asked anything more."""
        found = of_file(self.context, self.totals.file_checks)
        for name, investigator in self.investigators.items():
            own = None
            if experiment and name in self.active:
                with self._ending(name):
                    own = of_engine(investigator, digests=True)
            own = of_engine(investigator, experiment=False, digests=True) if own is None else own
            server = investigator.engine.info.server
            found += of_server(self.context, name, server, own) if server else own
        return sorted(found, key=lambda one: (one.severity, not one.engine, *by_impact(one)))

    def why_incomplete(self) -> Iterator[str]:
        """Yield what rules out a pass of `check` or `fuzz`, beside what the tallies say."""
        for name, engine in self._budgeted.items():
            if engine.ended and not isinstance(engine.ended, BudgetSpent):
                yield f"{name} {engine.ended}."
            yield from self.investigators[name].why_incomplete()
            yield from self.engine_set.why_incomplete(name)

    def unasked(self, planned: Collection[str]) -> Iterator[str]:
        """Yield a sentence for each engine whose budget ended before one of these operations."""
        for name, engine in self._budgeted.items():
            asked = {mode.op for _, mode in +self.totals.tallies[name].unanswered.asked}
            left = [op for op in planned if op in engine.info.can and op not in asked]
            if asked and left and isinstance(engine.ended, BudgetSpent):
                yield (
                    f"The run reached {engine.ended} before {name} had answered any input to "
                    f"{' or '.join(left)}; give a larger budget."
                )

    def result(self, facts: dict[str, str], *why_incomplete: str, partial: bool = False) -> Result:
        """Return the result of `check`."""
        findings = self.findings(experiment=not partial)
        cases, reasons = self.totals.cases_by_source(), [*why_incomplete, *self.why_incomplete()]
        for name in self.engines:
            reasons += self.totals.tallies[name].why_incomplete(name)
        absent = {
            spec: f"{spec} was left out: {why}" for spec, why in self.engine_set.absent.items()
        }
        reasons += map(absent.__getitem__, self.engine_set.absent_subjects)
        return result_builder.build_result(
            "check",
            findings,
            cases=sum(cases.values()),
            seconds=monotonic() - self._began,
            why_incomplete=reasons,
            models=(self.model_info(cases),),
            engines=self.engine_rows(),
            properties=self.property_rows(),
            not_checked=(*absent.values(), *self.not_checked()),
            facts=facts | self._budget_facts,
            partial=partial,
        )

    def model_info(self, cases_by_source: dict[str, int]) -> ModelInfo:
        coverage = replace(
            empty_coverage(self.context, self.engine_set.can), cases_by_source=cases_by_source
        )
        coverage = CoverageBits.of(self.context, self.totals.exercised).fill(coverage)
        return replace(result_builder.describe_model(self.context.definition), coverage=coverage)

    def engine_rows(self) -> tuple[Checked, ...]:
        rows = []
        for name, role in self.engine_set.roles.items():
            info, tally = replace(self.engines[name].info, name=name), self.totals.tallies[name]
            row = result_builder.describe_engine(self.context.definition, info, role)
            rows.append(with_counts(row, tally.counts, tally.unanswered.accepted))
        return tuple(rows)

    def property_rows(self) -> tuple[PropertyRow, ...]:
        self.totals.count_properties()
        infos = [replace(engine.info, name=name) for name, engine in self.engines.items()]
        rows = property_rows.planned(self.context, infos)
        return tuple(property_rows.counted(rows, self.totals.tallies))

    def not_checked(self) -> Iterator[str]:
        """Yield sentences on what even a pass does not speak for."""
        yield from self.engine_set.left_out
        for name, engine in self._budgeted.items():
            if isinstance(engine.ended, BudgetSpent):
                asked = {source for source, _ in self.totals.tallies[name].unanswered.asked}
                yield (
                    f"The rest of the profile on {name}: the run ended at {engine.ended}. It was "
                    f"given {engine.info.meter.spent:,} inputs from {len(asked)} sweeps, the most "
                    "productive first, with many probes packed in each."
                )
            yield from self.engine_set.not_checked(name)
            yield from self.totals.tallies[name].unanswered.not_checked(name)
        definition = self.context.definition
        if "encode" not in self.engine_set.can:
            return
        if round_trip.promise(self.context) is None:
            yield "Round trips: this model's decoder is not the inverse of its encoder."
        if definition.source.chat_template and not frames.rendered(self.context):
            yield "Prompts in the model's chat template: it failed or ran away when rendered."
