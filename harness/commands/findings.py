"""`tokspec promote` and `bug-report`."""

from pathlib import Path
from typing import Annotated

import typer

from tokspec.commands import common, stored

Finding = Annotated[
    str,
    typer.Argument(metavar="FINDING", help="An id or its start, a saved finding or a result file."),
]
Store = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The store, or a result file, that has it.")
]


def promote(
    finding: Finding,
    store: Store = None,
    to: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default `regressions` in the settings."),
    ] = None,
    settings: common.SettingsFile = None,
    no_settings: common.NoSettings = False,
) -> None:
    """Add a finding's input to the regression inputs that your pytest suite runs."""
    from tokspec import outputs
    from tokspec.campaign import promoting
    from tokspec.reports.visible import inert

    file = common.read_settings(settings, no_settings)
    place, result, chosen = stored.chosen(finding, store, file)
    path = to or file.regressions or promoting.DEFAULT_FILE
    outputs.require_safe([path], [*stored.files_of(place), file.file, file.baseline])
    for one in chosen:
        verb = "added to" if promoting.promote(result, one, path) else "is already in"
        typer.echo(inert(f"{one.id} {verb} {path}"))
    if file.regressions is None or file.regressions.resolve() != path.resolve():
        typer.echo(inert(f"For pytest to run it, set regressions = '{path}' in tokspec.toml."))


def bug_report(
    finding: Finding,
    store: Store = None,
    settings: common.SettingsFile = None,
    no_settings: common.NoSettings = False,
) -> None:
    """Print a finding in Markdown, ready to be filed with the engine's maintainers.

    Of a result file, it prints every fault.
    """
    from tokspec.reports.bug_report import bug_report

    _, result, chosen = stored.chosen(finding, store, common.read_settings(settings, no_settings))
    typer.echo("\n---\n\n".join(bug_report(result, one) for one in chosen).encode(), nl=False)


COMMANDS = [promote, bug_report]
