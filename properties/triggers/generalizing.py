"""Widen a smallest failing input to a condition, and test that on fresh inputs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, groupby, islice, pairwise
from random import Random

from tokspec.oracles.operations import Input
from tokspec.properties.cases import Case
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.triggers.conditions import Choice, Condition, Feature, Part, Pattern
from tokspec.properties.triggers.edges import edge_of
from tokspec.properties.triggers.features import LONG_FOR_FEATURES
from tokspec.properties.triggers.symbols import Alphabet, Symbol
from tokspec.properties.triggers.trials import Trials

LEAST_SHARE = 0.95
"""Of the fresh inputs that meet a condition, so many must fail."""
_MOST_PARTS = 24
_MOST_WIDELY_TRIED = 5
_SHORTEST_RUN = 4
_MOST_HALVINGS = 12
_LONG = 200
_LONGEST_REPEATED = 30
_LEAST_FITTING = 0.8
"""Less than all, since the text around a pattern may show the same fault earlier."""
_FIRST_ASKED = 25
_FRESH, _FEW_FRESH = 100, 6


@dataclass(frozen=True)
class Tested:
    """A condition that has held, with the fresh inputs that failed as it says."""

    condition: Condition
    matched: dict[Input, str]
    """For each of those inputs, the text that the condition matched."""
    is_about_an_edge: bool = False
    """Whether inputs were left out on which that edge would change no id."""
    edge_effect: str = ""


class Generalizer:
    """The experiments on one smallest case."""

    def __init__(self, alphabet: Alphabet, trials: Trials, case: Case) -> None:
        self._alphabet, self._trials, self._random = alphabet, trials, Random(0)
        self._symbols = alphabet.split(case.input)
        self._is_few = trials.is_frugal or case.size > _LONG
        self._tried: list[Symbol] = [*self._symbols]
        self._drawn: dict[Choice, list[Symbol]] = {}
        self._runs: list[tuple[Symbol, int]] = []
        for symbol, same in groupby(self._symbols):
            count = len([*same])
            self._runs += [(symbol, count)] if count >= _SHORTEST_RUN else [(symbol, 1)] * count
        is_plain = len(self._runs) == len(case.input) <= _MOST_PARTS
        self._edge = edge_of(alphabet.context, case) if is_plain else None
        self._starts: dict[Input, int] = {}
        """Where the pattern begins in each fresh input."""

    def of_feature(self, feature: Feature, example: Input) -> Tested | None:
        """Test a feature both ways, as nothing was learned that makes it likely."""
        fresh = distinct([*self._any_inputs(len(example)), *self._variations()])
        having, lacking = (
            [i for i in fresh if feature.matches(i) == side] for side in (True, False)
        )
        most = _FEW_FRESH if self._is_few else _FRESH
        if True in self._trials.fail(spread(lacking, 4 * most)):
            return None
        return self._tested(feature, dict.fromkeys(spread(having, most), ""))

    def _variations(self) -> Iterator[Input]:
        """Yield the example with other symbols in it, for a feature that few inputs have."""
        alphabet, random, symbols = self._alphabet, self._random, self._symbols
        others = alphabet.to_try(alphabet.ordinary[0])
        for _ in range(_FEW_FRESH if self._is_few else 2 * _FRESH):
            at, other = random.randrange(len(symbols) + 1), random.choice(others)
            yield alphabet.join([*symbols[:at], other, *symbols[at + random.randrange(2) :]])
        yield from (alphabet.join(symbols * times) for times in (2, 3))

    def _any_inputs(self, length: int) -> Iterator[Input]:
        alphabet, random = self._alphabet, self._random
        for _ in range(40 if length > _LONG else 400):
            symbols = alphabet.scrap(random)[: random.randint(1, 12)]
            symbols += random.choices(alphabet.many, k=not symbols or random.random() < 0.3)
            if length > LONG_FOR_FEATURES:
                wanted = int(length * random.choice((0.3, 0.6, 0.9, 1.1, 2, 5)))
                some = [one for _ in range(20) for one in alphabet.scrap(random)] or symbols
                symbols = (some * (wanted // len(some) + 1))[:wanted]
            yield alphabet.join(symbols)

    def of_pattern(self) -> Tested | None:
        """Return the widest pattern that holds."""
        if len(self._runs) > _MOST_PARTS:
            return None
        exact = tuple(Part(Choice(also=(symbol,)), count) for symbol, count in self._runs)
        if not exact:
            return Tested(Pattern(self._alphabet, (), Choice(), Choice()), {})
        wide = tuple(map(self._part, range(len(exact))))
        before, after = self._neighbour(is_before=True), self._neighbour(is_before=False)
        # Places that each allow a class may not allow it together, so narrow them one by one.
        one_wide = ((*exact[:at], wide[at], *exact[at + 1 :]) for at in range(len(exact)))
        one_exact = ((*wide[:at], exact[at], *wide[at + 1 :]) for at in range(len(exact)))
        choices = distinct(
            [
                wide,
                *islice(one_exact, _MOST_WIDELY_TRIED),
                *islice(one_wide, _MOST_WIDELY_TRIED),
                exact,
            ]
        )
        ends = [(before, after), (Choice(), after), (before, Choice()), (Choice(), Choice())]
        for around in distinct(ends):
            for parts in choices:
                pattern = Pattern(self._alphabet, parts, *around)
                if tested := self._tested(pattern, dict(self._instances(pattern))):
                    return tested
        return None

    def _part(self, at: int) -> Part:
        like, count = self._runs[at]

        def with_symbol(symbol: Symbol) -> list[Symbol]:
            runs = [*self._runs[:at], (symbol, count), *self._runs[at + 1 :]]
            return [one for one, times in runs for _ in range(times)]

        if len(self._runs) > _MOST_WIDELY_TRIED:  # most places of so long a case are literal
            some = self._few_to_try(like)
            if not any(self._outcomes({one: (with_symbol(one), 0) for one in some}).values()):
                return Part(Choice(also=(like,)), count)
        fails = self._outcomes({one: (with_symbol(one), 0) for one in self._to_try(like)})
        fails = {like: True} | fails
        classes = self._alphabet.classes(like)
        if len(self._symbols) > 1 and not self._is_few:
            # One that fails by itself tells nothing about this place.
            named = [one for one in Choice.fitting(fails, classes).also if fails[one]]
            alone = self._trials.fail([self._alphabet.join([one]) for one in named])
            for one in {*compress(named, alone)} - {like}:
                del fails[one]
        if Choice.fitting(fails, classes).also[1:] and not self._is_few:
            for _ in range(_MOST_HALVINGS):
                fails |= self._outcomes(
                    {one: (with_symbol(one), 0) for one in self._edges(like, fails)}
                )
        classes += self._alphabet.range_around(like, fails)
        return Part(Choice.fitting(fails, classes), count)

    def _edges(self, like: Symbol, fails: dict[Symbol, bool]) -> Iterator[Symbol]:
        """Yield the symbols that halve the doubt about where failing ones end on each side."""
        for side in (sorted(fails), sorted(fails, reverse=True)):
            onward = pairwise(side[side.index(like) :])
            edge = next((pair for pair in onward if not fails[pair[1]]), None)
            if edge and (middle := self._alphabet.between(*edge)) is not None:
                yield middle

    def _neighbour(self, *, is_before: bool) -> Choice | None:
        like = self._alphabet.ordinary[0]
        inputs = {
            one: ([one, *self._symbols], 1) if is_before else ([*self._symbols, one], 0)
            for one in self._to_try(like)[: 3 if self._trials.is_costly else None]
        }
        fails = self._outcomes(inputs)
        if sum(fails.values()) >= 0.98 * len(fails):
            return None
        return Choice.fitting(fails, self._alphabet.classes(like))

    def _to_try(self, like: Symbol) -> list[Symbol]:
        return self._few_to_try(like) if self._is_few else self._alphabet.to_try(like)

    def _few_to_try(self, like: Symbol) -> list[Symbol]:
        some = distinct([*spread(self._alphabet.ordinary, 8), *self._alphabet.akin(like, 4)])
        return [one for one in some if one != like]

    def _outcomes(self, inputs: dict[Symbol, tuple[list[Symbol], int]]) -> dict[Symbol, bool]:
        """Return whether each fails. One on which the effect could not show tells nothing."""
        self._tried += inputs
        joined = {key: self._alphabet.join(symbols) for key, (symbols, _) in inputs.items()}
        outcomes = zip(inputs, self._trials.fail([*joined.values()]), strict=True)
        return {
            key: fails
            for key, fails in outcomes
            if fails or (fails is False and self._can_show(joined[key], inputs[key][1]))
        }

    def _can_show(self, input: Input, start: int) -> bool:
        return self._edge is None or self._edge.can_show(input, start)

    def _instances(self, pattern: Pattern) -> Iterator[tuple[Input, str]]:
        """Yield fresh inputs that have the pattern among ordinary symbols, with its text."""
        alphabet, random = self._alphabet, self._random
        members = [self._members(part.choice) for part in pattern.parts]
        sides = [
            None if one is None else self._members(one) for one in (pattern.before, pattern.after)
        ]
        wanted, made = _FEW_FRESH if self._is_few else _FRESH, set()
        for _ in range(30 * wanted if self._edge else 2 * wanted):
            parts = zip(members, pattern.parts, strict=True)
            core = [one for some, part in parts for one in random.choices(some, k=part.count)]
            (far_before, near_before), (far_after, near_after) = map(self._side, sides)
            before, after = far_before + near_before, near_after + far_after
            input = alphabet.join([*before, *core, *after])
            start = len(alphabet.join(before))
            if input not in made and self._can_show(input, start) and pattern.matches(input):
                made.add(input)
                self._starts[input] = start
                yield input, alphabet.text_of(core)
            if len(made) == wanted:
                return

    def _members(self, choice: Choice) -> list[Symbol]:
        """Return some of them, of which about half are common ones if it has any."""
        if choice not in self._drawn:
            self._drawn[choice] = self._some_members(choice)
        return self._drawn[choice]

    def _some_members(self, choice: Choice) -> list[Symbol]:
        is_wide = choice.classes or choice.is_negated
        every = distinct([*self._alphabet.many, *self._tried]) if is_wide else []
        rare = [one for one in every if one in choice]
        common = [one for one in self._alphabet.many[:128] if one in choice]
        common += [one for one in choice.also if one in choice]
        return [*self._random.sample(rare, min(len(rare), 300)), *common * 3]

    def _side(self, members: Sequence[Symbol] | None) -> tuple[list[Symbol], list[Symbol]]:
        """Return what stands on one side of the pattern: further off, and directly beside it."""
        if members == [] or self._random.random() < 0.15:
            return [], []
        return self._alphabet.scrap(self._random), [self._random.choice(members)] if members else []

    def _tested(self, condition: Condition, inputs: dict[Input, str]) -> Tested | None:
        first = self._trials.fail([*inputs][:_FIRST_ASKED])
        if first.count(False) > (1 - LEAST_SHARE) * len(inputs):
            return None
        outcomes = dict(zip(inputs, self._trials.fail([*inputs]), strict=True))
        failing = {input: inputs[input] for input in inputs if outcomes[input]}
        answered = len(inputs) - [*outcomes.values()].count(None)
        is_enough = len(failing) >= max(2, min(len(inputs) // 2, 10))
        if is_enough and len(failing) >= LEAST_SHARE * answered:
            if self._edge and isinstance(condition, Pattern):
                return Tested(condition, failing, True, self._about_the_edge(condition, failing))
            return Tested(condition, failing)
        return None

    def _about_the_edge(self, pattern: Pattern, failing: Collection[Input]) -> str:
        """Return where the engine splits or does not, if the fresh inputs bear that out."""
        edge = self._edge
        assert edge
        fitting = sum(edge.fits(self._trials.cases[one], self._starts[one]) for one in failing)
        if fitting < _LEAST_FITTING * len(failing):
            return ""
        last = pattern.parts[edge.at - 1].choice.describe(self._alphabet)
        is_clear = [part.choice for part in pattern.parts].count(
            pattern.parts[edge.at - 1].choice
        ) == 1
        place = (
            last if is_clear and len(last) < _LONGEST_REPEATED else f"character {edge.at} of these"
        )
        return f"{'ends a piece' if edge.is_extra else 'does not end the piece'} after {place}"
