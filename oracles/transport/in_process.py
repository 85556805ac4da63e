"""A user's tokenizer in this process, where a debugger and coverage can see it."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from tokspec.impl.definition import Definition
from tokspec.oracles.adapters import serve
from tokspec.oracles.transport.base import Transport
from tokspec.oracles.transport.protocol import start_fields
from tokspec.oracles.transport.protocol_engine import ProtocolEngine

Factory = Callable[[str], object]
"""Takes the model's path, and returns what the factory of a `py:` subject does."""


def label(factory: Factory) -> str:
    return str(getattr(factory, "__name__", type(factory).__name__)).strip("<>")


class InProcessTransport(Transport):
    """Holds the object to the same rules as a `py:` subject, but cannot survive a crash or hang."""

    def __init__(self, factory: Factory) -> None:
        self._factory = factory

    def exchange(self, request: Mapping[str, Any], seconds: float) -> Any:
        if request["op"] == "start":
            self._subject = serve.Subject(serve.made(self._factory, request), label(self._factory))
            return self._subject.greeting
        reply = self._subject.reply(json.loads(json.dumps(request)))
        return json.loads(json.dumps(reply, default=serve.plain))


def open_factory(factory: Factory, definition: Definition) -> ProtocolEngine:
    return ProtocolEngine("", lambda: InProcessTransport(factory), start_fields(definition))
