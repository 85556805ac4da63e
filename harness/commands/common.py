"""Options and endings that several commands share."""

import re
import signal
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from tokspec.impl.errors import UsageError, brief
from tokspec.reports import VIEWS

if TYPE_CHECKING:
    from tokspec.report_files import Paths, ReportFiles
    from tokspec.reports.records import Result
    from tokspec.settings import Settings

OUTPUT_FOLDER = Path("tokspec-out")
DEFAULT_STORE = OUTPUT_FOLDER / "store"

MODEL_HELP = "A file, folder, Hugging Face id, URL of a GGUF or tiktoken encoding name."
ENGINE_HELP = (
    "hf, tiktoken, sentencepiece, llama.cpp or transformers (each with an optional @PYTHON), "
    "py:module:factory, 'cmd:COMMAND LINE' in quotes, or for check and replay a server's URL."
)

Model = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP)]
Pattern = Annotated[
    str | None,
    typer.Option(metavar="REGEX", help="The split pattern of a rank file that is not a known one."),
]
SpecialTokens = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The special tokens of a rank file: JSON from name to id."),
]
ChatTemplate = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A chat template, in place of the model's own.")
]
Json = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the result as JSON.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")]
Markdown = Annotated[Path | None, typer.Option(metavar="FILE", help="Write Markdown.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show notes in full.")]
Subjects = Annotated[
    list[str] | None, typer.Option(metavar="ENGINE", help=f"What to test: {ENGINE_HELP}")
]
ServedModel = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which of a server's models to ask.")
]
Oracles = Annotated[
    list[str] | None, typer.Option(metavar="ENGINE", help="What to check the reference against.")
]
Corpus = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help="Your own text: plain text, JSON Lines, CSV, Parquet, Arrow, a llama.cpp .inp or a "
        "folder.",
    ),
]
CorpusColumns = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="The corpus's column that holds the text (text)."),
]
SettingsFile = Annotated[
    Path | None,
    typer.Option("--settings", metavar="FILE", help="In place of tokspec.toml or pyproject.toml."),
]
NoSettings = Annotated[bool, typer.Option("--no-settings", help="Read no settings file.")]
Timeout = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", min=0.1, help="How long a short input may take (10)."),
]
AcceptDeclined = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KIND",
        help="A kind of input that an engine may leave unanswered in a pass, such as non-ascii, "
        "special-tokens or longer-than-512.",
    ),
]
_ECHO_SECONDS = 3.0
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(s(?:ec)?|m(?:in)?|h|d) ?"


class Profile(StrEnum):
    """The values of `--profile`."""

    quick = "quick"
    standard = "standard"
    deep = "deep"


def duration(text: str) -> float:
    """Return the seconds in `90s`, `20m` or `1h30m`. A bare number is of seconds."""
    spelled = text.strip().lower()
    spelled += "s" * spelled.replace(".", "").isdigit()
    seconds = sum(float(count) * _UNITS[unit[0]] for count, unit in re.findall(_PART, spelled))
    if not seconds or not re.fullmatch(f"(?:{_PART})+", spelled):
        raise UsageError(f"{brief(text)} is not a duration; write it as 90s, 20m, 8h or 1h30m")
    return seconds


def read_settings(file: Path | None, no_settings: bool) -> "Settings":
    from tokspec import settings

    if file and no_settings:
        raise UsageError("--settings and --no-settings contradict each other; give one")
    return settings.Settings() if no_settings else settings.load(file)


def read_check_settings(file: Path | None, no_settings: bool, reports: "ReportFiles") -> "Settings":
    """As `read_settings`, and add to `reports` those that `check` writes without a flag."""
    from tokspec.settings import SettingsError

    reports.keep_in(OUTPUT_FOLDER, "json", "html")
    try:
        found = read_settings(file, no_settings)
    except SettingsError as error:
        reports.add(error.views)
        raise
    reports.add({view: getattr(found, view) for view in VIEWS}, found.inputs())
    return found


def finding_folders(settings: "Settings") -> list[Path]:
    """Return where `check` and `fuzz` save findings when no flag says otherwise."""
    store = settings.fuzz.store or DEFAULT_STORE
    return [OUTPUT_FOLDER, *[store] * store.exists()]


def warn(message: object) -> None:
    from tokspec.reports.visible import inert

    typer.echo(f"tokspec: {inert(str(message))}", err=True)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show warnings as one line each, without Python's file names."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: warn(message)
        yield


@contextmanager
def interruptible() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C. One that follows another closely does not cut the cleanup short."""
    last = -_ECHO_SECONDS

    def interrupt(*_: object) -> None:
        nonlocal last
        # `timeout` and CI runners signal both the process and its group.
        if time.monotonic() - last >= _ECHO_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    before = {kind: signal.signal(kind, interrupt) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


def reporting(
    command: str,
    paths: "Paths",
    *,
    models: Iterable[str | None] = (),
    engines: Iterable[str | None] = (),
    files: Iterable[Path | str | None] = (),
) -> "ReportFiles":
    """Return the reports that a command is asked for, given what it reads."""
    from tokspec import outputs
    from tokspec.report_files import ReportFiles

    return ReportFiles(command, paths, outputs.inputs_of(models, engines, files))


def views(*paths: Path | None) -> "Paths":
    """Return the paths of the flags --json, --html, --junit and --markdown, by view."""
    return dict(zip(VIEWS, paths, strict=False))


def finish(result: "Result", reports: "ReportFiles", *, verbose: bool = False) -> NoReturn:
    """Write the views that were asked for, print the result and exit with its status."""
    from rich.console import Console

    from tokspec.reports import terminal

    try:
        result = reports.keep(result)
    except (UsageError, OSError) as error:  # the verdict does not depend on this
        warn(f"not everything is saved under {reports.folder}/: {error}")
    try:
        reports.finish(result)
    finally:  # a full disk must not lose the verdict
        terminal.show(result, Console(), verbose=verbose)
    if Console(stderr=True).is_terminal:
        for path in reports.paths.values():
            typer.echo(f"wrote {path}", err=True)
    raise typer.Exit(result.exit_status)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float, float], None]]:
    """Yield `update(label, done, total)`. It draws only on a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    quiet = not console.file.isatty()  # FORCE_COLOR in a CI log asks for colour, not for a bar
    with progress.Progress(*columns, console=console, transient=True, disable=quiet) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda label, done, total: bar.update(
            task, description=label, completed=done, total=total
        )
