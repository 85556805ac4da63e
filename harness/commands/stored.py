"""Read a result, or some of its findings, from a file, an output folder or a store."""

from pathlib import Path
from typing import TYPE_CHECKING

from tokspec.commands import common
from tokspec.impl.errors import LoadError, UsageError, brief

if TYPE_CHECKING:
    from tokspec.reports.records import Finding, Result
    from tokspec.settings import Settings


def is_store(place: Path) -> bool:
    from tokspec.campaign import store
    from tokspec.findings import saved

    if place.is_dir():
        return store.file_of(place).exists() or not (place / saved.LATEST).exists()
    return store.is_database(place)


def files_of(place: Path) -> list[Path]:
    """Return the files from which a result or a store may be read."""
    from tokspec.campaign import store
    from tokspec.findings import saved

    is_result = place.is_dir() and not is_store(place)
    return [place / saved.LATEST if is_result else store.file_of(place)]


def read(place: Path) -> "Result":
    """Return what a result file or a store holds."""
    from tokspec.campaign import reporting, store
    from tokspec.findings import saved
    from tokspec.impl.formats.text_io import to_text
    from tokspec.reports import storage

    if not place.exists():
        raise UsageError(f"there is no {place}; name a result file or a store's folder")
    if is_store(place):
        with store.reading(place) as opened:
            return reporting.result(opened)
    file = place / saved.LATEST if place.is_dir() else place
    try:
        return storage.from_json(to_text(file.read_bytes()))
    except (LoadError, storage.ResultError) as error:
        raise UsageError(f"{file}: {error}") from None


def chosen(
    finding: str, store: Path | None, settings: "Settings"
) -> "tuple[Path, Result, list[Finding]]":
    """Return a file's faults, or the finding that an id starts, with where they were read."""
    from tokspec.findings import saved
    from tokspec.findings.results import faults

    if Path(finding).is_file() or Path(finding).suffix:  # no id has a dot
        result = read(place := Path(finding))
        found = [*result.findings] if len(result.findings) == 1 else faults(result.findings)
        if not found:
            raise UsageError(f"{finding} holds no fault")
        return place, result, found
    folders = common.finding_folders(settings)
    if not store and (kept := saved.by_id(finding, folders)):
        return kept[0], kept[1], [*kept[1].findings]
    result = read(place := store or folders[-1])
    if not (named := saved.named_by(finding, result.findings)):
        raise UsageError(f"{place} has no finding {brief(finding)}; `tokspec report` lists its ids")
    return place, result, [named]
