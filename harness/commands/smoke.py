"""`tokspec smoke`."""

from typing import Annotated

import typer

from tokspec.commands.common import ENGINE_HELP, ChatTemplate, Model, Pattern, SpecialTokens
from tokspec.impl.errors import UsageError
from tokspec.oracles.budget import DEFAULT_TIMEOUT_SECONDS

_COLOURS = {"ok": "green", "fix": "bold red", "look": "yellow", "skip": "dim"}
_STDERR_LINES = 8


def smoke(
    engine: Annotated[str, typer.Argument(metavar="ENGINE", help=ENGINE_HELP)],
    model: Model,
    pattern: Pattern = None,
    special_tokens: SpecialTokens = None,
    chat_template: ChatTemplate = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.01, help="How long a short request may take.")
    ] = DEFAULT_TIMEOUT_SECONDS,
) -> None:
    """Check that an adapter speaks the protocol, and say what to fix in it."""
    import shlex

    from rich.console import Console
    from rich.text import Text

    from tokspec.loading import GivenTemplates, read_model
    from tokspec.oracles.engine_spec import CommandSpec, PythonSpec, parse_if_valid
    from tokspec.oracles.registry import open_engine
    from tokspec.oracles.smoke import Smoke
    from tokspec.properties.chat_engine import as_judged
    from tokspec.properties.model_context import ModelContext
    from tokspec.reports.visible import inert

    if isinstance(parse_if_valid(model), CommandSpec | PythonSpec):
        swapped = shlex.join(["tokspec", "smoke", model, engine])
        raise UsageError(f"the ENGINE comes before the MODEL; run {swapped}")
    templates = GivenTemplates.of(chat_template)
    definition = read_model(
        model, pattern=pattern, special_tokens=special_tokens, templates=templates
    )
    console, broken, doubtful = Console(soft_wrap=True), 0, 0
    with open_engine(engine, definition, role="subject", timeout_seconds=timeout) as subject:
        name = f"{subject.info.name} {subject.info.version}".strip()
        console.print(Text(inert(f"{name} on {definition.source.name}"), "bold"))
        for verdict in Smoke(
            subject, definition, as_judged(ModelContext(definition), subject)
        ).run():
            broken += verdict.status == "fix"
            doubtful += verdict.status == "look"
            line = f"{verdict.check}: {verdict.observed}".removesuffix(": ")
            status = (f"  {verdict.status:<6}", _COLOURS[verdict.status])
            console.print(Text.assemble(status, inert(line)))
            logs = (f"stderr: {log}" for log in verdict.stderr.splitlines()[-_STDERR_LINES:])
            for detail in filter(None, (*logs, verdict.advice)):
                console.print(Text(" " * 8 + inert(detail)))
    if broken:
        console.print(Text(f"{broken} to fix in the adapter."))
        raise typer.Exit(1)
    options = ["--pattern", pattern] if pattern else []
    options += ["--special-tokens", str(special_tokens)] * bool(special_tokens)
    options += ["--chat-template", str(chat_template)] * bool(chat_template)
    command = shlex.join(["tokspec", "check", model, *options, "--subject", engine])
    caveat = f" There are {doubtful} to look at." * bool(doubtful)
    console.print(Text(inert(f"The adapter works.{caveat} Next: {command}")))


COMMANDS = [smoke]
