"""`tokspec check`."""

from enum import StrEnum
from typing import Annotated

import typer

from tokspec.commands import common

DEFAULT_MODEL = "builtin:bytes.gguf"


class Profile(StrEnum):
    quick = "quick"
    standard = "standard"
    deep = "deep"


def check(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help=common.MODEL_HELP, show_default=False)
    ] = None,
    subject: Annotated[
        list[str] | None,
        typer.Option(metavar="ENGINE", help=f"What to test: {common.ENGINE_HELP}"),
    ] = None,
    oracle: Annotated[
        list[str] | None,
        typer.Option(metavar="ENGINE", help="What to check the reference against."),
    ] = None,
    profile: Annotated[Profile, typer.Option(help="How hard to look.")] = Profile.standard,
    seed: Annotated[int, typer.Option(metavar="N", help="Varies the random inputs.")] = 0,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Processes; by default one a core, up to 4."),
    ] = None,
    fail_fast: Annotated[
        bool, typer.Option("--fail-fast", help="Stop at the first fault.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, help="How long a short input may take.")
    ] = 10.0,
    pattern: common.Pattern = None,
    json: common.Json = None,
    html: common.Html = None,
    junit: common.Junit = None,
    markdown: common.Markdown = None,
    verbose: common.Verbose = False,
) -> None:
    """Compare tokenizers with the reference, and name the cause of what differs.

    Without --subject or --oracle, every oracle that applies is used. Without MODEL, a small
    built-in tokenizer is.
    """
    from tokspec import checking, workers

    common.require_writable(json, html, junit, markdown)
    with common.progress_bar() as progress:
        result = checking.check(
            model or DEFAULT_MODEL,
            subjects=subject or (),
            oracles=oracle or (),
            profile=profile.value,
            seed=seed,
            jobs=jobs or min(workers.cores(), 4),
            fail_fast=fail_fast,
            pattern=pattern,
            timeout_seconds=timeout,
            progress=progress,
        )
    common.finish(result, verbose=verbose, json=json, html=html, junit=junit, markdown=markdown)


COMMANDS = [check]
