"""The Markdown view, for a job summary or a bug report."""

import re
from collections.abc import Iterable

from tokspec.reports import evidence, property_table, wording
from tokspec.reports.records import Finding, Result
from tokspec.reports.visible import inert, quote
from tokspec.spec import clauses

# GitHub refuses a comment of more than 65,536 characters.
_FINDINGS_CHARACTERS = 50_000
_MOST_TABLES = 8
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#!]|^[-+=]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)](?: |$))")
# A backslash does not keep a forge from linking these, or from notifying the person named.
_LINKED = re.compile(r"(\S*(?:@|://|www\.|#\d|:[a-z_+]\w*:)\S*)", re.IGNORECASE)


def render(result: Result) -> str:
    """Return the verdict, the engines, as many findings as fit a comment, and what was left out."""
    facts = "".join(f"; {name} {value}" for name, value in result.facts.items())
    blocks = [
        f"## tokspec {_prose(result.command)}: {wording.verdict_word(result)}",
        _prose(wording.verdict_sentence(result)),
        _prose(wording.effort(result) + facts),
        *map(_prose, wording.servers(result)),
        _engines(result),
        *_properties(result),
        *_findings(result),
        _section("Models", _models(result)),
        _section("Not checked", map(_prose, wording.not_checked(result))),
        _prose(_signature(result)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def bug_report(result: Result, finding: Finding) -> str:
    """Return one finding, ready to paste into a tracker that has never heard of tokspec."""
    clause = clauses().get(finding.clause)
    rule = clause.text.partition("\n\n")[0].replace("\n", " ") if clause else ""
    blocks = [
        _finding(result, finding),
        f"> **{wording.clause_label(finding.clause)}.** {rule}" if rule else "",
        _prose(_signature(result)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _prose(text: str) -> str:
    parts = _LINKED.split(inert(text).strip())
    escaped = "".join(
        _code(part) if at % 2 else _MARKUP.sub(r"\\\g<0>", part) for at, part in enumerate(parts)
    )
    return _LIST_NUMBER.sub(r"\g<0>\\", escaped)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _cell(text: str) -> str:
    # In a table, a bar ends the cell even inside a code span.
    return _code(inert(text)).replace("|", "\\|") if text.strip() else ""


def _section(heading: str, items: Iterable[str]) -> str:
    body = "\n".join(f"- {item}" for item in items)
    return body and f"### {heading}\n\n{body}"


def _signature(result: Result) -> str:
    version = f" {result.tokspec}" if result.tokspec else ""
    return f"Reported by tokspec{version}" + (f", {result.started}." if result.started else ".")


def _engines(result: Result) -> str:
    rows = [
        f"| {_cell(engine.model)} | {_cell(wording.engine_label(engine))} "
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
        rows = [[f"Property of {_cell(model.name)}", *map(_cell, table.engines), ""]]
        rows.append(["---"] * len(rows[0]))
        rows += [
            [_prose(line.name), *(cell.text for cell in line.cells), _table_prose(line.remark)]
            for line in table.lines
        ]
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows if table.lines)
    if result.properties and (rest := len(result.models[_MOST_TABLES:])):
        yield f"**Left out for length: the properties of {wording.counted(rest, 'model')}.**"


def _table_prose(text: str) -> str:
    return re.sub(r"(?<!\\)\|", r"\\|", _prose(text))


def _models(result: Result) -> Iterable[str]:
    for model in result.models:
        coverage = wording.coverage_line(model)
        parts = [wording.model_details(model), coverage and f"exercised {coverage}", *model.notices]
        yield _prose(model.name) + "".join(f"\n  - {_prose(part)}" for part in parts if part)


def _findings(result: Result) -> list[str]:
    blocks: list[str] = []
    ordered = wording.in_order(result)
    room, heading = _FINDINGS_CHARACTERS, ""
    for at, finding in enumerate(ordered):
        kind = wording.kind(finding)
        block = _finding(result, finding) if kind == "fault" else _brief(finding)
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


def _finding(result: Result, finding: Finding) -> str:
    report = evidence.plain_report(result, finding)
    fence = _ticks(report, 3)
    heading = f"### {wording.kind(finding).capitalize()}: {_prose(wording.title(finding))}"
    return f"{heading}\n\n{fence}text\n{report}\n{fence}"


def _brief(finding: Finding) -> str:
    head = ", ".join(filter(None, [finding.clause, wording.who(finding)]))
    said = _prose(f"{head}: " * bool(head) + wording.title(finding) + wording.aside(finding))
    text = wording.example(finding)
    example = "" if text is None else f" {_code(quote(text, limit=60))}"
    return said + example + (f" ({_prose(finding.excuse)})" if finding.excuse else "")
