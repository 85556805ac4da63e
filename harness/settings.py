"""Settings from `tokspec.toml`, or from `[tool.tokspec]` in `pyproject.toml`."""

import os
import re
import shlex
import stat
import tomllib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokspec import outputs
from tokspec.impl.errors import LoadError, UsageError, brief
from tokspec.impl.formats.text_io import read_text

if TYPE_CHECKING:
    from tokspec.properties.inputs.sweeps.base import Profile

SCHEMA = 1
_VIEWS = ("json", "html", "junit", "markdown")
_MODEL_SUFFIXES = (".json", ".gguf", ".model", ".tiktoken", ".txt")
_ALIASES = {"model": "models", "subject": "subjects", "oracle": "oracles", "for": "duration"}


@dataclass(frozen=True)
class Fuzz:
    """The `fuzz` table. What it leaves out is taken from the top level, if that has it."""

    models: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    oracles: tuple[str, ...] = ()
    corpus: tuple[Path, ...] = ()
    store: Path | None = None
    duration: str | None = None
    jobs: int | None = None


@dataclass(frozen=True)
class Settings:
    """What a file says; None or empty where it is silent. Paths work from the working folder."""

    file: Path | None = None
    models: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    oracles: tuple[str, ...] = ()
    corpus: tuple[Path, ...] = ()
    profile: "Profile | None" = None
    seed: int | None = None
    jobs: int | None = None
    timeout: float | None = None
    fail_fast: bool | None = None
    pattern: str | None = None
    baseline: Path | None = None
    regressions: Path | None = None
    json: Path | None = None
    html: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None
    accept_declined: tuple[str, ...] = ()
    fuzz: Fuzz = field(default_factory=Fuzz)

    def inputs(self) -> list[outputs.Name | None]:
        """Return the files and folders that it names for reading, and its own."""
        own, fuzz = (self.file, self.baseline, self.regressions), self.fuzz
        engines = (*self.subjects, *self.oracles, *fuzz.subjects, *fuzz.oracles)
        files = (*own, *self.corpus, *fuzz.corpus)
        return outputs.inputs_of((*self.models, *fuzz.models), engines, files)


class SettingsError(UsageError):
    """A settings file is wrong, but it still says where the reports go."""

    def __init__(self, message: str, views: dict[str, Path]) -> None:
        super().__init__(message)
        self.views = views


def _path(folder: Path, value: str) -> Path:
    return folder / os.path.expanduser(value)


def _model(folder: Path, value: str) -> str:
    """Rebase a file's name, and leave a Hub id, a URL or an encoding's name alone."""
    one_file = value.endswith(_MODEL_SUFFIXES) and value.count("/") < 2 and ":" not in value
    is_path = one_file or value.startswith((".", "~")) or os.path.exists(_path(folder, value))
    return str(_path(folder, value)) if is_path else value


def _engine(folder: Path, spec: str) -> str:
    """Rebase the files that an ENGINE names, as it will be started in the working folder."""

    def rebased(word: str) -> str:
        is_file = ("/" in word or "." in word) and os.path.exists(folder / word)
        return os.path.join(folder, word) if is_file else word

    kind, colon, rest = spec.partition(":")
    if folder == Path():
        return spec
    if colon and kind == "model":
        return f"model:{_model(folder, rest)}"
    if colon and kind == "cmd":
        try:
            return "cmd:" + shlex.join(map(rebased, shlex.split(rest)))
        except ValueError:
            return spec  # opening it says what is wrong
    target, at, python = spec.partition("@")
    if colon and kind == "py":
        module, _, factory = target.removeprefix("py:").rpartition(":")
        file = module if module.endswith(".py") else f"{module}.py"
        target = f"py:{module if rebased(file) == file else rebased(file)}:{factory}"
    return target + at + rebased(python)


@dataclass(frozen=True)
class _Kind:
    expected: str
    accepts: Callable[[Any], bool]
    convert: Callable[[Path, Any], object] = lambda folder, value: value


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_name(value: object) -> bool:
    # In "models\new.gguf", TOML reads a line break.
    return isinstance(value, str) and _is_text(value) and not re.search("[\0-\x1f]", value)


def _several(what: str, convert: Callable[[Path, str], object]) -> _Kind:
    def listed(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value]

    return _Kind(
        f"{what} in quotes, or a list of them",
        lambda value: all(map(_is_name, listed(value))),
        lambda folder, value: tuple(convert(folder, one) for one in listed(value)),
    )


_FILE = _Kind("a path in quotes", _is_name, _path)
_SHARED = {
    "models": _several("a model", _model),
    "subjects": _several("an engine", _engine),
    "oracles": _several("an engine", _engine),
    "corpus": _several("a path", _path),
    "jobs": _Kind("a whole number from 1", lambda value: type(value) is int and value >= 1),
}
_TOP = _SHARED | {
    "profile": _Kind('"quick", "standard" or "deep"', ("quick", "standard", "deep").__contains__),
    "seed": _Kind("a whole number", lambda value: type(value) is int),
    "timeout": _Kind(
        "a number of seconds from 0.1", lambda v: type(v) in (int, float) and 0.1 <= v < 1e9
    ),
    "fail_fast": _Kind("true or false", lambda value: isinstance(value, bool)),
    "accept_declined": _several("a kind of input", lambda folder, value: value),
    "pattern": _Kind("a regular expression in quotes", _is_text),
    **dict.fromkeys(("baseline", "regressions", *_VIEWS), _FILE),
    "fuzz": _Kind("a table", lambda value: isinstance(value, dict)),
}
_FUZZ = _SHARED | {"store": _FILE, "duration": _Kind('a duration such as "2h"', _is_text)}


def unknown_key(key: str, known: Collection[str]) -> str:
    """Return the words that refuse a key of a user's file."""
    close = get_close_matches(key.lower(), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
    return f"unknown key {brief(key)}; {hint}"


def _table(
    file: Path, prefix: str, table: dict[str, Any], kinds: dict[str, _Kind]
) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in table.items():
        name = _ALIASES.get(key, key.replace("-", "_"))
        if name not in kinds:
            known = [{"duration": "for"}.get(one, one).replace("_", "-") for one in kinds]
            where = f"in [{prefix.rstrip('.')}], " * bool(prefix)
            raise UsageError(f"{file}: {where}{unknown_key(key, known)}")
        if name in values:
            raise UsageError(f"{file}: {prefix}{key} is set twice, in two spellings; keep one")
        if not kinds[name].accepts(value):
            expected = kinds[name].expected
            raise UsageError(f"{file}: {prefix}{key} should be {expected}, not {brief(value)}")
        values[name] = kinds[name].convert(file.parent, value)
    return values


def _parse(file: Path, *, required: bool) -> Settings | None:
    text = ""
    try:
        document = tomllib.loads(text := read_text(file))
    except OSError as error:
        raise UsageError(f"cannot read the settings {file}: {error.strerror}") from None
    except LoadError as error:
        raise UsageError(f"{file}: {error}") from None
    except (ValueError, RecursionError) as error:
        if not required and "tokspec" not in text.lower():
            return None  # whatever is wrong with it is another tool's business
        raise UsageError(f"{file} is not valid TOML: {error}") from None
    try:
        return _settings_in(file, document, required=required)
    except UsageError as error:
        tables = [document, *(table for _, table in _named_tables(document))]
        named = ((view, one.get(view, "")) for one in tables for view in _VIEWS)
        views = {view: _path(file.parent, path) for view, path in named if _is_name(path)}
        raise SettingsError(str(error), views) from None


def _named_tables(document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each table that is meant for tokspec, at the top or one level down, with its name."""
    inner = ((f"{key}.", value) for key, value in document.items() if isinstance(value, dict))
    for prefix, table in (("", document), *inner):
        for key, value in table.items():
            for one in value if isinstance(value, list) else [value]:
                if isinstance(one, dict) and _is_meant_for_us(prefix.lower(), key.lower(), one):
                    yield prefix + (f'"{key}"' if "." in key else key), one


def _is_meant_for_us(prefix: str, key: str, table: dict[str, Any]) -> bool:
    names = ("tokspec", "tool.tokspec")
    if key in names and prefix in ("", "tool.", "tools."):
        return True
    # Another tool may have a like name, but hardly our keys as well.
    has_our_keys = any(_ALIASES.get(one, one.replace("-", "_")) in _TOP for one in table)
    return has_our_keys and bool(get_close_matches(key, names, cutoff=0.8))


def _settings_in(file: Path, document: dict[str, Any], *, required: bool) -> Settings | None:
    for name, _ in _named_tables(document):
        if name != "tool.tokspec":
            right = "call it [tool.tokspec]"
            if file.name != "pyproject.toml":
                right = f"drop that line, or {right}"
            raise UsageError(f"{file}: the table [{name}] is not read; {right}")
    tools, prefix, table = document.get("tool"), "", document
    if isinstance(tools, dict) and "tokspec" in tools:
        prefix, table = "tool.tokspec.", tools["tokspec"]
        if file.name == "tokspec.toml" and len(document) > 1:
            raise UsageError(f"{file} has keys both in and outside [tool.tokspec]; drop that line")
    elif file.name == "pyproject.toml":
        if required:
            raise UsageError(f"{file} has no [tool.tokspec] table")
        return None
    if not isinstance(table, dict):
        raise UsageError(f"{file}: tool.tokspec should be a table, not {brief(table)}")
    if (schema := table.pop("schema", SCHEMA)) != SCHEMA:
        raise UsageError(f"{file} has schema {brief(schema)}, not {SCHEMA}; upgrade tokspec")
    values = _table(file, prefix, table, _TOP)
    inherited = {name: values[name] for name in _SHARED if name in values}
    fuzz = _table(file, f"{prefix}fuzz.", values.pop("fuzz", {}), _FUZZ)
    return Settings(file, **values, fuzz=Fuzz(**inherited | fuzz))


def load(file: Path | None = None, *, start: Path | None = None) -> Settings:
    """Read `file`, or else the nearest settings at or above `start`, within its repository."""
    if file is not None:
        return _parse(file, required=True) or Settings()
    here = (start or Path()).resolve()
    for folder in (here, *here.parents):
        if folder != here and folder.stat().st_mode & stat.S_ISVTX:
            break  # settings name commands, and anyone can leave a file in /tmp
        near = folder if start else Path(os.path.relpath(folder))
        for name in ("tokspec.toml", "pyproject.toml"):
            if os.path.isfile(near / name):
                if found := _parse(near / name, required=name == "tokspec.toml"):
                    return found
        if os.path.exists(folder / ".git"):
            break
    return Settings()
