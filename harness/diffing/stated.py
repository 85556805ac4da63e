"""Write up a difference in what two models state, which needs no input to show it."""

from dataclasses import replace

from tokspec.diffing.causes import KINDS
from tokspec.findings.ids import file_finding_id
from tokspec.reports.records import Finding


def stated_finding(
    kind: str, names: tuple[str, str], detail: str, fix: str, excuse: str, *, strict: bool
) -> Finding:
    """`names` are the source's and the target's. With an `excuse` it is a note, unless `strict`."""
    cause, counts = KINDS[kind], strict or not excuse
    return Finding(
        id=file_finding_id(kind, not excuse, *names),
        severity="fault" if counts else "note",
        property="equivalence",
        engine="",
        clause=cause.clause,
        text=None,
        cause=replace(cause.as_record(), detail=detail, fix=fix),
        model=names[1],
        stage=cause.stage,
        excuse="" if counts else excuse,
        summary=f"A fault because the comparison is strict: {excuse}." * bool(counts and excuse),
    )
