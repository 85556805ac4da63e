"""Turn a finding into a line of the regression inputs that `tokspec.testing` runs."""

import json
from pathlib import Path

from tokspec import corpus, outputs
from tokspec.findings.outcomes import for_digest
from tokspec.impl.errors import UsageError
from tokspec.impl.formats.text_io import read_text
from tokspec.reports import wording
from tokspec.reports.records import Finding, Result

DEFAULT_FILE = Path("tokspec-regressions.jsonl")


def promote(result: Result, finding: Finding, path: Path) -> bool:
    """Add the finding to `path`, unless its call is there; say whether it was added."""
    if finding.call is None or finding.property == "growth":
        raise UsageError(
            f"{finding.id} has no one input that shows it; `tokspec check` looks for it every time"
        )
    model = next((one for one in result.models if one.name == finding.model), None)
    calls = {
        "call": for_digest(finding.call),
        "earlier_calls": [for_digest(call) for call in finding.earlier_calls],
    }
    before = read_text(path) if path.exists() and path.stat().st_size else ""
    for _, record in corpus.records(path) if before.strip() else ():
        if isinstance(record, dict) and calls.items() <= record.items():
            return False
    line = {
        "text": finding.text or "",
        "id": finding.id,
        "clause": finding.clause,
        "title": wording.title(finding),
        "origin": " on ".join(filter(None, [finding.engine, finding.model])),
        "sha256": model.sha256 if model else "",
    }
    before += "\n" * (before[-1:] not in ("", "\n"))
    outputs.write(path, f"{before}{json.dumps(line | calls)}\n".encode())
    return True
