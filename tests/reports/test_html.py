"""The HTML report, driven in headless Chromium."""

import re
from dataclasses import replace

import pytest

from support import library, program, results
from support.results import CAMPAIGN, FAILURE, SAMPLES, TIE, crowded, poisoned
from tokspec.reports import html, markdown
from tokspec.spec import clauses

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PHONE = {"width": 360, "height": 740}
OPEN_ALL = "document.querySelectorAll('details').forEach((each) => (each.open = true))"


@pytest.fixture(scope="module")
def browser():
    executable = program("chromium")
    with library("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Open results from disk. Any console message, dialog or further request fails the test."""
    contexts, trouble = [], []

    def open_report(result, anchor="", **options):
        path = tmp_path / f"report-{len(contexts)}.html"
        path.write_text(html.render(result), encoding="utf-8")
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda made: made.url.startswith(path.as_uri()) or trouble.append(made))
        page.goto(path.as_uri() + anchor)
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert trouble == []


def shown(page):
    return page.eval_on_selector_all(".finding:not([hidden])", "all => all.map((f) => f.id)")


def focused(page):
    return page.evaluate("document.activeElement.closest('.finding')?.id")


@pytest.mark.parametrize("name", SAMPLES)
def test_every_kind_of_result_opens_with_its_verdict_and_fits_a_phone(visit, name):
    page = visit(SAMPLES[name], viewport=PHONE)
    page.evaluate(OPEN_ALL)
    assert SAMPLES[name].verdict.upper() in page.inner_text("h1")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_finding_shows_all_of_its_evidence(visit):
    text = visit(FAILURE).inner_text("#f-7c1e09ab")
    rule = " ".join(clauses()["BPE-2"].text.split()[:4])
    for part in ("U+0061 LATIN SMALL LETTER A", "token 0, byte 0", "Split on the pattern", rule):
        assert part in text
    assert TIE.cause.fix in text
    assert TIE.replay in text


def test_tokens_are_drawn_over_their_bytes(visit):
    page = visit(FAILURE)
    cells = page.locator("#f-7c1e09ab .token")
    long_first, short_last, short_first, long_last = (cell.bounding_box() for cell in cells.all())
    assert long_first["x"] == short_first["x"] < long_last["x"] < short_last["x"]
    assert page.locator("#f-7c1e09ab .first").all_inner_texts() == ["'aa'\n1", "'a'\n0"]


def test_a_phone_shows_the_first_difference_without_scrolling(visit):
    same = results.tokens(*[(7, "a rather long token")] * 4)
    sides = {
        name: replace(side, tokens=same + side.tokens)
        for name, side in {"expected": TIE.expected, "actual": TIE.actual}.items()
    }
    page = visit(replace(FAILURE, findings=(replace(TIE, **sides),)), viewport=PHONE)
    box = page.locator(".first").first.bounding_box()
    assert 0 < box["x"] < box["x"] + box["width"] < PHONE["width"]


def test_search_and_filters_narrow_the_findings(visit):
    page = visit(CAMPAIGN)
    page.fill("[name=words]", "u+010F caron")
    assert shown(page) == ["f-57ea4000"]
    page.fill("[name=words]", "no such thing")
    assert page.inner_text("#shown") == "Showing 0 of 4"
    page.click("text=Show all")
    page.select_option("[name=kind]", "fault")
    assert shown(page) == ["f-7c1e09ab", "f-57ea4000"]
    page.select_option("[name=status]", "still failing")
    assert shown(page) == ["f-7c1e09ab"]
    page.select_option("[name=clause]", "UNI-2")
    assert shown(page) == []


def test_the_matrix_leads_to_the_findings_of_a_cell(visit):
    page = visit(CAMPAIGN)
    page.click("tr:has-text('spm.gguf') .to-findings")
    assert shown(page) == ["f-57ea4000"]
    assert page.is_visible("#f-57ea4000 .body")


def test_a_link_opens_its_finding_even_through_a_filter(visit):
    page = visit(FAILURE, "#f-5ce30151")
    assert page.is_visible("#f-5ce30151 .body")
    page.select_option("[name=kind]", "note")
    page.evaluate("location.hash = 'f-0badc0de'")
    page.wait_for_selector("#f-0badc0de .body")
    assert focused(page) == "f-0badc0de"


def test_findings_with_one_id_get_links_of_their_own():
    page = html.render(replace(FAILURE, findings=(TIE, TIE, replace(TIE, id=f"{TIE.id}_2"))))
    assert len(set(re.findall(r' id="(f-[^"]*)"', page))) == 3


def test_backticks_in_a_message_make_code_and_nothing_else():
    page = html.render(replace(FAILURE, not_checked=("Run `a <b>`, not '`' or '`'.",)))
    assert "Run <code>a &lt;b&gt;</code>, not &#39;`&#39; or &#39;`&#39;." in page


def test_the_button_copies_a_bug_report(visit):
    result = poisoned(FAILURE)
    page = visit(result, permissions=["clipboard-read", "clipboard-write"])
    page.click("text=Copy bug report")
    page.wait_for_selector("text=Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == markdown.bug_report(result, result.findings[1])


def test_without_a_clipboard_the_bug_report_is_selected(visit):
    page = visit(FAILURE)
    page.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    page.click("text=Copy bug report")
    assert TIE.replay in page.evaluate("getSelection().toString()")


def test_the_keyboard_is_enough(visit):
    page = visit(FAILURE)
    for key in ("j", "j", "j", "k", "Enter"):
        page.keyboard.press(key)
    assert page.is_visible("#f-0badc0de .body")
    page.keyboard.type("/unicode\n")
    assert shown(page) == [focused(page)] == ["f-5ce30151"]


def test_the_theme_follows_the_system_until_it_is_chosen(visit):
    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    page = visit(FAILURE, color_scheme="dark")
    assert brightness() < 40
    page.click("text=Light theme")
    assert brightness() > 215


def test_a_campaign_plots_each_night(visit):
    page = visit(CAMPAIGN)
    lines = page.locator("figure > svg polyline")
    assert lines.count() == 5
    heights = [float(pair.split(",")[1]) for pair in lines.first.get_attribute("points").split()]
    ranks = [sorted(set(heights), reverse=True).index(height) for height in heights]
    assert ranks == [night.open_faults - 2 for night in CAMPAIGN.nights]


@pytest.mark.parametrize("nights", [1, 400])
def test_the_plots_stay_in_their_frame(nights):
    page = html.render(replace(CAMPAIGN, nights=(CAMPAIGN.nights * 60)[:nights]))
    points = re.findall(r"([\d.-]+),([\d.-]+) ", " ".join(re.findall(r'points="(.*?)"', page)))
    assert len(points) >= 5 * nights
    assert all(0 <= float(x) <= 440 and 0 <= float(y) <= 220 for x, y in points)


def test_hostile_text_adds_no_element(visit):
    tags = "[...new Set([...document.querySelectorAll('*')].map((e) => e.tagName))].sort()"
    page = visit(poisoned(CAMPAIGN), viewport=PHONE)
    page.evaluate(OPEN_ALL)
    assert page.evaluate(tags) == visit(poisoned(CAMPAIGN, "x/")).evaluate(tags)
    assert page.locator("#injected, [onerror]").count() == 0
    assert page.locator("script").count() == 1
    assert "</script></textarea><img src=x onerror=alert(1)>" in page.inner_text("h1")
    assert not set(page.text_content("html")) & set(results.UNSAFE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_policy_stops_a_script_that_is_not_ours(browser):
    page = browser.new_page()
    page.set_content(html.render(FAILURE).replace("</body>", "<script>window.ran = 1</script>"))
    assert page.evaluate("window.ran") is None
    assert page.is_visible("#filters")
    page.close()


def test_it_can_be_read_without_script(visit):
    page = visit(FAILURE, java_script_enabled=False)
    assert not page.is_visible("#filters")
    assert page.get_attribute("#f-7c1e09ab .cites", "href") == "#rule-BPE-2"
    assert page.is_visible("#rule-BPE-2")


def test_a_thousand_findings_can_be_searched_and_only_one_is_laid_out(visit):
    page = visit(crowded(1000))
    assert page.locator(".finding[open]").count() == page.locator(".finding .rule").count() == 1
    page.fill("[name=words]", "input 737.")
    assert shown(page) == [f"f-{737:08x}"]
