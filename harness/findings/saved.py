"""Saved findings. Each is a result file with one finding, so `report` reads it too."""

import os
import re
import shlex
from collections.abc import Sequence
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
    found: dict[str, Result] = {}
    for path in files_for(argument, folders):
        if path.exists():
            result = _read(path)
            for finding in result.findings:
                if finding.id.startswith(argument):
                    found.setdefault(finding.id, results.about(result, finding))
    if len(found) > 1:
        raise UsageError(f"{brief(argument)} could be {' or '.join(found)}; give more of the id")
    if not found:
        where = " or ".join(f"{folder}/" for folder in folders)
        raise UsageError(f"there is no finding {argument} under {where}; name its file")
    return list(found.values())
