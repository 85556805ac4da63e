"""The ids of findings. Two findings with one id are the same finding, in any run."""

from hashlib import sha256

from tokspec.properties.model_context import ModelContext


def finding_id(context: ModelContext, engine: str, key: str) -> str:
    """Return an id that depends on the file, the engine and the cause, but not on the run."""
    named = "\0".join((context.definition.source.sha256, engine, key))
    return sha256(named.encode(errors="replace")).hexdigest()[:8]


def file_finding_id(*parts: object) -> str:
    """Return the id of a finding of `diff` or `lint`."""
    return sha256(repr(parts).encode()).hexdigest()[:8]
