"""Build a `Result` from a store: its latest night, every finding, and the nights before."""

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
from tokspec.campaign.records import (
    GENERATED,
    GeneratedModel,
    ModelRun,
    Run,
    StoredFinding,
    generated_name,
)
from tokspec.campaign.store import Store
from tokspec.findings import property_rows
from tokspec.findings.results import added_up, faults
from tokspec.impl.errors import UsageError
from tokspec.reports import wording
from tokspec.reports.records import Checked, Finding, ModelInfo, Night, PropertyRow, Result, Share
from tokspec.runner.result_builder import build_result

_NIGHTS_SHOWN = 180
_SUPERSEDED = "What was learned later accounts for this input under another finding."


def _joined(earlier: ModelRun | None, later: ModelRun) -> ModelRun:
    if earlier is None:
        return later
    engines = {one.name: one for one in earlier.engines}
    for one in later.engines:
        engines[one.name] = added_up(one, engines[one.name]) if one.name in engines else one
    model, old, new = later.model, earlier.model.coverage, later.model.coverage
    if old and new:
        cases = Counter(old.cases_by_source) + Counter(new.cases_by_source)
        shares = {
            name: max(share, old.shares.get(name, share), key=lambda s: s.reached)
            for name, share in new.shares.items()
        }
        model = replace(model, coverage=replace(new, shares=shares, cases_by_source=dict(cases)))
    properties = property_rows.added_up((*earlier.properties, *later.properties))
    return ModelRun(model, tuple(engines.values()), properties)


def _model_runs(store: Store, night: Sequence[Run]) -> dict[str, ModelRun]:
    model_runs: dict[str, ModelRun] = {}
    for run in night:
        for key, model_run in store.model_runs(run.id).items():
            model_runs[key] = _joined(model_runs.get(key), model_run)
    return model_runs


def _cases(model_runs: Iterable[ModelRun]) -> int:
    coverages = filter(None, (model_run.model.coverage for model_run in model_runs))
    return sum(sum(coverage.cases_by_source.values()) for coverage in coverages)


def _seconds(night: Sequence[Run]) -> float:
    """Shards run side by side, and the runs of one shard in turn."""
    shards = {run.shard for run in night}
    longest = max((sum(r.seconds for r in night if r.shard == one) for one in shards), default=0.0)
    return round(longest, 1)


def _night(night: Sequence[Run], model_runs: Collection[ModelRun], tally: Counter[str]) -> Night:
    shares: dict[str, Share] = {}
    for model_run in model_runs:
        for name, share in wording.shares(model_run.model).items():
            before = shares.get(name, Share(0, 0))
            shares[name] = Share(before.reached + share.reached, before.total + share.total)
    return Night(
        started=_to_the_second(night[0].started),
        seconds=_seconds(night),
        cases=_cases(model_runs),
        open_faults=tally["open"],
        new_faults=tally["new"],
        fixed=tally["fixed"],
        coverage=shares,
    )


def _to_the_second(moment: str) -> str:
    return datetime.fromisoformat(moment).isoformat(timespec="seconds")


def _with_all_exercised(store: Store, key: str, model_run: ModelRun) -> ModelRun:
    """Merged shards have reached more together than any of them has."""
    if not model_run.model.coverage:
        return model_run
    coverage = store.reached(key).fill(model_run.model.coverage)
    return replace(model_run, model=replace(model_run.model, coverage=coverage))


def _idle(model_run: ModelRun) -> ModelRun:
    """Return a model's run of an earlier night, for the sake of the findings that name it."""
    engines = (
        replace(one, agreed=0, diverged=0, unsupported=0, errored=0) for one in model_run.engines
    )
    return ModelRun(replace(model_run.model, coverage=None), tuple(engines))


def _written_out(folder: Path, specimen: GeneratedModel) -> tuple[str, ModelRun]:
    """Put a generated tokenizer where `tokspec replay` and its user can get at it."""
    content = base64.b64decode(specimen.base64)
    name = generated_name(specimen.file_name, content)
    path = folder / name
    with suppress(UsageError):  # a store that cannot be written can still be reported on
        if not outputs.inside(folder, *name.split("/")).exists():
            outputs.write(path, content)
    model_run = _idle(specimen.visit)
    model = replace(model_run.model, name=name, argument=str(path))
    return sha256(content).hexdigest(), replace(model_run, model=model)


def _names(model_runs: dict[str, ModelRun]) -> dict[str, str]:
    """Findings refer to a model by name, which two files may share."""
    uses = Counter(model_run.model.name for model_run in model_runs.values())
    return {
        key: model_run.model.name + f" [{key[:8]}]" * (uses[model_run.model.name] > 1)
        for key, model_run in model_runs.items()
    }


def _is_generated(model: str) -> bool:
    return model == GENERATED or model.startswith("generated/")


def _as_it_stands(history: History, finding: Finding, model: str) -> Finding:
    finding = replace(finding, model=model, count=max(history.counts[finding.id], 1))
    if history.is_superseded(finding.id):
        return replace(finding, severity="note", excuse=_SUPERSEDED, status=None)
    return replace(finding, status=history.status(finding.id))


def _engine_of(stored: StoredFinding, earlier: ModelRun | None) -> Checked:
    name = stored.finding.engine
    known = (one for one in (_idle(earlier).engines if earlier else ()) if one.name == name)
    return next(known, Checked("", name, stored.spec))


def _matrix(
    store: Store,
    history: History,
    model_runs: dict[str, ModelRun],
    shown: list[tuple[str, StoredFinding]],
) -> tuple[list[Finding], list[ModelInfo], list[Checked], list[PropertyRow]]:
    """Add to last night's models any others that the findings name, and give each one name."""
    model_runs, keyed = dict(model_runs), []
    for key, stored in shown:
        ((run,),) = store.rows("SELECT run FROM findings WHERE id = ?", stored.finding.id)
        if stored.specimen:
            key, model_run = _written_out(store.path.parent, stored.specimen)
            model_runs.setdefault(key, model_run)
        elif key not in model_runs:
            then = store.model_runs(run).get(key) or store.last_model_run(key)
            model_runs[key] = _idle(then) if then else ModelRun(ModelInfo(stored.finding.model), ())
        if stored.finding.engine not in ("", *(one.name for one in model_runs[key].engines)):
            row = _engine_of(stored, store.model_runs(run).get(key))
            model_runs[key] = replace(model_runs[key], engines=(*model_runs[key].engines, row))
        keyed.append((key, stored.finding))
    names = _names(model_runs)
    order = sorted(model_runs, key=lambda key: (_is_generated(names[key]), names[key]))
    findings = [_as_it_stands(history, finding, names[key]) for key, finding in keyed]
    findings.sort(key=lambda f: (f.severity, f.status == "still failing", f.model, -f.count, f.id))
    return (
        findings,
        [replace(model_runs[key].model, name=names[key]) for key in order],
        [replace(one, model=names[key]) for key in order for one in model_runs[key].engines],
        [replace(one, model=names[key]) for key in order for one in model_runs[key].properties],
    )


def result(store: Store, *, without: Collection[str] = (), one_shard: bool = False) -> Result:
    """`without` are ids of findings to leave out; `one_shard` does not wait for the others."""
    history, stored = History(store), store.findings()
    tonight = history.nights[-1] if history.nights else []
    model_runs = {
        k: _with_all_exercised(store, k, v) for k, v in _model_runs(store, tonight).items()
    }
    shown = [
        (key, stored)
        for key, stored in stored
        if (id := stored.finding.id) not in without
        and (not history.is_superseded(id) or history.was_seen_last_night(id))
    ]
    findings, models, engines, properties = _matrix(store, history, model_runs, shown)
    on_generated = (replace(f, model=GENERATED) for f in faults(findings) if _is_generated(f.model))
    properties = [*property_rows.with_faults(properties, [*on_generated])]
    tallies = history.tally(f.finding.id for _, f in stored if f.finding.severity == "fault")
    nights = [
        _night(
            night, (model_runs if night is tonight else _model_runs(store, night)).values(), tally
        )
        for night, tally in [*zip(history.nights, tallies, strict=True)][-_NIGHTS_SHOWN:]
    ]
    last = list({run.shard: run for run in tonight}.values())
    partial = not all(run.finished for run in last)
    reasons = [why for run in last for why in run.doubts] if last else ["The store has no run."]
    gaps = [gap for run in last for gap in run.gaps]
    (gaps if one_shard else reasons).extend(_missing_shards(last))
    cases = _cases(model_runs.values())
    return build_result(
        "fuzz",
        findings,
        cases=cases,
        seconds=_seconds(tonight),
        why_incomplete=reasons or ["Nothing was compared."] * (not cases),
        models=tuple(models),
        engines=tuple(engines),
        properties=properties,
        not_checked=tuple(gaps),
        facts=_facts(store, history, last, findings),
        nights=tuple(nights),
        partial=partial,
        started=nights[-1].started if nights else "",
        tokspec=last[-1].tokspec if last else "",
    )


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
