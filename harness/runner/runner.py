"""The runner: compare engines with the reference on units of work, and diagnose what differs.

`check` gives it a finite plan, a campaign one task after another, and pytest one test's inputs.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from time import monotonic

from tokspec.findings.build import of_engine, of_file
from tokspec.findings.results import with_counts
from tokspec.properties import round_trip
from tokspec.properties.chat_engine import ChatEngine
from tokspec.properties.compare import Comparer, Comparison, Tally
from tokspec.properties.coverage import Exercised
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.investigator import Investigator
from tokspec.properties.file_checks import FileChecks
from tokspec.properties.inputs.chats import frames
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.reports.records import Checked, Finding, ModelInfo, Result
from tokspec.runner import result_builder
from tokspec.runner.budget import UNLIMITED, Budget, BudgetedEngine, Slicer
from tokspec.runner.coverage import CoverageBits, empty_coverage
from tokspec.runner.engines import EngineSet
from tokspec.runner.job import FixedInputs, Work


@dataclass
class Totals:
    """What a runner has compared so far."""

    tallies: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    """By engine."""
    inputs: dict[str, "array[int]"] = field(default_factory=dict)
    """Checksums, by source."""
    exercised: Exercised = field(default_factory=Exercised)
    file_checks: FileChecks = field(default_factory=FileChecks)

    def add(self, comparison: Comparison) -> None:
        self.inputs.setdefault(comparison.source, array("L")).extend(comparison.inputs)
        self.exercised.merge(comparison.exercised)
        self.file_checks.merge(comparison.file_checks)
        for name, part in comparison.engines.items():
            self.tallies[name].add(part)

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
    """Runs work on one model. Any method that asks an engine may raise `BudgetSpent`."""

    def __init__(self, engine_set: EngineSet, budget: Budget = UNLIMITED) -> None:
        self.engine_set, self.context, self.budget = engine_set, engine_set.context, budget
        budgeted = {name: BudgetedEngine(e, budget) for name, e in engine_set.engines.items()}
        self.engines = {name: ChatEngine(self.context, e) for name, e in budgeted.items()}
        self.investigators = {
            name: Investigator(self.context, engine, name, engine_set.roles[name])
            for name, engine in self.engines.items()
        }
        self.totals = Totals()
        self._comparer = Comparer(self.context, self.engines, engine_set.job.accept_declined)
        self._slicer, self._began = Slicer(budgeted.values()), monotonic()

    @property
    def limits(self) -> dict[str, Limits]:
        return {name: one.limits for name, one in self.investigators.items()}

    @property
    def has_fault(self) -> bool:
        return any(one.has_fault for one in self.investigators.values())

    def compare(self, work: Work, limits: Mapping[str, Limits] | None = None) -> Comparison:
        """Ask the reference and the engines. A worker process can do this for another's runner."""
        return self._comparer.compare(work.sweep, work.batches(self.context), limits or self.limits)

    def take(self, first: Comparison) -> None:
        """Count and diagnose a comparison, then ask what a crash or a hang postponed."""
        comparisons = [first]
        for comparison in comparisons:
            self.totals.add(comparison)
            for name, part in comparison.engines.items():
                self.investigators[name].record(part)
            if comparison.cut_short:
                raise comparison.cut_short
            for name, part in comparison.engines.items():
                self._diagnose(name, comparison)
                if batches := part.postponed_batches():
                    again = self._comparer.compare(comparison.source, batches, self.limits, name)
                    comparisons.append(again)

    def _diagnose(self, name: str, comparison: Comparison) -> None:
        investigator = self.investigators[name]
        before = investigator.unverified
        investigator.diagnose(comparison.engines[name])
        self.totals.tallies[name].unanswered.unverified += investigator.unverified - before

    def run(self, work: Work) -> None:
        """Compare and diagnose one unit."""
        if self.budget == UNLIMITED:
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
        for done, batch in self._slicer.slices(work.batches(self.context), skip):
            yield done, batch
            began = monotonic()
            with around():
                comparison = self.compare(FixedInputs(work.sweep, [batch]))
            self._slicer.took(monotonic() - began)
            self.take(comparison)

    def measure_growth(self, longest: int) -> None:
        for investigator in self.investigators.values():
            if (
                investigator.role == "subject"
                and "encode" in investigator.engine.info.can
                and not investigator.limits.abandoned
            ):
                investigator.measure_growth(longest)

    def close(self) -> None:
        self.engine_set.close()

    def findings(self, *, experiment: bool = True) -> list[Finding]:
        """Return faults, then notes. With `experiment` off, no engine is asked anything more."""
        found = of_file(self.context, self.totals.file_checks)
        for investigator in self.investigators.values():
            found += of_engine(investigator, experiment=experiment, digests=True)
        return sorted(found, key=lambda one: (one.severity, not one.engine, -one.count))

    def result(
        self, facts: dict[str, str], *why_incomplete: str, partial: bool = False, ask: bool = True
    ) -> Result:
        """Return the result of `check`. With `ask` off, no engine is asked anything more."""
        findings = self.findings(experiment=ask and not partial)
        cases, reasons = self.totals.cases_by_source(), [*why_incomplete]
        for name in self.engines:
            reasons += self.engine_set.why_incomplete(name)
            reasons += self.totals.tallies[name].why_incomplete(name)
        absent = (f"{spec} was left out: {why}" for spec, why in self.engine_set.absent.items())
        return result_builder.build_result(
            "check",
            findings,
            cases=sum(cases.values()),
            seconds=monotonic() - self._began,
            why_incomplete=reasons,
            models=(self.model_info(cases),),
            engines=self.engine_rows(),
            not_checked=(*absent, *self.not_checked()),
            facts=facts,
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

    def not_checked(self) -> Iterator[str]:
        """Yield sentences on what even a pass does not speak for."""
        yield from self.engine_set.left_out
        for name in self.engines:
            yield from self.engine_set.not_checked(name)
            yield from self.totals.tallies[name].unanswered.not_checked(name)
        definition = self.context.definition
        if "encode" not in self.engine_set.can:
            return
        if round_trip.promise(self.context) is None:
            yield "Round trips: this model's decoder is not the inverse of its encoder."
        if definition.source.chat_template and not frames.rendered(self.context):
            yield "Prompts in the model's chat template: it failed or ran away when rendered."
