"""Fold one unexplained symptom into another that has the same fault, such as errors beside ids."""

from dataclasses import replace

from tokspec.oracles.operations import DECODE
from tokspec.properties.cases import inputs_for, share_triggers, varied_in
from tokspec.properties.diagnosis.backlog import Backlog
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.parts import ORDINARY
from tokspec.properties.model_context import ModelContext

_DECODES_ALIKE = "It decodes its own ids to the right text, so its decoding has the same fault."
_DECODES_WRONGLY = "It also fails to decode the ids of such text rightly."
_SYMPTOMS = {
    "": "Some such inputs are wrong as a stream too.",
    "error": "Some such inputs give an error instead.",
    "malformed": "Some such inputs give a malformed reply instead.",
}


def folded(
    context: ModelContext, backlog: Backlog, groups: list[FailureGroup]
) -> list[FailureGroup]:
    for part in sorted(groups, key=lambda one: one.count):
        if part.split_from or part.set_apart or not part.needs_a_trigger:
            continue
        for at, whole in enumerate(groups):
            if remark := _why_one(context, backlog, whole, part):
                groups[at] = replace(
                    whole,
                    count=whole.count + part.count,
                    digests=whole.digests and whole.digests + (part.digests or ()),
                    remark=whole.remark
                    if remark in whole.remark
                    else f"{whole.remark} {remark}".strip(),
                )
                groups = [one for one in groups if one is not part]
                break
    return groups


def _why_one(
    context: ModelContext, backlog: Backlog, whole: FailureGroup, part: FailureGroup
) -> str:
    """Return what the whole's finding says of the part, or nothing if they are two."""
    mode, trigger, remark = whole.case.mode, whole.trigger, _SYMPTOMS.get(part.case.failure, "")
    if whole.decodes_alike and part.case.mode.takes_ids:
        return remark and _DECODES_ALIKE
    if whole.case.failure or whole.split_from or not trigger or not trigger.is_exact:
        return ""
    # A trigger that ordinary text meets would take in any other fault too.
    if any(trigger.matches(varied_in(mode, one)) for one in inputs_for(context, mode, [ORDINARY])):
        return ""
    cases = (part.case, *backlog.like(part.case))
    if mode.takes_text and part.case.mode.op == DECODE.op and remark and part.trigger:
        texts = (context.bytes_of_ids(one.input).decode(errors="replace") for one in cases)
        is_same = part.trigger.matches(tuple(context.ids(whole.case.input)))
        return _DECODES_WRONGLY * (is_same and all(map(trigger.matches, texts)))
    if whole.count < part.count or not share_triggers(part.case.mode.reference_mode, mode):
        return ""
    is_other = part.case.symptom != whole.case.symptom
    return remark * (is_other and all(trigger.matches(one.varied) for one in cases))
