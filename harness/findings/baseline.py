"""Faults that a team has decided to live with, each with its reason.

An entry names a cause, and the instances of it that were seen. A finding that nothing explains
stands for every unexplained disagreement of its kind, so a new fault could hide behind it: its
entry lists every wrong answer instead.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from tokspec import corpus, outputs
from tokspec.findings import results, run_conditions
from tokspec.findings.ids import identity_of
from tokspec.findings.outcomes import for_digest
from tokspec.findings.verdicts import concluded
from tokspec.impl.errors import LoadError, UsageError
from tokspec.impl.formats.text_io import read_text
from tokspec.properties.diagnosis.backlog import MOST_FAILURES
from tokspec.properties.inputs.sweeps.base import PROFILES, Profile
from tokspec.reports import evidence, storage
from tokspec.reports.records import Finding, ModelInfo, Result
from tokspec.settings import unknown_key

SCHEMA = 1
EXCUSE = "Accepted by the baseline: "


@dataclass(frozen=True)
class Entry:
    """One accepted fault, with the limits within which it is accepted."""

    engine: str
    reason: str
    cause: str | None = None
    title: str = ""
    """For the reader alone, as is `example` where there is a cause."""
    model: str | None = None
    sha256: str | None = None
    details: tuple[str, ...] | None = None
    property: str | None = None
    example: str = ""
    answer: str | None = None
    """A digest of the whole call and its wrong answer."""
    counts: dict[str, int] | None = None
    """The most inputs that may fail, by profile and seed. Without it, any number may."""
    wrong_answers: dict[str, tuple[str, ...]] | None = None
    """Digests of each call that may fail with its answer, by profile and seed."""
    profile: Profile = "quick"
    """The lightest that has shown it. A run that looks less hard cannot say that it is gone."""
    # The id of a `fixed` note hashes the `repr`, which has only the fields above.
    identity: str | None = field(default=None, repr=False)
    """Of the whole model, for a fault of chats, or where two models of a run share their file."""
    op: str | None = field(default=None, repr=False)
    seen_in: tuple[run_conditions.Conditions, ...] | None = field(default=None, repr=False)
    """The conditions of the runs that have shown it. No other can say that it is gone."""

    def is_for(self, engine: str, model: ModelInfo) -> bool:
        if not identity_of(model).startswith(self.identity or ""):
            return False
        if self.sha256:
            return engine == self.engine and model.sha256.startswith(self.sha256)
        return engine == self.engine and self.model in (None, model.name)

    def would_show_in(self, result: Result, model: ModelInfo) -> bool:
        """Say whether a whole run on this model asks what has shown the fault."""
        if PROFILES.index(self.profile) > PROFILES.index(result.facts["profile"]):
            return False
        rows = (row for row in result.engines if (row.model, row.name) == (model.name, self.engine))
        if self.op and any(row.can and self.op not in row.can for row in rows):
            return False
        if self.seen_in is None:  # then `counts` is all that it says of its runs
            return not self.counts or any(
                run_conditions.has_seed_of(result, n) for n in self.counts
            )
        return any(
            one == run_conditions.of(result, model, self.engine, with_corpus="corpus" in one)
            for one in self.seen_in
        )

    def matches(self, finding: Finding) -> bool:
        cause = results.proven_cause(finding)
        return cause == self.cause and (cause is not None or finding.property == self.property)

    def accepted_parts(self, finding: Finding) -> list[str]:
        """Return what it accepts of a finding without a cause, of which its own is one part."""
        if not self.cause:
            listed = {one for some in (self.wrong_answers or {}).values() for one in some}
            return [one for one in finding.wrong_answers or () if one in listed]
        parts = (one.partition(" ") for one in finding.wrong_answers or ())
        return [
            f"{cause} {instance}"
            for cause, _, instance in parts
            if cause == self.cause and (self.details is None or instance in self.details)
        ]

    def objection(self, finding: Finding, result: Result) -> str:
        """Say how a finding that this entry names goes beyond it, if it does."""
        if self.cause and self.details is not None:
            if new := [one for one in _details(finding) if one not in self.details]:
                return f"accepts other instances of this cause, and not: {'; '.join(new)}"
        if not self.cause and self.answer != _answer(finding):
            return f"accepts another finding without a cause, {self.example}"
        if self.counts is None or finding.property == "growth":
            return ""
        run = run_conditions.name_of(result)
        if run is not None and run not in self.counts:
            return f"has no count for this finding with {run}, so cannot tell if it has grown"
        listable = finding.property != "determinism"
        if listable and self.wrong_answers and (run is None or run in self.wrong_answers):
            return _unlisted(finding, {d for listed in self.wrong_answers.values() for d in listed})
        if results.failure_kind(finding) in MOST_FAILURES and not result.complete:
            return ""  # it was asked until it had failed too often, so the count says nothing
        most = max(self.counts.values(), default=0) if run is None else self.counts[run]
        return f"accepts this finding on up to {most:,} inputs" * (finding.count > most)


def _unlisted(finding: Finding, accepted: set[str]) -> str:
    if finding.wrong_answers is None:
        return "accepts only the wrong answers that it lists, and a campaign keeps no such list"
    if accepted.issuperset(finding.wrong_answers):
        return ""
    return "accepts this smallest input, but not all the wrong answers on other inputs"


def _details(finding: Finding) -> tuple[str, ...]:
    return results.instances(finding.cause) if finding.cause else ()


def _answer(finding: Finding) -> str:
    actual, call = finding.actual, finding.call
    facts: list[object] = []
    if actual and call:  # a finding on time has no answer, and its text is random
        ids = actual.tokens and [token.id for token in actual.tokens]
        failure = results.failure_kind(finding)
        facts = [for_digest(call), ids, actual.total_tokens, actual.text, actual.chunks, failure]
        facts += [actual.count] * (actual.count is not None)
    return sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def _model(result: Result, name: str) -> ModelInfo:
    return next((model for model in result.models if model.name == name), ModelInfo(name))


@dataclass(frozen=True)
class Baseline:
    """The accepted faults, which turn matching findings into notes."""

    entries: tuple[Entry, ...] = ()

    def _matching(self, result: Result, finding: Finding) -> list[Entry]:
        model = _model(result, finding.model)
        return [e for e in self.entries if e.is_for(finding.engine, model) and e.matches(finding)]

    def _without_accepted_parts(self, entry: Entry, result: Result, finding: Finding) -> Finding:
        """Return a finding without the parts of it that other entries accept."""
        if not finding.wrong_answers or entry.cause:
            return finding
        model = _model(result, finding.model)
        others = (one for one in self.entries if one != entry and one.is_for(finding.engine, model))
        accepted = {answer for one in others for answer in one.accepted_parts(finding)}
        left = tuple(one for one in finding.wrong_answers if one not in accepted)
        return replace(finding, wrong_answers=left)

    def _judged(self, result: Result, finding: Finding) -> Finding:
        if finding.severity != "fault":
            return finding
        objections = []
        for entry in self._matching(result, finding):
            objections.append(
                entry.objection(self._without_accepted_parts(entry, result, finding), result)
            )
            if not objections[-1]:
                return replace(finding, severity="note", excuse=EXCUSE + entry.reason)
        if any(e.engine == finding.engine and e.matches(finding) for e in self.entries):
            objections.append(
                "accepts this on another file or chat template only"
                if results.is_of_chat(finding)
                else "accepts this on another file only"
            )
        remark = f" The baseline {objections[0]}." if objections else ""
        return replace(finding, summary=finding.summary + remark)

    def gone(self, result: Result) -> Iterator[tuple[Entry, str]]:
        """Yield each entry that this run should have shown and did not, with its model's name."""
        if (
            not result.complete
            or run_conditions.name_of(result) is None
            or "budget" in result.facts
        ):
            return
        seen = [entry for one in result.findings for entry in self._matching(result, one)]
        for one in result.findings:
            own = (e for e in self.entries if e.is_for(one.engine, _model(result, one.model)))
            seen += [entry for entry in own if entry.accepted_parts(one)]
        checked = [(one.name, _model(result, one.model)) for one in result.engines]
        checked += [("", model) for model in result.models]
        for entry in self.entries:
            if entry not in seen:
                models = (model for engine, model in checked if entry.is_for(engine, model))
                if model := next((m for m in models if entry.would_show_in(result, m)), None):
                    yield entry, model.name

    def apply(self, result: Result) -> Result:
        """Turn the faults that are accepted into notes, and list the entries that are gone."""
        if not self.entries:
            return result
        wholes = _with_parts_merged(result.findings)
        findings = [
            _as_judged(one, self._judged(result, whole))
            for one, whole in zip(result.findings, wholes, strict=True)
        ]
        findings += [_fixed(entry, model) for entry, model in self.gone(result)]
        judged = concluded(replace(result, findings=tuple(findings)))
        accepted = len(results.faults(result.findings)) - len(results.faults(findings))
        if accepted and judged.verdict == "pass":
            summary = f"Found no new fault; the baseline accepts {accepted:,} known."
            return replace(judged, summary=summary)
        return judged

    def without_counted(self) -> "Baseline":
        """Return the entries that hold however many inputs fail."""
        return Baseline(tuple(one for one in self.entries if one.cause or one.counts is None))

    def updated(self, result: Result, reason: str) -> "Baseline":
        """Return a baseline that accepts this run. Entries that still apply keep their reasons."""
        gone = [entry for entry, _ in self.gone(result)]
        entries = [entry for entry in self.entries if entry not in gone]
        for finding in results.faults(_with_parts_merged(result.findings)):
            new = _entry(result, finding, reason)
            matching = Baseline(tuple(entries))._matching(result, finding)
            if old := next((e for e in matching if e.cause or e.answer == new.answer), None):
                entries[entries.index(old)] = _widened(old, new)
            else:
                entries.append(new)
        return Baseline(tuple(entries))

    def write(self, path: Path) -> None:
        accepted = [
            {key: value for key, value in storage.dump(entry).items() if value is not None}
            for entry in self.entries
        ]
        text = json.dumps({"schema": SCHEMA, "accepted": accepted}, indent=2, ensure_ascii=False)
        outputs.write(path, text.encode(errors="backslashreplace") + b"\n")


def _with_parts_merged(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Yield for each finding the whole that it was split from, which lists all their answers."""
    by_id = {one.id: one for one in findings}
    parts = [one for one in findings if one.split_from]
    for one in findings:
        whole = by_id.get(one.split_from or "", one)
        counts = (part.count for part in parts if part.split_from == whole.id)
        yield replace(whole, count=whole.count + sum(counts))


def _as_judged(finding: Finding, whole: Finding) -> Finding:
    summary = whole.summary if whole.id == finding.id else finding.summary
    return replace(finding, severity=whole.severity, excuse=whole.excuse, summary=summary)


def _entry(result: Result, finding: Finding, reason: str) -> Entry:
    model, cause = _model(result, finding.model), results.proven_cause(finding)
    with_corpus = finding.found_by == corpus.SOURCE
    is_shared = len({identity_of(m) for m in result.models if m.sha256 == model.sha256}) > 1
    entry = Entry(
        engine=finding.engine,
        reason=reason,
        cause=cause,
        title=finding.cause.title if finding.cause else "",
        model=model.name,
        sha256=model.sha256[:16] or None,
        example=evidence.call_text(finding.call)[:200] if finding.call else "",
        profile=next(one for one in PROFILES if one == result.facts["profile"]),
        identity=identity_of(model)[:16] if is_shared or results.is_of_chat(finding) else None,
        op=finding.call.op if finding.call else None,
        seen_in=(run_conditions.of(result, model, finding.engine, with_corpus=with_corpus),),
    )
    run = run_conditions.name_of(result) or ""
    if finding.wrong_answers is not None:
        listed = {run: finding.wrong_answers}
        entry = replace(entry, counts={run: finding.count}, wrong_answers=listed)
    if cause:
        return replace(entry, details=_details(finding))
    counts = {run: finding.count}
    return replace(entry, property=finding.property, answer=_answer(finding), counts=counts)


def _widened(old: Entry, new: Entry) -> Entry:
    """A limit that the user took out stays out."""
    details = None if old.details is None else (*old.details, *(new.details or ()))
    listed = (old.wrong_answers or {}) | (new.wrong_answers or {})
    seen_in = [*(old.seen_in or ())]
    seen_in += [one for one in new.seen_in or () if one not in seen_in]
    return replace(
        old,
        op=old.op or new.op,
        seen_in=tuple(seen_in),
        wrong_answers=listed if listed and old.counts else None,
        details=details and tuple(dict.fromkeys(details)),
        counts=old.counts and old.counts | (new.counts or {}),
        profile=min(old.profile, new.profile, key=PROFILES.index),
    )


def _fixed(entry: Entry, model: str) -> Finding:
    what = entry.cause or entry.example or entry.property
    return Finding(
        id=sha256(repr((entry, model)).encode()).hexdigest()[:8],
        severity="note",
        property="baseline",
        engine=entry.engine,
        clause="",
        text=None,
        model=model,
        summary=f"The baseline's entry for {what} no longer reproduces; remove it.",
        excuse=EXCUSE + entry.reason,
        status="fixed",
    )


def _checked(path: Path, number: int, data: Any) -> Entry:
    where = f"{path}, entry {number}"
    known = [one.name for one in fields(Entry)]
    # A key that is misspelled and passed over would make the entry accept more than it says.
    for key in data if isinstance(data, dict) else ():
        if key not in known:
            raise UsageError(f"{where}: {unknown_key(key, known)}")
    try:
        entry = storage.parse(Entry, data)
    except storage.ResultError as error:
        raise UsageError(f"{where}: {error}") from None
    if not entry.reason.strip():
        raise UsageError(f"{where}: its reason is empty; say why this fault is accepted")
    if not entry.cause and not (entry.answer and entry.property):
        raise UsageError(f"{where} names no cause; let --write-baseline write such an entry")
    return entry


def read(path: Path) -> Baseline:
    try:
        data = json.loads(read_text(path))
    except FileNotFoundError:
        raise UsageError(f"there is no baseline {path}; --write-baseline makes one") from None
    except OSError as error:
        raise UsageError(f"cannot read the baseline {path}: {error.strerror}") from None
    except (LoadError, ValueError, RecursionError) as error:
        raise UsageError(f"the baseline {path} is not valid JSON: {error}") from None
    schema = data.get("schema") if isinstance(data, dict) else None
    if type(schema) is int and schema > SCHEMA:
        raise UsageError(f"the baseline {path} has schema {schema}, not {SCHEMA}; upgrade tokspec")
    if schema != SCHEMA or not isinstance(data.get("accepted"), list):
        raise UsageError(
            f'{path} is not a baseline, which has "schema" and a list "accepted"; '
            "--write-baseline makes one"
        )
    return Baseline(tuple(_checked(path, *item) for item in enumerate(data["accepted"], 1)))
