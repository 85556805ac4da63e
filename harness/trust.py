"""Which ENGINE commands this user has chosen to run. A saved finding may name any command."""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from tokspec.impl.sources.downloads import cache_folder
from tokspec.oracles.engine_spec import LibrarySpec, OtherModelSpec, ServerSpec, parse_if_valid


def _is_harmless(spec: str) -> bool:
    """Say whether the engine is an installed library, or the reference on another model."""
    engine = parse_if_valid(spec)
    if isinstance(engine, OtherModelSpec):
        return "://" not in engine.model
    return isinstance(engine, LibrarySpec) and not engine.python


def _mark(spec: str) -> Path:
    return cache_folder() / "engines" / sha256(spec.encode(errors="backslashreplace")).hexdigest()


def remember(specs: Iterable[str], models: Iterable[str] = ()) -> None:
    """Note that the user gave these. If that cannot be stored, `replay` will ask.

    A server is never noted: each request may cost its user, and carries their key.
    """
    for spec in (*specs, *(f"model:{model}" for model in models)):
        with suppress(OSError, RuntimeError):
            if not (_is_harmless(spec) or isinstance(parse_if_valid(spec), ServerSpec)):
                _mark(spec).parent.mkdir(parents=True, exist_ok=True)
                _mark(spec).touch()


def is_trusted(spec: str) -> bool:
    with suppress(OSError, RuntimeError):
        return _is_harmless(spec) or _mark(spec).exists()
    return False
