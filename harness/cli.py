"""The `tokspec` command."""

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tokspec.commands import (
    campaign,
    chat,
    check,
    common,
    files,
    findings,
    model,
    replay,
    scoreboard,
    smoke,
    vectors,
)
from tokspec.impl.errors import TokspecError
from tokspec.reports import VIEWS


class _Command(TyperCommand):
    """A command whose reports say so when its arguments are refused."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = [*args]
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if getattr(error, "exit_code", None) == 2:
                flags = {flag for parameter in self.params for flag in parameter.opts}
                _mark_reports(self.name or "", flags, words, str(error))
            raise


def _mark_reports(command: str, flags: set[str], words: list[str], problem: str) -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for view in VIEWS:
        if f"--{view}" in flags:
            parser.add_argument(f"--{view}", type=Path, nargs="?")
    parser.add_argument("--settings", type=Path, nargs="?")
    given, rest = parser.parse_known_args(words)
    paths = {view: getattr(given, view, None) for view in VIEWS}
    others = [word.rpartition("=")[2] for word in rest]
    reports = common.reporting(command, paths, files=[*others, given.settings])
    if command == "check":
        with suppress(TokspecError):
            common.read_check_settings(given.settings, "--no-settings" in rest, reports)
    reports.mark(f"The run failed: its command line is wrong. {problem}")


app = typer.Typer(
    help="Check that a tokenizer gives a model the ids it was trained on.\n\n"
    "Exit status: 0 no fault, 1 at least one fault, 2 could not run or was incomplete.",
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in (check, smoke, vectors, replay, files, campaign, findings, scoreboard, model, chat):
    for _command in _module.COMMANDS:
        # Left to itself, the list of commands cuts each summary off at the edge of the screen.
        app.command(cls=_Command, short_help=(_command.__doc__ or "").partition("\n")[0])(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from tokspec.runner.result_builder import version

        typer.echo(f"tokspec {version()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, help="Show the version and exit."),
    ] = False,
) -> None:
    from tokspec.impl.sources.downloads import cache_folder

    # Hypothesis would otherwise build its tables anew in each folder that tokspec is run from.
    with suppress(RuntimeError):  # there may be no home folder
        os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache_folder() / "hypothesis"))


def main() -> None:
    try:
        app(prog_name="tokspec")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)
    except (TokspecError, OSError) as error:
        from tokspec.reports.visible import inert

        print(f"tokspec: {inert(str(error))}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        # Python's own status for this is 1, which would read as "a fault was found".
        sys.excepthook(*sys.exc_info())
        print("tokspec: this is a bug in tokspec; please report it", file=sys.stderr)
        sys.exit(2)
