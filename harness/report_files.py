"""The report files of one run. From its start on, none of them holds an earlier run's verdict."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import TracebackType
from typing import Self

from tokspec import outputs
from tokspec.findings import saved
from tokspec.findings.verdicts import concluded
from tokspec.impl.errors import TokspecError, UsageError
from tokspec.reports import storage
from tokspec.reports.records import Result

Paths = Mapping[str, Path | None]
"""By view: `json`, `html`, `junit` or `markdown`."""
_KEPT_NAMES = {"json": saved.LATEST, "html": "report.html"}


def write(result: Result, view: str, path: Path) -> None:
    render = storage.to_json if view == "json" else import_module(f"tokspec.reports.{view}").render
    outputs.write(path, render(result).encode())


class ReportFiles:
    """As a context manager, it writes the error that ends a run to every report not yet written."""

    def __init__(self, command: str, paths: Paths, inputs: Iterable[outputs.Name | None]) -> None:
        self._command = command
        self.paths: dict[str, Path] = {}
        self.folder: Path | None = None
        self._kept: dict[str, Path] = {}
        self._inputs: list[outputs.Name | None] = []
        self._cleared: set[Path] = set()
        self._written: set[Path] = set()
        self.add(paths, inputs)

    def add(self, paths: Paths, inputs: Iterable[outputs.Name | None] = ()) -> None:
        """Take more files into account, such as those of the settings. Earlier paths win."""
        self.paths = {view: path for view, path in paths.items() if path} | self.paths
        self._inputs += inputs

    def keep_in(self, folder: Path, *views: str) -> None:
        """Have the faults, and these views, saved in a folder although nobody asked for them."""
        self.folder = folder
        self._kept = {view: folder / _KEPT_NAMES[view] for view in views}

    def begin(self) -> None:
        """Refuse a path that would cost a file, and mark the rest in case the run is killed."""
        outputs.require_safe(self.paths.values(), self._inputs)
        self._cleared = set(self.paths.values())
        self.mark("The run did not finish: it is still going, or was killed.", streams=False)

    def keep(self, result: Result) -> Result:
        """Save what `keep_in` named, and return the result with where that is."""
        if self.folder is None:
            return result
        result = saved.save_faults(result, self.folder)
        for view, kept in self._kept.items():
            path = outputs.inside(self.folder, kept.name)
            outputs.require_safe([path], self._inputs)
            if view != "html" or view not in self.paths:
                write(result, view, path)
            elif outputs.is_expendable(path):
                path.unlink(missing_ok=True)  # it would be taken for this run's
        if "html" in self._kept and "html" not in self.paths:
            return replace(result, facts=result.facts | {"report": str(self._kept["html"])})
        return result

    def finish(self, result: Result) -> None:
        self._written.update(self._kept.values())
        for view, path in self.paths.items():
            write(result, view, path)
            self._written.add(path)

    def mark(self, reason: str, *, streams: bool = True) -> None:
        """Write a result without a verdict wherever that can be done without harm."""
        result = concluded(Result(self._command, "inconclusive", 0, 0.0, summary=reason), reason)
        earlier = [
            (view, path)
            for view, path in self._kept.items()
            if path.is_file() and not path.is_symlink()
        ]
        for view, path in (*earlier, *self.paths.items()):
            with suppress(UsageError, OSError):
                if path not in self._written and self._may_mark(path, streams=streams):
                    write(result, view, path)

    def _may_mark(self, path: Path, *, streams: bool) -> bool:
        if outputs.is_stream(path):
            return streams and path in self._cleared
        outputs.require_safe([path], self._inputs)
        # Until `begin`, not every input may be known.
        return path in self._cleared or outputs.is_expendable(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, KeyboardInterrupt):
            self.mark("The run failed: it was interrupted.")
        elif isinstance(error, TokspecError | OSError):
            self.mark(f"The run failed: {error}")
        elif error is not None:
            self.mark(f"The run failed: a bug in tokspec, {error!r:.300}")
