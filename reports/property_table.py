"""The table of properties as every view words it. Each cell is inert."""

from dataclasses import dataclass

from tokspec.reports import wording
from tokspec.reports.records import PropertyRow, Result
from tokspec.reports.visible import inert, quote


@dataclass(frozen=True)
class Cell:
    """One property of one engine."""

    status: str = ""
    text: str = ""
    remark: str = ""


@dataclass(frozen=True)
class Line:
    """One property, with a cell for each engine and what there is to say of them."""

    name: str
    cells: list[Cell]
    remark: str


@dataclass(frozen=True)
class Table:
    """The properties of one model. A table about files alone has one column, without a name."""

    engines: list[str]
    lines: list[Line]


def table(result: Result, model: str) -> Table:
    rows = [row for row in result.properties if row.model == model]
    engines = [*dict.fromkeys(row.engine for row in rows if row.engine)] or [""]
    lines = []
    for name in dict.fromkeys(row.name for row in rows):
        own = {row.engine: row for row in rows if row.name == name}
        cells = [_cell(own.get(engine) or own.get("")) for engine in engines]
        remarks = dict.fromkeys(_remark(row, named=len(engines) > 1) for row in own.values())
        lines.append(Line(inert(name), cells, "; ".join(filter(None, remarks))))
    return Table([wording.engine_name(result, model, engine) for engine in engines], lines)


def _cell(row: PropertyRow | None) -> Cell:
    if row is None:
        return Cell()
    text: str = row.status
    if row.status == "held" and row.inputs:
        text += f" on {row.inputs - row.excused:,}"
    elif row.status == "broken" and row.failing:
        text += f" on {row.failing:,} of {row.inputs:,}"
    return Cell(row.status, text, _remark(row, named=False))


def _remark(row: PropertyRow, *, named: bool) -> str:
    who = f"{inert(row.engine)}: " * named
    if row.status == "held" and row.excused:
        return f"{who}notes cover {row.excused:,} more"
    if row.status == "broken" and row.example is not None:
        return f"{who}such as {quote(row.example, limit=24)}"
    return inert(row.reason)
