"""The pytest plugin. Every pytest run loads it, so it imports nothing until a test has a result.

PYTEST_DONT_REWRITE: it has no assertion, and may be imported before pytest loads it.
"""

from collections.abc import Generator
from pathlib import Path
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


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest that fails, or an unknown option, ends pytest before it configures a plugin."""
    _mark_unfinished(_requested_reports(early_config, early_config.known_args_namespace))


def _mark_unfinished(paths: dict[str, Path]) -> None:
    if paths:
        from tokspec.report_files import ReportFiles

        reports = ReportFiles("pytest", paths, ())
        reports.mark("The run did not finish: it is still going, or was stopped.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tokspec: a test made by tokspec.testing.suite")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Reporter(config), "tokspec-reporter")


def _requested_reports(config: pytest.Config, options: object) -> dict[str, Path]:
    given = {view: getattr(options, f"tokspec_{view}", None) for view in _VIEWS}
    return {view: config.invocation_params.dir / path for view, path in given.items() if path}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if item.get_closest_marker("tokspec"):
        vars(report)["tokspec"] = item.stash.get(RESULT, "") if call.when == "call" else ""
        vars(report)["tokspec_inputs"] = _inputs_of(item)
    return report


def _inputs_of(item: pytest.Item) -> list[str]:
    marker = item.get_closest_marker("tokspec")
    return marker.kwargs.get("inputs", []) if marker else []


class _Reporter:
    """Gathers the results of the tests, and writes the reports that the options ask for."""

    def __init__(self, config: pytest.Config) -> None:
        self._paths = _requested_reports(config, config.option)
        self._inputs: set[str] = set()
        self._texts: dict[str, str] = {}
        self._unfinished: list[str] = []
        self._on_corpora: list[str] = []
        self._result: Result | None = None
        self._refusal = ""
        if self._paths:
            _mark_unfinished(self._paths)
            self._require_safe()

    def _require_safe(self) -> None:
        from tokspec import outputs
        from tokspec.impl.errors import UsageError

        try:
            outputs.require_safe(self._paths.values(), self._inputs)
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._paths:
            self._inputs.update(path for item in items for path in _inputs_of(item))
            self._require_safe()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:  # it may have held tests of tokspec
            self._unfinished.append(report.nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._inputs.update(getattr(report, "tokspec_inputs", ()))
        # xdist makes up the report of a test whose worker died, without its marks.
        lost = report.when not in ("setup", "call", "teardown")
        if text := getattr(report, "tokspec", None):
            self._texts[report.nodeid] = text
        elif report.failed and (lost or hasattr(report, "tokspec")):
            self._unfinished.append(report.nodeid)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if not self._texts and not self._paths:
            return
        from dataclasses import replace

        from tokspec.findings import results
        from tokspec.findings.verdicts import concluded
        from tokspec.impl.errors import UsageError
        from tokspec.report_files import ReportFiles
        from tokspec.reports.records import Result
        from tokspec.reports.storage import from_json

        found = [from_json(text) for _, text in sorted(self._texts.items())]
        result = results.combined(found or [Result("pytest", "inconclusive", 0, 0.0)])
        for one in found:
            facts = (f"{name}: {value}" for name, value in one.facts.items())
            self._on_corpora += [fact for fact in facts if fact.startswith("corpus ")]
            self._on_corpora += [f"not checked: {g}" for g in one.not_checked if "your corpus" in g]
        stopped = session.shouldfail or exitstatus == pytest.ExitCode.INTERRUPTED
        ran = any(one.cases or one.comparison for one in found)  # and not only skipped
        reasons = [f"{test} could not run." for test in self._unfinished]
        reasons += ["No test of tokspec ran."] * (not ran)
        self._result = concluded(replace(result, command="pytest", partial=bool(stopped)), *reasons)
        try:
            with ReportFiles("pytest", self._paths, self._inputs) as reports:
                reports.begin()
                reports.finish(self._result)
        except UsageError as error:  # under xdist, the inputs are known only by now
            self._refusal, session.exitstatus = str(error), pytest.ExitCode.USAGE_ERROR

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
        lines += map(inert, dict.fromkeys(self._on_corpora))
        written = [f"wrote {path}" for path in self._paths.values()]
        lines += [inert(self._refusal)] if self._refusal else written
        if lines:
            terminalreporter.section("tokspec")
            terminalreporter.write_line("\n".join(lines))
