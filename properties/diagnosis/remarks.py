"""What a finding says beside its cause: how a chat differs, or which properties a text breaks."""

from dataclasses import replace

from tokspec.oracles.engine import Engine
from tokspec.properties import invariants
from tokspec.properties.diagnosis import chat_stages
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.model_context import ModelContext

_LONGEST_REMARKED = 300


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
    cause = next((one for one in causes.all if one.id == id), None)
    if not cause or not group.case.mode.takes_text or len(text) > _LONGEST_REMARKED:
        return group
    # Only what the cause breaks by itself counts, as the engine may have other faults.
    alone, can = causes.with_only(cause), engine.info.can
    broken = (p for p in invariants.broken(context, alone, text) if p.needs in can)
    if also := " and ".join(f"{one.name} ({one.clause})" for one in broken):
        return replace(group, remark=f"This breaks {also}. {group.remark}".strip())
    return group
