"""Read a scoreboard's folder: `models.toml`, and an `engine.toml` for each engine."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from tokspec.findings.reproducers import ReproducerTemplate
from tokspec.impl.errors import UsageError
from tokspec.impl.formats.text_io import read_text
from tokspec.reports.scoreboard_records import Area

_Record = TypeVar("_Record")
_PIN = r"\d[\w.+]*"


class Install(Struct, frozen=True, forbid_unknown_fields=True):
    """Packages, each at one version. The first, of pip, npm and conda in turn, is the engine."""

    pip: tuple[Annotated[str, Meta(pattern=rf"^\w[\w.-]*=={_PIN}$")], ...] = ()
    npm: tuple[Annotated[str, Meta(pattern=rf"^[@\w][\w./-]*@{_PIN}$")], ...] = ()
    conda: tuple[Annotated[str, Meta(pattern=rf"^\w[\w.-]*={_PIN}(=[\w*]+)?$")], ...] = ()
    build: tuple[str, ...] = ()
    """A command that runs after that."""

    def __post_init__(self) -> None:
        if not (self.pip or self.npm or self.conda):
            raise ValueError("name a package under pip, npm or conda")

    @property
    def version(self) -> str:
        return re.split("[=@]+", (*self.pip, *self.npm, *self.conda)[0].lstrip("@"))[1]


class ServerCommand(Struct, frozen=True, forbid_unknown_fields=True):
    """How to serve `model.gguf`. `$port` and `$folder` are filled in."""

    command: tuple[str, ...]
    ready: str
    """A path that answers once it has started."""
    environment: dict[str, str] = field(default_factory=dict)
    then: tuple[str, ...] = ()
    """A command that runs once it is ready."""


class Exclusion(Struct, frozen=True, forbid_unknown_fields=True):
    """Cells in which an engine says itself that it does not do what the spec asks."""

    area: Area
    models: tuple[str, ...]
    reason: str


class EngineEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """An `engine.toml`."""

    format: Literal[1]
    name: str
    language: str
    homepage: Annotated[str, Meta(pattern="^https://")]
    subject: str
    """The ENGINE argument, from within the engine's folder."""
    install: Install
    reads: tuple[str, ...] = ()
    """Formats, the preferred first. A template engine has none."""
    models: tuple[str, ...] = ()
    """If its vocabularies are built in, the models that it has."""
    refusal: str = ""
    """The words with which it refuses a model that it does not support."""
    remark: str = ""
    unsupported: tuple[Exclusion, ...] = ()
    notes: dict[str, str] = field(default_factory=dict)
    """By the id of a cause: why it is not the engine's doing."""
    server: ServerCommand | None = None
    reproducer: ReproducerTemplate | None = None


class FileEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """A file on the Hub, or else in the folder of real models."""

    format: str = ""
    hub: str = ""
    path: str = ""
    origin: str = ""
    """Where a maintainer can get a file that is not on the Hub."""
    as_folder: bool = False
    """Whether the settings beside a file on the Hub count too, such as its pad token."""

    def __post_init__(self) -> None:
        if bool(self.hub) == bool(self.path):
            raise ValueError("give a file either hub or path")


class ModelEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """One tokenizer, in each of its formats."""

    name: str
    areas: tuple[Area, ...]
    files: Annotated[tuple[FileEntry, ...], Meta(min_length=1)]
    template: FileEntry | None = None


class _Models(Struct, forbid_unknown_fields=True):
    format: Literal[1]
    authorities: Install
    model: tuple[ModelEntry, ...]


@dataclass(frozen=True)
class ScoreboardConfig:
    """All that a scoreboard is made from."""

    path: Path
    authorities: Install
    models: tuple[ModelEntry, ...]
    engines: dict[str, EngineEntry]
    """By the name of the engine's own folder."""


def slug(name: str) -> str:
    """Return a name as it stands in paths."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


def read(path: Path) -> ScoreboardConfig:
    if not (path / "models.toml").is_file():
        raise UsageError(f"{path} has no models.toml; name a checkout's scoreboard/ folder")
    listed = _read(path / "models.toml", _Models)
    files = sorted(path.glob("engines/*/engine.toml"))
    engines = {file.parent.name: _read(file, EngineEntry) for file in files}
    names = [model.name for model in listed.model]
    if len({*map(slug, names)} - {""}) < len(names):
        raise UsageError(f"{path / 'models.toml'}: give each model a name of its own")
    for file, engine in zip(files, engines.values(), strict=True):
        if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", file.parent.name):
            raise UsageError(f"{file.parent}: name the folder in small letters, digits and hyphens")
        named = (*engine.models, *(name for one in engine.unsupported for name in one.models))
        if unknown := [name for name in named if name not in names]:
            raise UsageError(f"{file}: models.toml has no model {unknown[0]}")
    if not engines:
        raise UsageError(f"{path} has no engine; add engines/NAME/engine.toml")
    return ScoreboardConfig(path.absolute(), listed.authorities, listed.model, engines)


def _read(path: Path, kind: type[_Record]) -> _Record:
    try:
        return msgspec.convert(tomllib.loads(read_text(path)), kind)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: {error}") from None
