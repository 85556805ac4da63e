"""What a finding says beside its cause: how a chat differs, or which properties a text breaks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tokspec.oracles.engine import Engine
from tokspec.oracles.operations.units import UNITS
from tokspec.oracles.variation import Variation
from tokspec.properties import encoding_rules, invariants
from tokspec.properties.diagnosis import chat_stages
from tokspec.properties.diagnosis.backlog import Backlog
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.diagnosis.resemblances import ignored_option, other_file
from tokspec.properties.faults import CATALOGUE, own_limits
from tokspec.properties.model_context import ModelContext
from tokspec.spec.causes import merged

_LONGEST_REMARKED = 300
_A_PART = "Other wrong answers have no known cause, so this may be one part of a wider fault."


def by_cause_id(
    groups: Mapping[Variation, FailureGroup], backlog: Backlog
) -> dict[str, FailureGroup]:
    """Join the groups of each fault's instances, and say so where a narrow one may not be all."""
    folded: dict[str, FailureGroup] = {}
    for cause, group in groups.items():
        folded.setdefault(cause.id, replace(group, count=0)).count += group.count
    for id, group in folded.items():
        group.cause = merged([cause for cause in groups if cause.id == id])
        narrow = id in CATALOGUE and CATALOGUE[id].narrow and not CATALOGUE[id].allowed
        group.remark = _A_PART if narrow and backlog.like(group.case) else group.remark
    return folded


def _on_encoding(context: ModelContext, engine: Engine, group: FailureGroup) -> Iterator[str]:
    case, unit = group.case, engine.info.offset_unit
    yield group.remark
    if case.failure or group.earlier is not None:
        return
    if claims := encoding_rules.broken(context.definition, engine, case):
        yield f"This breaks the rule that {', and that '.join(claims)}."
    if case.mode.op == "offsets" and unit != "char":
        yield f"It states {UNITS[unit]}; its spans are shown in code points."
        if any(end % 1 for span in case.actual["offsets"] for end in span):
            yield "A fraction is a position inside a character."


def with_remarks(
    context: ModelContext, engine: Engine, causes: KnownCauses, group: FailureGroup
) -> FailureGroup:
    """Return a group with what else is known about its case added to its remark."""
    text, id = group.case.input, group.cause and group.cause.id
    if group.case.mode.takes_chat and group.earlier is None:
        said = [chat_stages.what_differs(context, engine, group.case), group.remark]
        if rivals := " or ".join(rival.id for rival in causes.rivals.get(id or "", ())):
            said.append(f"The cause may instead be {rivals}, which would give the same answers.")
        return replace(group, remark=" ".join(filter(None, said)))
    if group.case.mode.gives_encoding:
        return replace(group, remark=" ".join(filter(None, _on_encoding(context, engine, group))))
    cause = next((one for one in causes.all if one.id == id), None)
    said = [
        group.remark,
        ignored_option(context, engine, group),
        other_file(context, causes, group),
    ]
    said.append(own_limits.beside_the_limit(context.definition, group.cause))
    group = replace(group, remark=" ".join(filter(None, said)))
    if not cause or not group.case.mode.takes_text or len(text) > _LONGEST_REMARKED:
        return group
    # Only what the cause breaks by itself counts, as the engine may have other faults.
    alone, can = causes.with_only(cause), engine.info.can
    broken = (p for p in invariants.broken(context, alone, text) if p.needs in can)
    if also := " and ".join(f"{one.name} ({one.clause})" for one in broken):
        return replace(group, remark=f"This breaks {also}. {group.remark}".strip())
    return group
