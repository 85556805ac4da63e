import pytest

from support.browser import chromium
from tokspec.reports import html


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_file(browser):
    """Open pages from disk. Any console message, dialog or further request fails the test."""
    contexts, trouble = [], []

    def open_page(path, anchor="", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda made: made.url.startswith(path.as_uri()) or trouble.append(made))
        page.goto(path.as_uri() + anchor)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []


@pytest.fixture
def visit(open_file, tmp_path_factory):
    """Open the report of a result."""

    def open_report(result, anchor="", **options):
        path = tmp_path_factory.mktemp("page") / "report.html"
        path.write_text(html.render(result), encoding="utf-8")
        return open_file(path, anchor, **options)

    return open_report
