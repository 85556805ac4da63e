"""The view for a terminal or a log. Everything is printed as `Text`, never as Rich markup."""

import textwrap

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tokspec.reports import evidence, property_table, wording
from tokspec.reports.records import Finding, ModelInfo, Result
from tokspec.reports.visible import inert, quote
from tokspec.spec.plurals import counted

_STYLES = {
    "fault": "bold red",
    "note": "bold yellow",
    "fixed": "bold green",
    "pass": "bold green",
    "fail": "bold red",
    "inconclusive": "bold yellow",
    "held": "green",
    "broken": "bold red",
    "not checked": "dim",
}
_WIDEST_PROSE = 110
_NARROWEST_PROSE = 30
_BELOW_A_LABEL = " " * 4
# Their facts are what was asked for, such as the keys that changed, and not mere settings.
_FACTS_IN_FULL = ("diff", "repair")


def show(result: Result, console: Console, *, verbose: bool = False) -> None:
    """Print a result, ending with the verdict. `verbose` prints notes as fully as faults."""
    # A log is searched line by line, so only a terminal gets wrapped prose.
    width = min(console.width, _WIDEST_PROSE) if console.is_terminal else None
    ordered = wording.in_order(result)
    in_full = [each for each in ordered if verbose or wording.kind(each) == "fault"]
    sections = [
        [line for said in wording.servers(result) for line in _wrapped(Text(), said, width)],
        *(_finding(result, finding, width) for finding in in_full),
        [_brief(result, finding) for finding in ordered[len(in_full) :]],
        *(_model(result, model, width) for model in _models(result)),
        *(_properties(result, model, width) for model in _models(result)),
        _facts(result) if result.command in _FACTS_IN_FULL else [],
        _not_checked(result, width),
    ]
    for section in filter(None, sections):
        _print(console, [*section, Text()])
    _print(console, _verdict(result))


def _print(console: Console, lines: list[Text]) -> None:
    for line in lines:
        # An output that cannot hold a character gets its escape, in place of an exception.
        printable = line.plain.encode(console.encoding, "backslashreplace").decode(console.encoding)
        console.print(line if printable == line.plain else Text(printable), soft_wrap=True)


def _wrapped(head: Text, prose: str, width: int | None) -> list[Text]:
    indent = cell_len(head.plain)
    if width is None or (indent + len(prose) <= width):
        return [head + Text(prose)]
    if width - indent < _NARROWEST_PROSE and indent > len(_BELOW_A_LABEL):
        head.rstrip()
        return [head] * bool(head) + _wrapped(Text(_BELOW_A_LABEL), prose, width)
    parts = textwrap.wrap(
        prose, max(width - indent, 1), break_long_words=False, break_on_hyphens=False
    )
    return [(Text(" " * indent) if at else head) + Text(part) for at, part in enumerate(parts)]


def _finding(result: Result, finding: Finding, width: int | None) -> list[Text]:
    kind = wording.kind(finding)
    headline = wording.headline(result, finding)
    lines = [Text.assemble((kind.upper(), _STYLES[kind]), " ", (headline, "bold"))]
    rows = evidence.lines(finding)
    columns = evidence.label_width(rows)
    for row in rows:
        head = Text.assemble("  ", (row.label.ljust(columns), "cyan"), "  ")
        if row.prose:
            lines += _wrapped(head, row.text, width)
            continue
        text = Text(row.text)
        if row.marked:
            text.stylize("bold underline", *row.marked)
        lines.append(head + text)
    return lines


def _brief(result: Result, finding: Finding) -> Text:
    kind = wording.kind(finding)
    model = finding.model if len(result.models) > 1 else ""
    engine = wording.engine_name(result, finding.model, finding.engine)
    who = " on ".join(filter(None, [engine, model]))
    head = inert(" ".join(filter(None, [finding.clause, who])))
    example = "" if (text := wording.example(finding)) is None else f"  {quote(text, limit=24)}"
    count = f"  ({counted(finding.count, 'input')})" if finding.count > 1 else ""
    said = f"{head}: " * bool(head) + wording.title(finding) + wording.aside(finding)
    return Text.assemble((kind, _STYLES[kind]), " ", said, (example + count, "dim"))


def _models(result: Result) -> list[ModelInfo]:
    known = {model.name for model in result.models}
    others = dict.fromkeys(each.model for each in result.engines if each.model not in known)
    return [*result.models, *map(ModelInfo, others)]


def _model(result: Result, model: ModelInfo, width: int | None) -> list[Text]:
    details = wording.model_details(model)
    lines = [Text.assemble((inert(model.name), "bold"), f"  ({details})" if details else "")]
    lines += _engines(result, model)
    if coverage := wording.coverage_line(model):
        lines += _wrapped(Text.assemble("  ", ("exercised", "cyan"), "  "), coverage, width)
    for notice in model.notices:
        lines += _wrapped(Text("  - "), inert(notice), width)
    return lines


def _engines(result: Result, model: ModelInfo) -> list[Text]:
    rows = [
        [wording.engine_label(engine), f"{engine.reads} {engine.role}"]
        + [f"{n:,}" for n in (engine.agreed, engine.diverged, engine.unsupported, engine.errored)]
        for engine in result.engines
        if engine.model == model.name
    ]
    if not rows:
        return []
    rows.insert(0, ["engine", "", "agreed", "diverged", "unsupported", "errored"])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for at, row in enumerate(rows):
        gaps = [" " * (width - cell_len(cell)) for width, cell in zip(widths, row, strict=True)]
        cells = [
            cell + gap if column < 2 else gap + cell
            for column, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ]
        lines.append(Text("  " + "  ".join(cells), style="" if at else "cyan"))
    return lines


def _properties(result: Result, model: ModelInfo, width: int | None) -> list[Text]:
    table = property_table.table(result, model.name)
    if not table.lines:
        return []
    rows = [[Text(name, "cyan") for name in ("property", *table.engines)]] * any(table.engines)
    rows += [
        [Text(line.name), *(Text(cell.text, _STYLES.get(cell.status, "")) for cell in line.cells)]
        for line in table.lines
    ]
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    remarks = [""] * any(table.engines) + [line.remark for line in table.lines]
    lines = [Text(f"Properties of {inert(model.name)}, with numbers of inputs", style="bold")]
    for row, remark in zip(rows, remarks, strict=True):
        for cell, size in zip(row, widths, strict=True):
            cell.align("left", size)
        head = Text("  ").join([Text(), *row, Text()])
        if not remark:
            head.rstrip()
        lines += _wrapped(head, remark, width)
    return lines


def _facts(result: Result) -> list[Text]:
    facts = {inert(name): inert(value) for name, value in result.facts.items()}
    columns = max(map(len, facts), default=0)
    return [Text.assemble((name.ljust(columns), "cyan"), "  ", facts[name]) for name in facts]


def _not_checked(result: Result, width: int | None) -> list[Text]:
    gaps = wording.not_checked(result)
    lines = [line for gap in gaps for line in _wrapped(Text("  - "), gap, width)]
    return [Text("Not checked", style="bold"), *lines] if lines else []


def _verdict(result: Result) -> list[Text]:
    brief = {} if result.command in _FACTS_IN_FULL else result.facts
    facts = inert(", ".join(f"{name} {value}" for name, value in brief.items()))
    word = (wording.verdict_word(result), _STYLES[result.verdict])
    return [
        Text("; ".join(filter(None, [wording.effort(result), facts])), style="dim"),
        Text.assemble(word, " ", wording.verdict_sentence(result)),
    ]
