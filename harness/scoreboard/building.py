"""Fill every cell of a scoreboard, and write its site."""

import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, chdir
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import tokspec
from tokspec import oracles, outputs
from tokspec.findings import results
from tokspec.impl.errors import TokspecError, UsageError
from tokspec.impl.formats.text_io import read_text
from tokspec.properties.inputs.sweeps.base import Profile
from tokspec.reports import bug_report, html, scoreboard, storage
from tokspec.reports.records import Result
from tokspec.reports.scoreboard_records import (
    FORMAT,
    Area,
    Cell,
    EngineRow,
    ModelColumn,
    Scoreboard,
    State,
)
from tokspec.runner.result_builder import version
from tokspec.scoreboard import installing, model_files
from tokspec.scoreboard.cells import ModelCheck, Unsupported
from tokspec.scoreboard.folders import ModelEntry, ScoreboardConfig, slug
from tokspec.scoreboard.serving import Subject

INDEX = "scoreboard.json"
_STATES: dict[str, State] = {"pass": "passed", "fail": "faults", "inconclusive": "incomplete"}
_AUTHORITIES = "authorities"


@dataclass
class Builder:
    """Writes `out/site`, and installs under `out/work`. What the site holds is the run before."""

    folder: ScoreboardConfig
    out: Path
    real_models: Path | None
    profile: Profile = "standard"
    jobs: int = 1
    on_cell: Callable[[EngineRow, Cell], None] = lambda row, cell: None

    def __post_init__(self) -> None:
        self.site, self._work = self.out.absolute() / "site", self.out.absolute() / "work"

    def build(self, only: Collection[str] = ()) -> Scoreboard:
        """Run every engine, or those that `only` names. The others keep their last results."""
        engines = self.folder.engines
        if unknown := sorted({*only} - engines.keys()):
            raise UsageError(f"there is no engine {unknown[0]}; there are {', '.join(engines)}")
        rows = {row.id: row for row in self._earlier_rows() if row.id in engines}
        for model in self.folder.models:
            model_files.link(model, self.real_models, self._work)
        (self._work / _AUTHORITIES).mkdir(exist_ok=True)
        installing.install(self.folder.authorities, self._work / _AUTHORITIES)
        for id in only or engines:
            rows[id] = self._row(id)
            board = self._write([rows[id] for id in engines if id in rows])
        return board

    def _earlier_rows(self) -> tuple[EngineRow, ...]:
        if not (file := self.site / INDEX).exists():
            return ()
        try:
            return scoreboard.from_json(read_text(file)).engines
        except storage.ResultError as error:
            raise UsageError(f"{file}: {error}; name another --out") from None

    def _row(self, id: str) -> EngineRow:
        engine = self.folder.engines[id]
        row = EngineRow(
            id=id,
            name=engine.name,
            version=engine.install.version,
            language=engine.language,
            homepage=engine.homepage,
            remark=engine.remark,
            profile=self.profile,
            checked=datetime.now(UTC).date().isoformat(),
        )
        cells = []
        for cell in self._cells(row):
            self.on_cell(row, cell)
            cells.append(cell)
        return replace(row, cells=tuple(cells))

    def _cells(self, row: EngineRow) -> Iterator[Cell]:
        folder, failed = self._work / "engines" / row.id, ""
        try:
            self._install(row.id, folder)
        except installing.InstallError as error:
            failed = f"{error}."
        python = self._work / _AUTHORITIES / installing.PYTHON
        for model in self.folder.models:
            with ExitStack() as stack:
                try:
                    check = ModelCheck(
                        engine=self.folder.engines[row.id],
                        model=model,
                        authorities_python=python,
                        profile=self.profile,
                        jobs=self.jobs,
                    )
                    if failed:
                        raise installing.InstallError(failed)
                    stack.enter_context(chdir(folder))
                    subject = stack.enter_context(check.started())
                except (Unsupported, TokspecError) as error:
                    cells = [self._without_result(row, model, a, error) for a in model.areas]
                else:
                    cells = [self._cell(row, check, subject, area) for area in model.areas]
            yield from cells

    def _install(self, id: str, folder: Path) -> None:
        source = self.folder.path / "engines"
        shutil.copytree(source / id, folder, dirs_exist_ok=True)
        for shared in filter(Path.is_file, source.iterdir()):
            shutil.copy(shared, folder.parent)
        if not (models := folder / model_files.FOLDER).is_symlink():
            models.symlink_to(Path("..", "..", model_files.FOLDER))
        installing.install(self.folder.engines[id].install, folder)

    def _cell(self, row: EngineRow, check: ModelCheck, subject: Subject, area: Area) -> Cell:
        page = _page(row, check.model, area)
        # This is the last result with a verdict, which a run without one leaves in place.
        kept = self.site / f"{page}.json"
        earlier = storage.from_json(read_text(kept)) if kept.exists() else None
        try:
            text = self._without_local_paths(storage.to_json(check.result(subject, area, earlier)))
        except (Unsupported, TokspecError) as error:
            return self._without_result(row, check.model, area, error)
        result = storage.from_json(text)
        outputs.write(self.site / f"{page}.html", html.render(result).encode())
        if result.verdict != "inconclusive":
            outputs.write(kept, text.encode())
        faults = results.faults(result.findings)
        return Cell(
            model=check.model.name,
            area=area,
            state=_STATES[result.verdict],
            page=f"{page}.html",
            reason=" ".join(result.why_incomplete),
            inputs=result.cases,
            faults=tuple(map(bug_report.title, faults)),
            reproduced=sum(bool(one.reproducer) for one in faults),
            earlier_version=earlier.engines[0].version if earlier else "",
            new=_titles(result, "new"),
            fixed=_titles(result, "fixed"),
        )

    def _without_result(
        self, row: EngineRow, model: ModelEntry, area: Area, error: Exception
    ) -> Cell:
        state: State = "unsupported" if isinstance(error, Unsupported) else "incomplete"
        if isinstance(error, installing.InstallError):
            state = "could not install"
        page, reason = f"{_page(row, model, area)}.html", self._without_local_paths(str(error))
        cell = Cell(model=model.name, area=area, state=state, page=page, reason=reason)
        outputs.write(self.site / cell.page, scoreboard.render_reason(row, cell).encode())
        return cell

    def _without_local_paths(self, text: str) -> str:
        """An engine's errors and stderr may name folders of this machine."""
        folders = {self._work: "work", self._work.resolve(): "work"}
        folders |= {Path(one): "python" for one in (sys.prefix, sys.base_prefix)}
        for package in (tokspec, oracles):
            file = Path(package.__file__ or "")
            folders |= dict.fromkeys((file.parent, file.resolve().parent), package.__name__)
        folders[Path.home()] = "~"
        for folder in sorted(folders, key=lambda one: -len(one.parts)):
            text = text.replace(f"{folder}/", f"{folders[folder]}/") if folder.name else text
        return text

    def _write(self, rows: list[EngineRow]) -> Scoreboard:
        board = Scoreboard(
            format=FORMAT,
            tokspec=version(),
            authorities=self.folder.authorities.pip,
            models=tuple(ModelColumn(one.name, one.areas) for one in self.folder.models),
            engines=tuple(rows),
        )
        outputs.write(self.site / INDEX, scoreboard.to_json(board).encode())
        outputs.write(self.site / "index.html", scoreboard.render(board).encode())
        return board


def _page(row: EngineRow, model: ModelEntry, area: Area) -> str:
    return f"{row.id}/{slug(model.name)}-{area}"


def _titles(result: Result, status: str) -> tuple[str, ...]:
    return tuple(bug_report.title(one) for one in result.findings if one.status == status)
