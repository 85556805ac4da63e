"""Settings from `tokspec.toml`, or from `[tool.tokspec]` in `pyproject.toml`."""

import os
import stat
import tomllib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, ValidationError, convert

from tokspec import outputs
from tokspec.impl.errors import LoadError, UsageError, brief
from tokspec.impl.formats.text_io import read_text
from tokspec.oracles.engine_spec import OtherModelSpec, ServerSpec, parse_if_valid
from tokspec.reports import VIEWS

if TYPE_CHECKING:
    from tokspec.properties.inputs.sweeps.base import Profile

SCHEMA = 1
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
    corpus_column: tuple[str, ...] = ()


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
    chat_template: Path | None = None
    fuzz: Fuzz = field(default_factory=Fuzz)
    max_inputs: int | None = None
    budget: str | None = None
    served_model: str | None = None
    risky_inputs: bool | None = None
    corpus_column: tuple[str, ...] = ()
    special_tokens: Path | None = None
    unicode_version: str | None = None

    def inputs(self) -> list[outputs.Name | None]:
        """Return the files and folders that it names for reading, and its own."""
        own, fuzz = (self.file, self.baseline, self.regressions, self.chat_template), self.fuzz
        engines = (*self.subjects, *self.oracles, *fuzz.subjects, *fuzz.oracles)
        files = (*own, self.special_tokens, *self.corpus, *fuzz.corpus)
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

    # The parsed text of a server lacks its login and query.
    if folder == Path() or isinstance(engine := parse_if_valid(spec), ServerSpec):
        return spec
    if isinstance(engine, OtherModelSpec):
        return f"model:{_model(folder, engine.model)}"
    return engine.rebased(rebased)


@dataclass(frozen=True)
class _Key:
    """The type of one key, its description for an error, and how its paths are rebased."""

    type: Any
    expected: str
    rebase: Callable[[Path, Any], object] = lambda folder, value: value


_Text = Annotated[str, Meta(pattern=r"\S")]
# In "models\new.gguf", TOML reads a line break.
_Name = Annotated[str, Meta(pattern=r"\A(?=.*\S)[^\0-\x1f]+\Z")]


def _several(what: str, rebase: Callable[[Path, str], object]) -> _Key:
    def each(folder: Path, value: str | list[str]) -> object:
        return tuple(rebase(folder, one) for one in ([value] if isinstance(value, str) else value))

    return _Key(_Name | list[_Name], f"{what} in quotes, or a list of them", each)


_FILE = _Key(_Name, "a path in quotes", _path)
_SHARED = {
    "models": _several("a model", _model),
    "subjects": _several("an engine", _engine),
    "oracles": _several("an engine", _engine),
    "corpus": _several("a path", _path),
    "corpus_column": _several("a column's name", lambda folder, value: value),
    "jobs": _Key(Annotated[int, Meta(ge=1)], "a whole number from 1"),
}
_TOP = _SHARED | {
    "profile": _Key(Literal["quick", "standard", "deep"], '"quick", "standard" or "deep"'),
    "seed": _Key(int, "a whole number"),
    "timeout": _Key(Annotated[float, Meta(ge=0.1, lt=1e9)], "a number of seconds from 0.1"),
    "max_inputs": _Key(Annotated[int, Meta(ge=1)], "a whole number from 1"),
    "budget": _Key(_Text, 'a duration such as "5m"'),
    "served_model": _Key(_Name, "a name in quotes"),
    "risky_inputs": _Key(bool, "true or false"),
    "unicode_version": _Key(_Text, 'a version in quotes, such as "16.0"'),
    "fail_fast": _Key(bool, "true or false"),
    "accept_declined": _several("a kind of input", lambda folder, value: value),
    "pattern": _Key(_Text, "a regular expression in quotes"),
    **dict.fromkeys(("baseline", "regressions", "chat_template", "special_tokens", *VIEWS), _FILE),
    "fuzz": _Key(dict, "a table"),
}
_FUZZ = _SHARED | {"store": _FILE, "duration": _Key(_Text, 'a duration such as "2h"')}


def unknown_key(key: str, known: Collection[str]) -> str:
    """Return the words that refuse a key of a user's file."""
    close = get_close_matches(key.lower(), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
    return f"unknown key {brief(key)}; {hint}"


def _table(
    file: Path, prefix: str, table: dict[str, Any], kinds: dict[str, _Key]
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
        try:
            values[name] = kinds[name].rebase(file.parent, convert(value, kinds[name].type))
        except ValidationError:
            problem = f"should be {kinds[name].expected}, not {brief(value)}"
            raise UsageError(f"{file}: {prefix}{key} {problem}") from None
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
        views = {}
        for view, table in product(VIEWS, tables):
            with suppress(ValidationError):
                views[view] = _path(file.parent, convert(table.get(view), _FILE.type))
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
