"""`tokspec chat`."""

import json
import sys
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tokspec.commands import common
from tokspec.commands.model import load_with_warnings, print_rows
from tokspec.impl.errors import EncodeError

if TYPE_CHECKING:
    from tokspec.impl.chat.record import Chat
    from tokspec.impl.tokenizer import Tokenizer


class Format(StrEnum):
    """How a chat's prompt is printed."""

    text = "text"
    json = "json"


def chat(
    model: common.Model,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="Chats as JSON or JSON Lines, in transformers' form or as OpenAI request bodies; "
            "- for standard input.",
        ),
    ],
    chat_template: common.ChatTemplate = None,
    format: Annotated[
        Format, typer.Option(help="json prints one object a line, with prompt, ids and spans.")
    ] = Format.text,
    pattern: common.Pattern = None,
    special_tokens: common.SpecialTokens = None,
) -> None:
    """Print the prompt and the ids of a chat, with each span marked template or message."""
    from tokspec.impl.formats import chat_files, companions

    piped = str(file) == "-"
    with (
        companions.about("standard input" if piped else file),
        sys.stdin.buffer if piped else file.open("rb") as stream,
    ):
        chats = chat_files.parse(stream.read(chat_files.MAX_BYTES + 1))
    tokenizer, rejected = load_with_warnings(model, pattern, special_tokens, chat_template), 0
    for number, one in enumerate(chats, 1):
        try:
            record = _described(tokenizer, one)
        except EncodeError as error:  # the other chats still get their prompts
            has_null = any(m.get("content", "") is None for m in one.data["messages"])
            hint = ' (a null content is dropped, as in transformers; try "")' * has_null
            common.warn(f"chat {number}: " * (len(chats) > 1) + f"{error}{hint}")
            record, rejected = {"error": str(error)}, rejected + 1
        if format == Format.json:
            print(json.dumps({"schema": 1} | record))
        elif "error" not in record:
            typer.echo("\n" * (number > 1) + f"chat {number}\n" * (len(chats) > 1), nl=False)
            print_rows(_rows(tokenizer, record))
    raise typer.Exit(2 if rejected else 0)


def _described(tokenizer: "Tokenizer", chat: "Chat") -> dict[str, Any]:
    from tokspec.properties.prompt_spans import spans

    now = datetime.now()

    def render(other: "Chat") -> str | None:
        try:
            return tokenizer.renderer.prompt(tokenizer.definition, other, now)
        except EncodeError:
            return None

    prompt = tokenizer.renderer.prompt(tokenizer.definition, chat, now)
    marked = [
        {"from": "message" if path else "template", "text": text, "path": path}
        for text, path in spans(chat, prompt, render)
    ]
    return {"prompt": prompt, "ids": tokenizer.encode(prompt), "spans": marked}


def _rows(tokenizer: "Tokenizer", record: dict[str, Any]) -> list[tuple[str, str]]:
    from tokspec.reports.visible import quote
    from tokspec.spec.plurals import counted

    rows, controls = [], tokenizer.definition.special_ids - {tokenizer.definition.unk_id}
    for span in record["spans"]:
        path = "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in span["path"] or ())
        remark = f"  ({path[1:]})" if path else ""
        if path and not controls.isdisjoint(tokenizer.encode(span["text"])):
            remark = f"  ({path[1:]}, which holds a control token)"
        rows.append((span["from"], quote(span["text"], limit=None) + remark))
    rows.append(("prompt", quote(record["prompt"], limit=None)))
    return [
        *rows,
        ("ids", json.dumps(record["ids"])),
        ("length", counted(len(record["ids"]), "token")),
    ]


COMMANDS = [chat]
