"""Draw a `Result` from a store: its latest night, every finding, and the nights before."""

import base64
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from tokspec import outputs
from tokspec.campaign.history import History
from tokspec.campaign.schema import GeneratedModel, ModelRun, Run, StoredFinding, specimen_name
from tokspec.campaign.store import Store
from tokspec.findings.verdicts import concluded
from tokspec.impl.errors import UsageError
from tokspec.reports import wording
from tokspec.reports.records import Checked, Finding, ModelInfo, Night, Result, Share

COUNTS = ("agreed", "diverged", "unsupported", "errored")
_NIGHTS_SHOWN = 180
_SUPERSEDED = "What was learned later accounts for this input under another finding."


def added(one: Checked, counts: Counter[str], accepted_declines: Iterable[str]) -> Checked:
    one = replace(one, accepted_declines=(*sorted({*one.accepted_declines, *accepted_declines}),))
    agreed, diverged, unsupported, errored = (getattr(one, name) + counts[name] for name in COUNTS)
    return replace(one, agreed=agreed, diverged=diverged, unsupported=unsupported, errored=errored)


def _joined(earlier: ModelRun | None, later: ModelRun) -> ModelRun:
    if earlier is None:
        return later
    engines = {one.name: one for one in earlier.engines}
    for one in later.engines:
        before = engines.get(one.name)
        counts = Counter({name: getattr(before, name, 0) for name in COUNTS})
        engines[one.name] = added(one, counts, before.accepted_declines if before else ())
    model, old, new = later.model, earlier.model.coverage, later.model.coverage
    if old and new:
        cases = Counter(old.cases_by_source) + Counter(new.cases_by_source)
        shares = {
            name: max(share, old.shares.get(name, share), key=lambda s: s.reached)
            for name, share in new.shares.items()
        }
        model = replace(model, coverage=replace(new, shares=shares, cases_by_source=dict(cases)))
    return ModelRun(model, tuple(engines.values()))


def _visits(store: Store, night: Sequence[Run]) -> dict[str, ModelRun]:
    visits: dict[str, ModelRun] = {}
    for run in night:
        for key, visit in store.visits(run.id).items():
            visits[key] = _joined(visits.get(key), visit)
    return visits


def _cases(visits: Iterable[ModelRun]) -> int:
    coverages = filter(None, (visit.model.coverage for visit in visits))
    return sum(sum(coverage.cases_by_source.values()) for coverage in coverages)


def _seconds(night: Sequence[Run]) -> float:
    """Shards run side by side, and the runs of one shard in turn."""
    shards = {run.shard for run in night}
    longest = max((sum(r.seconds for r in night if r.shard == one) for one in shards), default=0.0)
    return round(longest, 1)


def _night(night: Sequence[Run], visits: Collection[ModelRun], tally: Counter[str]) -> Night:
    shares: dict[str, Share] = {}
    for visit in visits:
        for name, share in wording.shares(visit.model).items():
            before = shares.get(name, Share(0, 0))
            shares[name] = Share(before.reached + share.reached, before.total + share.total)
    figures = (_cases(visits), tally["open"], tally["new"], tally["fixed"])
    return Night(_to_the_second(night[0].started), _seconds(night), *figures, shares)


def _to_the_second(moment: str) -> str:
    return datetime.fromisoformat(moment).isoformat(timespec="seconds")


def _with_all_exercised(store: Store, key: str, visit: ModelRun) -> ModelRun:
    """Merged shards have reached more together than any of them has."""
    if not visit.model.coverage:
        return visit
    coverage = store.reached(key).fill(visit.model.coverage)
    return replace(visit, model=replace(visit.model, coverage=coverage))


def _idle(visit: ModelRun) -> ModelRun:
    """Return a visit of an earlier night, for the sake of the findings that name it."""
    engines = (
        replace(one, agreed=0, diverged=0, unsupported=0, errored=0) for one in visit.engines
    )
    return ModelRun(replace(visit.model, coverage=None), tuple(engines))


def _specimen(folder: Path, specimen: GeneratedModel) -> tuple[str, ModelRun]:
    """Put a generated tokenizer where `tokspec replay` and its user can get at it."""
    content = base64.b64decode(specimen.base64)
    name = specimen_name(specimen.file_name, content)
    path = folder / name
    with suppress(UsageError):  # a store that cannot be written can still be reported on
        if not outputs.inside(folder, *name.split("/")).exists():
            outputs.write(path, content)
    visit = _idle(specimen.visit)
    model = replace(visit.model, name=name, argument=str(path))
    return sha256(content).hexdigest(), replace(visit, model=model)


def _names(visits: dict[str, ModelRun]) -> dict[str, str]:
    """Findings refer to a model by name, which two files may share."""
    uses = Counter(visit.model.name for visit in visits.values())
    return {
        key: visit.model.name + f" [{key[:8]}]" * (uses[visit.model.name] > 1)
        for key, visit in visits.items()
    }


def _as_it_stands(history: History, finding: Finding, model: str) -> Finding:
    finding = replace(finding, model=model, count=max(history.counts[finding.id], 1))
    if history.is_superseded(finding.id):
        return replace(finding, severity="note", excuse=_SUPERSEDED, status=None)
    return replace(finding, status=history.status(finding.id))


def _engine_of(stored_finding: StoredFinding, earlier: ModelRun | None) -> Checked:
    name = stored_finding.finding.engine
    known = (one for one in (_idle(earlier).engines if earlier else ()) if one.name == name)
    return next(known, Checked("", name, stored_finding.spec))


def _matrix(
    store: Store,
    history: History,
    visits: dict[str, ModelRun],
    shown: list[tuple[str, StoredFinding]],
) -> tuple[list[Finding], list[ModelInfo], list[Checked]]:
    """Add to last night's visits whatever else the findings name, and give each model one name."""
    visits, keyed = dict(visits), []
    for key, stored_finding in shown:
        ((run,),) = store.rows("SELECT run FROM findings WHERE id = ?", stored_finding.finding.id)
        if stored_finding.specimen:
            key, visit = _specimen(store.path.parent, stored_finding.specimen)
            visits.setdefault(key, visit)
        elif key not in visits:
            then = store.visits(run).get(key)
            visits[key] = (
                _idle(then) if then else ModelRun(ModelInfo(stored_finding.finding.model), ())
            )
        if stored_finding.finding.engine not in ("", *(one.name for one in visits[key].engines)):
            row = _engine_of(stored_finding, store.visits(run).get(key))
            visits[key] = replace(visits[key], engines=(*visits[key].engines, row))
        keyed.append((key, stored_finding.finding))
    names = _names(visits)
    order = sorted(visits, key=lambda key: (names[key].startswith("generated"), names[key]))
    findings = [_as_it_stands(history, finding, names[key]) for key, finding in keyed]
    findings.sort(key=lambda f: (f.severity, f.status == "still failing", f.model, -f.count, f.id))
    return (
        findings,
        [replace(visits[key].model, name=names[key]) for key in order],
        [replace(one, model=names[key]) for key in order for one in visits[key].engines],
    )


def result(store: Store, *, without: Collection[str] = (), one_shard: bool = False) -> Result:
    """`without` are ids of findings to leave out; `one_shard` does not wait for the others."""
    history, stored = History(store), store.findings()
    tonight = history.nights[-1] if history.nights else []
    visits = {k: _with_all_exercised(store, k, v) for k, v in _visits(store, tonight).items()}
    shown = [
        (key, stored_finding)
        for key, stored_finding in stored
        if (id := stored_finding.finding.id) not in without
        and (not history.is_superseded(id) or history.was_seen_last_night(id))
    ]
    findings, models, engines = _matrix(store, history, visits, shown)
    tallies = history.tally(f.finding.id for _, f in stored if f.finding.severity == "fault")
    nights = [
        _night(night, (visits if night is tonight else _visits(store, night)).values(), tally)
        for night, tally in [*zip(history.nights, tallies, strict=True)][-_NIGHTS_SHOWN:]
    ]
    last = list({run.shard: run for run in tonight}.values())
    partial = not all(run.finished for run in last)
    doubts = [doubt for run in last for doubt in run.doubts] if last else ["The store has no run."]
    gaps = [gap for run in last for gap in run.gaps]
    (gaps if one_shard else doubts).extend(_missing_shards(last))
    cases = _cases(visits.values())
    drawn = Result(
        "fuzz",
        "inconclusive",
        *(cases, _seconds(tonight), tuple(findings)),
        models=tuple(models),
        engines=tuple(engines),
        not_checked=tuple(gaps),
        facts=_facts(store, history, last, findings),
        nights=tuple(nights),
        partial=partial,
        started=nights[-1].started if nights else "",
        tokspec=last[-1].tokspec if last else "",
    )
    return concluded(drawn, *(doubts or ["Nothing was compared."] * (not cases)))


def _missing_shards(runs: Sequence[Run]) -> list[str]:
    if not runs or len(runs) == runs[0].shards:
        return []
    have = ", ".join(str(shard) for shard in sorted(run.shard for run in runs))
    return [f"The work of other shards than {have} of {runs[0].shards}; `tokspec merge` adds it."]


def _facts(
    store: Store, history: History, runs: Sequence[Run], findings: Sequence[Finding]
) -> dict[str, str]:
    statuses = Counter(one.status for one in findings if one.severity == "fault")
    facts = {"night": str(len(history.nights))}
    facts |= {name: f"{statuses[name]:,}" for name in ("new", "back again") if statuses[name]}
    seeds = ", ".join(dict.fromkeys(str(run.seed) for run in runs))
    return facts | {"corpus": f"{store.corpus_size():,}", "campaign seed": seeds or "none"}
