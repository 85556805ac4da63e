"""Merge results, and select findings from them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from tokspec.findings import property_rows
from tokspec.findings.ids import id_on, identity_of
from tokspec.findings.verdicts import concluded
from tokspec.reports.records import Cause, Checked, Finding, ModelInfo, PropertyRow, Result

COUNTS = ("agreed", "diverged", "unsupported", "errored")
_Record = TypeVar("_Record", Finding, Checked, PropertyRow)


def faults(findings: Iterable[Finding]) -> list[Finding]:
    return [one for one in findings if one.severity == "fault" and one.status != "fixed"]


def by_impact(finding: Finding) -> tuple[float, int]:
    """Return a sort key. One that was not measured goes before those that never showed."""
    found = finding.impact
    return -(found.failing / found.of if found else 1e-9), -finding.count


def proven_cause(finding: Finding) -> str | None:
    """Return the cause, unless all that is known of it is its stage."""
    return finding.cause.id if finding.cause and finding.cause.is_identified else None


def is_of_chat(finding: Finding) -> bool:
    """Say whether it depends on the model's chat template."""
    if finding.cause:
        return finding.cause.stage == "chat"
    return finding.call is not None and finding.call.chat is not None


def instances(cause: Cause) -> tuple[str, ...]:
    """Return the names by which a baseline knows the instances of a cause."""
    # A record without `instances` has them in its detail.
    in_detail = tuple(filter(None, cause.detail.split("; ")))
    return in_detail if cause.instances is None else cause.instances


def failure_kind(finding: Finding) -> str:
    """Return `crash`, `timeout` and so on, without the message, which may differ each time."""
    return ((finding.actual and finding.actual.failure) or "").partition(":")[0]


def about(result: Result, finding: Finding) -> Result:
    """Return one finding with the model and the engine that it is about."""
    key = (finding.model, finding.engine)
    return replace(
        result,
        findings=(finding,),
        models=tuple(replace(m, coverage=None) for m in result.models if m.name == finding.model),
        engines=tuple(one for one in result.engines if (one.model, one.name) == key),
        not_checked=(),
        nights=(),
        properties=tuple(one for one in result.properties if (one.model, one.engine) == key),
    )


def _named_apart(results: Sequence[Result]) -> Iterator[Result]:
    """Findings refer to a model by name, and many different files are called tokenizer.json."""
    files = {(model.name, identity_of(model)) for result in results for model in result.models}
    uses = Counter(name for name, _ in files)
    for result in results:
        names = {
            m.name: f"{m.name} [{identity_of(m)[:8]}]" for m in result.models if uses[m.name] > 1
        }

        def renamed(record: _Record, names: dict[str, str] = names) -> _Record:
            return replace(record, model=names.get(record.model, record.model))

        yield replace(
            result,
            models=tuple(replace(m, name=names.get(m.name, m.name)) for m in result.models),
            engines=tuple(renamed(one) for one in result.engines),
            findings=tuple(renamed(one) for one in result.findings),
            properties=tuple(renamed(one) for one in result.properties),
        )


def _with_own_ids(results: Iterable[Result]) -> Iterator[Result]:
    """Models that share a file give one id to the same fault. The first of them keeps it."""
    owners: dict[str, str] = {}
    for result in results:
        identities = {model.name: identity_of(model) for model in result.models}
        new: dict[str | None, str] = {}
        for one in result.findings:
            identity = identities.get(one.model, "")
            if owners.setdefault(one.id, identity) != identity:
                new[one.id] = id_on(identity, one.id)
        findings = (
            replace(f, id=new.get(f.id, f.id), split_from=new.get(f.split_from, f.split_from))
            for f in result.findings
        )
        yield replace(result, findings=tuple(findings))


def combined(results: Sequence[Result]) -> Result:
    """Return one result for several runs. A finding that two of them share is listed once."""
    if len(results) == 1:
        return results[0]
    models: dict[str, ModelInfo] = {}
    engines: dict[tuple[str, str], Checked] = {}
    findings: dict[tuple[str, str], Finding] = {}
    gaps, reasons, rows = list[str](), list[str](), list[PropertyRow]()
    several = len({identity_of(model) for result in results for model in result.models}) > 1
    ordered = sorted(results, key=lambda one: not _has_coverage(one))
    for result in _with_own_ids(_named_apart(ordered)):
        for model in result.models:
            models.setdefault(model.name, model)
        for engine in result.engines:
            if known := engines.get((engine.model, engine.name)):
                engine = added_up(known, engine)
            engines[engine.model, engine.name] = engine
        for finding in result.findings:
            findings.setdefault((finding.id, finding.severity), finding)
        rows += result.properties
        where = f"{result.models[0].name}: " if several and result.models else ""
        gaps += [where + gap for gap in result.not_checked]
        reasons += [where + reason for reason in result.why_incomplete]
    found = sorted(findings.values(), key=lambda one: (one.severity, by_impact(one)[0]))
    whole = replace(
        results[0],
        why_incomplete=tuple(reasons),
        cases=sum(one.cases for one in results),
        seconds=round(sum(one.seconds for one in results), 1),
        findings=tuple(found),
        summary="",
        comparison=None,
        models=tuple(models.values()),
        engines=tuple(engines.values()),
        properties=property_rows.added_up(rows),
        not_checked=tuple(dict.fromkeys(gaps)),
        partial=any(one.partial for one in results),
    )
    return concluded(whole)


def _has_coverage(result: Result) -> bool:
    return any(model.coverage for model in result.models)


def with_counts(row: Checked, counts: Mapping[str, int], accepted: Iterable[str] = ()) -> Checked:
    """Add counts of answers, and the kinds of input that were accepted as unanswered."""
    sums = {name: getattr(row, name) + counts.get(name, 0) for name in COUNTS}
    kinds = tuple(dict.fromkeys((*row.accepted_declines, *accepted)))
    return replace(row, **sums, accepted_declines=kinds)


def added_up(one: Checked, other: Checked) -> Checked:
    """Return the first row, with the counts of both."""
    return with_counts(one, vars(other), other.accepted_declines)
