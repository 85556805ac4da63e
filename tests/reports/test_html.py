"""The HTML report, driven in headless Chromium."""

import re
from dataclasses import replace

import pytest

from support import results
from support.browser import PHONE, open_all, sideways_scroll
from support.pages import CHAT, PAGES, REASONS
from support.results import CAMPAIGN, FAILURE, TIE, crowded, poisoned
from tokspec.reports import html
from tokspec.reports.bug_report import bug_report
from tokspec.spec import clauses


def shown(page):
    return page.eval_on_selector_all(".finding:not([hidden])", "all => all.map((f) => f.id)")


def focused(page):
    return page.evaluate("document.activeElement.closest('.finding')?.id")


def test_a_finding_shows_all_of_its_evidence(visit):
    page = visit(FAILURE)
    for part in ("token 0, byte 0", TIE.cause.fix, TIE.replay):
        assert part in page.inner_text("#f-7c1e09ab")
    open_all(page)
    for part in ("Split on the pattern", " ".join(clauses()["BPE-2"].text.split()[:4])):
        assert part in page.inner_text("#f-7c1e09ab")
    assert page.locator("#f-5ce30151 .characters b").all_inner_texts() == ["U+1C89"]


def test_the_rule_and_the_trace_start_open_only_where_no_fix_is_known(visit):
    assert not visit(FAILURE).is_visible(".finding .rule")
    page = visit(PAGES["encodings"])
    assert page.is_visible(".finding .rule")
    assert page.is_visible(".finding .trace")


def test_a_prompt_has_only_its_differing_spans_marked(visit):
    page = visit(PAGES["server"])
    marks = [side.locator("mark, .absent") for side in page.locator(".answer").all()]
    assert [side.all_text_contents() for side in marks] == [
        [">", "\\n<|im_start|>assistant"],
        ["\\\\u003e", "nothing"],
    ]
    assert page.inner_text(".answer code").startswith("<|im_start|>assistant\\n\n<tool_call>\\n\n")


def test_spans_are_drawn_under_their_characters(visit):
    page = visit(PAGES["encodings"])
    right, wrong = (cell.bounding_box() for cell in page.locator(".spans .differs").all())
    starts = [page.locator(f".spans td:text-is('{at}')").bounding_box()["x"] for at in (2, 1)]
    assert [right["x"], wrong["x"]] == starts


def test_lists_say_which_tokens_they_show_and_which_one_side_lacks(visit):
    page = visit(PAGES["encodings"], "#f-93e9a3e0")
    assert page.inner_text(".lists tr").split() == ["token", "29", "30", "31", "32"]
    assert page.locator(".lists .differs small").all_inner_texts() == ["0", "none"] * 3


def test_an_incomplete_run_lists_its_reasons_and_shows_nothing_as_passed(visit):
    page = visit(PAGES["incomplete"])
    assert page.inner_text("h1").endswith("The run is incomplete.")
    listed = [reason.replace("`", "") for reason in REASONS[:3]]
    assert page.locator(".reasons li").all_inner_texts() == [*listed, "2 more reasons"]
    assert page.locator("#matrix .pass").count() == 0
    assert visit(PAGES["pass"]).locator("#matrix .pass").count() == 1
    assert visit(replace(FAILURE, why_incomplete=REASONS)).is_visible(".reasons")


def test_each_engine_has_what_held_what_broke_and_why_the_rest_was_not_checked(visit):
    page = visit(PAGES["properties"])
    cells = page.locator("#properties tr:has(th:text-is('hf')) td").all_inner_texts()
    assert [" ".join(cell.split()[1:]) for cell in cells] == [
        "broken on 12 of 5,000 inputs such as 'aaa'",
        "held on 2,000 inputs",
        "not checked hf cannot",
    ]
    assert page.eval_on_selector_all("section", "all => all.map((s) => s.id)")[1] == "properties"


def test_with_several_models_each_table_of_properties_folds_to_its_counts(visit):
    page = visit(PAGES["many engines"])
    summary = page.locator("#properties summary:has-text('toy.json')")
    counts = re.findall(r"\d+ [a-z ]+[a-z]", summary.inner_text())
    assert counts == ["12 broken", "12 held", "12 not checked"]
    summary.click()
    assert page.locator("#properties tbody tr:visible").count() == 12


def test_a_result_without_properties_has_no_table_of_them():
    assert "#properties" not in (page := html.render(FAILURE))
    assert 'id="properties"' not in page


def test_a_trigger_tells_a_finding_without_a_cause_from_the_others(visit):
    page = visit(PAGES["encodings"])
    page.fill("[name=words]", "word of two")
    page.click("#f-7c1e09ab > summary")
    assert shown(page) == ["f-7c1e09ab"]
    assert "Fails on a word of two tokens." in page.inner_text("#f-7c1e09ab")


def test_a_pair_is_not_previewed_as_one_text(visit):
    page = visit(PAGES["encodings"])
    assert page.locator("summary > code").all_inner_texts() == ["'undo'"]


def test_a_repair_starts_with_what_was_changed(visit):
    page = visit(PAGES["repair"])
    assert page.locator("h2").all_inner_texts()[:2] == ["What was changed", "Findings"]
    assert "set to 'gpt-2'" in page.inner_text("#changes")


def test_the_matrix_of_a_campaign_says_where_the_new_faults_are(visit):
    page = visit(CAMPAIGN)
    assert page.locator("#matrix .recent").all_inner_texts() == ["1 new"]
    assert page.is_visible("tr:has-text('spm.gguf') .recent")


def test_tokens_are_drawn_over_their_bytes(visit):
    page = visit(FAILURE)
    cells = page.locator("#f-7c1e09ab .token")
    long_first, short_last, short_first, long_last = (cell.bounding_box() for cell in cells.all())
    assert long_first["x"] == short_first["x"] < long_last["x"] < short_last["x"]
    assert page.locator("#f-7c1e09ab .first").all_inner_texts() == ["'aa'\n1", "'a'\n0"]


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


@pytest.mark.parametrize("name", ["server", "diff"])
def test_the_button_copies_a_bug_report(visit, name):
    result = poisoned(PAGES[name])
    page = visit(result, permissions=["clipboard-read", "clipboard-write"])
    page.click("text=Copy bug report")
    page.wait_for_selector("[role=status]:has-text('Copied')")
    assert page.evaluate("navigator.clipboard.readText()") == bug_report(result, result.findings[0])


def test_a_reproducer_is_shown_with_its_lines_and_indentation(visit):
    blocks = visit(PAGES["server"]).locator(".reproducer").all_inner_texts()
    assert blocks == [CHAT.reproducer.setup, CHAT.reproducer.code]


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


@pytest.mark.parametrize("name", ["many engines", "server", "encodings", "incomplete", "repair"])
def test_hostile_text_adds_no_element(visit, name):
    tags = "[...new Set([...document.querySelectorAll('*')].map((e) => e.tagName))].sort()"
    page = visit(poisoned(PAGES[name]), viewport=PHONE)
    open_all(page)
    assert page.evaluate(tags) == visit(poisoned(PAGES[name], "x/ \n")).evaluate(tags)
    assert page.locator("#injected, [onerror]").count() == 0
    assert page.locator("script").count() == 1
    assert "</script></textarea><img src=x onerror=alert(1)>" in page.inner_text("h1")
    assert not set(page.text_content("html")) & set(results.UNSAFE)
    assert sideways_scroll(page) == 0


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
