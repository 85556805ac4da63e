"""The HTML report under axe-core, on a phone, on paper, and with the keyboard alone."""

from dataclasses import replace

import pytest

from support.browser import PHONE, accessibility_violations, open_all, sideways_scroll
from support.pages import PAGES, PREPARE
from support.results import CAMPAIGN, FAILURE, TIE, tokens
from tokspec.spec import clauses

# Chromium gives the content of a closed `details` a box, so `checkVisibility` is asked.
CONTROLS = """[...document.querySelectorAll("a, button, input, select, summary, [tabindex]")]
  .filter((each) => each.checkVisibility())"""
FOCUS = f"""() => {{
  const element = document.activeElement, box = element.getBoundingClientRect();
  const style = getComputedStyle(element);
  return {{
    place: {CONTROLS}.indexOf(element),
    outlined: style.outlineStyle !== "none" && parseFloat(style.outlineWidth) >= 2,
    in_view: box.bottom > 0 && box.top < innerHeight && box.right > 0 && box.left < innerWidth,
  }};
}}"""


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("name", PAGES)
def test_axe_finds_no_violation(visit, name, scheme):
    page = visit(PAGES[name], color_scheme=scheme)
    assert accessibility_violations(page) == {}
    open_all(page)
    assert accessibility_violations(page) == {}


@pytest.mark.slow
@pytest.mark.parametrize("name", PAGES)
def test_every_kind_of_page_fits_a_phone_and_passes_axe_there(visit, name):
    page = visit(PAGES[name], viewport=PHONE)
    open_all(page)
    assert PAGES[name].verdict.upper() in page.inner_text("h1")
    assert sideways_scroll(page) == 0
    assert accessibility_violations(page) == {}


def test_every_clause_of_the_spec_fits_a_phone(visit):
    findings = tuple(replace(TIE, id=name, clause=name) for name in clauses())
    page = visit(replace(FAILURE, findings=findings), viewport=PHONE)
    open_all(page)
    assert page.locator(".finding .rule table").count() > 0
    assert sideways_scroll(page) == 0


def test_the_checks_fail_on_a_spoiled_page(visit):
    page = visit(FAILURE, viewport=PHONE)
    page.evaluate(
        """() => {
          document.documentElement.style.setProperty("--quiet", "#ccc");
          document.querySelector("select").removeAttribute("aria-label");
          document.querySelector("h1").style.width = "400px";
        }"""
    )
    assert accessibility_violations(page).keys() == {"color-contrast", "select-name"}
    assert sideways_scroll(page) > 0


def _late(finding):
    same = tokens(*[(7, "a rather long token")] * 4)
    sides = {"expected": finding.expected, "actual": finding.actual}
    return replace(finding, **{k: replace(v, tokens=same + v.tokens) for k, v in sides.items()})


@pytest.mark.parametrize("finding", [_late(TIE), PREPARE])
def test_a_phone_shows_the_first_difference_and_whose_it_is(visit, finding):
    page = visit(replace(FAILURE, findings=(finding,)), viewport=PHONE)
    assert page.eval_on_selector(".finding .scrolls", "(frame) => frame.scrollLeft") > 0
    who = page.locator(".streams th:text('reference')").first.bounding_box()
    cell = page.locator(".differs").first.bounding_box()
    assert 0 < who["x"] < who["x"] + who["width"] < cell["x"] < PHONE["width"] - cell["width"]


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1100, "height": 700}])
def test_tab_reaches_every_control_in_order_and_shows_where_it_is(visit, viewport):
    page = visit(CAMPAIGN, viewport=viewport)
    open_all(page)
    count = page.evaluate(f"{CONTROLS}.length")
    assert count > 30
    for place in range(count):
        page.keyboard.press("Tab")
        assert page.evaluate(FOCUS) == {"place": place, "outlined": True, "in_view": True}


def test_the_keyboard_goes_from_the_verdict_to_a_copied_report_of_a_new_fault(visit):
    page = visit(CAMPAIGN, permissions=["clipboard-read", "clipboard-write"])
    for key in ("Tab", "Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector("#f-57ea4000 [role=status]:has-text('Copied')")
    assert "DEC-11" in page.evaluate("navigator.clipboard.readText()")
    assert page.inner_text("#shown") == "Showing 1 of 4"


def test_the_shortcuts_can_be_turned_off(visit):
    page = visit(FAILURE)
    page.focus("#shortcuts")
    for key in ("Space", "j", "/"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.id") == "shortcuts"
    for key in ("Space", "j"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.tagName") == "SUMMARY"


def test_printing_opens_the_findings_and_uses_the_light_theme(visit):
    page = visit(FAILURE)
    page.click("text=Dark theme")
    count = "document.querySelectorAll('.finding[open]').length"
    page.evaluate(f"addEventListener('beforeprint', () => (window.printed = {count}))")
    page.pdf()
    assert (page.evaluate("window.printed"), page.evaluate(count)) == (len(FAILURE.findings), 1)
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(24, 29, 37)"
    assert not page.is_visible("text=Copy bug report")
