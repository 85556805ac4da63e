"""Failing and passing inputs, on which conditions are compared and in the end measured."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

from tokspec.oracles.operations import Input, Mode
from tokspec.properties.cases import inputs_for
from tokspec.properties.diagnosis.chat_experiments import chat_probes
from tokspec.properties.diagnosis.probes import general_probes
from tokspec.properties.inputs.sweeps.base import distinct
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.conditions import Feature
from tokspec.properties.triggers.id_symbols import alphabet_of
from tokspec.properties.triggers.trials import LONG, Trials

ENOUGH = 0.97
"""More than a trigger needs, since its condition is chosen on the same inputs."""
_STEPS_COMPARED = 40
_TRIES = 12
_LENGTHS = (0.3, 0.6, 0.9, 1.1, 1.5, 2, 4)


class Accuracy(NamedTuple):
    """How a condition fares on some inputs."""

    failing: int
    met: int
    """How many of the failing ones meet it."""
    wrongly_met: int

    @property
    def recall(self) -> float:
        return self.met / max(self.failing, 1)

    @property
    def precision(self) -> float:
        return self.met / max(self.met + self.wrongly_met, 1)


class Sample:
    """Inputs with their outcomes. A set of them is an int, with one bit for each."""

    def __init__(self, trials: Trials, inputs: Sequence[Input]) -> None:
        inputs = distinct(inputs)
        outcomes = dict(zip(inputs, trials.fail(inputs), strict=True))
        self.inputs = [one for one in inputs if outcomes[one] is not None]
        self.outcomes = {one: bool(outcomes[one]) for one in self.inputs}
        self.every = (1 << len(self.inputs)) - 1
        self.failing = self.meeting(outcomes.__getitem__)
        self._having: dict[Feature, int] = {}

    def meeting(self, matches: Callable[[Input], object]) -> int:
        return sum(1 << at for at, input in enumerate(self.inputs) if matches(input))

    def having(self, feature: Feature) -> int:
        if feature not in self._having:
            self._having[feature] = self.meeting(feature.matches)
        return self._having[feature]

    def members(self, some: int) -> list[Input]:
        return [input for at, input in enumerate(self.inputs) if some >> at & 1]

    def accuracy(self, met: int) -> Accuracy:
        sets = self.failing, met & self.failing, met & ~self.failing
        return Accuracy(*map(int.bit_count, sets))

    def is_sufficient(self, met: int) -> bool:
        """Say whether nearly all of these inputs fail, and nearly none that passes is of them."""
        accuracy, passing = self.accuracy(met), (self.every & ~self.failing).bit_count()
        return accuracy.precision >= ENOUGH and accuracy.wrongly_met <= (1 - ENOUGH) * passing


class Draws:
    """Makes inputs near failing ones and far from them. No two calls give the same."""

    def __init__(self, context: ModelContext, mode: Mode, failing: Sequence[Input]) -> None:
        self._mode, self._random = mode, Random(0)
        self._alphabet = alphabet_of(context, mode)
        self._shortest = len(failing[0])
        self._failing = [one for one in failing if len(one) <= max(LONG, 4 * self._shortest)]
        probes = chat_probes(context) if mode.takes_chat else general_probes(context)
        self._general = distinct(inputs_for(context, mode, probes))
        self._random.shuffle(self._general)
        self._made = {*failing}

    def some(self, count: int) -> list[Input]:
        edit = self._simpler if self._mode.takes_chat else self._edited
        near = [edit(self._random.choice(self._failing)) for _ in range(count * 3 // 5)]
        far = self.ordinary(count * 2 // 5)
        found = [one for one in distinct(near) if one not in self._made]
        self._made.update(found)
        return found + far

    def ordinary(self, count: int) -> list[Input]:
        found = distinct(islice((one for one in self._far() if one not in self._made), count))
        self._made.update(found)
        return found

    def meeting(self, matches: Callable[[Input], bool], count: int) -> list[Input]:
        """Return inputs that meet a condition, and are several steps from any failing one."""
        made = (self._distant() for _ in range(_TRIES * count))
        found = distinct(islice((i for i in made if i not in self._made and matches(i)), count))
        self._made.update(found)
        return found

    def _distant(self) -> Input:
        alphabet, random = self._alphabet, self._random
        input, way = random.choice(self._failing), random.random()
        if self._mode.takes_chat:
            return self._simpler(random.choice(self._general) if way < 0.6 else input)
        if way < 0.25:
            return random.choice(self._general)
        if way < 0.4:  # a run, or one long word
            some = random.sample(alphabet.ordinary, 1) if way < 0.33 else alphabet.ordinary[:2]
            return alphabet.join(random.choices(some, k=random.randint(1, 2 * len(input) + 1)))
        if way < 0.6:  # its symbols, apart and in another order
            symbols = [*alphabet.split(input), *alphabet.scrap(random)[:6]]
            return alphabet.join(random.sample(symbols, len(symbols)))
        for _ in range(random.randint(2, 5)):
            input = self._edited(input)
        return input

    def _far(self) -> Iterator[Input]:
        """Yield ordinary inputs, of lengths on both sides of a long failing one."""
        alphabet, random = self._alphabet, self._random
        for probe in self._general:
            if self._mode.takes_chat:
                yield probe
            elif self._shortest > 16 and random.random() < 0.7:
                wanted = int(self._shortest * random.choice(_LENGTHS))
                some = [one for _ in range(20) for one in alphabet.scrap(random)] or [*probe]
                yield alphabet.join((some * (wanted // len(some) + 1))[:wanted])
            else:
                yield probe if random.random() < 0.7 else alphabet.join(alphabet.scrap(random))

    def _simpler(self, chat: Input) -> Input:
        for _ in range(self._random.randint(1, 3)):
            steps = [*islice(self._mode.operation.simpler(chat), _STEPS_COMPARED)]
            chat = self._random.choice(steps or [chat])
        return chat

    def _edited(self, input: Input) -> Input:
        alphabet, random = self._alphabet, self._random
        symbols = alphabet.split(input)
        at = random.randint(0, len(symbols))
        other = random.choice(
            [
                alphabet.scrap(random)[: random.choice((1, 2, 8))],
                alphabet.split(random.choice(self._general))[: random.choice((1, 2, 8))],
                [random.choice(alphabet.many)],
                symbols[at : at + 1],
            ]
        )
        start, end = random.choice([(0, 0), (len(symbols),) * 2, (at, at), (at, at + 1)])
        return alphabet.join([*symbols[:start], *other * (random.random() < 0.8), *symbols[end:]])
