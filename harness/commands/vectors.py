"""`tokspec vectors`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokspec.commands import common
from tokspec.impl.errors import UsageError

if TYPE_CHECKING:
    from tokspec.vectors.writing import WrittenVectors


class Format(StrEnum):
    """The file formats that vectors are written in."""

    jsonl = "jsonl"
    llama = "llama.cpp"


def vectors(
    model: common.Model,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Where to write (tokspec-out/vectors.jsonl)."
        ),
    ] = None,
    format: Annotated[
        Format | None,
        typer.Option(help="llama.cpp writes FILE.inp and FILE.out; a FILE.inp implies it."),
    ] = None,
    oracle: Annotated[
        list[str] | None,
        typer.Option(metavar="ENGINE", help="What confirms the answers (all that apply)."),
    ] = None,
    corpus: common.Corpus = None,
    corpus_column: common.CorpusColumns = None,
    profile: Annotated[
        common.Profile | None, typer.Option(help="Add every text of this profile's sweeps.")
    ] = None,
    pattern: common.Pattern = None,
    special_tokens: common.SpecialTokens = None,
    chat_template: common.ChatTemplate = None,
) -> None:
    """Write expected results for a port's own tests: a few hundred cases that oracles confirm."""
    from tokspec import outputs
    from tokspec.corpus import Corpus
    from tokspec.loading import GivenTemplates, read_model
    from tokspec.vectors import writing

    llama = format == Format.llama if format else bool(output and output.suffix in (".inp", ".out"))
    output = output or common.OUTPUT_FOLDER / ("vectors.inp" if llama else "vectors.jsonl")
    if not output.name or output.is_dir() or (output.exists() and not output.is_file()):
        raise UsageError(f"{output} is not a file; name one, such as vectors.jsonl")
    if llama and chat_template:
        raise UsageError(
            "llama.cpp's format holds no chats; drop --chat-template, or write JSON Lines"
        )
    with common.interruptible(), common.plain_warnings():
        paths = writing.llama_paths(output) if llama else (output,)
        outputs.require_safe(
            paths,
            outputs.inputs_of(
                [model], oracle or (), [*(corpus or ()), chat_template, special_tokens]
            ),
        )
        templates = GivenTemplates.of(chat_template)
        own = Corpus(corpus or (), corpus_column or ())
        definition = read_model(
            model, pattern=pattern, special_tokens=special_tokens, templates=templates
        )
        with common.progress_bar() as progress:
            written = writing.export(
                definition,
                output,
                shape=writing.LLAMA_CPP if llama else writing.JSON_LINES,
                oracles=oracle or (),
                profile=profile.value if profile else None,
                corpus=own,
                progress=progress,
            )
    _describe(written)
    for name, value in own.facts().items():
        common.warn(f"{name}: {value}")
    for gap in own.gaps(as_chats=False):
        common.warn(f"left out: {gap}")


def _describe(written: "WrittenVectors") -> None:
    from tokspec.findings.outcomes import to_call
    from tokspec.reports.evidence import call_text
    from tokspec.reports.visible import inert

    confirmer, cover = written.confirmer, written.cover
    oracles = (
        f"{e.info.name} {e.info.version} ({e.info.reads})" for e in confirmer.oracles.values()
    )
    lines = [
        f"Wrote {written.count:,} cases to {' and '.join(map(str, written.paths))}.",
        f"Confirmed by {', '.join(oracles)}.",
        *written.left_out,
        f"They catch {len(cover.caught)} of the {len(cover.caught) + len(cover.missed)} "
        "catalogued faults that such cases can show on this model.",
    ]
    if cover.missed:
        lines.append(
            "These show, in some form, only on answers that no oracle confirmed or that a correct "
            f"port may differ on: {', '.join(cover.missed)}."
        )
    for line in lines:
        typer.echo(inert(line))
    if confirmer.dispute:
        name, case = confirmer.dispute
        common.warn(
            f"{confirmer.left_out['disputed']:,} answers were left out because an oracle disputes "
            f"them, such as {name} on {call_text(to_call(case.mode, case.input))}; "
            "`tokspec check` says more"
        )


COMMANDS = [vectors]
