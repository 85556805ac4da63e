"""The Markdown view, for a job summary or a comment."""

import re
from collections.abc import Iterable

from tokspec.reports import property_table, wording
from tokspec.reports.bug_report import bug_report as bug_report
from tokspec.reports.bug_report import section, signature
from tokspec.reports.markdown_text import cell, code, prose
from tokspec.reports.records import Finding, Result
from tokspec.reports.visible import quote
from tokspec.spec.plurals import counted

# GitHub refuses a comment of more than 65,536 characters.
_FINDINGS_CHARACTERS = 50_000
_MOST_TABLES = 8


def render(result: Result) -> str:
    """Return the verdict, the engines, as many findings as fit a comment, and what was left out."""
    facts = "".join(f"; {name} {value}" for name, value in result.facts.items())
    blocks = [
        f"## tokspec {prose(result.command)}: {wording.verdict_word(result)}",
        prose(wording.verdict_sentence(result)),
        prose(wording.effort(result) + facts),
        *map(prose, wording.servers(result)),
        _engines(result),
        *_properties(result),
        *_findings(result),
        _section("Models", _models(result)),
        _section("Not checked", map(prose, wording.not_checked(result))),
        prose(signature(result)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _section(heading: str, items: Iterable[str]) -> str:
    body = "\n".join(f"- {item}" for item in items)
    return body and f"### {heading}\n\n{body}"


def _engines(result: Result) -> str:
    rows = [
        f"| {cell(engine.model)} | {cell(wording.engine_label(engine))} "
        f"| {engine.reads} {engine.role} | {engine.agreed:,} | {engine.diverged:,} "
        f"| {engine.unsupported:,} | {engine.errored:,} |"
        for engine in result.engines
    ]
    head = [
        "| Model | Engine | Role | Agreed | Diverged | Unsupported | Errored |",
        "|---|---|---|--:|--:|--:|--:|",
    ]
    return "\n".join(head + rows) if rows else ""


def _properties(result: Result) -> Iterable[str]:
    for model in result.models[:_MOST_TABLES]:
        table = property_table.table(result, model.name)
        rows = [[f"Property of {cell(model.name)}", *map(cell, table.engines), ""]]
        rows.append(["---"] * len(rows[0]))
        rows += [
            [prose(line.name), *(one.text for one in line.cells), _table_prose(line.remark)]
            for line in table.lines
        ]
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows if table.lines)
    if result.properties and (rest := len(result.models[_MOST_TABLES:])):
        yield f"**Left out for length: the properties of {counted(rest, 'model')}.**"


def _table_prose(text: str) -> str:
    return re.sub(r"(?<!\\)\|", r"\\|", prose(text))


def _models(result: Result) -> Iterable[str]:
    for model in result.models:
        coverage = wording.coverage_line(model)
        parts = [wording.model_details(model), coverage and f"exercised {coverage}", *model.notices]
        yield prose(model.name) + "".join(f"\n  - {prose(part)}" for part in parts if part)


def _findings(result: Result) -> list[str]:
    blocks: list[str] = []
    ordered = wording.in_order(result)
    room, heading = _FINDINGS_CHARACTERS, ""
    for at, finding in enumerate(ordered):
        kind = wording.kind(finding)
        block = section(result, finding) if kind == "fault" else _brief(finding)
        if (room := room - len(block)) < 0 and blocks:
            rest = wording.tally(ordered[at:])
            return [*blocks, f"**Left out for length: {rest}.** `--json` and `--html` hold all."]
        if kind == "fault":
            blocks.append(block)
        elif kind == heading:
            blocks[-1] += f"\n- {block}"
        else:
            heading = kind
            blocks.append(_section({"note": "Notes", "fixed": "Fixed"}[kind], [block]))
    return blocks


def _brief(finding: Finding) -> str:
    head = ", ".join(filter(None, [finding.clause, wording.who(finding)]))
    said = prose(f"{head}: " * bool(head) + wording.title(finding) + wording.aside(finding))
    text = wording.example(finding)
    example = "" if text is None else f" {code(quote(text, limit=60))}"
    return said + example + (f" ({prose(finding.excuse)})" if finding.excuse else "")
