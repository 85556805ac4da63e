"""A user's tokenizer in this process, where a debugger and coverage can see it."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property

from tokspec.oracles.adapters import serve
from tokspec.oracles.engine import Answer, EngineInfo, Input, Mode
from tokspec.oracles.transport import protocol

Factory = Callable[[str], object]
"""Takes the model's path, and returns what the factory of a `py:` subject does."""


def label(factory: Factory) -> str:
    return str(getattr(factory, "__name__", type(factory).__name__)).strip("<>")


class InProcessEngine:
    """Holds the object to the same rules as a `py:` subject, but cannot survive a crash or hang."""

    def __init__(self, factory: Factory, model_path: str) -> None:
        self._factory, self._model_path = factory, model_path
        self._used = False
        greeting = self._subject.greeting
        name, version = str(greeting["name"]), str(greeting["version"])
        can, lacks = frozenset(greeting["can"]), protocol.lacking(greeting)
        self.info = EngineInfo("", name, version, can, lacks=lacks)

    @cached_property
    def _subject(self) -> serve.Subject:
        return serve.Subject(self._factory(self._model_path), label(self._factory))

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        if refusal := self.info.refusal(mode):
            return [refusal] * len(inputs)
        self._used = True
        reply = self._subject.reply(json.loads(protocol.request(mode, inputs)))
        return protocol.answers(json.loads(json.dumps(reply, default=serve.plain)), mode, inputs)

    def restart(self) -> None:
        if self._used:
            self.close()

    def close(self) -> None:
        self._used = False
        vars(self).pop("_subject", None)
