"""The pytest plugin. Every pytest run loads it, so it imports nothing until a test has a result.

PYTEST_DONT_REWRITE: it has no assertion, and may be imported before pytest loads it.
"""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from tokspec.reports.records import Result

RESULT = pytest.StashKey[str]()
"""A test's result as JSON, which reaches the controller on its report, under xdist too."""
_VIEWS = ("html", "json", "markdown")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tokspec", "tokenizer checks (tokspec.testing)")
    group.addoption(
        "--tokspec-profile",
        choices=("quick", "standard", "deep"),
        help="how hard the tests of tokspec.testing.suite look",
    )
    for view in _VIEWS:
        group.addoption(f"--tokspec-{view}", metavar="FILE", help=f"write their findings as {view}")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tokspec: a test made by tokspec.testing.suite")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Reporter(config), "tokspec-reporter")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.when == "call" and item.get_closest_marker("tokspec"):
        vars(report)["tokspec"] = item.stash.get(RESULT, "")
    return report


class _Reporter:
    def __init__(self, config: pytest.Config) -> None:
        given = {view: config.getoption(f"tokspec_{view}") for view in _VIEWS}
        self._paths = {v: config.invocation_params.dir / path for v, path in given.items() if path}
        self._texts: dict[str, str] = {}
        self._unfinished: list[str] = []
        self._result: Result | None = None
        if self._paths:
            from tokspec.commands.common import require_writable
            from tokspec.impl.errors import UsageError

            try:
                require_writable(*self._paths.values())
            except UsageError as error:
                raise pytest.UsageError(str(error)) from None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := getattr(report, "tokspec", None):
            self._texts[report.nodeid] = text
        elif report.failed and hasattr(report, "tokspec"):
            self._unfinished.append(report.nodeid)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if not self._texts and not self._paths:
            return
        from dataclasses import replace

        from tokspec import results
        from tokspec.commands.common import write_views
        from tokspec.reports.records import Result
        from tokspec.reports.storage import from_json
        from tokspec.verdicts import concluded

        found = [from_json(text) for _, text in sorted(self._texts.items())]
        result = results.combined(found or [Result("pytest", "inconclusive", 0, 0.0)])
        stopped = session.shouldfail or exitstatus == pytest.ExitCode.INTERRUPTED
        ran = any(one.cases or one.comparison for one in found)  # and not only skipped
        reasons = [f"{test} could not run." for test in self._unfinished]
        reasons += ["No test of tokspec ran."] * (not ran)
        self._result = concluded(replace(result, command="pytest", partial=bool(stopped)), *reasons)
        write_views(self._result, **self._paths)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._result is None:
            return
        from tokspec.reports import wording
        from tokspec.reports.visible import inert

        lines = [
            f"{wording.kind(one)}: {wording.who(one)}: "
            f"{wording.title(one).rstrip('.')}. {inert(one.excuse)}"
            for one in self._result.findings
            if wording.kind(one) != "fault"
        ]
        lines += [f"wrote {path}" for path in self._paths.values()]
        if lines:
            terminalreporter.section("tokspec")
            terminalreporter.write_line("\n".join(lines))
