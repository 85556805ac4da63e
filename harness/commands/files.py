"""The commands that work on tokenizer files: diff, lint, convert and repair."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokspec.commands import common
from tokspec.commands.common import MODEL_HELP, Html, Json, Junit, Markdown, Model, Pattern, Verbose

if TYPE_CHECKING:
    from tokspec.impl.definition import Definition
    from tokspec.reports.records import Result

Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]


def _load(model: str, pattern: str | None) -> "Definition":
    """Load a model, with `pattern` if it is a rank file that needs one."""
    from tokspec.impl.errors import UsageError
    from tokspec.loading import read_model

    try:
        return read_model(model)
    except UsageError:
        if pattern is None:
            raise
        return read_model(model, pattern=pattern)


def _with_replay(result: "Result", *words: str, pattern: str | None) -> "Result":
    """Give each fault this command. It is a fault of the files, so there is no engine to ask."""
    command = shlex.join(["tokspec", *words, *([f"--pattern={pattern}"] if pattern else [])])
    findings = (
        replace(one, replay=command) if one.severity == "fault" else one for one in result.findings
    )
    return replace(result, findings=tuple(findings))


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help=MODEL_HELP)],
    b: Annotated[str, typer.Argument(metavar="B", help="The same, in any format.")],
    strict: Annotated[
        bool, typer.Option("--strict", help="Count a limit of the format as a fault.")
    ] = False,
    corpus: common.Corpus = None,
    pattern: Pattern = None,
    json: Json = None,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    verbose: Verbose = False,
) -> None:
    """Prove two tokenizers equivalent, or show a text or a chat on which they differ."""
    from tokspec.corpus import documents
    from tokspec.diffing import comparison

    views = common.views(json, html, junit, markdown)
    with common.reporting("diff", views, models=[a, b], files=corpus or ()) as reports:
        reports.begin()
        texts = documents(corpus) if corpus else None
        with common.progress_bar() as progress:
            one, other = _load(a, pattern), _load(b, pattern)
            result = comparison.diff(one, other, strict=strict, documents=texts, progress=progress)
        options = ["--strict"] * strict + [f"--corpus={path}" for path in corpus or ()]
        result = _with_replay(result, "diff", a, b, *options, pattern=pattern)
        common.finish(result, reports, verbose=verbose)


def lint(
    model: Model,
    pattern: Pattern = None,
    chat_template: common.ChatTemplate = None,
    json: Json = None,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    verbose: Verbose = False,
) -> None:
    """Find what is wrong with a tokenizer, without a source to compare it with."""
    from tokspec.linting import linter

    views = common.views(json, html, junit, markdown)
    with common.reporting("lint", views, models=[model], files=[chat_template]) as reports:
        reports.begin()
        result = linter.lint(model, pattern=pattern, chat_template=chat_template)
        options = [f"--chat-template={chat_template}"] * bool(chat_template)
        result = _with_replay(result, "lint", model, *options, pattern=pattern)
        common.finish(result, reports, verbose=verbose)


def convert(
    source: Annotated[str, typer.Argument(metavar="SRC", help=MODEL_HELP)],
    destination: Annotated[
        Path, typer.Argument(metavar="DST", help="A file ending in .json, .gguf or .tiktoken.")
    ],
    to: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help="json, gguf or tiktoken, whatever DST ends in."),
    ] = None,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Write it even if some input then differs.")
    ] = False,
    force: Force = False,
    pattern: Pattern = None,
    json: Json = None,
    verbose: Verbose = False,
) -> None:
    """Write a tokenizer in another format, and refuse if that loses anything."""
    from tokspec.converting import conversion

    views = common.views(json)
    with common.reporting("convert", views, models=[source], files=[destination]) as reports:
        reports.begin()
        with common.progress_bar() as progress:
            loaded = _load(source, pattern)
            result = conversion.convert(
                loaded, destination, to=to, accept_loss=accept_loss, force=force, progress=progress
            )
        common.finish(result, reports, verbose=verbose)


def repair(
    gguf: Annotated[
        Path, typer.Argument(metavar="GGUF", help="The file to copy. It is only read.")
    ],
    source: Annotated[
        str, typer.Option("--from", metavar="SRC", help="The tokenizer it was converted from.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The copy.")],
    chat_template: Annotated[
        str,
        typer.Option(
            metavar="keep|source|FILE",
            help="Keep the GGUF's template, or take the source's or a file's.",
        ),
    ] = "keep",
    force: Force = False,
    pattern: Pattern = None,
    json: Json = None,
    verbose: Verbose = False,
) -> None:
    """Copy a GGUF with its tokenizer put right. Tensors and other metadata are unchanged."""
    from tokspec.converting import repairing

    views = common.views(json)
    read = [gguf, output, None if chat_template in ("keep", "source") else Path(chat_template)]
    with common.reporting("repair", views, models=[source], files=read) as reports:
        reports.begin()
        with common.progress_bar() as progress:
            result = repairing.repair(
                gguf,
                _load(source, pattern),
                output,
                force=force,
                chat_template=chat_template,
                progress=progress,
            )
        common.finish(result, reports, verbose=verbose)


COMMANDS = [diff, lint, convert, repair]
