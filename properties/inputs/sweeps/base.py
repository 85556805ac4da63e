"""What a sweep is: a deterministic source of inputs, in parts that can run anywhere."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal, TypeVar

from tokspec.oracles import operations
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.model_context import ModelContext

Profile = Literal["quick", "standard", "deep"]
PROFILES: tuple[Profile, ...] = ("quick", "standard", "deep")

ENCODING = (operations.ENCODE,)
BOTH_WAYS = (operations.ENCODE, operations.DECODE)
DECODING = (operations.DECODE, operations.DECODE_SKIPPING)
BASIC_MODES = (
    operations.ENCODE,
    operations.PLAIN,
    operations.WRAPPED,
    operations.PLAIN_WRAPPED,
    *DECODING,
)
"""`encode` and `decode`, with every value of their options."""
EVERY_MODE = operations.every_mode()

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Batch:
    """Inputs to ask once in each of `modes`. Each operation makes its own inputs from texts."""

    inputs: Sequence[Input]
    modes: tuple[Mode, ...] = ENCODING
    merged: bool = False
    """Whether every token in the answers is made by merging, and none by looking a piece up."""
    repeat: bool = False
    """Whether the inputs were asked before, and so are not new cases."""
    checks_file: bool = False
    """Whether the file's own properties are checked on it, though it is not in every mode."""

    @property
    def texts(self) -> Sequence[str]:
        """The inputs if they are texts, and else nothing: they are then asked as they are."""
        return self.inputs if self.inputs and isinstance(self.inputs[0], str) else ()


@dataclass(frozen=True)
class Part:
    """Part `index` of the `count` into which a sweep is divided."""

    context: ModelContext
    profile: Profile
    seed: int
    index: int = 0
    count: int = 1

    def pick(self, quick: _Value, standard: _Value, deep: _Value) -> _Value:
        return (quick, standard, deep)[PROFILES.index(self.profile)]

    def share(self, items: Sequence[_Value]) -> Sequence[_Value]:
        """Return this part's items. Each part spans the whole, so early ones find the most."""
        return items[self.index :: self.count]

    def random(self, purpose: str) -> Random:
        return Random(f"{purpose} {self.seed} {self.index}")


@dataclass(frozen=True)
class Sweep:
    """A named generator of inputs for a model."""

    name: str
    batches: Callable[[Part], Iterable[Batch]]
    parts: tuple[int, int, int] = (1, 1, 1)
    """How many parts each profile has."""
    tokens_per_part: int = 0
    """If set, a small vocabulary has fewer parts."""
    seeded: bool = False
    """Whether another seed gives other inputs."""
    of_chats: bool = False
    needs: str = ""
    """The operation that some engine must offer for it to be planned, if it asks only one."""

    def count(self, context: ModelContext, profile: Profile) -> int:
        most = self.parts[PROFILES.index(profile)]
        if not self.tokens_per_part:
            return most
        return min(most, len(context.definition.tokens) // self.tokens_per_part + 1)


def distinct(inputs: Iterable[_Value]) -> list[_Value]:
    return list(dict.fromkeys(inputs))


def spread(items: Sequence[_Value], most: int) -> Sequence[_Value]:
    """Return about `most` items, evenly spaced, the last included."""
    step = -(-len(items) // most)
    return items if step <= 1 else [*items[:-1:step], items[-1]]
