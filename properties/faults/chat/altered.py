"""The reference's renderer with hooks at each stage, and the decorators that catalogue a hook."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

from tokspec.impl.chat.record import Chat, Json
from tokspec.impl.chat.renderer import Encode, Renderer, special_tokens
from tokspec.impl.definition import Definition
from tokspec.impl.errors import ChatTemplateError, EncodeError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Failure
from tokspec.oracles.variation import Wrapper
from tokspec.properties.faults.chat.jinja_port import AlteredDialect
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params
from tokspec.properties.inputs.chats.parts import Data

_Function = TypeVar("_Function", bound=Callable[..., Any])
Hook = tuple[str, Callable[..., Any], Params]
"""A stage, a function and its parameters."""
HOLE = "qzjqzjq"
"""Stands for a parameter whose value is then read off the engine's prompt."""
LONGEST_PARAMETER = 2000


class Request(NamedTuple):
    """What a hook knows of the chat that is being rendered."""

    data: Data
    tokens: dict[str, str]
    """`bos_token` and its like."""
    definition: Definition
    render: Callable[[Data], str]
    """Renders another chat, without the hooks on the finished prompt."""


@dataclass(frozen=True)
class AlteredRenderer(Renderer):
    """Each hook takes what its stage gave, and returns what the next stage gets."""

    hooks: tuple[Hook, ...] = ()

    def _after(self, stage: str, value: Any, *context: object) -> Any:
        for own, function, params in self.hooks:
            value = function(value, *context, *params) if own == stage else value
        return value

    def _request(self, definition: Definition, data: Data, now: datetime) -> Request:
        def render(other: Data) -> str:
            try:
                return Renderer.prompt(self, definition, Chat.of(other), now)
            except ChatTemplateError as error:  # which the engine would report as any other
                raise EncodeError(str(error)) from None

        return Request(data, special_tokens(definition), definition, render)

    def prompt(self, definition: Definition, chat: Chat, now: datetime) -> str:
        chat = _rewritten(tuple(hook for hook in self.hooks if hook[0] == "request"), chat)
        request = self._request(definition, chat.data, now)
        text: str = self._after("prompt", request.render(request.data), request)
        return text

    def template(self, definition: Definition, data: Data) -> str:
        source: str = self._after("template", super().template(definition, data), definition)
        return source

    def variables(self, definition: Definition, data: Data) -> Data:
        found: Data = self._after("variables", super().variables(definition, data))
        return found

    def without_nulls(self, message: Data) -> Data:
        found: Data = self._after("without_nulls", super().without_nulls(message), message)
        return found

    def with_reasoning(self, message: Data) -> Data:
        found: Data = self._after("with_reasoning", super().with_reasoning(message), message)
        return found

    def ids(self, definition: Definition, chat: Chat, now: datetime, encode: Encode) -> list[int]:
        text, request = (
            self.prompt(definition, chat, now),
            self._request(definition, chat.data, now),
        )
        ids: list[int] = self._after("ids", encode(text, True, False), text, encode, request)
        return ids


@lru_cache(maxsize=16_384)
def _rewritten(hooks: tuple[Hook, ...], chat: Chat) -> Chat:
    """Each candidate adds one hook to those of the known causes, which then run only once."""
    if not hooks:
        return chat
    _, function, params = hooks[-1]
    return Chat.of(function(_rewritten(hooks[:-1], chat).data, *params))


def altered(stage: str, function: Callable[..., Any], inner: Tokenizer, *params: Any) -> Tokenizer:
    """Return `inner` with one more hook in its renderer."""
    old, outer = inner.renderer, Wrapper(inner)
    hooks, dialect = getattr(old, "hooks", ()), old.dialect
    if stage == "jinja":
        dialect = AlteredDialect((*getattr(dialect, "changes", ()), (function, params)))
    else:
        hooks = (*hooks, (stage, function, params))
    outer.renderer = AlteredRenderer(dialect, hooks)
    return outer


class ChatFaults(FaultRegistry):
    """As `FaultRegistry`. A function may change the JSON that it is given, which is a copy."""

    def hook(
        self, stage: str, fixed: int, *about: str, **fields: Any
    ) -> Callable[[_Function], _Function]:
        """Catalogue a hook of `stage` that has `fixed` arguments before its parameters."""
        return self._adder("wrap", fixed, lambda f: partial(altered, stage, f), *about, **fields)

    def request(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(chat) -> chat`, before anything else."""
        return self.hook("request", 1, *about, **fields)

    def variables(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(variables) -> variables`, as the template gets them."""
        return self.hook("variables", 1, *about, **fields)

    def jinja(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(port) -> None`, which changes a `JinjaPort`. It runs in the sandbox's process."""
        return self.hook("jinja", 1, *about, **fields)

    def prompt(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(prompt, request) -> prompt`"""
        return self.hook("prompt", 2, *about, **fields)

    def ids(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(ids, prompt, encode, request) -> ids`"""
        return self.hook("ids", 4, *about, **fields)


fault = ChatFaults("chat")


def filled_in(evidence: Evidence, id: str, templates: Iterable[Params]) -> list[Params]:
    """Return instances in which each `HOLE` has become what the engine wrote in its place."""
    found = []
    for params in templates:
        before, hole, after = evidence.prompt_with(id, *params).partition(HOLE)
        actual, holes = evidence.actual_prompt, 1 + after.count(HOLE)
        length, rest = divmod(len(actual) - len(before) - len(after.replace(HOLE, "")), holes)
        if hole and not rest and 0 <= length <= LONGEST_PARAMETER and actual.startswith(before):
            value = actual[len(before) : len(before) + length]
            found.append(tuple(_filled(one, value) for one in params))
    return found


def _filled(param: Json, value: str) -> Json:
    return value if param == HOLE else param


def named_in_error(evidence: Evidence, names: Iterable[str]) -> list[str]:
    """Return the names in the engine's error, without which any of many faults would fit it."""
    message = evidence.actual.message if isinstance(evidence.actual, Failure) else ""
    words = re.findall(r"\w+", message.strip().partition("\n")[0])  # later lines quote the template
    return [name for name in names if name in words]
