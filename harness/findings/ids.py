"""The ids of findings, and what identifies the model that they are about."""

from hashlib import sha256

from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import ModelInfo


def finding_id(context: ModelContext, engine: str, key: str, *, of_chat: bool = False) -> str:
    """Return an id from the file, the engine and `key`: the cause, or else the symptom.

    That of a finding on chats depends on the whole model. Any other is the same for all models
    that share the file, and outlasts a change of chat template.
    """
    source = context.definition.source
    named = "\0".join((source.identity if of_chat else source.sha256, engine, key))
    return sha256(named.encode(errors="replace")).hexdigest()[:8]


def file_finding_id(*parts: object) -> str:
    """Return the id of a finding of `diff` or `lint`."""
    return sha256(repr(parts).encode()).hexdigest()[:8]


def identity_of(model: ModelInfo) -> str:
    """A record that has no identity is known by its file."""
    return model.identity or model.sha256


def id_on(identity: str, id: str) -> str:
    """Return an id of its own for a finding whose id another model of the result has taken."""
    return sha256(f"{identity}\0{id}".encode()).hexdigest()[:8]
