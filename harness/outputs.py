"""Write a file for the user: whole or not at all, and never over an input or a tokenizer."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from tokspec.impl.errors import UsageError, brief
from tokspec.impl.formats import companions
from tokspec.impl.formats.atomic_write import replacing
from tokspec.impl.formats.is_tokenizer import holds_tokenizer
from tokspec.oracles.engine_spec import OtherModelSpec, parse_if_valid

Name = str | os.PathLike[str]

_REPORT_START = re.compile(
    rb'\{\s*"schema": \d+,\s*"command"|## tokspec '
    rb'|<\?xml[^>]*>\s*<testsuites name="tokspec"|\s*<!DOCTYPE html>.*?<title>[^<]*: tokspec ',
    re.DOTALL,
)


def files_of_model(model: Name | None) -> list[Path]:
    """Return the local files or folder that a MODEL argument may name."""
    if not model:
        return []
    path = Path(os.path.expanduser(model))
    return [path, *companions.beside(path)] if os.path.isfile(path) else [path]


def _files_of_engine(spec: str) -> list[Path]:
    """Return the files and packages that an ENGINE argument may name."""
    engine = parse_if_valid(spec)
    if isinstance(engine, OtherModelSpec):
        return files_of_model(engine.model)
    modules = engine.modules()
    words = [*engine.paths(), *(module.replace(".", "/") + ".py" for module in modules)]
    packages = (top for module in modules if (top := module.partition(".")[0]).isidentifier())
    files = (word for word in map(os.path.expanduser, words) if os.path.isfile(word))
    return [*map(Path, files), *map(Path, filter(os.path.isdir, packages))]


def inputs_of(
    models: Iterable[Name | None], engines: Iterable[str | None], files: Iterable[Name | None]
) -> list[Name | None]:
    """Return the files and folders that a run with these arguments may read."""
    named = (path for spec in engines if spec for path in _files_of_engine(spec))
    return [*(path for model in models for path in files_of_model(model)), *named, *files]


def is_stream(path: Path) -> bool:
    """Say whether this is a pipe or a device, which is written once and in place."""
    if re.match(r"/dev/(std|fd/)|/proc/\w+/fd/", os.path.abspath(path)):
        return True
    if path.is_symlink() and path.exists():
        return is_stream(path.parent.resolve() / path.readlink())
    return path.is_fifo() or path.is_char_device()


def is_report(path: Path) -> bool:
    """Say whether a file is a report that tokspec wrote."""
    with path.open("rb") as file:
        return bool(_REPORT_START.match(file.read(2000)))


def is_expendable(path: Path) -> bool:
    """Say whether a file is absent, empty or a report that tokspec wrote."""
    return not path.exists() or is_report(path) or not path.stat().st_size


def require_safe(
    outputs: Iterable[Path | None],
    inputs: Iterable[Name | None] = (),
    *,
    replace_tokenizer: bool = False,
) -> None:
    """Refuse now, not after a long run, an output that would cost a file or cannot be written.

    A folder among `inputs` stands for the files in it.
    """
    paths, read = [*filter(None, outputs)], [Path(one) for one in inputs if one]
    for path in paths:
        try:
            _require_harmless(path, read, replace_tokenizer=replace_tokenizer)
            _require_writable(path)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
    for one, other in combinations(paths, 2):
        if _is_same(one, other) and not is_stream(one):
            raise UsageError(f"two outputs would be written to {other}; give each its own file")


def _is_same(one: Path, other: Path) -> bool:
    with suppress(OSError, ValueError):
        return os.path.realpath(one) == os.path.realpath(other) or one.samefile(other)
    return False


def _require_harmless(path: Path, inputs: list[Path], *, replace_tokenizer: bool) -> None:
    precious = path.is_file() and not is_expendable(path)
    for input in inputs:
        within = input.rglob("*") if precious and os.path.isdir(input) else ()
        if (_is_same(path, input) and not is_stream(path)) or any(
            _is_same(path, f) for f in within
        ):
            raise UsageError(
                f"{path} is also an input, which is never changed; name another output"
            )
    if precious and not replace_tokenizer and holds_tokenizer(path):
        raise UsageError(
            f"{path} is a tokenizer's file, which is never replaced; name another output"
        )


def _require_writable(path: Path) -> None:
    if is_stream(path):
        return  # a pipe's reader would take our closing it for the end
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        path.open("ab").close()
    TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()


def require_free(output: Path, inputs: Iterable[Name | None], *, force: bool) -> None:
    """As `require_safe` for a new tokenizer, which with `force` may replace any but an input."""
    if output.exists() and not output.is_file():
        raise UsageError(f"{output} is not a regular file; name the file to write")
    require_safe([output], inputs, replace_tokenizer=True)
    if output.exists() and output.stat().st_size and not force:
        raise UsageError(f"{output} exists; name another output, or replace it with --force")


def inside(folder: Path, *names: str) -> Path:
    """Join names to a folder that may be someone else's, unless a name or a link leads away."""
    path = folder.joinpath(*names)
    for name in names:
        if not re.fullmatch(r"\w[\w.-]{0,200}", name):
            raise UsageError(f"{brief(name)} cannot be the name of a file in {folder}")
    if Path(os.path.realpath(path)) != Path(os.path.realpath(folder), *names):
        raise UsageError(f"{path} is reached through a link, so it is not written")
    return path


@contextmanager
def writing(path: Path, *, replace_tokenizer: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that becomes `path` if the block ends well. It keeps the old one's permissions.

    A link is written through, but for a tokenizer's: in the Hub's cache, others share its target.
    """
    try:
        _require_harmless(path, [], replace_tokenizer=replace_tokenizer)
        if is_stream(path):
            with path.open("ab") as stream:
                yield stream
            return
        target = path if replace_tokenizer else Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as file:
            if target.exists() and hasattr(os, "fchmod"):
                os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode))
            yield file
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; it was left as it was") from None


def write(path: Path, data: bytes, *, replace_tokenizer: bool = False) -> None:
    with writing(path, replace_tokenizer=replace_tokenizer) as file:
        file.write(data)
