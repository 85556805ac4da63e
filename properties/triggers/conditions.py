"""Conditions on an input, each as a test and as words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from tokspec.oracles.operations import Input


class Condition(Protocol):
    """What is true of the inputs on which an engine fails."""

    def matches(self, input: Input) -> bool: ...

    def describe(self) -> str:
        """Return the words that follow "Fails"."""


def listed(names: Sequence[str], last: str = "or") -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


@dataclass(frozen=True)
class Feature:
    """Something that is true of an input as a whole."""

    words: str
    matches: Callable[[Input], object] = field(compare=False)


@dataclass(frozen=True)
class Conjunction:
    """Features that an input has all of."""

    features: tuple[Feature, ...]

    def matches(self, input: Input) -> bool:
        return all(one.matches(input) for one in self.features)

    def describe(self) -> str:
        said = listed([one.words for one in self.features], "and")
        return f"when {said}" if said else "on every input"
