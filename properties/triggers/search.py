"""Find the conditions that account for a group of wrong answers, and put them in a sentence."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

from tokspec.oracles.engine import Engine
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.cases import Case
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.failure_group import Trigger
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.diagnosis.shrinking import Effort, shrink_input
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers import effects
from tokspec.properties.triggers.behaviours import Observed, by_behaviour
from tokspec.properties.triggers.conditions import listed
from tokspec.properties.triggers.features import features
from tokspec.properties.triggers.generalizing import LEAST_SHARE, Generalizer, Tested
from tokspec.properties.triggers.id_symbols import alphabet_of
from tokspec.properties.triggers.trials import Trials

_MOST_CONDITIONS = 6
_MOST_SAID = 3
_LONGEST_ASIDE = 200
_MOST_ATTEMPTS = 9
_EXAMPLES = 3
_LONGEST_COUNTED = 5000


@dataclass(frozen=True)
class Behaviour:
    """One way in which an engine is wrong."""

    trigger: Trigger
    case: Case
    """Its smallest."""
    failures: tuple[Case, ...]
    """The fresh inputs on which the trigger was tested, with their answers."""


class Search:
    """The experiments on the wrong answers of one symptom."""

    def __init__(
        self, context: ModelContext, engine: Engine, causes: KnownCauses, limits: Limits, case: Case
    ) -> None:
        """`case` has been shrunk."""
        self._context, self._causes, self._case = context, causes, case
        self._trials = Trials(engine, limits, case, causes)
        self._alphabet = alphabet_of(context, case.mode)
        self._known, self._kinds = {case.input: case}, dict[Input, str]()
        self._options = _options(case.mode, engine.info.fixed(Mode(case.mode.op)))

    def behaviours(self, others: Sequence[Case], shrunk: Sequence[Case] = ()) -> list[Behaviour]:
        """Return the case's own behaviour, then any other that `others` or `shrunk` show.

        Several are told apart only if together they account for what is known to fail.
        """
        case = self._case
        if case.failure == "timeout":
            return []
        alike = {one.input: one for one in others if one.mode == case.mode}
        known = [input for input in alike if len(input) <= max(_LONGEST_COUNTED, 4 * case.size)]
        self._known |= alike
        required = [one.input for one in shrunk if one.mode == case.mode]
        if not (found := _without_subsumed([*self._observed(required, known)])):
            return []
        matches = _any_of(found)
        is_whole = sum(map(matches, known)) >= LEAST_SHARE * len(known)
        if is_whole and all(map(matches, [case.input, *required])):
            return [*map(self._behaviour, by_behaviour(found))]
        known = distinct([*known, *required])
        found = _most_telling(found, known)
        share = f"{sum(map(_any_of(found), known))} of the {len(known)}"
        return [self._behaviour(found, f"That accounts for {share} failing inputs that were kept.")]

    def _observed(self, required: list[Input], known: list[Input]) -> Iterator[Observed]:
        """Yield a condition for the case, then for failing inputs that none so far accounts for."""
        trials, case, found = self._trials, self._case, list[Tested]()
        left, allowed = sorted(known, key=len), (1 - LEAST_SHARE) * len(known)
        required, tried = [*required], Counter([self._kind(case.input)])

        def fails_anew(inputs: list[Input]) -> list[bool]:
            new = [i for i in inputs if not any(one.condition.matches(i) for one in found)]
            failing = {*compress(new, trials.fail(new))}
            return [input in failing for input in inputs]

        for attempt in range(1 if trials.is_frugal else _MOST_ATTEMPTS):
            if attempt:
                if (len(left) <= allowed and not required) or len(found) == _MOST_CONDITIONS:
                    return
                if not trials.fail(
                    [input := required.pop(0) if required else self._next(left, tried)]
                )[0]:
                    continue
                case = trials.cases[shrink_input(case.mode, input, fails_anew, Effort(20_000))]
            if tested := self._best(case, left):
                found.append(tested)
                left, required = (
                    [input for input in some if not tested.condition.matches(input)]
                    for some in (left, required)
                )
                yield Observed(
                    tested, case, self._alphabet.split(case.input), self._effect(tested, case)
                )

    def _next(self, left: list[Input], tried: Counter[str]) -> Input:
        """Take out the shortest input of the kind of effect that has been looked at least."""
        input = min(left, key=lambda one: tried[self._kind(one)])
        tried[self._kind(input)] += 1
        left.remove(input)
        return input

    def _kind(self, input: Input) -> str:
        if input not in self._kinds:
            effect = effects.effect_of(self._context, self._causes.predictor, self._known[input])
            self._kinds[input] = effect.kind
        return self._kinds[input]

    def _best(self, case: Case, known: list[Input]) -> Tested | None:
        """Prefer a feature that accounts for all that is known, as it is the shorter to say."""
        generalizer, sample = Generalizer(self._alphabet, self._trials, case), spread(known, 100)
        for feature in features(self._alphabet, case.input):
            if sum(map(feature.matches, sample)) >= LEAST_SHARE * len(sample):
                if tested := generalizer.of_feature(feature, case.input):
                    return tested
        return generalizer.of_pattern()

    def _effect(self, tested: Tested, case: Case) -> effects.Effect:
        predictor, cases = self._causes.predictor, self._trials.cases
        seen = (tested.matched or {case.input: ""}).items()
        each = [effects.effect_of(self._context, predictor, cases[i], text) for i, text in seen]
        found = effects.in_common(each, LEAST_SHARE)
        return found._replace(exact=tested.edge_effect or found.exact)

    def _behaviour(self, found: Sequence[Observed], remark: str = "") -> Behaviour:
        matches, first, mode = _any_of(found), found[0].case, self._case.mode
        opening = f"With {self._options}, it fails" if self._options else "Fails"
        sentences = [
            f"{'It also fails' if at else opening} {one.describe()}" for at, one in enumerate(found)
        ]
        fresh = (i for one in found for i in sorted(one.tested.matched, key=len)[:_EXAMPLES])
        examples = distinct([*filter(matches, (one.case.input for one in found)), *fresh])
        trigger = Trigger(
            description=" ".join([*sentences, remark]).strip(),
            examples=tuple((mode, input) for input in examples),
            near_misses=tuple((mode, input) for input in self._near_misses(first.input, matches)),
            matches=matches,
        )
        failures = (self._trials.cases[i] for one in found for i in one.tested.matched)
        return Behaviour(trigger, first, (first, *failures))

    def _near_misses(self, example: Input, matches: Callable[[Input], bool]) -> list[Input]:
        """Return inputs that pass and meet no condition, the most like the example first."""
        alphabet, symbols = self._alphabet, self._alphabet.split(example)
        places, ordinary = spread(range(len(symbols)), 6), alphabet.ordinary
        changed = [
            [*symbols[:at], one, *symbols[at + 1 :]] for one in ordinary[:4] for at in places
        ]
        shorter = [symbols[:at] + symbols[at + 1 :] for at in places]
        longer = [some for one in ordinary[:2] for some in ([one, *symbols], [*symbols, one])]
        found: list[Input] = []
        self._trials.allow_a_few_more()
        for group in (changed, shorter, longer):
            inputs = [one for one in distinct(map(alphabet.join, group)) if not matches(one)]
            outcomes = zip(inputs, self._trials.fail(inputs), strict=True)
            found += [input for input, fails in outcomes if fails is False][:1]
        return distinct(found)


def _any_of(found: Sequence[Observed]) -> Callable[[Input], bool]:
    return lambda input: any(one.tested.condition.matches(input) for one in found)


def _without_subsumed(found: list[Observed]) -> list[Observed]:
    """Put a later condition in the place of any that says nothing beyond it."""
    kept: list[Observed] = []
    for one in found:
        matches = one.tested.condition.matches
        for at, old in enumerate(kept):
            if all(map(matches, (old.case.input, *old.tested.matched))):
                kept[at] = one
        kept = [old for at, old in enumerate([*kept, one]) if old not in kept[:at]]
    return kept


def _most_telling(found: Sequence[Observed], known: Sequence[Input]) -> list[Observed]:
    """Return the first, and others that account for a tenth of the known or do something new."""
    counts = [sum(map(one.tested.condition.matches, known)) for one in found]
    places = sorted(range(1, len(found)), key=lambda at: -counts[at])
    said = [found[0]]
    for at in places:
        is_new = found[at].effect.kind not in ("", *(one.effect.kind for one in said))
        is_new = is_new and len(found[at].describe()) <= _LONGEST_ASIDE
        if is_new or (counts[at] * 10 >= len(known) and len(said) < _MOST_SAID):
            said.append(found[at])
    return said


def _options(mode: Mode, usual: Mode) -> str:
    changed = (name for name, value in mode.options.items() if value != usual.options[name])
    return listed([f"{name} {'on' if mode.options[name] else 'off'}" for name in changed], "and")
