"""Headless Chromium, and the checks that every page must pass. tests/reports has the fixtures."""

from contextlib import contextmanager

from support import library, program

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PHONE = {"width": 360, "height": 740}
AXE_TAGS = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]


@contextmanager
def chromium():
    executable = program("chromium")
    with library("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


def open_all(page):
    """Open every `details`, and those that opening adds."""
    page.wait_for_function(
        """() => {
          for (const each of document.querySelectorAll("details")) each.open = true;
          return !document.querySelector("a.cites");
        }"""
    )
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")


def sideways_scroll(page):
    """Return by how many pixels the page is wider than its window."""
    return page.evaluate("document.documentElement.scrollWidth") - page.viewport_size["width"]


def accessibility_violations(page):
    """Return the elements that break each of axe-core's rules for WCAG 2.2 AA and good practice."""
    axe = library("axe_playwright_python.sync_playwright").Axe()
    options = {"runOnly": AXE_TAGS, "resultTypes": ["violations"]}
    found = axe.run(page, options=options).response["violations"]
    return {rule["id"]: [node["html"] for node in rule["nodes"]] for rule in found}
