"""Gather the reports on one model into findings, counts and coverage."""

from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from time import monotonic

from tokspec.findings import of_engine, of_file
from tokspec.impl.definition import Definition
from tokspec.impl.unicode import ucd
from tokspec.jobs import OTHER_FILE, Bench, Job
from tokspec.oracles.engine import CAPABILITIES
from tokspec.properties import chats, round_trip
from tokspec.properties.comparing import Report
from tokspec.properties.coverage import Reach, bearing_on
from tokspec.properties.investigation import Investigator
from tokspec.properties.limits import Limits
from tokspec.properties.remarks import Remarks
from tokspec.properties.traits import Traits
from tokspec.properties.unanswered import Unanswered
from tokspec.reports.records import Checked, Coverage, Finding, ModelInfo, Result, Share
from tokspec.verdicts import concluded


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


def coverage(reach: Reach, traits: Traits, cases_by_source: dict[str, int]) -> Coverage:
    ids = traits.definition.model.ids
    assigned = ucd.assigned() - ucd.category("Co Cs", ucd.NEWEST)
    shares = {"tokens": Share(len(reach.ids), len(traits.definition.tokens))}
    if traits.merges:
        join = traits.definition.model.join  # type: ignore[attr-defined]
        results = {ids.get(join(*pair)) for pair in traits.merges} - {None}
        shares["merges"] = Share(len(results & reach.merged_ids), len(results))
    shares["code points"] = Share(len(reach.characters.intersection(assigned)), len(assigned))
    missed = bearing_on(traits) - reach.clauses
    return Coverage(tuple(sorted(reach.clauses)), tuple(sorted(missed)), shares, cases_by_source)


class Ledger:
    """Takes reports from any process, and experiments on the engines of `bench`."""

    def __init__(self, job: Job, bench: Bench) -> None:
        self.job, self.bench, self.traits = job, bench, bench.traits
        self.investigators = {
            seat.name: Investigator(self.traits, bench.engines[seat.name], seat.name, seat.role)
            for seat in job.seats
        }
        self.counts: dict[str, Counter[str]] = {seat.name: Counter() for seat in job.seats}
        self.unanswered = {seat.name: Unanswered() for seat in job.seats}
        self.reach, self.remarks = Reach(), Remarks()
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

    def take(self, report: Report) -> None:
        for one in self.bench.with_postponed(report, lambda: self.limits):
            self._take(one)

    def _take(self, report: Report) -> None:
        self._inputs.setdefault(report.source, array("L")).extend(report.inputs)
        self.compared += len(report.inputs)
        self.reach.merge(report.reach)
        self.remarks.merge(report.remarks)
        for name, part in report.engines.items():
            self.counts[name].update(part.counts)
            self.unanswered[name].add(part.unanswered)
        for name, part in report.engines.items():
            self.investigators[name].take(part)

    def findings(self, *, experiment: bool = True) -> list[Finding]:
        """Return faults, then notes. With `experiment` off, no engine is asked anything more."""
        found = of_file(self.traits, self.remarks)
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
        model = describe_model(self.traits.definition, self.job.model, self.job.pattern)
        result = Result(
            command,
            "inconclusive",
            cases=len(seen),
            seconds=round(monotonic() - self._clock, 1),
            findings=tuple(findings),
            models=(replace(model, coverage=coverage(self.reach, self.traits, cases)),),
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
        info, counts = self.bench.engines[name].info, self.counts[name]
        return Checked(
            *(self.traits.definition.source.name, name, seat.spec, info.version, seat.role),
            info.reads,
            tuple(one for one in CAPABILITIES if one in info.can),
            *(counts["agreed"], counts["diverged"], counts["unsupported"], counts["errored"]),
            accepted_declines=tuple(self.unanswered[name].accepted),
        )

    def gaps(self) -> list[str]:
        """Return sentences on what even a pass does not speak for."""
        gaps = []
        for name, engine in self.bench.engines.items():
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
        if round_trip.promise(self.traits) is None:
            gaps.append("Round trips: this model's decoder is not the inverse of its encoder.")
        if self.traits.definition.source.chat_template and not chats.rendered(
            self.traits.definition
        ):
            gaps.append(
                "Prompts in the model's chat template: it failed or ran away when rendered."
            )
        return gaps
