"""A named way of differing from the reference, as code that predicts the exact output.

Oracles' deviations, answers that a clause allows and catalogued faults are all variations. None
is named unless the reference with it applied, the engine's *predictor*, gives the engine's answer.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from tokspec.impl.definition import Definition
from tokspec.impl.offsets import Offsets
from tokspec.impl.stages.lengths import Prepared
from tokspec.impl.tokenizer import Tokenizer
from tokspec.spec.causes import Cause


class Wrapper(Tokenizer):
    """A tokenizer that hands everything to another. Override what differs."""

    def __init__(self, inner: Tokenizer) -> None:
        super().__init__(inner.definition)
        self.inner, self.renderer = inner, inner.renderer

    def encode(self, text: str, parse_special: bool = True, add_special: bool = False) -> list[int]:
        return self.inner.encode(text, parse_special, add_special)

    def offsets(self, text: str, add_special: bool = False) -> Offsets:
        return self.inner.offsets(text, add_special)

    def prepare(self, text: str, second: str | None = None, **options: Any) -> Prepared:
        return self.inner.prepare(text, second, **options)

    def decode(self, ids: Iterable[int], skip_special: bool = False) -> str:
        return self.inner.decode(ids, skip_special)

    def stream(self, ids: Iterable[int], skip_special: bool = False) -> list[str]:
        return self.inner.stream(ids, skip_special)


@dataclass(frozen=True)
class Variation(Cause):
    """A cause, with the change to the reference that reproduces its answers."""

    instances: tuple[str, ...] = ()
    allowed: bool = False
    """Whether `clause` allows this answer too, which makes it a note and not a fault."""
    edit: Callable[[Definition], Definition] | None = field(default=None, compare=False, repr=False)
    """Replaces stages. It must cope with a definition that other variations have edited."""
    wrap: Callable[[Tokenizer], Tokenizer] | None = field(default=None, compare=False, repr=False)
    """Changes what goes into or comes out of the whole tokenizer."""
    replaces: bool = False
    """Whether its edit gives another definition altogether, and so has to come first."""


def apply_variations(definition: Definition, variations: Iterable[Variation]) -> Tokenizer:
    """Return the reference with all the edits applied, then all the wraps, each in order."""
    variations = sorted(variations, key=lambda one: not one.replaces)
    for variation in variations:
        definition = variation.edit(definition) if variation.edit else definition
    tokenizer = Tokenizer(definition)
    for variation in variations:
        tokenizer = variation.wrap(tokenizer) if variation.wrap else tokenizer
    return tokenizer
