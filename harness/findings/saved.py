"""Saved findings. Each is a result file with one finding, so `report` reads it too."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tokspec import outputs
from tokspec.findings import results
from tokspec.impl.errors import LoadError, UsageError, brief
from tokspec.impl.formats.text_io import to_text
from tokspec.reports import storage
from tokspec.reports.records import Finding, Result

FINDINGS = "findings"
LATEST = "result.json"
_ID = re.compile("[0-9a-f]{4,64}")


def save_faults(result: Result, folder: Path) -> Result:
    """Write each fault under `folder/findings`, and return the result with `replay` set."""

    def saved(finding: Finding) -> Finding:
        if finding.call is None or not results.faults([finding]):
            return finding
        path = outputs.inside(folder, FINDINGS, f"{finding.id}.json")
        rows = results.about(result, finding).engines
        urls = (word for row in rows if row.description for word in ("--subject", row.spec))
        finding = replace(finding, replay=shlex.join(["tokspec", "replay", path.as_posix(), *urls]))
        outputs.write(path, storage.to_json(results.about(result, finding)).encode())
        return finding

    return replace(result, findings=tuple(map(saved, result.findings)))


def _read(path: Path) -> Result:
    try:
        return storage.from_json(to_text(path.read_bytes()))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (LoadError, storage.ResultError) as error:
        raise UsageError(f"{path}: {error}") from None


def files_for(start: str, folders: Sequence[Path]) -> list[Path]:
    """Return the files that may hold a finding whose id starts so."""
    if not _ID.fullmatch(start):
        return []
    files = [file for one in folders for file in sorted((one / FINDINGS).glob(f"{start}*.json"))]
    return [*(folder / LATEST for folder in folders), *files]


def find(argument: str, folders: Sequence[Path]) -> list[Result]:
    """Return, each as a result of its own, a file's faults or the finding that an id starts."""
    if os.path.exists(argument) or not _ID.fullmatch(argument):
        result = _read(Path(argument))
        wanted = result.findings if len(result.findings) == 1 else results.faults(result.findings)
        if not wanted:
            raise UsageError(f"{argument} holds no fault to replay")
        return [results.about(result, finding) for finding in wanted]
    if not (found := by_id(argument, folders)):
        where = " or ".join(f"{folder}/" for folder in folders)
        raise UsageError(f"there is no finding {argument} under {where}; name its file")
    return [found[1]]


def by_id(start: str, folders: Sequence[Path]) -> tuple[Path, Result] | None:
    """Return the finding that an id starts, as a result of its own, and the file that has it."""
    read = {path: _read(path) for path in files_for(start, folders) if path.exists()}
    finding = named_by(start, (one for result in read.values() for one in result.findings))
    for path, result in read.items():
        if finding and finding in result.findings:
            return path, results.about(result, finding)
    return None


def named_by(start: str, findings: Iterable[Finding]) -> Finding | None:
    """Return the first finding whose id starts so, or raise `UsageError` if several ids do."""
    found = [one for one in findings if start and one.id.startswith(start)]
    if len(ids := [*dict.fromkeys(one.id for one in found)]) > 1:
        raise UsageError(f"{brief(start)} could be {' or '.join(ids[:4])}; give more of the id")
    return next(iter(found), None)
