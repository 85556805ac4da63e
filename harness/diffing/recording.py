"""The parts of a result that `diff` and `lint` fill in alike."""

import hashlib
import time
from dataclasses import replace
from datetime import UTC, datetime

from tokspec.findings.verdicts import concluded
from tokspec.impl.definition import Definition
from tokspec.reports.records import Finding, ModelInfo, Result
from tokspec.runner.runner import describe_model, version


def model_info(definition: Definition) -> ModelInfo:
    return describe_model(definition, str(definition.source.path or ""))


def finding_id(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def conclude(command: str, findings: list[Finding], cases: int, started: float) -> Result:
    """Return a result with its verdict and its times. `started` is a `time.time()`."""
    result = Result(command, "inconclusive", cases, time.time() - started)
    when = datetime.fromtimestamp(started, UTC).isoformat(timespec="seconds")
    return concluded(replace(result, findings=tuple(findings), started=when, tokspec=version()))
