"""How the HTML report's cost grows from 10 findings to 1,000. Needs chromium and playwright.

python benchmarks/report_size.py [RESULT.json]
"""

import shutil
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from tokspec.reports import html, storage
from tokspec.reports.records import Result

SAMPLE = Path(__file__).resolve().parents[1] / "tests" / "reports" / "schema-1.json"
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
# Reading a height makes the browser lay the page out, so that is timed too.
SEARCH = """(words) => {
  const field = document.querySelector("[name=words]"), start = performance.now();
  field.value = words;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  return document.body.offsetHeight && (performance.now() - start) / 1000;
}"""


def measure(browser: Browser, result: Result, count: int, folder: Path) -> dict[str, float]:
    copies = zip(range(count), cycle(result.findings))
    result = replace(result, findings=tuple(replace(each, id=f"{at:08x}") for at, each in copies))
    path = folder / f"{count}.html"
    start = time.perf_counter()
    path.write_text(html.render(result), encoding="utf-8")
    figures = {"megabytes": path.stat().st_size / 1e6, "render s": time.perf_counter() - start}
    page = browser.new_page()
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.evaluate("document.body.offsetHeight")
    figures["open s"] = time.perf_counter() - start
    figures["search s"] = page.evaluate(SEARCH, "00000007")
    figures["show all s"] = page.evaluate(SEARCH, "")
    page.close()
    return figures


def main() -> None:
    result = storage.from_json(Path(sys.argv[1] if sys.argv[1:] else SAMPLE).read_text())
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        # The first run only warms the template and the browser.
        _, few, many = (measure(browser, result, n, Path(folder)) for n in (10, 10, 1000))
    print(f"{'findings':<12}{10:>9}{1000:>9}{'ratio':>9}")
    for name in few:
        print(f"{name:<12}{few[name]:>9.3f}{many[name]:>9.3f}{many[name] / few[name]:>9.1f}")


if __name__ == "__main__":
    main()
