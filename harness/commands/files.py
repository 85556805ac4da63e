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


def _load(model: str, pattern: str | None, special_tokens: Path | None) -> "Definition":
    """Load a model, with `pattern` if it needs one and `special_tokens` if it is a rank file."""
    from tokspec.impl.errors import UsageError
    from tokspec.loading import read_model

    try:
        definition = read_model(model)
    except UsageError:
        if pattern is None:
            raise
        return read_model(model, pattern=pattern, special_tokens=special_tokens)
    if special_tokens and definition.source.format == "rank file":
        return read_model(model, special_tokens=special_tokens)
    return definition


def _with_replay(
    result: "Result", *words: str, pattern: str | None, special_tokens: Path | None
) -> "Result":
    """Give each fault this command. It is a fault of the files, so there is no engine to ask."""
    options = [f"--pattern={pattern}"] * bool(pattern)
    options += [f"--special-tokens={special_tokens}"] * bool(special_tokens)
    command = shlex.join(["tokspec", *words, *options])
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
    corpus_column: common.CorpusColumns = None,
    pattern: Pattern = None,
    special_tokens: common.SpecialTokens = None,
    json: Json = None,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    verbose: Verbose = False,
) -> None:
    """Prove two tokenizers equivalent, or show a text or a chat on which they differ."""
    from tokspec.corpus import Corpus
    from tokspec.diffing import comparison

    views = common.views(json, html, junit, markdown)
    with common.reporting(
        "diff", views, models=[a, b], files=[*(corpus or ()), special_tokens]
    ) as reports:
        reports.begin()
        with common.plain_warnings():
            own = Corpus(corpus or (), corpus_column or ())
        texts = own.documents() if corpus else None
        with common.progress_bar() as progress:
            one, other = _load(a, pattern, special_tokens), _load(b, pattern, special_tokens)
            result = comparison.diff(one, other, strict=strict, documents=texts, progress=progress)
        options = ["--strict"] * strict + [f"--corpus={path}" for path in corpus or ()]
        options += [f"--corpus-column={name}" for name in corpus_column or ()]
        result = own.noted_in(result, as_chats=False)
        result = _with_replay(
            result, "diff", a, b, *options, pattern=pattern, special_tokens=special_tokens
        )
        common.finish(result, reports, verbose=verbose)


def lint(
    model: Model,
    pattern: Pattern = None,
    special_tokens: common.SpecialTokens = None,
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
    with common.reporting(
        "lint", views, models=[model], files=[chat_template, special_tokens]
    ) as reports:
        reports.begin()
        result = linter.lint(
            model, pattern=pattern, special_tokens=special_tokens, chat_template=chat_template
        )
        options = [f"--chat-template={chat_template}"] * bool(chat_template)
        result = _with_replay(
            result, "lint", model, *options, pattern=pattern, special_tokens=special_tokens
        )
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
    special_tokens: common.SpecialTokens = None,
    json: Json = None,
    verbose: Verbose = False,
) -> None:
    """Write a tokenizer in another format, and refuse if that loses anything."""
    from tokspec.converting import conversion

    views = common.views(json)
    with common.reporting(
        "convert", views, models=[source], files=[destination, special_tokens]
    ) as reports:
        reports.begin()
        with common.progress_bar() as progress:
            loaded = _load(source, pattern, special_tokens)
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
    special_tokens: common.SpecialTokens = None,
    json: Json = None,
    verbose: Verbose = False,
) -> None:
    """Copy a GGUF with its tokenizer put right. Tensors and other metadata are unchanged."""
    from tokspec.converting import repairing

    views = common.views(json)
    read = [gguf, output, None if chat_template in ("keep", "source") else Path(chat_template)]
    with common.reporting(
        "repair", views, models=[source], files=[*read, special_tokens]
    ) as reports:
        reports.begin()
        with common.progress_bar() as progress:
            result = repairing.repair(
                gguf,
                _load(source, pattern, special_tokens),
                output,
                force=force,
                chat_template=chat_template,
                progress=progress,
            )
        common.finish(result, reports, verbose=verbose)


COMMANDS = [diff, lint, convert, repair]
