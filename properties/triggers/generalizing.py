"""Widen a smallest failing input to a pattern, and test that on fresh inputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby, islice, pairwise

from tokspec.impl.models.words import WordPiece
from tokspec.oracles.operations import Input
from tokspec.properties.cases import Case
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.triggers.character_classes import SymbolClass
from tokspec.properties.triggers.choices import ANYTHING, NOTHING, Choice, fitting, narrowest
from tokspec.properties.triggers.conditions import Condition
from tokspec.properties.triggers.edges import edge_of
from tokspec.properties.triggers.instances import Instance, Instances
from tokspec.properties.triggers.patterns import END, FREE, PatternItem, Side, SymbolPattern
from tokspec.properties.triggers.symbols import Alphabet, Symbol
from tokspec.properties.triggers.trials import LEAST_SHARE, LONG, Trials

_MOST_PARTS = 24
_MOST_WIDELY_TRIED = 5
_SHORTEST_RUN = 4
_MOST_HALVINGS = 12
_LONGEST_REPEATED = 36
_LEAST_FITTING = 0.8
"""Less than all, since the text around a pattern may show the same fault earlier."""
_FIRST_ASKED = 25
_FRESH, _FEW_FRESH = 100, 6
Variant = Callable[[Symbol], list[Symbol]]
"""Gives the smallest input with a symbol put somewhere in it."""


@dataclass(frozen=True)
class Tested:
    """A condition that has held, with the fresh inputs that failed as it says."""

    condition: Condition
    matched: dict[Input, str]
    """For each of those inputs, the text that the condition matched."""
    effect: str = ""
    """What the engine does, if the experiments have shown it."""

    @property
    def is_vague(self) -> bool:
        return isinstance(self.condition, SymbolPattern) and self.condition.is_vague


class Generalizer:
    """The experiments on one smallest case."""

    def __init__(self, alphabet: Alphabet, trials: Trials, case: Case) -> None:
        self._alphabet, self._trials = alphabet, trials
        self._symbols = alphabet.split(case.input)
        self._is_few = trials.has_few_inputs or case.size > LONG
        self._tried: list[Symbol] = [*self._symbols]
        self._runs: list[tuple[Symbol, int]] = []
        for symbol, same in groupby(self._symbols):
            count = len([*same])
            self._runs += [(symbol, count)] if count >= _SHORTEST_RUN else [(symbol, 1)] * count
        is_plain = len(self._runs) == len(case.input) <= _MOST_PARTS
        self._edge = edge_of(alphabet.context, case) if is_plain else None
        context = alphabet.context
        # WordPiece gives one unk token for a whole word, whatever else is wrong with it.
        self._is_hidden_by_unk = (
            case.mode.takes_text
            and not case.failure
            and context.definition.model.kind == WordPiece.kind
            and isinstance(case.actual, list)
            and context.definition.unk_id not in context.ids(case.input)
        )
        self._was_hidden = False
        self._guesses: dict[int, PatternItem] = {}
        """For a place where hardly any symbol could show the fault: a class that none refuted."""

    def tested(self) -> Tested | None:
        """Return the widest pattern that holds."""
        if len(self._runs) > _MOST_PARTS:
            return None
        if not self._runs:
            return Tested(SymbolPattern(self._alphabet, (), END, END), {})
        patterns = distinct(self._patterns())
        instances, wanted = Instances(self._alphabet, self._tried), _FRESH
        if self._is_few:
            wanted = 1 if self._trials.is_slow else _FEW_FRESH
        found = (self._test(one, instances.of(one, wanted)) for one in patterns)
        return next(filter(None, found), None)

    def _patterns(self) -> Iterator[SymbolPattern]:
        """Yield the widest, then ever narrower ones: places that each allow a class may not
        allow it together."""
        exact = tuple(PatternItem(Choice(also=(symbol,)), count) for symbol, count in self._runs)
        plain = SymbolPattern(self._alphabet, exact, edge=self._edge)
        if self._trials.is_slow:
            yield plain
            return
        wide = self._with_ties(tuple(map(self._part, range(len(exact)))))
        sides = [self._side(is_before=True), self._side(is_before=False)]
        widest = replace(plain, parts=wide, before=sides[0], after=sides[1])
        widest = replace(widest, needs_known_words=self._was_hidden)
        if self._guesses:
            yield replace(widest, parts=tuple(self._guesses.get(*pair) for pair in enumerate(wide)))
        elif not self._is_few and len(exact) <= _MOST_WIDELY_TRIED:
            widest = self._with_skipped(widest)
            yield self._with_gaps(widest)
        one_wide = ((*exact[:at], wide[at], *exact[at + 1 :]) for at in range(len(exact)))
        one_exact = ((*wide[:at], exact[at], *wide[at + 1 :]) for at in range(len(exact)))
        narrower = [*islice(one_exact, _MOST_WIDELY_TRIED), *islice(one_wide, _MOST_WIDELY_TRIED)]
        for before in (widest.before, END):
            for after in (widest.after, END):
                for parts in (wide, *narrower, exact):
                    yield replace(widest, parts=parts, before=before, after=after)

    def _replacing(self, places: Sequence[int]) -> Variant:
        def variant(symbol: Symbol) -> list[Symbol]:
            runs = ((symbol if at in places else old, n) for at, (old, n) in enumerate(self._runs))
            return [one for one, times in runs for _ in range(times)]

        return variant

    def _part(self, at: int) -> PatternItem:
        like, count = self._runs[at]
        variant = self._replacing([at])
        if len(self._runs) > _MOST_WIDELY_TRIED:  # most places of so long a case are literal
            some = self._outcomes(variant, self._few_to_try(like))
            if sum(some.values()) < 2:
                return PatternItem(Choice(also=(like, *compress(some, some.values()))), count)
        tried = self._to_try(like)
        fails = {like: True} | self._outcomes(variant, tried)
        choice = self._fitting(variant, fails, like)
        if self._edge and not choice.classes and len(fails) < len(tried) // 8:
            if guess := narrowest(fails, self._alphabet.kinds(like)):
                self._guesses[at] = PatternItem(guess)
        return PatternItem(choice, count)

    def _fitting(self, variant: Variant, fails: dict[Symbol, bool], like: Symbol) -> Choice:
        """Return the symbols that fail at a place, after more experiments on those of no class."""
        alphabet = self._alphabet
        classes = alphabet.classes(like)

        def is_alike(one: Symbol) -> bool:
            """One to which the engine does something else may show another bug."""
            own, its = (self._trials.kind_of(alphabet.join(variant(s))) for s in (like, one))
            return own == its or "" in (own, its)

        named = [one for one in fitting(fails, classes).also if fails[one] and one != like]
        if named and not self._is_few:
            if len(self._symbols) > 1:  # one that fails by itself tells nothing about this place
                alone = self._trials.fail([alphabet.join([one]) for one in named])
                fails = {one: fails[one] for one in fails if one not in {*compress(named, alone)}}
            fails = {one: fails[one] for one in fails if one not in named or is_alike(one)}
            for _ in range(_MOST_HALVINGS):
                fails |= self._outcomes(variant, [*self._halves(like, fails)])
        return fitting(fails, [*classes, *alphabet.ranges(like, fails)])

    def _halves(self, like: Symbol, fails: dict[Symbol, bool]) -> Iterator[Symbol]:
        """Yield the symbols that halve the doubt about where failing ones end on each side."""
        for side in (sorted(fails), sorted(fails, reverse=True)):
            onward = pairwise(side[side.index(like) :])
            edge = next((pair for pair in onward if not fails[pair[1]]), None)
            if edge and (middle := self._alphabet.between(*edge)) is not None:
                yield middle

    def _with_ties(self, parts: tuple[PatternItem, ...]) -> tuple[PatternItem, ...]:
        """Tie the places of one symbol if others fail there too, but only when they are equal."""
        for like in distinct(symbol for symbol, _ in self._runs):
            places = [at for at, (symbol, _) in enumerate(self._runs) if symbol == like]
            if places[1:] and not any(parts[at].choice.classes for at in places):
                variant = self._replacing(places)
                if sum(self._outcomes(variant, self._few_to_try(like)).values()) > 1:
                    fails = {like: True} | self._outcomes(variant, self._to_try(like))
                    choice = self._fitting(variant, fails, like)
                    return self._tied(parts, places, choice)
            elif (
                parts[at := places[0]].count > 1
                and not places[1:]
                and self._needs_one_symbol(at, parts[at])
            ):
                return self._tied(parts, places, parts[at].choice)
        return parts

    def _tied(
        self, parts: Sequence[PatternItem], places: list[int], choice: Choice
    ) -> tuple[PatternItem, ...]:
        tied = {at: replace(parts[at], choice=choice, is_tied=True) for at in places}
        self._guesses.clear()
        return tuple(tied.get(at, part) for at, part in enumerate(parts))

    def _needs_one_symbol(self, at: int, run: PatternItem) -> bool:
        """Say whether a run passes when two of the symbols that fail there take turns."""
        like = self._runs[at][0]
        others = [one for one in self._few_to_try(like) if one in run.choice][:1]
        start = sum(count for _, count in self._runs[:at])
        mixed = [*self._symbols]
        mixed[start : start + run.count] = ([like, *others] * run.count)[: run.count]
        return self._trials.fail([self._alphabet.join(mixed)]) == [False]

    def _side(self, *, is_before: bool) -> Side:
        alphabet, symbols = self._alphabet, self._symbols
        like = alphabet.ordinary[0]
        tried = distinct([symbols[0 if is_before else -1], *self._to_try(like)])
        fails = self._outcomes(
            lambda one: [one, *symbols] if is_before else [*symbols, one],
            tried[: 3 if self._trials.is_costly else None],
            start=int(is_before),
        )
        if sum(fails.values()) >= 0.98 * len(fails):
            return FREE
        return Side(fitting(fails, [*alphabet.classes(like), *alphabet.ranges(None, fails)]))

    def _with_skipped(self, pattern: SymbolPattern) -> SymbolPattern:
        """Tell the neighbours that allow the fault from those that only fail to prevent it."""
        alphabet, symbols, sides = self._alphabet, self._symbols, []
        for side, way in ((pattern.after, 1), (pattern.before, -1)):
            tried = self._to_try(alphabet.ordinary[0])
            stop = next((one for one in (*alphabet.ordinary, *tried) if one not in side.next), None)
            if side not in (FREE, END) and stop is not None and not self._edge:
                allowed = [one for one in distinct([*symbols, *tried]) if one in side.next]
                fails = self._outcomes(
                    lambda one: [*symbols[::way], one, stop][::way],  # noqa: B023
                    allowed,
                )
                if skipped := {one for one in fails if not fails[one]}:
                    classes = [*alphabet.classes(stop), *alphabet.classes(min(skipped))]
                    side = self._skipping(side, {one: fails.get(one) for one in tried}, classes)
            sides.append(side)
        return replace(pattern, after=sides[0], before=sides[1])

    def _skipping(
        self, side: Side, fails: dict[Symbol, bool | None], classes: Sequence[SymbolClass]
    ) -> Side:
        """`fails` says of each allowed neighbour whether it fails with a barred one behind it."""
        if not any(fails.values()):
            return Side(NOTHING, side.next)
        skipped = {one: failed is False for one, failed in fails.items()}
        ending = {one: bool(failed) for one, failed in fails.items() if failed is not False}
        return Side(fitting(ending, classes), fitting(skipped, classes))

    def _with_gaps(self, pattern: SymbolPattern) -> SymbolPattern:
        """Find what may stand between two parts."""
        alphabet, parts, end = self._alphabet, [*pattern.parts], 0
        for at, part in enumerate(parts[:-1] if not self._edge else ()):
            end += part.count

            def variant(one: Symbol, end: int = end) -> list[Symbol]:
                return [*self._symbols[:end], one, *self._symbols[end:]]

            def telling(some: Sequence[Symbol], known: SymbolPattern = pattern) -> list[Symbol]:
                return [one for one in some if not known.matches(alphabet.join(variant(one)))]

            like = self._runs[at][0]
            if any(self._outcomes(variant, telling([like, *self._few_to_try(like)])).values()):
                fails = self._outcomes(variant, telling(self._to_try(like)))
                fits = all((one in part.choice) == fails[one] for one in fails)
                more = part.choice if fits else fitting(fails, alphabet.classes(like))
                parts[at] = replace(part, more=NOTHING if more.is_vague else more)
                pattern = replace(pattern, parts=tuple(parts))
        return pattern

    def _to_try(self, like: Symbol) -> list[Symbol]:
        return self._few_to_try(like) if self._is_few else self._alphabet.to_try(like)

    def _few_to_try(self, like: Symbol) -> list[Symbol]:
        some = distinct([*spread(self._alphabet.ordinary, 8), *self._alphabet.akin(like, 4)])
        return [one for one in some if one != like]

    def _outcomes(
        self, variant: Variant, tried: Sequence[Symbol], start: int = 0
    ) -> dict[Symbol, bool]:
        """Return whether each fails. One on which the effect could not show tells nothing.

        `start` is how many symbols of a variant come before the pattern.
        """
        self._tried += tried
        inputs = [self._alphabet.join(variant(one)) for one in tried]
        found = {}
        for one, input, fails in zip(tried, inputs, self._trials.fail(inputs), strict=True):
            if fails is False and self._edge:
                is_one_character = len(one) == 1
                fails = False if is_one_character and self._edge.can_show(input, start) else None
            elif fails is False and self._is_hidden_by_unk and not self._is_known(input):
                fails, self._was_hidden = None, True
            if fails is not None:
                found[one] = fails
        return found

    def _is_known(self, text: str) -> bool:
        context = self._alphabet.context
        return context.definition.unk_id not in context.ids(text)

    def _test(self, pattern: SymbolPattern, fresh: dict[Input, Instance]) -> Tested | None:
        first = self._trials.fail([*fresh][:_FIRST_ASKED])
        if first.count(False) > (1 - LEAST_SHARE) * len(fresh):
            return None
        outcomes = self._trials.fail([*fresh])
        failing = dict(compress(fresh.items(), outcomes))
        least = 1 if pattern.before == pattern.after == END else min(len(fresh) // 2, 10)
        if len(failing) < max(least, 1, LEAST_SHARE * (len(fresh) - outcomes.count(None))):
            return None
        matched = {input: one.text for input, one in failing.items()}
        return Tested(pattern, matched, self._about_the_edge(pattern, failing))

    def _about_the_edge(self, pattern: SymbolPattern, failing: dict[Input, Instance]) -> str:
        """Return where the engine splits or does not, if the fresh inputs bear that out."""
        if (edge := self._edge) is None:
            return ""
        fits = sum(edge.fits(self._trials.cases[i], one.start) for i, one in failing.items())
        if fits < _LEAST_FITTING * len(failing):
            return ""
        choices = [part.choice for part in pattern.parts]
        places = [
            f"{side} {choice.describe(self._alphabet)}"
            for side, choice in zip(("after", "before"), choices[edge.at - 1 :], strict=False)
            if choice != ANYTHING and choices.count(choice) == 1
        ]
        short = (one for one in places if len(one) < _LONGEST_REPEATED)
        place = next(short, f"after character {edge.at} of these")
        return f"{'ends a piece' if edge.is_extra else 'does not end the piece'} {place}"
