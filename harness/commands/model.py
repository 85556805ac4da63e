"""The commands that ask the reference about one model: encode, decode, explain, inspect."""

import json
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokspec.commands import common
from tokspec.impl.errors import UsageError

if TYPE_CHECKING:
    from tokspec.impl.tokenizer import Tokenizer

Text = Annotated[str, typer.Argument(metavar="TEXT", help="The text, or - for standard input.")]
Plain = Annotated[bool, typer.Option("--plain", help="Treat control tokens as ordinary text.")]
AddSpecial = Annotated[bool, typer.Option("--add-special", help="Apply the model's template.")]


class Policy(StrEnum):
    """The values of `--policy`."""

    full = "full"
    template_only = "template-only"


def load_with_warnings(
    model: str, pattern: str | None, special_tokens: Path | None, chat_template: Path | None = None
) -> "Tokenizer":
    """Load a model, and print what its reader warns of."""
    from tokspec.impl.tokenizer import Tokenizer
    from tokspec.loading import GivenTemplates, read_model
    from tokspec.reports.visible import inert

    templates = GivenTemplates.of(chat_template)
    definition = read_model(
        model, pattern=pattern, special_tokens=special_tokens, templates=templates
    )
    for notice in definition.source.notices:
        if notice.kind == "warning":
            typer.echo(f"tokspec: warning: {inert(notice.text)}", err=True)
    return Tokenizer(definition)


def _text(argument: str) -> str:
    # Standard input is read as bytes, so that CRLF and a BOM stay. An argument holds escapes for
    # the bytes that the locale could not read.
    piped = argument == "-"
    try:
        data = sys.stdin.buffer.read() if piped else argument.encode(errors="surrogateescape")
        return data.decode()
    except (UnicodeDecodeError, UnicodeEncodeError) as error:
        what = "standard input" if piped else "the argument"
        raise UsageError(f"{what} is not UTF-8 (at byte {error.start}); convert it first") from None


def encode(
    model: common.Model,
    text: Text,
    plain: Plain = False,
    add_special: AddSpecial = False,
    pattern: common.Pattern = None,
    special_tokens: common.SpecialTokens = None,
) -> None:
    """Print the reference's ids for a text, as a JSON array."""
    tokenizer = load_with_warnings(model, pattern, special_tokens)
    print(json.dumps(tokenizer.encode(_text(text), not plain, add_special)))


def decode(
    model: common.Model,
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="ID", help="Ids, or a JSON array of them; - for standard input."),
    ] = None,
    skip_special: Annotated[
        bool, typer.Option("--skip-special", help="Leave out control tokens.")
    ] = False,
    pattern: common.Pattern = None,
    special_tokens: common.SpecialTokens = None,
) -> None:
    """Print the reference's text for some ids."""
    from tokspec.reports.visible import inert

    words = re.findall(r"[^\s,\[\]]+", " ".join(map(_text, ids or ())))
    for word in words:
        if not re.fullmatch(r"-?[0-9]{1,18}", word):
            raise UsageError(f"{word[:40]!r} is not an id; give whole numbers")
    text = load_with_warnings(model, pattern, special_tokens).decode(map(int, words), skip_special)
    if sys.stdout.isatty():
        print("\n".join(map(inert, text.split("\n"))))
    else:
        sys.stdout.buffer.write(text.encode() + b"\n")


def explain(
    model: common.Model,
    text: Text,
    plain: Plain = False,
    add_special: AddSpecial = False,
    pattern: common.Pattern = None,
    special_tokens: common.SpecialTokens = None,
) -> None:
    """Show the text after each stage and each merge, with the clause that applies."""
    from tokspec.commands.model_views import explanation

    tokenizer = load_with_warnings(model, pattern, special_tokens)
    print_rows(explanation(tokenizer, _text(text), not plain, add_special))


def inspect(
    model: common.Model,
    policy: Annotated[
        Policy,
        typer.Option(help="template-only refuses what a port with only templates cannot do."),
    ] = Policy.full,
    pattern: common.Pattern = None,
    special_tokens: common.SpecialTokens = None,
) -> None:
    """Show how tokspec reads a model: its stages, and what is not reproduced."""
    from tokspec.commands.model_views import description
    from tokspec.loading import read_model

    found = read_model(model, policy=policy.value, pattern=pattern, special_tokens=special_tokens)
    print_rows(description(found))


def print_rows(rows: list[tuple[str, str]]) -> None:
    from tokspec.reports.visible import inert

    width = max(len(label) for label, _ in rows)
    for label, value in rows:
        typer.echo(f"{label:{width}}  {inert(value)}".rstrip())


COMMANDS = [encode, decode, explain, inspect]
