"""Find, for each difference in form, an input on which the two tokenizers really differ."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice

from tokspec.diffing import canonical_steps, probes, sweeping
from tokspec.diffing.canonical import Canonical, with_one_replacement_rule
from tokspec.diffing.causes import FRONT, KINDS
from tokspec.diffing.differences import Differences, Item, compare
from tokspec.diffing.native_oracles import Native
from tokspec.diffing.probes import Probe
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Answer, answer
from tokspec.oracles.operations import ENCODE, Input, Mode
from tokspec.properties.cases import alike
from tokspec.properties.diagnosis.shrinking import Effort, shrink
from tokspec.properties.model_context import ModelContext
from tokspec.runner.job import Progress

MOST_ITEMS = 400
MOST_DEEP_ITEMS = 12
MOST_DEEP_PROBES = 40_000
MOST_OFFERS = 2_000
MOST_OFFERED_TEXTS = 20
MOST_TRIES_ON_NATIVES = 6
_SHRINKING = Effort(size=200_000, successes=100, width=1)


@dataclass(frozen=True)
class Counterexample:
    """An input on which two tokenizers differ, with both answers and their libraries' answers."""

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
class Candidate:
    """The search for a counterexample to one kind of difference between `base` and `target`."""

    cause: str
    items: list[Item]
    base: Canonical
    target: Canonical
    fixable: bool
    counterexample: Counterexample | None = None
    tries: int = 0
    alone: bool = True
    """Whether no other candidate could claim what a sweep finds in the same parts."""

    @cached_property
    def hybrid(self) -> ModelContext:
        """`base` with the target's version of this one part, which pins a difference on it."""
        parts = {name: getattr(self.target.definition, name) for name in KINDS[self.cause].parts}
        return ModelContext(replace(self.base.definition, **parts))

    @cached_property
    def _hybrid_decoder(self) -> Tokenizer:
        return with_one_replacement_rule(self.hybrid.definition)

    def _hybrid_answer(self, mode: Mode, input: Input) -> Answer:
        tokenizer = self._hybrid_decoder if mode.takes_ids else self.hybrid.reference
        return answer(tokenizer, mode, input)

    @property
    def open(self) -> bool:
        done = self.counterexample is not None and self.counterexample.confirmed
        return not done and self.tries < MOST_TRIES_ON_NATIVES

    def is_to_blame(self, mode: Mode, input: Input) -> bool:
        if alike(self.base.compared(mode, input), self._hybrid_answer(mode, input)):
            return False
        return self.cause not in canonical_steps.JOBS or (
            mode.takes_text and self._job(input) == self.cause
        )

    def _job(self, text: str) -> str:
        differs = partial(canonical_steps.differ_in, one=self.base.front, other=self.target.front)
        one, other = (
            b"".join(map(t.unspell, t.pieces(text))) for t in (self.base.context, self.hybrid)
        )
        if one == other or not (differs("normalizer") or differs("spaces")):
            return "split"
        spaces_only = one.replace(b" ", b"") == other.replace(b" ", b"")
        if not differs("normalizer") or (spaces_only and differs("spaces")):
            return "spaces"
        return "normalizer"


def _candidates(
    found: Differences, base: Canonical, target: Canonical, *, fixable: bool
) -> list[Candidate]:
    def is_alone(cause: str) -> bool:
        parts = KINDS[cause].parts
        others = (KINDS[other].parts for other in found if other != cause)
        return parts == FRONT or all(map(set(parts).isdisjoint, others))

    return [
        Candidate(
            cause=cause,
            items=items,
            base=base,
            target=target,
            fixable=fixable,
            alone=is_alone(cause),
        )
        for cause, items in found.items()
    ]


@dataclass
class CounterexampleSearch:
    """Looks for inputs on which `source` and `target` differ.

    A difference between `best_possible` and `target` is a fault, and one between `source` and
    `best_possible` is a limit of the format.
    """

    source: Canonical
    best_possible: Canonical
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
        return {} if self.best_possible is self.source else compare(self.source, self.best_possible)

    @cached_property
    def candidates(self) -> list[Candidate]:
        fixable = (
            self.differences
            if self.best_possible is self.source
            else compare(self.best_possible, self.target)
        )
        limits: Differences = {}
        for cause, items in self.differences.items():
            keys = {item.key for item in self.inherent.get(cause, ())}
            if shared := [item for item in items if item.key in keys]:
                limits[cause] = shared
        candidates = _candidates(fixable, self.best_possible, self.target, fixable=True)
        candidates += _candidates(limits, self.source, self.best_possible, fixable=False)
        return sorted(candidates, key=lambda candidate: list(KINDS).index(candidate.cause))

    def run(self) -> list[Candidate]:
        for done, candidate in enumerate(self.candidates):
            self.progress(
                f"looking for a counterexample: {candidate.cause}", done, len(self.candidates) + 1
            )
            self._construct(candidate)
        self.progress("sweeping", len(self.candidates), len(self.candidates) + 1)
        return self.candidates + self._sweep()

    def _construct(self, candidate: Candidate) -> None:
        sides = (candidate.base, candidate.target)
        deep_items = candidate.items[:MOST_DEEP_ITEMS]
        for maker, items, most in (
            (probes.direct, candidate.items[:MOST_ITEMS], MOST_DEEP_PROBES),
            (probes.deep, deep_items, MOST_DEEP_PROBES // len(deep_items)),
        ):
            for item in items:
                for mode, input in islice(maker(candidate.cause, item, sides), most):
                    self.cases.add(hash(input))
                    if self.shows(candidate, mode, input):
                        self._accept(candidate, mode, input, item)
                    if not candidate.open:
                        return

    def shows(self, candidate: Candidate, mode: Mode, input: Input) -> bool:
        right, wrong = self.source.compared(mode, input), self.target.compared(mode, input)
        if alike(right, wrong) or (
            KINDS[candidate.cause].parts and not candidate.is_to_blame(mode, input)
        ):
            return False
        best = self.best_possible.compared(mode, input)
        if not candidate.fixable:
            return not alike(best, right)
        # Where a limit is in play too, only an input that a repair would put right proves a fault.
        untouched = candidate.cause not in self.inherent and candidate.cause in self.differences
        return alike(best, right) or (untouched and not alike(best, wrong))

    def _accept(self, candidate: Candidate, mode: Mode, input: Input, item: Item | None) -> None:
        if item is None or (KINDS[candidate.cause].parts == FRONT and len(input) > 2):
            input = shrink(
                input,
                lambda inputs: [self.shows(candidate, mode, one) for one in inputs],
                _SHRINKING,
            )
        if candidate.counterexample and (
            candidate.counterexample.mode,
            candidate.counterexample.input,
        ) == (mode, input):
            candidate.tries += 1
            return
        if mode.takes_text and mode != ENCODE and not mode.options["add_special"]:
            mode = ENCODE if self.shows(candidate, ENCODE, input) else mode
        right, wrong = self.source.answer(mode, input), self.target.answer(mode, input)
        native = self.natives[0].ask(mode, input, right), self.natives[1].ask(mode, input, wrong)
        counterexample = Counterexample(
            mode=mode, input=input, item=item, answers=(right, wrong), native=native
        )
        candidate.tries += 1
        if (
            not candidate.counterexample
            or counterexample.confirmed
            or (candidate.counterexample.refuted and not counterexample.refuted)
        ):
            candidate.counterexample = counterexample

    def _sweep(self) -> list[Candidate]:
        """Offer the sweeps' mismatches to the candidates; return a new one for the rest."""
        unattributed_inputs: dict[bool, Probe] = {}
        for count, (mode, input) in enumerate(self._mismatches()):
            if count < MOST_OFFERS:
                for candidate in self.candidates:
                    if candidate.open and candidate.alone and self.shows(candidate, mode, input):
                        self._accept(candidate, mode, input, None)
            fixable = alike(
                self.best_possible.compared(mode, input), self.source.compared(mode, input)
            )
            unattributed_inputs.setdefault(fixable, (mode, input))
        found = []
        for fixable, (mode, input) in unattributed_inputs.items():
            if not any(
                candidate.counterexample and (candidate.fixable or not fixable)
                for candidate in self.candidates
            ):
                found += self._claim(fixable, mode, input)
        return found

    def _claim(self, fixable: bool, mode: Mode, input: Input) -> list[Candidate]:
        unattributed = Candidate(
            cause="unexplained", items=[], base=self.source, target=self.target, fixable=fixable
        )
        claimant = next((h for h in self.candidates if self.shows(h, mode, input)), unattributed)
        self._accept(claimant, mode, input, None)
        return [unattributed] if claimant is unattributed else []

    def _mismatches(self) -> Iterator[Probe]:
        yield from ((ENCODE, text) for text in self.offered)
        source, target = self.source, self.target
        if self.differences:
            inputs = sweeping.swept(source.context)
        else:
            source, target = source.short_lived(), target.short_lived()
            inputs = sweeping.after_a_proof(source, target)
        for mode, input in inputs:
            self.cases.add(hash(input))
            if not alike(source.compared(mode, input), target.compared(mode, input)):
                yield mode, input
