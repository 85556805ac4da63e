"""The `Fault` record, and the decorators that add one to the catalogue."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import Signature, signature
from typing import Any, Protocol, TypeVar

from tokspec.impl.definition import Definition
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Answer
from tokspec.oracles.operations import PREPARE, Input, Mode
from tokspec.oracles.operations.encodings import Texts
from tokspec.oracles.variation import Variation, Wrapper
from tokspec.properties.faults.edits import around_model
from tokspec.properties.faults.parameters import instance_names
from tokspec.properties.model_context import ModelContext
from tokspec.spec.causes import Stage

Params = tuple[Any, ...]
"""Strings, numbers and booleans that say which instance of a fault is meant."""
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Evidence(Protocol):
    """One disagreement, and the means to experiment on the engine that gave it."""

    context: ModelContext
    definition: Definition
    """As the causes found so far have edited it."""
    mode: Mode
    text: str
    """The input, or empty if that is ids."""
    ids: tuple[int, ...]
    expected: Answer
    actual: Answer
    chat: dict[str, Any]
    """The input if that is a chat, and the two prompts, which are decoded from ids if need be."""
    expected_prompt: str
    actual_prompt: str
    runs_gguf: bool
    """Whether the engine is a server that has its split pattern from a GGUF."""

    def prompt_with(self, fault: str, *params: object) -> str:
        """Return the chat's prompt under this instance, in the form of `actual_prompt`."""

    def fits(self, fault: str, *params: object) -> bool:
        """Say whether this instance reproduces the engine's answer."""

    def ask(self, inputs: Sequence[Input]) -> dict[Input, Answer]:
        """Return the engine's answers, in the mode of the disagreement."""

    def excess(self, input: Input) -> int | None:
        """Return by how much the engine's count exceeds the expected one, if it gives a count."""

    def test(self, fault: str, params: Params, inputs: Sequence[Input]) -> list[bool | None]:
        """For each input: the instance is right, is wrong, or (None) makes no difference."""


@dataclass(frozen=True)
class Fault:
    """A kind of bug, with the code that reproduces it in the reference."""

    id: str
    stage: Stage
    clause: str
    title: str
    fix: str
    variants: Sequence[Params] = ((),)
    """Instances to try whatever the evidence is, and to plant."""
    guess: Callable[[Evidence], Iterable[Params]] | None = None
    """Instances that one disagreement suggests; they replace `variants` in diagnosis."""
    plant: Callable[[ModelContext], Iterable[Params]] | None = None
    """Instances that suit one model; they replace `variants` when faults are planted."""
    probes: Callable[..., Iterable[Input]] | None = None
    """Given the model's context and the parameters, inputs on which the instance would show."""
    detail: str | Callable[..., str] = ""
    """Describes the parameters: a format string, or a function of them."""
    narrow: bool = False
    """It is fitted to one disagreement, and so must meet a higher standard of proof."""
    long: bool = False
    """It takes a long input to show."""
    allowed: bool = False
    decodes: bool = False
    """It is of an earlier stage, but may show first in decoding."""
    first: bool = False
    """Its edit has to see the stages before any other edit has wrapped them."""
    reads_errors: bool = False
    """Its `guess` goes by the engine's error message, or it claims no more than the error."""
    of_counts: bool = False
    """It predicts only how many ids there are, and is tried only where that is all one is told."""
    signature: Signature = field(default_factory=Signature)
    """Of its parameters alone, which gives them their names."""
    edit: Callable[..., Definition] | None = None
    wrap: Callable[..., Tokenizer] | None = None

    def variation(self, params: Params = ()) -> Variation:
        edit, wrap = self.edit, self.wrap
        describe = self.detail.format if isinstance(self.detail, str) else self.detail
        return Variation(
            id=self.id,
            stage=self.stage,
            title=self.title,
            fix=self.fix,
            detail=describe(*params),
            clause=self.clause,
            params=(dict(self.signature.bind_partial(*params).arguments),) if params else (),
            instances=instance_names.of(self.id, params) if self.detail else (),
            allowed=self.allowed,
            edit=edit and (lambda definition: edit(definition, *params)),
            wrap=wrap and (lambda tokenizer: wrap(tokenizer, *params)),
        )

    def instances(self, context: ModelContext) -> list[Params]:
        return list(self.plant(context) if self.plant else self.variants)


CATALOGUE: dict[str, Fault] = {}


class _Hooked(Wrapper):
    def __init__(
        self, method: str, hook: Callable[..., Any], inner: Tokenizer, *params: Any
    ) -> None:
        super().__init__(inner)

        def encode(text: str, parse_special: bool = True, add_special: bool = False) -> Any:
            return hook(inner, text, parse_special, add_special, *params)

        def decode(ids: Iterable[int], skip_special: bool = False) -> Any:
            return hook(inner, list(ids), skip_special, *params)

        def offsets(text: str, add_special: bool = False) -> Any:
            return hook(inner, text, add_special, *params)

        def prepare(text: str, second: str | None = None, **options: Any) -> Any:
            return hook(inner, Texts(text, second), PREPARE.options | options, *params)

        methods = {"encode": encode, "offsets": offsets, "prepare": prepare}
        setattr(self, method, methods.get(method, decode))


@dataclass(frozen=True)
class FaultRegistry:
    """Decorators that add faults of one stage to the catalogue.

    Each takes the id, clause, title and fix, then any other field of `Fault`. The function's
    arguments are those listed below, followed by the parameters.
    """

    stage: Stage

    def _adder(
        self,
        slot: str,
        fixed: int,
        adapt: Callable[[Any], Any],
        id: str,
        *about: Any,
        **fields: Any,
    ) -> Callable[[_Function], _Function]:
        """The function has `fixed` arguments before the fault's parameters."""

        def add(function: _Function) -> _Function:
            assert id not in CATALOGUE, f"{id} is catalogued twice"
            clause, title, fix = about
            fields[slot] = adapt(function)
            fields["signature"] = Signature([*signature(function).parameters.values()][fixed:])
            CATALOGUE[id] = Fault(
                id=id, stage=self.stage, clause=clause, title=title, fix=fix, **fields
            )
            return function

        return add

    def edit(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(definition) -> definition`"""
        return self._adder("edit", 1, lambda function: function, *about, **fields)

    def wrap(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(tokenizer) -> tokenizer`"""
        return self._adder("wrap", 1, lambda function: function, *about, **fields)

    def encode(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(tokenizer, text, parse_special, add_special) -> ids`"""
        return self._adder("wrap", 4, lambda f: partial(_Hooked, "encode", f), *about, **fields)

    def decode(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(tokenizer, ids, skip_special) -> text`"""
        return self._adder("wrap", 3, lambda f: partial(_Hooked, "decode", f), *about, **fields)

    def stream(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(tokenizer, ids, skip_special) -> chunks`"""
        return self._adder("wrap", 3, lambda f: partial(_Hooked, "stream", f), *about, **fields)

    def offsets(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(tokenizer, text, add_special) -> Offsets`"""
        return self._adder("wrap", 3, lambda f: partial(_Hooked, "offsets", f), *about, **fields)

    def prepare(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(tokenizer, texts, options) -> Prepared`"""
        return self._adder("wrap", 3, lambda f: partial(_Hooked, "prepare", f), *about, **fields)

    def text(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(text) -> text`, or a list of texts to encode one by one; it runs before all stages."""

        def adapt(function: Callable[..., str | list[str]]) -> Callable[..., Tokenizer]:
            def hook(
                inner: Tokenizer, text: str, parse: bool, add: bool, *params: Any
            ) -> list[int]:
                found = function(text, *params)
                if isinstance(found, str):
                    return inner.encode(found, parse, add)
                ids = [id for chunk in found for id in inner.encode(chunk, parse)]
                return inner.definition.template.apply(ids) if add else ids

            return partial(_Hooked, "encode", hook)

        return self._adder("wrap", 1, adapt, *about, **fields)

    def piece(self, *about: str, **fields: Any) -> Callable[[_Function], _Function]:
        """`(model, piece, merge) -> ids`, in place of the model's own `encode`."""

        def adapt(function: Callable[..., list[int]]) -> Callable[..., Definition]:
            return lambda definition, *params: around_model(
                definition, lambda model, piece, merge: function(model, piece, merge, *params)
            )

        return self._adder("edit", 3, adapt, *about, **fields)


def each(*values: object) -> list[Params]:
    return [(value,) for value in values]


def fixed(*inputs: Input) -> Callable[..., Iterable[Input]]:
    """Return a `probes` function that gives these whatever the model is."""
    return lambda *_: inputs


def id_list(answer: Answer) -> list[int]:
    return [id for id in answer if isinstance(id, int)] if isinstance(answer, list) else []
