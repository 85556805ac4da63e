"""Failing and passing inputs, on which conditions are compared and in the end measured."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tokspec.oracles.operations import Input
from tokspec.properties.inputs.sweeps.base import distinct
from tokspec.properties.triggers.conditions import Feature
from tokspec.properties.triggers.trials import Trials

ENOUGH = 0.97
"""More than a trigger needs, since its condition is chosen on the same inputs."""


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
