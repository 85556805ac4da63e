"""`tokspec scoreboard`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokspec.commands import common

if TYPE_CHECKING:
    from tokspec.reports.scoreboard_records import Cell, EngineRow


def scoreboard(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="It holds models.toml and engines/.")
    ] = Path("scoreboard"),
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Gets site/, to publish, and work/.")
    ] = common.OUTPUT_FOLDER / "scoreboard",
    engine: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run only the engine in this folder. Repeatable."),
    ] = None,
    profile: Annotated[
        common.Profile, typer.Option(help="How hard to look.")
    ] = common.Profile.standard,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Processes (one a core, up to 4).")
    ] = None,
) -> None:
    """Install released engines, check each on each model, and write a static site.

    It runs the commands that the folder names. The engines' faults are what it publishes, so it
    exits with 0 unless a cell is incomplete or could not be installed.
    """
    from tokspec.reports import scoreboard as view
    from tokspec.reports.visible import inert
    from tokspec.runner import pool
    from tokspec.scoreboard import folders
    from tokspec.scoreboard.building import Builder

    real_models = os.environ.get("TOKSPEC_MODELS")
    builder = Builder(
        folder=folders.read(folder),
        out=out,
        real_models=Path(real_models) if real_models else None,
        profile=profile.value,
        jobs=jobs or min(pool.cores(), 4),
        on_cell=_show,
    )
    with common.interruptible(), common.plain_warnings():
        board = builder.build(engine or ())
    typer.echo(f"\n{view.headline(board)}\nThe site is {inert(str(out / 'site' / 'index.html'))}")
    states = {cell.state for row in board.engines for cell in row.cells}
    raise typer.Exit(2 * bool(states & {"incomplete", "could not install"}))


def _show(row: "EngineRow", cell: "Cell") -> None:
    from tokspec.reports import scoreboard as view
    from tokspec.reports.visible import inert

    if cell.state != "unsupported":
        said = filter(None, [view.cell_text(cell), view.change_text(cell), cell.reason])
        where = f"{row.name} {row.version}, {cell.model}, {cell.area}"
        typer.echo(inert(f"{where}: {'; '.join(said)}"))


COMMANDS = [scoreboard]
