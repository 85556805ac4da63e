"""The HTML view: one file that opens from disk, asks for nothing and can be read without script."""

import re
from base64 import b64encode
from collections import Counter
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from tokspec.reports import (
    alignment,
    encodings,
    evidence,
    plots,
    property_table,
    text_diff,
    visible,
    wording,
)
from tokspec.reports.bug_report import bug_report
from tokspec.reports.records import Checked, Finding, Result
from tokspec.spec import clauses
from tokspec.spec.plurals import counted

_TOKENS_SHOWN = 24
_TOKENS_OF_CONTEXT = 3
_CODE_SPAN = re.compile(r"(?<![^ (])`([^`]+)`(?![^ .,;:)])")


@dataclass(frozen=True)
class _Entry:
    """A finding with its place on the page. `model` and `engine` index the matrix."""

    finding: Finding
    anchor: str
    model: int
    engine: int

    @property
    def is_recent(self) -> bool:
        """Whether it is a fault that the night before did not have."""
        return self.finding.severity == "fault" and self.finding.status in ("new", "back again")


@dataclass(frozen=True)
class _MatrixCell:
    checked: Checked | None
    entries: list[_Entry]


def render(result: Result) -> str:
    """Return the whole page."""
    findings = wording.in_order(result)
    models = [model.name for model in result.models] + [each.model for each in result.engines]
    models = list(dict.fromkeys(models + [finding.model for finding in findings]))
    # The file and the subjects come first, where a wide matrix shows them without scrolling.
    heads: dict[str, Checked] = {}
    for engine in sorted(result.engines, key=lambda engine: engine.role != "subject"):
        heads.setdefault(engine.name, engine)
    engines = sorted(dict.fromkeys([*heads, *(each.engine for each in findings)]), key=bool)
    entries = [
        _Entry(finding, anchor, models.index(finding.model), engines.index(finding.engine))
        for finding, anchor in zip(findings, _anchors(findings), strict=True)
    ]
    cited = {finding.clause for finding in findings}
    style, script = _asset("report.css") + _asset("finding.css"), _asset("report.js")
    page = _environment().get_template("report.html")
    return page.render(
        result=result,
        headline=_headline(result),
        reasons=result.why_incomplete,
        is_incomplete=result.partial or result.why_incomplete or result.verdict == "inconclusive",
        entries=entries,
        models=models,
        engines=engines,
        heads=heads,
        matrix=_matrix(result, entries, models, engines),
        rules=[clause for clause in clauses().values() if clause.id in cited],
        style=Markup(style),
        script=Markup(script),
        policy=(
            f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
            "img-src data:; base-uri 'none'; form-action 'none'"
        ),
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(_template),
        autoescape=True,
        finalize=_made_inert,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        alignment=alignment,
        encodings=encodings,
        evidence=evidence,
        plots=plots,
        property_table=property_table,
        text_diff=text_diff,
        visible=visible,
        wording=wording,
        counted=counted,
        bug_report=_bug_report,
        clauses=clauses,
        clause_html=_clause_html,
        search_text=_search_text,
        streams=_streams,
    )
    environment.filters.update(
        number="{:,}".format,
        prose=_prose,
        breakable=_breakable,
        code_lines=_code_lines,
        escaped_lines=_escaped_lines,
        moment=_moment,
    )
    return environment


def _made_inert(value: object) -> object:
    """Applied to all that a template prints, so that no field can be forgotten."""
    return visible.inert(value) if type(value) is str else value


def _prose(text: str) -> Markup:
    """Return a message as text, with what it has between backticks set as code."""
    parts = _CODE_SPAN.split(visible.inert(text))
    coded = Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )
    return Markup('<span class="prose">{}</span>').format(coded)


def static_page(template: str, styles: tuple[str, ...], **values: object) -> str:
    """Return another page in the report's style, without any script."""
    style = "".join(map(_asset, styles))
    policy = f"default-src 'none'; style-src '{_digest(style)}'; img-src data:; base-uri 'none'"
    page = _environment().get_template(template)
    return page.render(style=Markup(style), policy=policy, **values)


def _breakable(name: str) -> Markup:
    """Return a name that may wrap after a slash."""
    return Markup("/<wbr>").join(visible.inert(name).split("/"))


def _escaped_lines(text: str) -> Markup:
    """Return a text with the escapes of a literal, and a new line after each run of line feeds."""
    lines = re.split(r"(?<=\n)(?!\n)", text.replace("\\", "\\\\"))
    return Markup("<br>").join("".join(map(visible.glyph, line)) for line in lines)


def _moment(started: str) -> str:
    """Return a time in UTC to the minute, and any other as it is."""
    return re.sub(r"^([\d-]{10})T(\d\d:\d\d):\d\d\+00:00$", r"\1 \2 UTC", started)


def _headline(result: Result) -> str:
    """Return the verdict without its reason, which is too long for a heading and is listed."""
    sentence = wording.verdict_sentence(result)
    for reason in result.why_incomplete[:1]:
        sentence = sentence.replace(f". {visible.inert(reason)}", ".", 1)
    return sentence


def _template(name: str) -> str:
    # Indentation would be repeated for each finding.
    return re.sub(r"^ +", "", _asset(name), flags=re.MULTILINE)


def _asset(name: str) -> str:
    return (files("tokspec.reports") / "page" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()


def _anchors(findings: list[Finding]) -> list[str]:
    """Return an anchor for each finding that is as stable between runs as its id."""
    used: Counter[str] = Counter()
    anchors = []
    for finding in findings:
        name = re.sub(r"[^A-Za-z0-9-]+", "-", finding.id)
        used[name] += 1
        anchors.append(f"f-{name}" + (f"_{used[name]}" if used[name] > 1 else ""))
    return anchors


def _matrix(
    result: Result, entries: list[_Entry], models: list[str], engines: list[str]
) -> list[list[_MatrixCell]]:
    checked = {(each.model, each.name): each for each in result.engines}
    rows = [[_MatrixCell(checked.get((model, name)), []) for name in engines] for model in models]
    for entry in entries:
        rows[entry.model][entry.engine].entries.append(entry)
    return rows


def _bug_report(result: Result, finding: Finding) -> Markup:
    # It is inert line by line already, and must keep its line ends.
    return escape(bug_report(result, finding))


def _code_lines(code: str) -> Markup:
    return escape(evidence.code_text(code))


def _clause_html(text: str) -> Markup:
    # A link to another page of the spec would lead nowhere from here.
    unlinked = re.sub(r"\[([^]]+)\]\([\w-]+\.md[^)]*\)", r"\1", text)
    rendered = MarkdownIt("commonmark", {"html": False}).enable("table").render(unlinked)
    rendered = re.sub(r' style="text-align:\w+"', "", rendered)
    frame = r'<div class="scrolls" tabindex="0" role="group" aria-label="Table">\g<0></div>'
    return Markup(re.sub(r"(?s)<table>.*?</table>", frame, rendered))


def _search_text(finding: Finding) -> str:
    text = finding.text or ""
    named = [
        f"{visible.code_point(char)} {visible.name(char)}"
        for char in visible.notable_characters(text, 8)
    ]
    cause = finding.cause
    words = [
        finding.id,
        finding.engine,
        finding.model,
        finding.property,
        finding.summary,
        wording.clause_label(finding.clause),
        wording.title(finding),
        finding.status,
        *((cause.id, cause.stage, cause.detail) if cause else (finding.stage,)),
        finding.trigger.description if finding.trigger else "",
        visible.quote(text),
        visible.inert(text[:100]),
        *named,
    ]
    return " ".join(dict.fromkeys(filter(None, words))).lower()


def _streams(finding: Finding) -> list[tuple[str, alignment.Window, alignment.Row]]:
    """Return who, which tokens and their columns, for each side that answered with tokens."""
    expected, actual = finding.expected, finding.actual
    sides = [side for side in (expected, actual) if side and side.tokens is not None]
    found = encodings.first_difference(expected, actual)
    focus = found.at if found else alignment.first_token_difference(expected, actual) or 0
    windows = [
        alignment.window(side, focus, before=_TOKENS_OF_CONTEXT, width=_TOKENS_SHOWN)
        for side in sides
    ]
    if not windows:
        return []
    rows = alignment.align(windows[0].tokens, windows[-1].tokens)
    return list(zip((side.who for side in sides), windows, rows, strict=False))
