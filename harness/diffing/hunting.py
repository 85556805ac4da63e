"""Find, for each difference in form, an input on which the two tokenizers really differ."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice

from tokspec.diffing import probes, steps
from tokspec.diffing.canonical import Canonical, with_one_replacement_rule
from tokspec.diffing.causes import FRONT, KINDS
from tokspec.diffing.differences import Differences, Item, compare
from tokspec.diffing.natives import Native, alike
from tokspec.diffing.probes import Probe
from tokspec.impl.tokenizer import Tokenizer
from tokspec.jobs import Progress
from tokspec.oracles.engine import ENCODE, Answer, Input, Mode, answer
from tokspec.properties import sweeps
from tokspec.properties.shrinking import Effort, shrink
from tokspec.properties.traits import Traits

MOST_ITEMS = 400
MOST_DEEP_ITEMS = 12
MOST_DEEP_PROBES = 40_000
MOST_OFFERS = 2_000
MOST_OFFERED_TEXTS = 20
MOST_TRIES_ON_NATIVES = 6
_LEFT_OUT_SWEEPS = ("hypothesis", "long pieces", "documents", "repeats")
_SHRINKING = Effort(size=200_000, successes=100, width=1)


def no_progress(label: str, done: float, total: float) -> None:
    """Show nothing."""


@dataclass(frozen=True)
class Witness:
    mode: Mode
    input: Input
    item: Item | None
    """The entry that the input was built from; None if a sweep found it."""
    answers: tuple[Answer, Answer]
    native: tuple[Answer | None, Answer | None]

    @property
    def confirmed(self) -> bool:
        """Whether each library that ran said what the reference did."""
        pairs = zip(self.native, self.answers, strict=True)
        return all(found is None or alike(found, expected) for found, expected in pairs)

    @property
    def refuted(self) -> bool:
        one, other = self.native
        return one is not None and other is not None and alike(one, other)


@dataclass
class Hunt:
    """The search for a witness to one kind of difference between `base` and `target`."""

    cause: str
    items: list[Item]
    base: Canonical
    target: Canonical
    fixable: bool
    witness: Witness | None = None
    tries: int = 0
    alone: bool = True
    """Whether no other hunt could claim what a sweep finds in the same parts."""

    @cached_property
    def hybrid(self) -> Traits:
        """`base` with the target's version of this one part, which pins a difference on it."""
        parts = {name: getattr(self.target.definition, name) for name in KINDS[self.cause].parts}
        return Traits(replace(self.base.definition, **parts))

    @cached_property
    def _hybrid_decoder(self) -> Tokenizer:
        return with_one_replacement_rule(self.hybrid.definition)

    def _hybrid_answer(self, mode: Mode, input: Input) -> Answer:
        tokenizer = self.hybrid.reference if mode.op == "encode" else self._hybrid_decoder
        return answer(tokenizer, mode, input)

    @property
    def open(self) -> bool:
        done = self.witness is not None and self.witness.confirmed
        return not done and self.tries < MOST_TRIES_ON_NATIVES

    def is_to_blame(self, mode: Mode, input: Input) -> bool:
        if alike(self.base.compared(mode, input), self._hybrid_answer(mode, input)):
            return False
        return self.cause not in steps.JOBS or (
            isinstance(input, str) and self._job(input) == self.cause
        )

    def _job(self, text: str) -> str:
        differs = partial(steps.differ_in, one=self.base.front, other=self.target.front)
        one, other = (
            b"".join(map(t.unspell, t.pieces(text))) for t in (self.base.traits, self.hybrid)
        )
        if one == other or not (differs("normalizer") or differs("spaces")):
            return "split"
        spaces_only = one.replace(b" ", b"") == other.replace(b" ", b"")
        if not differs("normalizer") or (spaces_only and differs("spaces")):
            return "spaces"
        return "normalizer"


def _hunts(found: Differences, base: Canonical, target: Canonical, *, fixable: bool) -> list[Hunt]:
    def is_alone(cause: str) -> bool:
        parts = KINDS[cause].parts
        others = (KINDS[other].parts for other in found if other != cause)
        return parts == FRONT or all(map(set(parts).isdisjoint, others))

    return [
        Hunt(cause, items, base, target, fixable, alone=is_alone(cause))
        for cause, items in found.items()
    ]


@dataclass
class Search:
    """Faults lie between `ideal` and `target`, and limits between `source` and `ideal`.

    A witness of either is an input on which `source` and `target` differ.
    """

    source: Canonical
    ideal: Canonical
    target: Canonical
    differences: Differences
    natives: tuple[Native, Native]
    progress: Progress
    cases: set[int] = field(default_factory=set)
    offered: list[str] = field(default_factory=list)

    def offer(self, text: str) -> None:
        """Have `run` account for a text that is known to differ."""
        if len(self.offered) < MOST_OFFERED_TEXTS:
            self.offered.append(text)

    @cached_property
    def inherent(self) -> Differences:
        return {} if self.ideal is self.source else compare(self.source, self.ideal)

    @cached_property
    def hunts(self) -> list[Hunt]:
        fixable = (
            self.differences if self.ideal is self.source else compare(self.ideal, self.target)
        )
        limits: Differences = {}
        for cause, items in self.differences.items():
            keys = {item.key for item in self.inherent.get(cause, ())}
            if shared := [item for item in items if item.key in keys]:
                limits[cause] = shared
        hunts = _hunts(fixable, self.ideal, self.target, fixable=True)
        hunts += _hunts(limits, self.source, self.ideal, fixable=False)
        return sorted(hunts, key=lambda hunt: list(KINDS).index(hunt.cause))

    def run(self) -> list[Hunt]:
        for done, hunt in enumerate(self.hunts):
            self.progress(f"looking for a witness: {hunt.cause}", done, len(self.hunts) + 1)
            self._construct(hunt)
        self.progress("sweeping", len(self.hunts), len(self.hunts) + 1)
        return self.hunts + self._sweep()

    def _construct(self, hunt: Hunt) -> None:
        sides = (hunt.base, hunt.target)
        deep_items = hunt.items[:MOST_DEEP_ITEMS]
        for maker, items, most in (
            (probes.direct, hunt.items[:MOST_ITEMS], MOST_DEEP_PROBES),
            (probes.deep, deep_items, MOST_DEEP_PROBES // len(deep_items)),
        ):
            for item in items:
                for mode, input in islice(maker(hunt.cause, item, sides), most):
                    self.cases.add(hash(input))
                    if self.shows(hunt, mode, input):
                        self._accept(hunt, mode, input, item)
                    if not hunt.open:
                        return

    def shows(self, hunt: Hunt, mode: Mode, input: Input) -> bool:
        right, wrong = self.source.compared(mode, input), self.target.compared(mode, input)
        if alike(right, wrong) or (KINDS[hunt.cause].parts and not hunt.is_to_blame(mode, input)):
            return False
        best = self.ideal.compared(mode, input)
        if not hunt.fixable:
            return not alike(best, right)
        # Where a limit is in play too, only an input that a repair would put right proves a fault.
        untouched = hunt.cause not in self.inherent and hunt.cause in self.differences
        return alike(best, right) or (untouched and not alike(best, wrong))

    def _accept(self, hunt: Hunt, mode: Mode, input: Input, item: Item | None) -> None:
        if item is None or (KINDS[hunt.cause].parts == FRONT and len(input) > 2):
            input = shrink(
                input, lambda inputs: [self.shows(hunt, mode, one) for one in inputs], _SHRINKING
            )
        if hunt.witness and (hunt.witness.mode, hunt.witness.input) == (mode, input):
            hunt.tries += 1
            return
        if isinstance(input, str) and mode != ENCODE and not mode.add_special:
            mode = ENCODE if self.shows(hunt, ENCODE, input) else mode
        right, wrong = self.source.answer(mode, input), self.target.answer(mode, input)
        native = self.natives[0].ask(mode, input, right), self.natives[1].ask(mode, input, wrong)
        witness = Witness(mode, input, item, (right, wrong), native)
        hunt.tries += 1
        if not hunt.witness or witness.confirmed or (hunt.witness.refuted and not witness.refuted):
            hunt.witness = witness

    def _sweep(self) -> list[Hunt]:
        """Offer what the sweeps find to the hunts; return a new one for what none accounts for."""
        strays: dict[bool, Probe] = {}
        for count, (mode, input) in enumerate(self._mismatches()):
            if count < MOST_OFFERS:
                for hunt in self.hunts:
                    if hunt.open and hunt.alone and self.shows(hunt, mode, input):
                        self._accept(hunt, mode, input, None)
            fixable = alike(self.ideal.compared(mode, input), self.source.compared(mode, input))
            strays.setdefault(fixable, (mode, input))
        found = []
        for fixable, (mode, input) in strays.items():
            if not any(hunt.witness and (hunt.fixable or not fixable) for hunt in self.hunts):
                found += self._claim(fixable, mode, input)
        return found

    def _claim(self, fixable: bool, mode: Mode, input: Input) -> list[Hunt]:
        stray = Hunt("unexplained", [], self.source, self.target, fixable)
        claimant = next((h for h in self.hunts if self.shows(h, mode, input)), stray)
        self._accept(claimant, mode, input, None)
        return [stray] if claimant is stray else []

    def _mismatches(self) -> Iterator[Probe]:
        yield from ((ENCODE, text) for text in self.offered)
        for mode, input in swept(self.source.traits):
            self.cases.add(hash(input))
            if not alike(self.source.compared(mode, input), self.target.compared(mode, input)):
                yield mode, input


def swept(traits: Traits) -> Iterator[Probe]:
    for unit in sweeps.plan(traits, "quick", 0, without=_LEFT_OUT_SWEEPS):
        for batch in unit.batches(traits):
            for mode in (mode for mode in batch.modes if mode.op != "stream"):
                for input in batch.inputs:
                    if mode.op == "decode" and isinstance(input, str):
                        yield mode, tuple(traits.ids(input))
                    elif isinstance(input, str) == (mode.op == "encode"):
                        yield mode, input
