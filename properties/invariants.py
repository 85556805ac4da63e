"""The properties, which the pytest plugin searches on an engine with Hypothesis.

`tokspec check` compares every answer with the reference's, and `property_counts` judges the
properties on those answers. It also runs those in `WITHOUT_THE_REFERENCE` on the reference itself,
and on a diagnosed cause.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import operations
from tokspec.oracles.engine import Answer, Engine, EngineInfo, Failure, LocalEngine, ability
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
from tokspec.properties.inputs.sweeps.base import BASIC_MODES, EVERY_MODE
from tokspec.properties.model_context import ModelContext
from tokspec.spec import implements

Violations = Callable[[ModelContext, Engine, str], Iterator[Case]]


@dataclass(frozen=True, kw_only=True)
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
    applies: Callable[[ModelContext, str], bool] = lambda context, text: True
    """Its precondition on a text."""
    why_not_on_model: Callable[[ModelContext], str] = lambda context: ""

    def why_not(self, context: ModelContext, engine: EngineInfo) -> str:
        """Say why it cannot be checked on an engine, if it cannot."""
        if lacking := [one for one in ("encode", self.needs) if one not in engine.can]:
            return f"{engine.name} cannot {ability(lacking[0])}"
        if fixed := min({*engine.always} & {*self.not_with.items()}, default=None):
            return f"{engine.name} always has {fixed[0]} {str(fixed[1]).lower()}"
        return self.why_not_on_model(context)


def _without_added_tokens(context: ModelContext) -> str:
    return "" if context.added else "the model has no added tokens"


def _without_inverse(context: ModelContext) -> str:
    is_inverse = round_trip.promise(context)
    return "" if is_inverse else "the model's decoder is not the inverse of its encoder"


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
    ids = context.ids(text)
    if how is None or isinstance(encoded.actual, Failure) or (text and not ids):
        return
    decoded = ask(engine, operations.DECODE, tuple(id_list(encoded.actual)))
    wanted = round_trip.promised(context, text)
    if wanted is not None and can_compare(wanted, decoded.actual):
        if not round_trip.comes_back(context, wanted, context.text_of_ids(ids), decoded.actual):
            yield decoded if encoded.actual == ids else encoded


def required_ids(context: ModelContext, text: str, parse_special: bool = True) -> list[int]:
    """Return the ids of the added tokens that no rule of ADD-1 to ADD-7 exempts."""
    spans = [
        (token, text.find(token.content), text.rfind(token.content) + len(token.content))
        for token in context.added_in(text)
    ]
    is_normalized = any(token.normalized for token, _, _ in spans)
    rewritten = is_normalized and context.definition.normalize(text) != text
    return [
        token.id
        for token, start, end in spans
        if token.matched and (parse_special or not token.special)
        if not (token.single_word or (token.normalized and rewritten))
        if token.content == token.content.strip()
        if not any(other != token and low < end and start < high for other, low, high in spans)
    ]


def splits_added_token(context: ModelContext, text: str, ids: Answer, parse_special: bool) -> bool:
    required, tokens = required_ids(context, text, parse_special), context.definition.tokens
    return any(id_list(ids).count(id) < text.count(tokens[id]) for id in required)


@implements("PROP-2")
def _atomicity(context: ModelContext, engine: Engine, text: str) -> Iterator[Case]:
    for mode in dict.fromkeys(map(engine.info.fixed, (operations.ENCODE, operations.PLAIN))):
        case = ask(engine, mode, text)
        if isinstance(case.actual, list):
            if splits_added_token(context, text, case.actual, mode.parses_special):
                yield case


def control_ids(context: ModelContext, ids: list[int]) -> frozenset[int]:
    return context.definition.special_ids.intersection(ids) - {context.definition.unk_id}


def spells_control_token(context: ModelContext, text: str) -> bool:
    return bool(control_ids(context, [token.id for token in context.added_in(text)]))


def gives_control_id(context: ModelContext, text: str, ids: Answer) -> bool:
    # A control token that is also in the model's vocabulary is a flaw of the file, noted apart.
    return bool(control_ids(context, id_list(ids)) - {*context.ids(text, parse_special=False)})


@implements("PROP-3")
def _no_control(context: ModelContext, engine: Engine, text: str) -> Iterator[Case]:
    case = ask(engine, operations.PLAIN, text)
    if gives_control_id(context, text, case.actual):
        yield case


@implements("PROP-5")
def _determinism(context: ModelContext, engine: Engine, text: str) -> Iterator[Case]:
    wanted = [mode for mode in BASIC_MODES if engine.info.offers(mode)]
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
        Property(
            name="agreement",
            clause="IN-2",
            claim="Ids and decoded text are the reference's",
            violations=_agreement,
        ),
        Property(
            name="round-trip",
            clause="PROP-1",
            claim="Decoding a text's ids gives it back",
            violations=_round_trip,
            needs="decode",
            why_not_on_model=_without_inverse,
            not_with={"parse_special": False, "add_special": True, "skip_special": True},
            applies=lambda context, text: round_trip.promised(context, text) is not None,
        ),
        Property(
            name="atomicity",
            clause="PROP-2",
            claim="An added token is one id in any context",
            violations=_atomicity,
            strategy="texts_with_added_tokens",
            why_not_on_model=_without_added_tokens,
            applies=lambda context, text: bool(required_ids(context, text)),
        ),
        Property(
            name="no-control-from-plain",
            clause="PROP-3",
            claim="With parse_special off, text yields no control id",
            violations=_no_control,
            needs="plain",
            not_with={"add_special": True},
            strategy="texts_with_added_tokens",
            why_not_on_model=_without_added_tokens,
            applies=spells_control_token,
        ),
        Property(
            name="determinism",
            clause="PROP-5",
            claim="An answer does not depend on earlier calls",
            violations=_determinism,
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
