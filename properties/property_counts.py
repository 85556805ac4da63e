"""Count the inputs on which each property was judged, from answers that were compared anyway."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import DECODE, ENCODE, PLAIN, Mode
from tokspec.properties import invariants, round_trip
from tokspec.properties.faults.registry import id_list
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.properties.model_context import ModelContext

_MOST_CONFIRMED = 3


class Compared(NamedTuple):
    """One engine's answers to a batch in one mode. A place is an index into the batch."""

    places: Sequence[int] = ()
    wrong: Mapping[int, Answer] = {}
    """Those that are not the reference's, by place."""


@dataclass
class PropertyCounts:
    """By property: how many inputs were judged, how many failed, and the shortest failing text."""

    inputs: Counter[str] = field(default_factory=Counter)
    failing: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, other: "PropertyCounts") -> None:
        self.inputs.update(other.inputs)
        self.failing.update(other.failing)
        _keep_shortest(self.examples, other.examples)


def _keep_shortest(examples: dict[str, str], others: Mapping[str, str]) -> None:
    for name, text in others.items():
        examples[name] = min(examples.get(name, text), text, key=lambda one: (len(one), one))


def _checksums() -> "defaultdict[str, array[int]]":
    return defaultdict(partial(array, "L"))


@dataclass
class JudgedInputs:
    """As `PropertyCounts`, with checksums, so that an input that is met twice counts once."""

    inputs: "defaultdict[str, array[int]]" = field(default_factory=_checksums)
    failing: "defaultdict[str, array[int]]" = field(default_factory=_checksums)
    examples: dict[str, str] = field(default_factory=dict)
    lossy_texts: dict[str, int] = field(default_factory=dict)
    """Texts, with their checksums, whose wrong ids the reference does not decode to them."""

    def add(self, other: "JudgedInputs") -> None:
        for own, more in ((self.inputs, other.inputs), (self.failing, other.failing)):
            for name, checksums in more.items():
                own[name].extend(checksums)
        _keep_shortest(self.examples, other.examples)

    def counts(self) -> PropertyCounts:
        inputs, failing = (
            Counter({name: len(set(checksums)) for name, checksums in some.items()})
            for some in (self.inputs, self.failing)
        )
        return PropertyCounts(inputs, failing, dict(self.examples))

    def confirm_lossy_texts(self, context: ModelContext, engine: Engine) -> None:
        """Drop `lossy_texts` if the engine's own decoder gives the shortest of them back."""
        violations = invariants.PROPERTIES["round-trip"].violations
        shortest = sorted(self.lossy_texts, key=len)[:_MOST_CONFIRMED]
        if not any(any(violations(context, engine, text)) for text in shortest):
            self.lossy_texts = {}

    def count_lossy_texts(self) -> None:
        if self.lossy_texts:
            self.inputs["round-trip"].extend(self.lossy_texts.values())
            self.failing["round-trip"].extend(self.lossy_texts.values())
            _keep_shortest(self.examples, {"round-trip": min(self.lossy_texts, key=len)})


@dataclass
class BatchJudge:
    """Judges the properties on one batch. What it works out is shared by the engines."""

    context: ModelContext
    batch: Batch
    checksums: Sequence[int]
    encoded: Sequence[Answer]
    """The reference's ids for each text."""
    decoded: Iterable[tuple[int, Answer]] = ()
    """The reference's text for those ids, with their place, if decoding was asked."""

    def judge(self, answers: Mapping[Mode, Compared], into: JudgedInputs) -> None:
        """Add what one engine's answers show."""
        if self.batch.repeat:
            for one in answers.values():
                into.inputs["determinism"].extend(self._checksums_at(one.places))
            return
        longest = max((one.places for one in answers.values()), key=len, default=())
        if len(longest) < len(self.checksums):
            longest = [*set().union(*(one.places for one in answers.values()))]
        wrong = {at for one in answers.values() for at in one.wrong}
        self._count(into, "agreement", longest, wrong)
        for mode, one in answers.items():
            if mode.op == "stream":
                self._count(into, "streaming", one.places, one.wrong)
            elif mode.op == "encode":
                self._added_tokens(into, mode, one)
        if self.batch.texts and ENCODE in answers:
            self._round_trips(into, answers[ENCODE], answers.get(DECODE, Compared()))

    def _checksums_at(self, places: Sequence[int]) -> Iterable[int]:
        is_every = len(places) == len(self.checksums)
        return self.checksums if is_every else map(self.checksums.__getitem__, places)

    def _count(
        self, into: JudgedInputs, name: str, places: Sequence[int], failing: Iterable[int]
    ) -> None:
        into.inputs[name].extend(self._checksums_at(places))
        if failing := [*failing]:
            into.failing[name].extend(map(self.checksums.__getitem__, failing))
            if texts := self.batch.texts:
                _keep_shortest(into.examples, {name: min((texts[at] for at in failing), key=len)})

    @cached_property
    def _with_added_tokens(self) -> list[int]:
        """The places of the texts that spell an added token."""
        finder, texts = self.context.added_finder, self.batch.texts
        likely = compress(range(len(texts)), map(finder.opening.search, texts))
        return [at for at in likely if finder.search(texts[at])]

    def _added_tokens(self, into: JudgedInputs, mode: Mode, answers: Compared) -> None:
        context, texts = self.context, self.batch.texts
        if not self._with_added_tokens:
            return
        places = {*answers.places}.intersection(self._with_added_tokens)
        wrong = {at: answers.wrong[at] for at in places & answers.wrong.keys()}
        places -= {at for at, given in wrong.items() if isinstance(given, Failure)}
        parses = mode.parses_special
        judged = [at for at in places if invariants.required_ids(context, texts[at], parses)]
        failing = (
            at
            for at in wrong.keys() & judged
            if invariants.splits_added_token(context, texts[at], wrong[at], parses)
        )
        self._count(into, "atomicity", judged, failing)
        if mode == PLAIN:
            judged = [at for at in places if invariants.spells_control_token(context, texts[at])]
            failing = (
                at
                for at in wrong.keys() & judged
                if invariants.gives_control_id(context, texts[at], wrong[at])
            )
            self._count(into, "no-control-from-plain", judged, failing)

    @cached_property
    def _coming_back(self) -> set[int]:
        """The places of the texts that the reference's decoder gave back."""
        return {at for at, text in self.decoded if self._is_kept(at, text)}

    @cached_property
    def _promise(self) -> round_trip.Promise | None:
        return round_trip.promise(self.context)

    def _is_kept(self, at: int, decoded: Answer) -> bool:
        how, text = self._promise, self.batch.inputs[at]
        return how is not None and (
            decoded == text or (isinstance(decoded, str) and round_trip.kept(how, text, decoded))
        )

    def _round_trips(self, into: JudgedInputs, encoding: Compared, decoding: Compared) -> None:
        judged = self._coming_back.intersection(decoding.places)
        if len(encoding.places) < len(self.checksums):
            judged.intersection_update(encoding.places)
        judged -= encoding.wrong.keys()
        wrong = judged & decoding.wrong.keys()
        failing = (at for at in wrong if not self._is_kept(at, decoding.wrong[at]))
        self._count(into, "round-trip", [*judged], failing)
        # The engine has not been asked to decode its wrong ids.
        text_of = self.context.text_of_ids
        for at, given in encoding.wrong.items() if self._promise else ():
            if isinstance(given, list) and not self._is_kept(at, text_of(id_list(given))):
                if self._is_kept(at, text_of(self.encoded[at])):
                    into.lossy_texts[self.batch.inputs[at]] = self.checksums[at]
