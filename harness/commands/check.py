"""`tokspec check`."""

from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tokspec.commands import common
from tokspec.impl.errors import UsageError
from tokspec.oracles.budget import DEFAULT_TIMEOUT_SECONDS
from tokspec.reports import VIEWS

if TYPE_CHECKING:
    from tokspec.findings.baseline import Baseline
    from tokspec.reports.records import Result
    from tokspec.settings import Settings

DEFAULT_MODEL = "builtin:bytes.gguf"
DEFAULT_OTHER_FILE = "model:builtin:bytes.json"


def check(
    model: Annotated[
        str | None, typer.Argument(metavar="MODEL", help=common.MODEL_HELP, show_default=False)
    ] = None,
    subject: common.Subjects = None,
    served_model: common.ServedModel = None,
    risky_inputs: Annotated[
        bool, typer.Option("--risky-inputs", help="Also send what could end a server: long runs.")
    ] = False,
    oracle: common.Oracles = None,
    corpus: common.Corpus = None,
    corpus_column: common.CorpusColumns = None,
    profile: Annotated[
        common.Profile | None, typer.Option(help="How hard to look (standard).")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Varies the random inputs (0).")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Processes (one a core, up to 4)."),
    ] = None,
    max_inputs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="The most inputs for an engine, in all."),
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="End within this time, such as 30s or 5m."),
    ] = None,
    fail_fast: Annotated[
        bool | None, typer.Option("--fail-fast/--no-fail-fast", help="Stop at the first fault.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Accept the known faults in this file.")
    ] = None,
    write_baseline: Annotated[
        bool, typer.Option("--write-baseline", help="Make the baseline accept this run's faults.")
    ] = False,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The reason given to new baseline entries.")
    ] = None,
    accept_declined: common.AcceptDeclined = None,
    timeout: common.Timeout = None,
    pattern: common.Pattern = None,
    special_tokens: common.SpecialTokens = None,
    chat_template: common.ChatTemplate = None,
    unicode_version: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Require this Unicode version, such as 16.0."),
    ] = None,
    json: common.Json = None,
    html: common.Html = None,
    junit: common.Junit = None,
    markdown: common.Markdown = None,
    settings: common.SettingsFile = None,
    no_settings: common.NoSettings = False,
    verbose: common.Verbose = False,
) -> None:
    """Compare tokenizers with the reference, and name the cause of what differs.

    Without --subject or --oracle, every oracle that applies is used. Without MODEL, a small
    built-in tokenizer is. Flags win over tokspec.toml and [tool.tokspec] in pyproject.toml.
    """
    began = monotonic()
    from tokspec import outputs
    from tokspec.settings import Settings

    flags: dict[str, Any] = {
        "models": None if model is None else (model,),
        "subjects": tuple(subject or ()) if subject or oracle else None,
        "oracles": tuple(oracle or ()) if subject or oracle else None,
        "corpus": tuple(corpus) if corpus else None,
        "corpus_column": tuple(corpus_column) if corpus_column else None,
        "profile": profile and profile.value,
        "seed": seed,
        "jobs": jobs,
        "max_inputs": max_inputs,
        "budget": budget,
        "served_model": served_model,
        "risky_inputs": risky_inputs or None,
        "fail_fast": fail_fast,
        "accept_declined": tuple(accept_declined) if accept_declined else None,
        "timeout": timeout,
        "pattern": pattern,
        "special_tokens": special_tokens,
        "chat_template": chat_template,
        "unicode_version": unicode_version,
        "baseline": baseline,
        **dict(zip(VIEWS, (json, html, junit, markdown), strict=True)),
    }
    given = {name: value for name, value in flags.items() if value is not None}
    views = common.views(json, html, junit, markdown)
    with common.reporting("check", views, files=[settings]) as reports:
        reports.add({}, Settings(**given).inputs())
        wanted = replace(common.read_check_settings(settings, no_settings, reports), **given)
        reports.begin()
        known = _known(wanted, write_baseline, reason)
        outputs.require_safe([wanted.baseline if write_baseline else None])
        with common.interruptible(), common.plain_warnings():
            result = _run(wanted, began, stop_early=not (write_baseline or known.entries))
            if write_baseline and wanted.baseline:
                known = _rewritten(known, wanted.baseline, result, reason)
            common.finish(known.apply(result), reports, verbose=verbose)


def _known(wanted: "Settings", writing: bool, reason: str | None) -> "Baseline":
    from tokspec.findings import baseline

    if writing and wanted.baseline is None:
        raise UsageError("--write-baseline needs a file to write; add --baseline FILE")
    if reason is not None and not (writing and reason.strip()):
        raise UsageError("--reason takes some words, and goes with --write-baseline")
    path = wanted.baseline
    if path is None or (writing and not (path.exists() and path.stat().st_size)):
        return baseline.Baseline()
    return baseline.read(path)


def _run(wanted: "Settings", began: float, *, stop_early: bool) -> "Result":
    """Check each model in turn. Ctrl-C gives what was found so far."""
    from tokspec.findings import results
    from tokspec.findings.verdicts import concluded
    from tokspec.reports.records import Result
    from tokspec.runner.result_builder import build_result

    done: list[Result] = []
    gaps = []
    if wanted.fail_fast and not stop_early:
        common.warn("--fail-fast is off: with a baseline, the first fault may be a known one")
        wanted = replace(wanted, fail_fast=False)
    try:
        _check_each(wanted, began, done)
    except KeyboardInterrupt:
        done.append(build_result("check", partial=True))
    if left := wanted.models[sum(bool(one.models) or not one.partial for one in done) :]:
        gaps.append(f"The run stopped before it had checked {', '.join(left)}.")
    result = results.combined(done)
    facts = result.facts | ({"settings": str(wanted.file)} if wanted.file else {})
    return concluded(replace(result, facts=facts), *gaps)


def _check_each(wanted: "Settings", began: float, done: "list[Result]") -> None:
    from tokspec import trust
    from tokspec.loading import read_model
    from tokspec.oracles.registry import default_oracles
    from tokspec.runner import check_run, pool

    subjects, oracles = wanted.subjects, wanted.oracles
    trust.remember((*subjects, *oracles), wanted.models)
    if not (wanted.models or subjects or oracles):
        oracles = (*default_oracles(read_model(DEFAULT_MODEL))[0], DEFAULT_OTHER_FILE)
    imported = monotonic()
    for model in wanted.models[1:]:  # a typo in the last must not cost the whole run
        read_model(model, pattern=wanted.pattern, special_tokens=wanted.special_tokens)
    models = wanted.models or (DEFAULT_MODEL,)
    seconds = None
    if wanted.budget is not None:
        left = common.duration(wanted.budget) - round(monotonic() - imported, 1)
        seconds = max(left, 0.001) / len(models)
    for model in models:
        with common.progress_bar() as progress:
            result = check_run.check(
                model,
                subjects=subjects,
                oracles=oracles,
                profile=wanted.profile or "standard",
                seed=wanted.seed or 0,
                jobs=wanted.jobs or min(pool.cores(), 4),
                fail_fast=bool(wanted.fail_fast),
                pattern=wanted.pattern,
                special_tokens=wanted.special_tokens,
                timeout_seconds=wanted.timeout or DEFAULT_TIMEOUT_SECONDS,
                corpus=wanted.corpus,
                corpus_column=wanted.corpus_column,
                accept_declined=wanted.accept_declined,
                chat_template=wanted.chat_template,
                max_inputs=wanted.max_inputs,
                budget_seconds=seconds,
                served_model=wanted.served_model,
                risky_inputs=bool(wanted.risky_inputs),
                unicode_version=wanted.unicode_version,
                progress=progress,
                spent_seconds=0 if done else imported - began,
            )
        done.append(result)
        if result.partial or (wanted.fail_fast and result.verdict == "fail"):
            return


def _rewritten(known: "Baseline", path: Path, result: "Result", reason: str | None) -> "Baseline":
    from tokspec.spec.plurals import counted

    if result.partial or result.verdict == "inconclusive":
        common.warn(f"{path} was not written, as the run is incomplete")
        return known
    updated = known.updated(result, reason or f"Known since {result.started[:10]}.")
    updated.write(path)
    for entry, _ in known.gone(result):
        what = entry.cause or entry.example
        common.warn(f"removed {what} from {path}, as it no longer reproduces ({entry.reason})")
    accepted = counted(len(updated.entries), "fault")
    common.warn(f"{path} now accepts {accepted}; commit it, with a reason for each")
    return updated


COMMANDS = [check]
