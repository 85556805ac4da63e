"""The scoreboard's pages in a browser."""

from typing import get_args

import pytest

from support.browser import PHONE, accessibility_violations, sideways_scroll
from tokspec.reports import scoreboard, storage
from tokspec.reports.scoreboard_records import Cell, EngineRow, ModelColumn, Scoreboard, State

HOSTILE = "<img src=x onerror=alert(1)>\u202e"
CELLS = [
    Cell(
        model=f"Model {at}",
        area="text",
        state=state,
        page=f"{at}.html",
        faults=(HOSTILE,) * (state == "faults"),
        earlier_version="0.9",
        fixed=("An old fault",) * (state == "passed"),
    )
    for at, state in enumerate(get_args(State))
]
ROW = EngineRow(
    id="acme",
    name="acme",
    version="1.0",
    language="Zig",
    homepage="https://example.org",
    profile="quick",
    checked="2027-01-01",
    cells=(*CELLS,),
)
BOARD = Scoreboard(
    format=1,
    tokspec="0.1.0",
    authorities=("tokenizers==0.23.3",),
    models=tuple(ModelColumn(cell.model, ("text",)) for cell in CELLS),
    engines=(ROW,),
)


@pytest.fixture
def site(tmp_path):
    (tmp_path / "index.html").write_text(scoreboard.render(BOARD), encoding="utf-8")
    (tmp_path / "3.html").write_text(scoreboard.render_reason(ROW, CELLS[3]), encoding="utf-8")
    return tmp_path


def test_a_scoreboard_is_read_back_and_a_later_format_is_refused():
    text = scoreboard.to_json(BOARD)
    assert scoreboard.from_json(text) == BOARD
    with pytest.raises(storage.ResultError, match="format 1"):
        scoreboard.from_json(text.replace('"format": 1', '"format": 2'))


def test_each_state_has_words_of_its_own_and_opens_its_report(open_file, site):
    page = open_file(site / "index.html")
    links = page.locator("a.cell").all()
    assert [one.inner_text() for one in links] == [
        *("passed", "1 fault", "unsupported", "incomplete", "could not install")
    ]
    assert [one.get_attribute("href") for one in links] == [cell.page for cell in CELLS]
    assert "onerror=alert(1)>\\u202e" in page.inner_text("#engine-acme")
    assert "1 fixed since 0.9" in page.inner_text("table")


@pytest.mark.parametrize("name", ["index.html", "3.html"])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_page_is_accessible_and_fits_a_phone(open_file, site, name, scheme):
    page = open_file(site / name, color_scheme=scheme, viewport=PHONE)
    assert (accessibility_violations(page), sideways_scroll(page)) == ({}, 0)
