"""The one rule by which every command gets its verdict."""

from dataclasses import replace

from tokspec.reports.records import Result


def concluded(result: Result, *why_incomplete: str) -> Result:
    """Return the result with its verdict, given any further reasons why the run is incomplete.

    A fault fails any run. A pass needs the whole planned run.
    """
    reasons = tuple(dict.fromkeys((*result.why_incomplete, *why_incomplete)))
    complete = not reasons and not result.partial
    failed = any(one.severity == "fault" and one.status != "fixed" for one in result.findings)
    return replace(
        result,
        verdict="fail" if failed else "pass" if complete else "inconclusive",
        complete=complete,
        why_incomplete=reasons,
        not_checked=tuple(dict.fromkeys((*reasons, *result.not_checked))),
    )
