"""`tokspec replay`."""

import os
import sys
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from tokspec.commands import common
from tokspec.impl.errors import UsageError
from tokspec.oracles.budget import DEFAULT_TIMEOUT_SECONDS

if TYPE_CHECKING:
    from tokspec.reports.records import Result


def replay(
    finding: Annotated[
        str,
        typer.Argument(
            metavar="FINDING", help="A saved finding, a result file, or an id or its start."
        ),
    ],
    subject: Annotated[
        str | None, typer.Option(metavar="ENGINE", help="Ask this engine, not the recorded one.")
    ] = None,
    served_model: common.ServedModel = None,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="Load this model, not the recorded one."),
    ] = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Run the recorded command, though you never have.")
    ] = False,
    timeout: common.Timeout = None,
    json: common.Json = None,
    html: common.Html = None,
    junit: common.Junit = None,
    markdown: common.Markdown = None,
) -> None:
    """Ask a finding's question again. Exit 1 if it still fails, and 0 if it is fixed."""
    from tokspec import outputs, settings
    from tokspec.findings import results, saved

    views = common.views(json, html, junit, markdown)
    with common.reporting(
        "replay", views, models=[model], engines=[subject], files=[finding]
    ) as reports:
        folders = [] if os.path.exists(finding) else common.finding_folders(settings.load())
        reports.add({}, saved.files_for(finding, folders))
        recorded = saved.find(finding, folders)
        specs = dict.fromkeys(engine.spec for one in recorded for engine in one.engines)
        models = (info.argument for one in recorded for info in one.models)
        given = (info.load_options.get("chat_template") for one in recorded for info in one.models)
        reports.add({}, outputs.inputs_of(models, specs, given))
        reports.begin()
        for one in recorded:
            _require_replayable(one, subject, model)
        for spec in specs if subject is None else ():
            _announce(spec, trust)
        for url in {info.argument for one in recorded for info in one.models if not model}:
            if "://" in url:
                _announce(f"model:{url}", trust)
        seconds = timeout or DEFAULT_TIMEOUT_SECONDS
        with common.interruptible():
            replayed = [_replayed(one, subject, served_model, model, seconds) for one in recorded]
        common.finish(results.combined(replayed), reports)


def _require_replayable(recorded: "Result", subject: str | None, model: str | None) -> None:
    (finding,) = recorded.findings
    if recorded.command in ("diff", "lint"):
        command = finding.replay or f"tokspec {recorded.command}"
        raise UsageError(f"{finding.id} is about files; run `{command}` again")
    if not model and not any(one.argument for one in recorded.models):
        raise UsageError(f"{finding.id} does not say where its model is; add --model MODEL")
    if finding.engine and not subject and not any(one.spec for one in recorded.engines):
        raise UsageError(f"{finding.id} does not say how to start its engine; add --subject ENGINE")


def _announce(spec: str, trusting: bool) -> None:
    """Show the recorded ENGINE, and stop at a program that the user has not chosen to run."""
    from tokspec import settings, trust
    from tokspec.oracles.engine_spec import OtherModelSpec, parse_if_valid
    from tokspec.reports.visible import inert

    if not trusting and not trust.is_trusted(spec):
        own = settings.load()
        models = (f"model:{model}" for model in (*own.models, *own.fuzz.models))
        if spec not in (
            *own.subjects,
            *own.oracles,
            *own.fuzz.subjects,
            *own.fuzz.oracles,
            *models,
        ):
            warning = f"this finding would run an engine that you have not run before: {spec}"
            parsed = parse_if_valid(spec)
            own_flag = "--model" if isinstance(parsed, OtherModelSpec) else "--subject"
            if parsed.has_url:
                warning = f"this finding would call a URL that you have not named: {spec}"
            if not sys.stdin.isatty():
                raise UsageError(f"{warning}; add --trust to run it, or name your own {own_flag}")
            if not typer.confirm(f"tokspec: {inert(warning)}\nRun it?", err=True):
                raise UsageError("nothing was run; --subject names an engine of your own")
    common.warn(f"running {spec}")


def _replayed(
    recorded: "Result", spec: str | None, served: str | None, model: str | None, seconds: float
) -> "Result":
    from math import inf
    from time import monotonic

    from tokspec.findings import property_rows
    from tokspec.findings.results import with_counts
    from tokspec.loading import GivenTemplates, read_model
    from tokspec.oracles.budget import UNLIMITED, RunEnded
    from tokspec.oracles.engine_spec import parse_engine
    from tokspec.properties.chat_engine import as_judged
    from tokspec.properties.model_context import ModelContext
    from tokspec.reports.records import ModelInfo, PropertyRow
    from tokspec.runner import replay
    from tokspec.runner.budget import BudgetedEngine, meter_for
    from tokspec.runner.engines import start_engine
    from tokspec.runner.result_builder import build_result, describe_engine, describe_model

    began, (finding,) = monotonic(), recorded.findings
    was = recorded.models[0] if recorded.models else ModelInfo("")
    argument, pattern = model or was.argument, was.load_options.get("pattern")
    templates = GivenTemplates.of(was.load_options.get("chat_template"))
    definition = read_model(
        argument,
        pattern=pattern,
        special_tokens=was.load_options.get("special_tokens"),
        templates=templates,
        unicode_version=was.load_options.get("unicode_version"),
    )
    info = describe_model(definition)
    if was.sha256 and was.sha256 != info.sha256:
        hashes = f"sha256 {info.sha256[:8]}, not {was.sha256[:8]}"
        common.warn(f"{argument} is not the file that {finding.id} was found on ({hashes})")
    elif was.identity and was.identity != info.identity:
        common.warn(
            f"{argument} has other chat templates or settings than {finding.id} was found on"
        )
    finding = replace(finding, model=info.name)
    context, rows = ModelContext(definition), []
    if finding.engine:
        role = "subject" if spec else recorded.engines[0].role
        parsed = parse_engine(spec or recorded.engines[0].spec).serving(served or "")
        started = start_engine(parsed, role, definition, seconds)
        budgeted = BudgetedEngine(started, meter_for(started, UNLIMITED, inf))
        with closing(as_judged(context, budgeted)) as engine:
            try:
                now = replay.replay(
                    context, engine, replace(finding, engine=engine.info.name), role
                )
            except RunEnded as reason:
                now = replace(finding, summary=f"{engine.info.name}: {reason}.", status=None)
        counts = {"agreed": now.status == "fixed", "diverged": now.status == "still failing"}
        rows = [with_counts(describe_engine(definition, engine.info, role), counts)]
    else:
        now = replay.replay(context, None, finding)
    sentences = {
        "fixed": f"{now.id} is fixed. {now.summary}",
        "still failing": f"{now.id} still {'fails' if now.severity == 'fault' else 'shows'}.",
    }
    unknown = f"Cannot tell whether {now.id} is fixed. {now.summary}"
    findings = (now,) if now.status else ()
    failing = int(now.status != "fixed")
    row = PropertyRow(
        name=now.property,
        engine=now.engine,
        status="held",
        inputs=1,
        model=info.name,
        failing=failing,
    )
    return build_result(
        "replay",
        findings,
        cases=1,
        seconds=monotonic() - began,
        why_incomplete=() if findings else (unknown,),
        summary=sentences.get(now.status or "", unknown),
        models=(info,),
        engines=tuple(rows),
        properties=property_rows.only(row, "replay makes one call") if findings else (),
    )


COMMANDS = [replay]
