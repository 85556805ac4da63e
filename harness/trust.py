"""Which ENGINE commands this user has chosen to run. A saved finding may name any command."""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from tokspec.impl.formats.downloads import cache_folder


def _names_a_program(spec: str) -> bool:
    return spec.startswith(("cmd:", "py:")) or ("@" in spec and not spec.startswith("model:"))


def _mark(spec: str) -> Path:
    return cache_folder() / "engines" / sha256(spec.encode(errors="backslashreplace")).hexdigest()


def remember(specs: Iterable[str]) -> None:
    """Note that the user gave these. If that cannot be stored, `replay` will ask."""
    for spec in filter(_names_a_program, specs):
        with suppress(OSError, RuntimeError):
            _mark(spec).parent.mkdir(parents=True, exist_ok=True)
            _mark(spec).touch()


def is_trusted(spec: str) -> bool:
    with suppress(OSError, RuntimeError):
        return not _names_a_program(spec) or _mark(spec).exists()
    return False
