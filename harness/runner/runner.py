"""Gather the reports on one model into findings, counts and coverage."""

from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from time import monotonic

from tokspec.findings.build import of_engine, of_file
from tokspec.findings.verdicts import concluded
from tokspec.impl.definition import Definition
from tokspec.impl.unicode import ucd
from tokspec.oracles.engine import CAPABILITIES
from tokspec.properties import round_trip
from tokspec.properties.compare import Comparison
from tokspec.properties.coverage import Exercised, bearing_on
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.investigator import Investigator
from tokspec.properties.file_checks import FileChecks
from tokspec.properties.inputs import chats
from tokspec.properties.model_context import ModelContext
from tokspec.properties.unanswered import Unanswered
from tokspec.reports.records import Checked, Coverage, Finding, ModelInfo, Result, Share
from tokspec.runner.engines import OTHER_FILE, EngineSet, Job


def version() -> str:
    try:
        return metadata.version("tokspec")
    except metadata.PackageNotFoundError:
        return "unknown"


def describe_model(definition: Definition, argument: str, pattern: str | None = None) -> ModelInfo:
    source = definition.source
    return ModelInfo(
        *(source.name, argument, source.format, definition.model.kind, source.sha256),
        vocabulary_size=definition.vocabulary_size,
        notices=tuple(f"{notice.kind}: {notice.text}" for notice in source.notices),
        load_options={"pattern": pattern} if pattern else {},
    )


def coverage(
    exercised: Exercised, context: ModelContext, cases_by_source: dict[str, int]
) -> Coverage:
    ids = context.definition.model.ids
    assigned = ucd.assigned() - ucd.category("Co Cs", ucd.NEWEST)
    shares = {"tokens": Share(len(exercised.ids), len(context.definition.tokens))}
    if context.merges:
        join = context.definition.model.join  # type: ignore[attr-defined]
        results = {ids.get(join(*pair)) for pair in context.merges} - {None}
        shares["merges"] = Share(len(results & exercised.merged_ids), len(results))
    shares["code points"] = Share(len(exercised.characters.intersection(assigned)), len(assigned))
    missed = bearing_on(context) - exercised.clauses
    return Coverage(
        tuple(sorted(exercised.clauses)), tuple(sorted(missed)), shares, cases_by_source
    )


class Runner:
    """Takes reports from any process, and experiments on the engines of `engine_set`."""

    def __init__(self, job: Job, engine_set: EngineSet) -> None:
        self.job, self.engine_set, self.context = job, engine_set, engine_set.context
        self.investigators = {
            seat.name: Investigator(
                self.context, engine_set.engines[seat.name], seat.name, seat.role
            )
            for seat in job.seats
        }
        self.counts: dict[str, Counter[str]] = {seat.name: Counter() for seat in job.seats}
        self.unanswered = {seat.name: Unanswered() for seat in job.seats}
        self.exercised, self.file_checks = Exercised(), FileChecks()
        self.not_checked: list[str] = []
        self.why_incomplete: list[str] = []
        self.compared = 0
        """Inputs so far, counting one that two sweeps share twice."""
        self._inputs: dict[str, array[int]] = {}
        self._started, self._clock = datetime.now(UTC), monotonic()

    @property
    def limits(self) -> dict[str, Limits]:
        return {name: one.limits for name, one in self.investigators.items()}

    @property
    def has_fault(self) -> bool:
        return any(one.has_fault for one in self.investigators.values())

    def take(self, comparison: Comparison) -> None:
        for one in self.engine_set.with_postponed(comparison, lambda: self.limits):
            self._take(one)

    def _take(self, comparison: Comparison) -> None:
        self._inputs.setdefault(comparison.source, array("L")).extend(comparison.inputs)
        self.compared += len(comparison.inputs)
        self.exercised.merge(comparison.exercised)
        self.file_checks.merge(comparison.file_checks)
        for name, part in comparison.engines.items():
            self.counts[name].update(part.counts)
            self.unanswered[name].add(part.unanswered)
        for name, part in comparison.engines.items():
            self.investigators[name].take(part)

    def findings(self, *, experiment: bool = True) -> list[Finding]:
        """Return faults, then notes. With `experiment` off, no engine is asked anything more."""
        found = of_file(self.context, self.file_checks)
        for seat in self.job.seats:
            own = of_engine(self.investigators[seat.name], experiment=experiment, digests=True)
            if seat.spec.startswith(OTHER_FILE):
                own = [replace(one, property="equivalence") for one in own]
            found += own
        return sorted(found, key=lambda one: (one.severity, not one.engine, -one.count))

    def result(self, command: str, facts: dict[str, str], *, partial: bool = False) -> Result:
        findings = self.findings(experiment=not partial)
        cases: dict[str, int] = {}
        seen: set[int] = set()
        for source, inputs in self._inputs.items():
            before = len(seen)
            seen.update(inputs)
            cases[source] = len(seen) - before
        model = describe_model(self.context.definition, self.job.model, self.job.pattern)
        result = Result(
            command,
            "inconclusive",
            cases=len(seen),
            seconds=round(monotonic() - self._clock, 1),
            findings=tuple(findings),
            models=(replace(model, coverage=coverage(self.exercised, self.context, cases)),),
            engines=tuple(self._checked(seat.name) for seat in self.job.seats),
            not_checked=(*self.not_checked, *self.gaps()),
            facts=facts,
            partial=partial,
            started=self._started.isoformat(timespec="seconds"),
            tokspec=version(),
        )
        return concluded(result, *self.why_incomplete, *self._shortfalls())

    def _shortfalls(self) -> Iterator[str]:
        if not self.counts:
            yield "There was no engine to check."
        for name, counts in self.counts.items():
            unverified = self.investigators[name].unverified
            yield from replace(self.unanswered[name], unverified=unverified).why_incomplete(name)
            if not counts["agreed"] + counts["diverged"]:
                yield f"{name} answered nothing."

    def _checked(self, name: str) -> Checked:
        seat = next(seat for seat in self.job.seats if seat.name == name)
        info, counts = self.engine_set.engines[name].info, self.counts[name]
        return Checked(
            *(self.context.definition.source.name, name, seat.spec, info.version, seat.role),
            info.reads,
            tuple(one for one in CAPABILITIES if one in info.can),
            *(counts["agreed"], counts["diverged"], counts["unsupported"], counts["errored"]),
            accepted_declines=tuple(self.unanswered[name].accepted),
        )

    def gaps(self) -> list[str]:
        """Return sentences on what even a pass does not speak for."""
        gaps = []
        for name, engine in self.engine_set.engines.items():
            lacking = [one for one in CAPABILITIES if one not in engine.info.can]
            lacking += [f"{op} with {option}" for op, option in sorted(engine.info.lacks)]
            if lacking:
                gaps.append(f"{name} does not offer {', '.join(lacking)}.")
            is_subject = self.investigators[name].role == "subject"
            if is_subject and engine.info.library and engine.info.reads == "derived":
                gaps.append(
                    f"How {name} loads this file: it cannot, so it ran tokspec's conversion."
                )
            gaps += self.unanswered[name].not_checked(name)
        if round_trip.promise(self.context) is None:
            gaps.append("Round trips: this model's decoder is not the inverse of its encoder.")
        if self.context.definition.source.chat_template and not chats.rendered(
            self.context.definition
        ):
            gaps.append(
                "Prompts in the model's chat template: it failed or ran away when rendered."
            )
        return gaps
