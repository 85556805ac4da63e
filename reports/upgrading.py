"""Fill in the fields that a result of release 0.1.0 lacks, from what it does record."""

import re
from dataclasses import replace

from tokspec.reports.records import Result

_INCOMPLETE = re.compile(
    r"\(--fail-fast\)|were not put to|stopped before it had checked|[Tt]ime ran out (before|while)"
    r"|answered nothing|could not start|could not (be )?run|was lost, as|No engine could take"
    r"|The work of other shards|no worker was there"
)
"""How that release worded what it left undone."""


def with_completeness(result: Result) -> Result:
    """Return the result with `complete` set. Its verdict stays as it was recorded."""
    reasons: list[str] = []
    if result.verdict != "pass":
        reasons += filter(_INCOMPLETE.search, result.not_checked)
        for engine in result.engines if result.command in ("check", "pytest") else ():
            answered = engine.agreed + engine.diverged
            own_adapter = engine.spec.startswith(("cmd:", "py:")) or not engine.spec
            if not answered or (own_adapter and engine.unsupported * 99 > answered):
                reasons.append(f"{engine.name} left too many inputs unanswered.")
    if result.verdict == "inconclusive" and not reasons and not result.partial:
        reasons.append("Too little could be checked.")
    complete = not reasons and not result.partial
    return replace(result, complete=complete, why_incomplete=tuple(reasons))
