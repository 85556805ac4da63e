"""Options and endings that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from tokspec.impl.errors import UsageError

if TYPE_CHECKING:
    from tokspec.reports.records import Result

OUTPUT_FOLDER = Path("tokspec-out")

MODEL_HELP = "A file, folder, Hugging Face id, URL of a GGUF or tiktoken encoding name."
ENGINE_HELP = (
    "hf, tiktoken, sentencepiece, llama.cpp or transformers (each with an optional @PYTHON), "
    "py:module:factory, or cmd:COMMAND LINE."
)

Model = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP)]
Pattern = Annotated[
    str | None,
    typer.Option(metavar="REGEX", help="The split pattern of a rank file that is not a known one."),
]
Json = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the result as JSON.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")]
Markdown = Annotated[Path | None, typer.Option(metavar="FILE", help="Write Markdown.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show notes in full.")]


def require_writable(*paths: Path | None) -> None:
    """Refuse now, not after a long run, an output file that cannot be written."""
    for path in filter(None, paths):
        existed = path.exists()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.open("ab").close()
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
        if not existed:
            path.unlink()


def write_views(result: "Result", **paths: Path | None) -> None:
    """Write each view (`json`, `html`, `junit`, `markdown`) for which a path is given."""
    from tokspec.reports import storage

    for view, path in paths.items():
        if path is not None:
            render = storage.to_json
            if view != "json":
                render = import_module(f"tokspec.reports.{view}").render
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(result), encoding="utf-8")


def finish(result: "Result", *, verbose: bool = False, **paths: Path | None) -> NoReturn:
    """Write the views that were asked for, print the result and exit with its status."""
    from rich.console import Console

    from tokspec.reports import terminal

    write_views(result, **paths)
    terminal.show(result, Console(), verbose=verbose)
    for path in filter(None, paths.values()):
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
    quiet = not console.is_terminal
    with progress.Progress(*columns, console=console, transient=True, disable=quiet) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda label, done, total: bar.update(
            task, description=label, completed=done, total=total
        )
