"""The properties, which the pytest plugin searches on an engine with Hypothesis.

`tokspec check` runs none of them on an engine: it compares every answer with the reference's. It
runs those in `WITHOUT_THE_REFERENCE` on the reference itself, and on a diagnosed cause.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import operations
from tokspec.oracles.engine import Engine, Failure, LocalEngine
from tokspec.properties import round_trip
from tokspec.properties.cases import (
    Case,
    ask,
    can_compare,
    comparable_form,
    explains,
    inputs_for,
    is_wrong,
)
from tokspec.properties.faults.registry import id_list
from tokspec.properties.inputs.sweeps.base import EVERY_MODE
from tokspec.properties.model_context import ModelContext
from tokspec.spec import implements

Violations = Callable[[ModelContext, Engine, str], Iterator[Case]]


@dataclass(frozen=True)
class Property:
    """A claim about a tokenizer that is tested on one text at a time."""

    name: str
    clause: str
    claim: str
    violations: Violations
    """Yields each answer about a text that breaks the claim."""
    needs: str = "encode"
    """What an engine must list in `can` for the property to be checked on it."""
    strategy: str = "texts"
    """The function of `strategies` that draws texts for it."""
    not_with: Mapping[str, bool] = field(default_factory=dict)
    """The values of options with which it cannot be checked, should an engine always have them."""


def _disagreements(context: ModelContext, engine: Engine, text: str, *ops: str) -> Iterator[Case]:
    for mode in EVERY_MODE:
        if mode.op in ops and engine.info.offers(mode):
            case = ask(engine, mode, inputs_for(context, mode, [text])[0])
            if is_wrong(context.reference, case):
                yield case


@implements("PROP-4", "PROP-6")
def _agreement(context: ModelContext, engine: Engine, text: str) -> Iterator[Case]:
    return _disagreements(context, engine, text, "encode", "decode", "offsets")


def _streaming(context: ModelContext, engine: Engine, text: str) -> Iterator[Case]:
    return _disagreements(context, engine, text, "stream")


def _round_trip(context: ModelContext, engine: Engine, text: str) -> Iterator[Case]:
    how, encoded = round_trip.promise(context), ask(engine, operations.ENCODE, text)
    if how is None or isinstance(encoded.actual, Failure) or (text and not context.ids(text)):
        return
    decoded = ask(engine, operations.DECODE, tuple(id_list(encoded.actual)))
    wanted = round_trip.promised(context, text)
    if wanted is not None and can_compare(wanted, decoded.actual):
        if not isinstance(decoded.actual, str) or not round_trip.kept(how, wanted, decoded.actual):
            yield decoded if encoded.actual == context.ids(text) else encoded


def _required_ids(context: ModelContext, text: str, parse_special: bool) -> list[int]:
    """Return the ids of the added tokens that no rule of ADD-1 to ADD-7 lets off."""
    found = [
        (t, text.find(t.content), text.rfind(t.content)) for t in context.added if t.content in text
    ]
    spans = [(token, first, last + len(token.content)) for token, first, last in found]
    rewritten = context.definition.normalize(text) != text
    return [
        token.id
        for token, start, end in spans
        if token.matched and (parse_special or not token.special)
        if not (token.single_word or (token.normalized and rewritten))
        if token.content == token.content.strip()
        if not any(other != token and low < end and start < high for other, low, high in spans)
    ]


@implements("PROP-2")
def _atomicity(context: ModelContext, engine: Engine, text: str) -> Iterator[Case]:
    for mode in dict.fromkeys(map(engine.info.fixed, (operations.ENCODE, operations.PLAIN))):
        case = ask(engine, mode, text)
        if isinstance(case.actual, list):
            required = _required_ids(context, text, mode.options["parse_special"])
            tokens = context.definition.tokens
            if any(id_list(case.actual).count(id) < text.count(tokens[id]) for id in required):
                yield case


def control_ids(context: ModelContext, ids: list[int]) -> frozenset[int]:
    return context.definition.special_ids.intersection(ids) - {context.definition.unk_id}


@implements("PROP-3")
def _no_control(context: ModelContext, engine: Engine, text: str) -> Iterator[Case]:
    case = ask(engine, operations.PLAIN, text)
    # A control token that is also in the model's vocabulary is a flaw of the file, noted apart.
    if control_ids(context, id_list(case.actual)) - {*context.ids(text, parse_special=False)}:
        yield case


@implements("PROP-5")
def _determinism(context: ModelContext, engine: Engine, text: str) -> Iterator[Case]:
    wanted = [mode for mode in EVERY_MODE[:6] if engine.info.offers(mode)]
    firsts = [ask(engine, mode, inputs_for(context, mode, [text])[0]) for mode in wanted]
    similar = (text.swapcase(), text + " ", text[:-1], text[::-1])
    seen = [
        *firsts,
        *(ask(engine, engine.info.fixed(operations.ENCODE), other) for other in similar),
    ]
    for first in reversed(firsts):
        again = ask(engine, first.mode, first.input)
        if comparable_form(first.mode, again.actual) != comparable_form(first.mode, first.actual):
            yield first if explains(context.reference, again) else again
    # A stale answer repeats, so it shows only against a fresh engine.
    for at, case in enumerate(seen):
        stale = any(case.actual == earlier.actual for earlier in seen[:at])
        if stale and not case.failure and not explains(context.reference, case):
            engine.restart()
            if ask(engine, case.mode, case.input).actual != case.actual:
                yield case
            return


PROPERTIES = {
    one.name: one
    for one in (
        Property("agreement", "IN-2", "Ids and decoded text are the reference's", _agreement),
        Property(
            name="round-trip",
            clause="PROP-1",
            claim="Decoding a text's ids gives it back",
            violations=_round_trip,
            needs="decode",
            not_with={"parse_special": False, "add_special": True, "skip_special": True},
        ),
        Property(
            "atomicity",
            "PROP-2",
            "An added token is one id in any context",
            _atomicity,
            strategy="texts_with_added_tokens",
        ),
        Property(
            name="no-control-from-plain",
            clause="PROP-3",
            claim="With parse_special off, text yields no control id",
            violations=_no_control,
            needs="plain",
            not_with={"add_special": True},
            strategy="texts_with_added_tokens",
        ),
        Property(
            "determinism", "PROP-5", "An answer does not depend on earlier calls", _determinism
        ),
        Property(
            name="streaming",
            clause="DEC-11",
            claim="Streamed chunks join to the whole text",
            violations=_streaming,
            needs="stream",
        ),
    )
}
"""GGUF/JSON equivalence (PROP-4) is `agreement`, with the other file's reference as the engine."""

WITHOUT_THE_REFERENCE = ("round-trip", "atomicity", "no-control-from-plain")
"""The properties that can be asked of the reference itself."""


def broken(context: ModelContext, tokenizer: Tokenizer, text: str) -> list[Property]:
    """Return those of them that a tokenizer in this process breaks on a text."""
    engine, wanted = LocalEngine(tokenizer, ""), map(PROPERTIES.__getitem__, WITHOUT_THE_REFERENCE)
    return [one for one in wanted if any(one.violations(context, engine, text))]
