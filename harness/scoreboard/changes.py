"""Set a cell's faults against those of its last verdict, by asking each of those again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tokspec.findings.results import proven_cause
from tokspec.oracles.budget import RunEnded
from tokspec.oracles.engine import Engine
from tokspec.properties.diagnosis.investigator import Investigator
from tokspec.reports.records import Finding
from tokspec.runner.replay import Replayer, replay


@dataclass
class Changes:
    """The faults of a cell, each with its status."""

    faults: list[Finding] = field(default_factory=list)
    fixed: list[Finding] = field(default_factory=list)
    undecided: int = 0
    """How many earlier faults could not be asked again, and did not show by themselves."""


def since(
    earlier: Sequence[Finding], faults: Sequence[Finding], run: Investigator, engine: Engine
) -> Changes:
    """`run` found `faults`. One that happens to miss an earlier fault does not clear it."""
    changes, current, persisting = Changes(), {one.id: one for one in faults}, set()
    for old in earlier:
        # Faults without a cause share an id, which says nothing on whether they are the same.
        if old.id in current and proven_cause(old):
            persisting.add(old.id)
            continue
        now = replace(old, status=None)
        with suppress(RunEnded):
            now = replay(run.context, engine, now, "subject")
        if now.status == "fixed":
            changes.fixed.append(replace(old, status="fixed", reproducer=None))
        elif old.id in current:
            persisting.add(old.id)
        elif now.status is None:
            changes.undecided += 1
        elif same := _under_another_name(now, faults, run, engine):
            persisting |= same
        else:
            changes.faults.append(replace(now, reproducer=None))
    own = (replace(f, status="still failing" if f.id in persisting else "new") for f in faults)
    return replace(changes, faults=[*own, *changes.faults])


def _under_another_name(
    old: Finding, faults: Sequence[Finding], run: Investigator, engine: Engine
) -> set[str]:
    """Return the ids of the faults that account for an earlier one, which is still failing."""
    causes = {proven_cause(old)}
    if old.call and not old.earlier_calls and old.property != "growth":
        with suppress(RunEnded):
            case = Replayer(run.context, engine).ask(old.call, None, old.found_by)
            causes |= {cause.id} if (cause := run.cause_of(case)) else set()
    return {
        one.id
        for one in faults
        if proven_cause(one) in causes - {None} or (one.call, one.actual) == (old.call, old.actual)
    }
