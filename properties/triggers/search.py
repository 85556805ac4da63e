"""Find the conditions that account for a group of wrong answers, and measure them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import compress, filterfalse, starmap
from operator import or_

from tokspec.oracles.engine import Engine
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.cases import Case, PrepareCall, inputs_for, share_triggers
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.failure_group import Trigger
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.diagnosis.shrinking import Effort, shrink, shrink_input
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers import conjunctions, effects, sentences
from tokspec.properties.triggers.behaviours import Observed, by_behaviour
from tokspec.properties.triggers.chat_features import ChatFeatures
from tokspec.properties.triggers.conditions import Condition, Conjunction
from tokspec.properties.triggers.draws import draws_for
from tokspec.properties.triggers.examples import examples_of, near_misses, one_step_smaller
from tokspec.properties.triggers.features import Features
from tokspec.properties.triggers.generalizing import Generalizer, Tested
from tokspec.properties.triggers.id_symbols import alphabet_of, has_symbols
from tokspec.properties.triggers.normalized_symbols import Normalized
from tokspec.properties.triggers.patterns import SymbolPattern
from tokspec.properties.triggers.request_features import RequestFeatures
from tokspec.properties.triggers.sample import Sample
from tokspec.properties.triggers.trials import LEAST_SHARE, LONG, Trials

_MOST_CONDITIONS = 8
_MOST_ATTEMPTS = 10
_MOST_FRUITLESS = 2
_MOST_CHOICES = 3
"""Features that fail their test are chosen anew, with its inputs added to the sample."""
_LEAST_GAIN = 0.1
"""A condition that accounts for less of what was left is a sign that no pattern will do."""
_ALL, _NEARLY_ALL, _MOST = 0.99, 0.98, 0.7
_LONGEST_COUNTED = 5000
_MOST_MATCHED, _FEW = 100, 6
_LONG_TEXT = "One, two, three. " * 250
_EFFORT = Effort(20_000)
_LEAST_FOR_FEATURES = 0.5
"""Features that account for less of the failing texts are likely to be a coincidence."""
_A_FAIR_PART = 0.2
_CLEAR_LEAD = 1.03
"""By how much features must beat a pattern that takes fewer words."""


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
        self,
        context: ModelContext,
        engine: Engine,
        causes: KnownCauses,
        limits: Limits,
        shrunk: Sequence[Case],
        others: Sequence[Case],
    ) -> None:
        """The first of `shrunk` is the case to explain. `others` have not been shrunk."""
        self._case = case = shrunk[0]
        self._trials = trials = Trials(context, engine, limits, case, causes)
        self._alphabet = alphabet_of(context, case.mode)
        self._usual = engine.info.fixed(Mode(case.mode.op))
        longest = max(_LONGEST_COUNTED, 4 * case.size)
        is_request = isinstance(case.varied, PrepareCall)
        short = (one for one in (*shrunk, *others) if one.size <= longest)
        alike = [one for one in short if share_triggers(one.mode, case.mode)]
        trials.add(alike)
        known = [one.varied for one in alike if one.varied in trials.cases]
        self._required = [one.varied for one in shrunk[1:] if one.varied in known]
        self._draws = draws_for(context, case.mode, distinct([case.varied, *known]))
        drawn = self._draws.some(trials.sample_size)
        extremes = ["", *[_LONG_TEXT] * (not trials.has_few_inputs)]
        drawn += inputs_for(context, case.mode, extremes * bool(drawn and not is_request))
        drawn += self._draws.ordinary(trials.ordinary)
        self._sample = Sample(trials, [case.varied, *spread(known, trials.most_known), *drawn])
        self._features: Features | ChatFeatures | RequestFeatures
        if is_request:
            self._features, self._usual = RequestFeatures(context, self._sample.outcomes), case.mode
        elif case.mode.takes_chat:
            self._features = ChatFeatures(self._alphabet)
        else:
            self._features = Features(self._alphabet, self._sample.outcomes)
        if case.mode.takes_text and case.size < LONG and not trials.has_few_inputs:
            failing = map(trials.cases.__getitem__, self._sample.members(self._sample.failing))
            if (after := Normalized(context)).comes_first(trials, [*failing]):
                self._alphabet = after

    def behaviours(self) -> list[Behaviour]:
        """Return the case's own behaviour, then any other that the wrong answers show.

        Several are told apart only if together they account for fresh failing inputs.
        """
        fresh = Sample(self._trials, self._draws.some(self._trials.sample_size // 2))
        found = self._without_redundant(_without_subsumed([*self._observed()]))
        # Few fresh inputs fail if the fault needs a rare one, and then the known ones tell more.
        judged = fresh if fresh.failing.bit_count() >= 20 else self._sample
        matches = _any_of(found)
        accuracy = judged.accuracy(judged.meeting(matches))
        if accuracy.recall >= LEAST_SHARE and all(
            map(matches, [self._case.varied, *self._required])
        ):
            return [self._behaviour(one, sentences.whole(one)) for one in by_behaviour(found)]
        if accuracy.recall < _MOST and (rough := self._rough(judged, accuracy.recall)):
            return [rough]
        found = sentences.most_telling(found, judged)
        share = judged.accuracy(judged.meeting(_any_of(found)))
        return [self._behaviour(found, sentences.partial(found, share))] if found else []

    def _without_redundant(self, found: list[Observed]) -> list[Observed]:
        """Leave out any condition that adds next to nothing to those of the same bug."""
        sample, needed = self._sample, [self._case.varied, *self._required]
        met = {id(one): sample.meeting(one.tested.condition.matches) for one in found}
        for group in by_behaviour(found):
            for one in sorted(group, key=lambda one: -len(one.describe())):
                rest = [other for other in group if other is not one and other in found]
                others = reduce(or_, (met[id(other)] for other in rest), 0)
                own = (met[id(one)] & ~others & sample.failing).bit_count()
                is_needed = any(map(_any_of([one]), filterfalse(_any_of(rest), needed)))
                if rest and not is_needed and own <= (1 - _ALL) * sample.failing.bit_count():
                    found = [other for other in found if other is not one]
        return found

    def _rough(self, judged: Sample, accounted_for: float) -> Behaviour | None:
        """Return what all failing inputs have in common, where no condition says which fail."""
        condition = conjunctions.necessary(self._sample, self._features.of(self._case))
        if condition is None or self._trials.is_costly:
            return None
        met = judged.meeting(condition.matches)
        accuracy = judged.accuracy(met)
        if accuracy.recall < LEAST_SHARE or accuracy.met < 2:
            return None
        if accounted_for >= _A_FAIR_PART and accuracy.precision < _MOST:
            return None  # the conditions tell a reader more
        found = self._with_effect(self._tested(condition, judged, met), self._case)
        is_exact = judged.is_sufficient(met)
        return self._behaviour([found], sentences.rough(found, accuracy), is_exact=is_exact)

    def _observed(self) -> Iterator[Observed]:
        """Yield a condition for the case, then for failing inputs that none so far accounts for."""
        sample, found, tried = self._sample, list[Condition](), Counter[str]()
        left, skipped, fruitless = sample.failing, {self._case.varied}, 0
        case: Case | None = self._case
        if self._as_symbols(self._case.varied) != self._case.varied:
            case = self._shrunk(self._case.varied, found)
        is_once = self._trials.has_few_inputs or self._trials.is_very_long
        for _ in range(1 if is_once else _MOST_ATTEMPTS):
            before = left.bit_count()
            if case and (tested := self._best(case, left or sample.failing)):
                found.append(tested.condition)
                left &= ~sample.meeting(tested.condition.matches)
                yield self._with_effect(tested, case)
            fruitless += left.bit_count() > (1 - _LEAST_GAIN) * before
            unmet = [i for i in self._required if not any(one.matches(i) for one in found)]
            if left.bit_count() > (1 - _ALL) * sample.failing.bit_count():
                # Short inputs are quick to shrink, but may all be of one rare kind.
                by_size = sorted(sample.members(left), key=len)
                unmet += by_size[len(by_size) * fruitless // 4 :]
            unmet = [one for one in unmet if one not in skipped]
            if not unmet or len(found) == _MOST_CONDITIONS or fruitless > _MOST_FRUITLESS:
                return
            # The shortest input of the kind of effect that has been looked at least.
            kind_of = self._trials.kind_of
            input = min(unmet, key=lambda one: (one not in self._required, tried[kind_of(one)]))
            tried[kind_of(input)] += 1
            skipped.add(input)
            case = None if is_once else self._shrunk(input, found)

    def _as_symbols(self, input: Input) -> Input:
        alphabet = self._alphabet
        return alphabet.join(alphabet.split(input)) if isinstance(input, str) else input

    def _shrunk(self, input: Input, found: Sequence[Condition]) -> Case:
        def fails_anew(inputs: list[Input]) -> list[bool]:
            new = [i for i in inputs if not any(one.matches(i) for one in found)]
            failing = {*compress(new, self._trials.fail(new))}
            return [input in failing for input in inputs]

        mode, join = self._case.mode, self._alphabet.join
        if isinstance(input, PrepareCall):
            own = partial(PrepareCall, input.mode)
            texts = shrink_input(
                mode, input.texts, lambda some: fails_anew([*map(own, some)]), _EFFORT
            )
            return self._trials.cases[own(texts)]
        if fails_anew([plain := self._as_symbols(input)]) == [True]:
            input = plain
        if mode.takes_text and len(symbols := self._alphabet.split(input)) < len(input):
            small = shrink(tuple(symbols), lambda some: fails_anew([*map(join, some)]), _EFFORT)
            if len(input := join(small)) > len(small):  # an added token is needed, and stays whole
                return self._trials.cases[input]
        return self._trials.cases[shrink_input(mode, input, fails_anew, _EFFORT)]

    def _best(self, case: Case, left: int) -> Tested | None:
        """Return a pattern or features, whichever accounts for more of `left`, or is shorter."""
        trials = self._trials
        features_only = not has_symbols(case.mode) or (trials.is_very_long and not trials.is_costly)
        pattern = None if features_only else self._pattern(case)
        if trials.is_slow:
            return pattern
        if trials.is_costly:
            if pattern and self._share(pattern.condition, left) >= _MOST:
                return pattern
            trials.allow_a_few_more(restarts=2 * _FEW)
        near, sample = Sample(trials, one_step_smaller(self._alphabet, case)), self._sample
        every = self._features.of(case)
        for _ in range(1 if trials.has_few_inputs else _MOST_CHOICES):
            features = conjunctions.sufficient(sample, near, every, left)
            if features is None or not self._is_better(features, pattern, case, left):
                break
            # They were chosen to fit the sample, so they are tested on inputs unlike it.
            trials.allow_a_few_more(restarts=0)
            unlike = self._draws.meeting(features.matches, max(trials.sample_size // 5, _FEW))
            test = Sample(trials, [case.varied, *unlike])
            accuracy = test.accuracy(test.every)
            least = _NEARLY_ALL if features.features[1:] else LEAST_SHARE  # several fit by chance
            if accuracy.met > 1 and accuracy.precision >= least:
                return self._tested(features, test, test.every)
            sample = Sample(trials, [*sample.inputs, *unlike])
        return pattern

    def _share(self, condition: Condition, left: int) -> float:
        return (self._sample.meeting(condition.matches) & left).bit_count() / left.bit_count()

    def _is_better(
        self, features: Conjunction, pattern: Tested | None, case: Case, left: int
    ) -> bool:
        share = self._share(features, left)
        if pattern:
            is_shorter = len(features.describe()) < len(pattern.condition.describe())
            own = self._share(pattern.condition, left)
            if share < own * (1 if is_shorter else _CLEAR_LEAD):
                return False
            # Several features may only come close to what a few patterns say exactly.
            is_rough = features.features[1:] or self._is_refuted_nearby(features, case)
            if is_rough and own >= _A_FAIR_PART and not pattern.is_vague:
                return False
        return share >= _LEAST_FOR_FEATURES or not has_symbols(case.mode)

    def _is_refuted_nearby(self, condition: Condition, case: Case) -> bool:
        """Say whether inputs meet it that passed while the case was widened."""
        outcomes = self._trials.outcomes.items()
        near = (one for one, fails in outcomes if fails is False and len(one) <= case.size + 1)
        return sum(map(condition.matches, near)) > 2

    def _pattern(self, case: Case) -> Tested | None:
        """Return one that also holds on the sample, without what makes little difference there."""
        found, sample = Generalizer(self._alphabet, self._trials, case).tested(), self._sample
        if found is None or not isinstance(pattern := found.condition, SymbolPattern):
            return found
        accuracy = sample.accuracy(sample.meeting(pattern.matches))
        passing = (sample.every & ~sample.failing).bit_count()
        if accuracy.wrongly_met > min(max(1, (1 - LEAST_SHARE) * accuracy.met), passing / 2):
            return None

        def does_as_well(other: SymbolPattern) -> bool:
            its = sample.accuracy(sample.meeting(other.matches))
            more_wrong = its.wrongly_met - accuracy.wrongly_met
            return its.met >= _ALL * accuracy.met and more_wrong <= (1 - _ALL) * passing

        while simpler := next(filter(does_as_well, pattern.simpler()), None):
            pattern = simpler
        matched = {input: text for input, text in found.matched.items() if pattern.matches(input)}
        return replace(found, condition=pattern, matched=matched)

    def _tested(self, condition: Condition, sample: Sample, met: int) -> Tested:
        failing = spread(sample.members(met & sample.failing), _MOST_MATCHED)
        return Tested(condition, dict.fromkeys(failing, ""))

    def _with_effect(self, tested: Tested, case: Case) -> Observed:
        seen = (tested.matched or {case.varied: ""}).items()
        effect = effects.in_common([*starmap(self._trials.effect_on, seen)], LEAST_SHARE)
        effect = effect._replace(exact=tested.effect or effect.exact)
        symbols = self._alphabet.split(case.input) if has_symbols(case.mode) else []
        return Observed(tested, case, symbols, effect, self._trials.effect_on(case.varied))

    def _behaviour(
        self, found: Sequence[Observed], said: str, *, is_exact: bool = True
    ) -> Behaviour:
        matches, first, trials = _any_of(found), found[0].case, self._trials
        passing = self._sample.members(self._sample.every & ~self._sample.failing)
        trigger = Trigger(
            description=sentences.with_options(said, self._case.mode, self._usual),
            examples=examples_of(trials, found),
            near_misses=near_misses(self._alphabet, trials, first, matches, passing),
            matches=matches,
            is_exact=is_exact,
        )
        failures = (trials.cases[i] for one in found for i in one.tested.matched)
        return Behaviour(trigger, first, (first, *failures))


def _any_of(found: Sequence[Observed]) -> Callable[[Input], bool]:
    return lambda input: any(one.tested.condition.matches(input) for one in found)


def _without_subsumed(found: list[Observed]) -> list[Observed]:
    """Put a later condition in the place of any that says nothing beyond it."""
    kept: list[Observed] = []
    for one in found:
        matches = one.tested.condition.matches
        for at, old in enumerate(kept):
            if all(map(matches, (old.case.varied, *old.tested.matched))):
                kept[at] = one
        kept = [old for at, old in enumerate([*kept, one]) if old not in kept[:at]]
    return kept
