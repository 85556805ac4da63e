"""Build the table of properties of a result: what held, what broke and what was not checked."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from tokspec.oracles.engine import EngineInfo
from tokspec.properties.compare import Tally
from tokspec.properties.invariants import PROPERTIES
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Finding, PropertyRow

HEADLINE = ("agreement", "round-trip", "atomicity", "equivalence")
"""The properties that every result speaks of."""
_NO_INPUT = "no input that this run asked could show it"
_ONE_MODE = "within its budget, no text was both encoded and decoded"
_ONE_FILE = "it needs two files: use tokspec diff"
_BY_A_FAULT = "see the faults"
_LONGEST_EXAMPLE = 200


def planned(context: ModelContext, engines: Sequence[EngineInfo]) -> Iterator[PropertyRow]:
    """Yield the rows of a run that has judged nothing yet."""
    model = context.definition.source.name
    for engine in engines:
        for name, property in PROPERTIES.items():
            # Every answer is compared, also those of an engine that cannot encode.
            reason = "" if name == "agreement" else property.why_not(context, engine)
            is_apart = name == "round-trip" and engine.meter.is_limited
            reason = reason or (_ONE_MODE if is_apart else _NO_INPUT)
            yield not_checked(name, reason, model, engine.name)
        if engine.is_other_model:
            yield not_checked("equivalence", _NO_INPUT, model, engine.name)
    if not any(engine.is_other_model for engine in engines):
        yield not_checked("equivalence", _ONE_FILE, model)


def for_any_model(model: str, engine: str) -> Iterator[PropertyRow]:
    """As `planned`, for many tokenizers that count as one model."""
    return (not_checked(name, _NO_INPUT, model, engine) for name in PROPERTIES)


def counted(rows: Iterable[PropertyRow], tallies: Mapping[str, Tally]) -> Iterator[PropertyRow]:
    """Yield the rows with the counts of their engines. `with_faults` may yet break one."""
    for row in rows:
        counts = tallies.get(row.engine, Tally()).properties
        name = "agreement" if row.name == "equivalence" else row.name
        if counts.inputs[name] and row.reason in ("", _NO_INPUT, _ONE_MODE):
            example = counts.examples.get(name)
            row = replace(
                row,
                status="held",
                inputs=counts.inputs[name],
                failing=counts.failing[name],
                excused=counts.excused[name],
                example=example if len(example or "") <= _LONGEST_EXAMPLE else None,
                reason="",
            )
        yield row


def only(row: PropertyRow, reason: str) -> list[PropertyRow]:
    """Return the table of a command that judges one property, and says why not the others."""
    # Equivalence is a property of two files, so an engine's fault must not break it.
    rest = {name: "" if name == "equivalence" else row.engine for name in HEADLINE}
    rest.pop(row.name, None)
    return [row, *(not_checked(name, reason, row.model, engine) for name, engine in rest.items())]


def not_checked(name: str, reason: str, model: str, engine: str = "") -> PropertyRow:
    return PropertyRow(
        name=name, engine=engine, status="not checked", inputs=0, model=model, reason=reason
    )


def with_faults(rows: Iterable[PropertyRow], faults: Sequence[Finding]) -> Iterator[PropertyRow]:
    """Mark what the faults break. A fault of an earlier night may have no row yet, and gets one."""
    rows = [*rows]
    listed = {(row.model, row.engine) for row in rows}
    for model, engine in dict.fromkeys((one.model, one.engine) for one in faults if one.engine):
        if (model, engine) not in listed:
            rows.append(not_checked("agreement", _NO_INPUT, model, engine))
    for row in rows:
        on_model = [one for one in faults if one.model == row.model and one.property != "growth"]
        if _is_broken(row, on_model):
            yield replace(row, status="broken", reason="" if row.failing else _BY_A_FAULT)
        else:
            yield row


def _is_broken(row: PropertyRow, faults: Sequence[Finding]) -> bool:
    own = [one.property for one in faults if one.engine == row.engine]
    if row.name in own:
        return True
    if own and row.engine and (row.failing or row.name in ("agreement", "equivalence")):
        return True
    # An engine that follows a file which breaks a property breaks it too.
    return bool(row.inputs) and any((one.engine, one.property) == ("", row.name) for one in faults)


def settled(row: PropertyRow) -> PropertyRow:
    """Where there is no fault in the end, whatever failed is covered by notes."""
    if row.status != "held":
        return row
    return replace(row, failing=0, excused=row.excused + row.failing, example=None)


def added_up(rows: Iterable[PropertyRow]) -> tuple[PropertyRow, ...]:
    """Return one row for each property of each engine. A property that broke once is broken."""
    found: dict[tuple[str, str, str], PropertyRow] = {}
    for one in rows:
        if known := found.get(key := (one.model, one.engine, one.name)):
            worst = min(known, one, key=lambda r: ("broken", "held", "not checked").index(r.status))
            examples = (r.example for r in (known, one) if r.example is not None)
            one = replace(
                worst,
                inputs=known.inputs + one.inputs,
                failing=known.failing + one.failing,
                excused=known.excused + one.excused,
                example=min(examples, key=len, default=None),
            )
        found[key] = one
    return tuple(found.values())
