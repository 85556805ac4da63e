"""Give each model's files a short path, so that no report names a folder of this machine."""

from pathlib import Path

from tokspec.impl.errors import UsageError
from tokspec.impl.formats import companions
from tokspec.impl.sources.locate import locate
from tokspec.scoreboard.folders import FileEntry, ModelEntry, slug

FOLDER = "models"


def linked_path(model: ModelEntry, file: FileEntry) -> Path:
    """Each file has a folder of its own, as what lies beside it can change its meaning."""
    kind = slug(file.format or "template")
    return Path(FOLDER, f"{slug(model.name)}-{kind}", Path(file.hub or file.path).name)


def argument(model: ModelEntry, file: FileEntry) -> str:
    """Return the MODEL argument for a linked file."""
    path = linked_path(model, file)
    return str(path.parent if file.as_folder else path)


def link(model: ModelEntry, real_models: Path | None, work: Path) -> None:
    """Download what is on the Hub, and link every file of a model under `work`."""
    for file in (*model.files, *filter(None, [model.template])):
        source = locate(file.hub).path if file.hub else Path(real_models or "", file.path)
        if not source.is_file():
            raise UsageError(
                f"{model.name} needs {file.path} under TOKSPEC_MODELS; `make files` fetches it"
            )
        (folder := work / linked_path(model, file).parent).mkdir(parents=True, exist_ok=True)
        beside = (one for one in companions.beside(source) if one.parent == source.parent)
        for one in {source, *filter(Path.is_file, beside if file.hub else ())}:
            (folder / one.name).unlink(missing_ok=True)
            (folder / one.name).symlink_to(one.absolute())
