"""Make vectors: answers that an oracle confirms and that no correct port can differ from."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

from tokspec.impl.chat.record import Chat
from tokspec.impl.tokenizer import Tokenizer
from tokspec.impl.unicode import ucd
from tokspec.oracles import deviations, unicode_versions
from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import DECODE, DECODE_SKIPPING, Input, Mode
from tokspec.oracles.variation import Variation, apply_variations
from tokspec.properties.cases import Case, can_compare, explains, predict
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.model_context import ModelContext

Settled = tuple[Answer, tuple[str, ...]] | None
"""An answer and the oracles that gave it."""


@dataclass(frozen=True)
class Vector:
    """One test case: an input and its confirmed answers."""

    text: str
    mode: Mode
    ids: tuple[int, ...]
    decoded: str | None
    """None where no oracle confirmed it, or more than one answer is right."""
    decoded_skipping: str | None
    confirmed_by: tuple[str, ...]
    clause: str = "IN-2"
    catches: tuple[str, ...] = ()
    chat: Chat | None = None
    """The chat whose prompt `text` is, if it is one."""
    calls: tuple[tuple[Mode, Input, Answer], ...] = ()
    """Calls of `offsets` and `prepare` whose first text is `text`, with their answers."""

    @property
    def id(self) -> str:
        """Depends on the question alone, so it is the same in every file that asks it."""
        question = [self.chat.text] if self.chat else [self.text, self.mode.options]
        return sha256(json.dumps(question).encode()).hexdigest()[:12]


def allowed_variations(context: ModelContext) -> list[Variation]:
    """Return each way in which the spec lets a port differ on this model."""
    found = [
        fault.variation(params)
        for fault in CATALOGUE.values()
        if fault.allowed
        for params in fault.instances(context)
    ]
    tables = unicode_versions.tables_used(context.definition)
    groups = dict.fromkeys([tables, *((table,) for table in tables)] if tables else [])
    return found + [
        unicode_versions.unicode_version(v, group) for group in groups for v in ucd.VERSIONS
    ]


class Confirmer:
    """Puts the reference's answers to the oracles."""

    def __init__(self, context: ModelContext, oracles: Mapping[str, Engine]) -> None:
        self.context, self.oracles = context, oracles
        self.left_out: Counter[str] = Counter()
        """How many questions were `open` to several answers, `unconfirmed` or `disputed`."""
        self.dispute: tuple[str, Case] | None = None
        """The first answer of an oracle that differs with no known deviation to explain it."""
        predictors = (
            (one, apply_variations(context.definition, [one]))
            for one in allowed_variations(context)
        )
        self._allowed = [
            (v, t) for v, t in predictors if v.wrap or t.definition != context.definition
        ]
        self._predictors: dict[str, Tokenizer] = {}

    def vectors(self, mode: Mode, texts: Sequence[str], *, decoding: bool = True) -> list[Vector]:
        """Return a vector for each text whose ids are settled."""
        settled = zip(texts, self.settle(mode, texts), strict=True)
        kept = [(text, tuple(one[0]), one[1]) for text, one in settled if one]
        lists: list[Input] = [ids for _, ids, _ in kept] if decoding else []
        whole, skipping = (
            [one and str(one[0]) for one in self.settle(way, lists)] or [None] * len(kept)
            for way in (DECODE, DECODE_SKIPPING)
        )
        return [
            Vector(
                text=text,
                mode=mode,
                ids=ids,
                decoded=decoded,
                decoded_skipping=skipped,
                confirmed_by=names,
            )
            for (text, ids, names), decoded, skipped in zip(kept, whole, skipping, strict=True)
        ]

    def is_open(self, mode: Mode, input: Input, right: Answer) -> bool:
        """Say whether a correct port may give another answer."""
        ascii_only = mode.takes_text and input.isascii()
        return any(
            predict(tokenizer, mode, input) != right
            for variation, tokenizer in self._allowed
            if variation.clause != "UNI-2" or (mode.op == "encode" and not ascii_only)
        )

    def settle(self, mode: Mode, inputs: Sequence[Input]) -> list[Settled]:
        rights = {input: predict(self.context.reference, mode, input) for input in inputs}
        asked = [
            input
            for input, right in rights.items()
            if not isinstance(right, Failure) and not self.is_open(mode, input, right)
        ]
        self.left_out["open"] += len(rights) - len(asked)
        answers = {name: oracle.ask(mode, asked) for name, oracle in self.oracles.items() if asked}
        settled: dict[Input, Settled] = {}
        for at, input in enumerate(asked):
            cases = {name: Case(mode, input, given[at]) for name, given in answers.items()}
            right = rights[input]
            names = tuple(name for name, case in cases.items() if case.actual == right)
            if any(self._disputes(n, case, right) for n, case in cases.items() if n not in names):
                self.left_out["disputed"] += 1
            elif names:
                settled[input] = right, names
            else:
                self.left_out["unconfirmed"] += 1
        return [settled.get(input) for input in inputs]

    def _disputes(self, name: str, case: Case, right: Answer) -> bool:
        if case.failure or not can_compare(right, case.actual):
            return False
        if name not in self._predictors:
            definition = self.context.definition
            known = deviations.known(self.oracles[name].info, definition)
            self._predictors[name] = apply_variations(definition, known)
        if explains(self._predictors[name], case):
            return False
        self.dispute = self.dispute or (name, case)
        return True
