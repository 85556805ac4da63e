"""Build the `Result` of a run, and its rows, for every command."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib import metadata
from typing import Any

from tokspec.findings.property_rows import settled, with_faults
from tokspec.findings.results import faults
from tokspec.findings.verdicts import concluded
from tokspec.impl.definition import Definition
from tokspec.oracles.engine import EngineInfo, Role
from tokspec.oracles.operations import capabilities
from tokspec.reports.records import Checked, Finding, ModelInfo, PropertyRow, Result


@cache
def version() -> str:
    try:
        return metadata.version("tokspec")
    except metadata.PackageNotFoundError:
        return "unknown"


def describe_model(definition: Definition) -> ModelInfo:
    source = definition.source
    options = {"pattern": source.pattern, "chat_template": source.given_template}
    options |= {"special_tokens": source.given_tokens, "unicode_version": source.unicode_version}
    return ModelInfo(
        name=source.name,
        argument=source.argument,
        format=source.format,
        kind=definition.model.kind,
        sha256=source.sha256,
        identity=source.identity,
        vocabulary_size=definition.vocabulary_size,
        notices=tuple(f"{notice.kind}: {notice.text}" for notice in source.notices),
        files=source.files,
        load_options={name: value for name, value in options.items() if value},
    )


def describe_engine(definition: Definition, info: EngineInfo, role: Role) -> Checked:
    """Return an engine's row, with nothing counted yet."""
    server = info.server
    return Checked(
        model=definition.source.name,
        name=info.name,
        spec=info.spec,
        version=info.version,
        role=role,
        reads=info.reads,
        can=tuple(one for one in capabilities() if one in info.can),
        description=server.description if server else "",
        requests=server.usage.requests if server else None,
        tokens=server.usage.tokens if server and server.generates else None,
    )


def build_result(
    command: str,
    findings: Iterable[Finding] = (),
    *,
    cases: int = 0,
    seconds: float = 0.0,
    why_incomplete: Iterable[str] = (),
    properties: Iterable[PropertyRow] = (),
    **fields: Any,
) -> Result:
    """Return a result with its verdict. `fields` are any others of `Result`."""
    started = (datetime.now(UTC) - timedelta(seconds=seconds)).isoformat(timespec="seconds")
    fields = {"started": started, "tokspec": version(), "findings": tuple(findings)} | fields
    fields["properties"] = tuple(map(settled, with_faults(properties, faults(fields["findings"]))))
    result = Result(command, "inconclusive", cases=cases, seconds=round(seconds, 1), **fields)
    return concluded(result, *why_incomplete)
