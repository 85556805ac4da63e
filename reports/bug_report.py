"""One finding in Markdown, for a maintainer who has never heard of tokspec."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tokspec.reports import evidence, wording
from tokspec.reports.markdown_text import block, code, prose
from tokspec.reports.records import Finding, Outcome, Result
from tokspec.reports.visible import inert, quote
from tokspec.spec import clauses

_LOAD_OPTIONS = {
    "chat_template": "Chat template",
    "pattern": "Split pattern",
    "special_tokens": "Special tokens",
    "unicode_version": "Unicode version",
}
_LINK = re.compile(r"\[([^]]+)\]\([^)]+\)")
_LONGEST_OPTION = 300
_LONGEST_TITLE = 100


def bug_report(result: Result, finding: Finding) -> str:
    """Return a report that can be filed as it is."""
    clause = clauses().get(finding.clause)
    rule = clause.text.partition("\n\n")[0].replace("\n", " ") if clause else ""
    rule = _LINK.sub(r"\1", rule)  # they lead to other pages of the spec
    blocks = [
        section(result, finding),
        f"> **{wording.clause_label(finding.clause)} of tokspec's spec.** {rule}" if rule else "",
        prose(signature(result)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def section(result: Result, finding: Finding) -> str:
    """Return the same without the rule and the signature, as a part of a longer text."""
    kind = wording.kind(finding).capitalize()
    blocks = [
        f"### {kind}: {prose(title(finding))}",
        "\n".join(f"- {label}: {text}" for label, text in _versions(result, finding)),
        _case(finding),
        "\n".join(f"- {label}: {text}" for label, text in _explanation(finding) if text),
        *_reproducer(finding),
    ]
    return "\n\n".join(filter(None, blocks))


def title(finding: Finding) -> str:
    """Return the cause or, where none is identified, what was seen and on which inputs."""
    if not finding.engine or (finding.cause and finding.cause.is_identified):
        return wording.title(finding)
    when = finding.trigger.description.partition("; ")[0].rstrip(".") if finding.trigger else ""
    if "ails when " in when and len(when) <= _LONGEST_TITLE:
        return inert(when)
    seen = finding.summary.partition(". ")[0].rstrip(".").removeprefix(f"{finding.engine} ")
    text = wording.example(finding)
    of_ids = "the ids of " * bool(finding.call and finding.call.ids is not None)
    example = "" if text is None else f", as for {of_ids}{quote(text, limit=24)}"
    return inert(seen[:1].upper() + seen[1:]) + example if seen else wording.title(finding)


def signature(result: Result) -> str:
    version = f" {result.tokspec}" if result.tokspec else ""
    return f"Reported by tokspec{version}" + (f", {result.started}." if result.started else ".")


def _versions(result: Result, finding: Finding) -> Iterator[tuple[str, str]]:
    key = (finding.model, finding.engine)
    engine = next((one for one in result.engines if (one.model, one.name) == key), None)
    if finding.engine:
        yield "Engine", prose(wording.engine_label(engine) if engine else finding.engine)
    if model := next((one for one in result.models if one.name == finding.model), None):
        digest = f"sha256 {model.sha256}" if model.sha256 else ""
        details = ", ".join(filter(None, [model.format, model.kind, digest]))
        yield "Model", prose(model.name + f" ({details})" * bool(details))
        for name, value in model.load_options.items():
            if name in _LOAD_OPTIONS and len(value) <= _LONGEST_OPTION:
                yield _LOAD_OPTIONS[name], code(inert(value))
    elif finding.model:
        yield "Model", prose(finding.model)


def _case(finding: Finding) -> str:
    """Return the input and both answers."""
    if finding.engine and finding.expected and finding.actual:
        finding = replace(
            finding, expected=_as("expected", finding.expected), actual=_as("got", finding.actual)
        )
    rows = [*evidence.question(finding), *evidence.answers(finding)]
    width = evidence.label_width(rows)
    return block("\n".join(f"{row.label:<{width}}  {row.text}" for row in rows)) if rows else ""


def _as(who: str, outcome: Outcome) -> Outcome:
    return replace(outcome, who=who)


def _explanation(finding: Finding) -> Iterator[tuple[str, str]]:
    cause = finding.cause
    yield "Observed", prose(evidence.observed(finding))
    if cause:
        said = (
            cause.title
            if cause.is_identified
            else f"Not identified, but in the {cause.stage} stage"
        )
        name = f" {code(inert(cause.id))}" * cause.is_identified
        yield "Cause", prose(said + f" ({cause.detail})" * bool(cause.detail) + ".") + name
        yield "Fix", prose(cause.fix)
    else:
        yield "Cause", prose(evidence.cause_text(finding))
    yield "The fix lies in", evidence.place_of_fix(finding)
    label = ""
    for own, text in evidence.trigger_rows(finding):
        label = own or label
        yield ("Trigger", prose(text)) if own == "trigger" else (label.capitalize(), code(text))
    yield "How often", prose(evidence.impact(finding))
    yield "Why it is only a note", prose(finding.excuse)
    if finding.replay and not finding.reproducer:
        yield "Replay", code(inert(finding.replay))


def _reproducer(finding: Finding) -> Iterator[str]:
    if found := finding.reproducer:
        yield "To reproduce it, run this. It prints the answer, and fails until that is right."
        yield block(evidence.code_text(found.setup), "sh") if found.setup else ""
        yield block(evidence.code_text(found.code), found.language)
