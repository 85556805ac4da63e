"""Write the pages of docs/ that are made from the code: `python scripts/build_docs.py`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import typer

import tokspec
from tokspec import cli, corpora
from tokspec.properties import round_trip
from tokspec.properties.diagnosis import call_history, chat_history, growth, localize
from tokspec.properties.faults import CATALOGUE
from tokspec.spec.causes import Stage

DOCS = Path(__file__).resolve().parents[1] / "docs"
MADE = "<!-- Made by scripts/build_docs.py; edit the code, then run it. -->\n"


def cell(text: str) -> str:
    """Make text safe for a Markdown table, leaving code spans as they are."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [re.sub(r"([\\<*_\[])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts).replace("|", "\\|")


def table(heads: list[str], rows: list[list[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *([cell(text) for text in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def causes() -> Iterator[str]:
    yield f"""# Causes
{MADE}
A finding's `cause.id` is one of the ids on this page, one of an [oracle's deviations](oracles.md),
or null. [How `check` works](method.md) says when a cause is named. The catalogue has
{len(CATALOGUE)} entries; those marked *note* are answers that the clause allows.
"""
    for stage in get_args(Stage):
        rows = [
            [f"`{one.id}`", one.clause, one.title + " (note)" * one.allowed, one.fix]
            for one in CATALOGUE.values()
            if one.stage == stage
        ]
        yield f"## Stage `{stage}`\n\n" + table(["Cause", "Clause", "What happens", "Fix"], rows)
    others = [*growth.CAUSES, *call_history.CAUSES, *chat_history.CAUSES, localize.OVERFLOWS]
    rows = [[f"`{one.id}`", one.stage, one.clause, one.title, one.fix] for one in others]
    yield "## Time, state and crashes\n\n" + table(
        ["Cause", "Stage", "Clause", "What happens", "Fix"], rows
    )
    yield """## No entry fits

`unidentified-in-STAGE` means that an experiment placed the fault in that stage, and `detail` says
which. Without such evidence the cause is null.
"""
    rows = [[f"`{id}`", stage, title] for id, (stage, title) in round_trip.LOSSES.items()]
    rows.append(["`control-id-reachable`", "model", "Plain text can yield a control id"])
    yield "## Notes on the file itself\n\n" + table(["Cause", "Stage", "What happens"], rows)


def commands() -> Iterator[str]:
    yield f"""# Commands
{MADE}
The exit status is 0 for no fault, 1 for at least one, and 2 when the command could not run or
was incomplete. Default output goes under `tokspec-out/`.

MODEL is a file, a folder, a Hugging Face id, the URL of a GGUF, a tiktoken encoding name, or
`builtin:NAME` ({", ".join(f"`{name}`" for name in corpora.BUILTINS)}).
[Formats](equivalence.md) says how each is read.

ENGINE is a [library](oracles.md), `py:module:factory` or `cmd:COMMAND LINE` (see the
[protocol](protocol.md)), a [server's URL](check-a-server.md), a [plugin's](plugins.md)
`SCHEME:TARGET`, or `model:MODEL` for the reference on another file.
"""
    group: Any = typer.main.get_command(cli.app)
    for name, command in group.commands.items():
        records = (one.get_help_record(typer.Context(command)) for one in command.params)
        rows = [[f"`{usage}`", meaning] for usage, meaning in filter(None, records)]
        about = "\n\n".join(map(cell, inspect.cleandoc(command.help).split("\n\n")))
        yield f"## tokspec {name}\n\n{about}\n\n" + table(["Argument", "Meaning"], rows)


def _signature(name: str, function: Any) -> str:
    shown = [
        one.replace(
            annotation=one.empty,
            default=... if callable(one.default) and one.default is not one.empty else one.default,
        )
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]
    return f"{name}{inspect.Signature(shown)}".replace("Ellipsis", "...")


def api() -> Iterator[str]:
    yield f"""# Python API
{MADE}
These names, `tokspec.strategies` and `tokspec.testing` (see [pytest](pytest.md)) are the public
interface. Other modules may change between releases. `Result` and `Finding` have the fields of the
[result format](results.md).

```python
import tokspec

tok = tokspec.load("builtin:bytes.json")
ids = tok.encode("<think>Hi")
assert tok.decode(ids) == "<think>Hi"
assert tokspec.diff("builtin:bytes.gguf", "builtin:bytes.json").verdict == "pass"
```
"""
    named = {name: getattr(tokspec, name) for name in tokspec.__all__}
    functions = {f"tokspec.{name}": one for name, one in named.items() if inspect.isfunction(one)}
    methods = vars(tokspec.Tokenizer).items()
    functions |= {f"Tokenizer.{n}": m for n, m in methods if inspect.isfunction(m) and n[0] != "_"}
    for name, function in functions.items():
        about = inspect.getdoc(function) or ""
        yield f"## {name}\n\n```text\n{_signature(name, function)}\n```\n\n{about}\n"
    errors = {n: e for n, e in named.items() if inspect.isclass(e) and issubclass(e, Exception)}
    rows = [[f"`{name}`", f"`{e.__base__.__name__}`", e.__doc__] for name, e in errors.items()]
    yield "## Errors\n\n" + table(["Class", "Base", "Meaning"], rows)


def pages() -> dict[str, str]:
    makers = {"causes.md": causes, "cli.md": commands, "api.md": api}
    return {name: "\n".join(make()) for name, make in makers.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_text(text, encoding="utf-8")
