"""The views of a scoreboard: its page, the page of a cell without a result, and its JSON."""

import json
from collections import Counter
from dataclasses import dataclass

from tokspec.reports import html, storage
from tokspec.reports.scoreboard_records import (
    AREA_TITLES,
    FORMAT,
    Area,
    Cell,
    EngineRow,
    Scoreboard,
    State,
)
from tokspec.spec.plurals import counted

MEANINGS: dict[State, str] = {
    "passed": "None of the planned inputs showed a fault. A server gets far fewer than a library.",
    "faults": "It differs from the spec. The format's authority confirms each wrong answer.",
    "unsupported": "It, or its adapter here, lacks this model or operation. Nothing was checked.",
    "incomplete": "The run gave no verdict, or found something that could not be confirmed.",
    "could not install": "Its packages could not be installed. Nothing was checked.",
}
_STYLES = ("report.css", "scoreboard.css")


@dataclass(frozen=True)
class _Table:
    """One area. Engines that support none of its cells are listed apart."""

    area: Area
    title: str
    models: list[str]
    rows: list[tuple[EngineRow, list[Cell | None]]]
    without: list[tuple[EngineRow, Cell]]


def to_json(board: Scoreboard) -> str:
    return json.dumps(storage.dump(board), indent=1) + "\n"


def from_json(text: str) -> Scoreboard:
    """Raises `storage.ResultError` for any other text."""
    try:
        data = json.loads(text)
    except ValueError:
        raise storage.ResultError("not a scoreboard, as it is not JSON") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise storage.ResultError(f"not a scoreboard of format {FORMAT}")
    return storage.parse(Scoreboard, data)


def headline(board: Scoreboard) -> str:
    names = {row.name for row in board.engines}
    faulty = {row.name for row in board.engines if any(cell.faults for cell in row.cells)}
    languages = counted(len({row.language for row in board.engines}), "language")
    states = Counter(cell.state for row in board.engines for cell in row.cells)
    cells = ", ".join(f"{states[state]} {state}" for state in MEANINGS if states[state])
    return (
        f"Confirmed faults in {len(faulty)} of {counted(len(names), 'engine')}, written "
        f"in {languages}. Cells: {cells.replace(' faults', ' with faults')}."
    )


def cell_text(cell: Cell) -> str:
    return counted(len(cell.faults), "fault") if cell.state == "faults" else cell.state


def change_text(cell: Cell) -> str:
    counts = {"new": len(cell.new), "fixed": len(cell.fixed)}
    said = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    return said and f"{said} since {cell.earlier_version}"


def render(board: Scoreboard) -> str:
    """Return the index of the site."""
    changed = [(row, cell) for row in board.engines for cell in row.cells if change_text(cell)]
    return html.static_page(
        "scoreboard.html",
        _STYLES,
        board=board,
        headline=headline(board),
        tables=[table for area in AREA_TITLES if (table := _table(board, area)).models],
        changed=changed,
        is_rerun=any(cell.earlier_version for row in board.engines for cell in row.cells),
        meanings=MEANINGS,
        cell_text=cell_text,
        change_text=change_text,
    )


def render_reason(row: EngineRow, cell: Cell) -> str:
    """Return the report of a cell in which nothing could be compared."""
    title, meaning = AREA_TITLES[cell.area], MEANINGS[cell.state]
    return html.static_page(
        "scoreboard_cell.html", _STYLES, row=row, cell=cell, title=title, meaning=meaning
    )


def _table(board: Scoreboard, area: Area) -> _Table:
    models = [model.name for model in board.models if area in model.areas]
    table = _Table(area, AREA_TITLES[area], models, [], [])
    for row in board.engines:
        own = {cell.model: cell for cell in row.cells if cell.area == area}
        if any(cell.state != "unsupported" for cell in own.values()):
            table.rows.append((row, [*map(own.get, models)]))
        elif own:
            table.without.append((row, next(iter(own.values()))))
    return table
