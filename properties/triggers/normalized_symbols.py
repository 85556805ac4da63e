"""A text as the symbols that the normalizer leaves, for a fault that comes after it."""

from collections.abc import Sequence
from functools import cache, cached_property

from tokspec.oracles.operations import Input
from tokspec.properties.cases import Case, alike
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.character_classes import normalized
from tokspec.properties.triggers.symbols import ORDINARY, Alphabet, Symbol
from tokspec.properties.triggers.trials import LONG, Trials

_MOST_COMPARED = 40


class Normalized(Alphabet):
    """Each character is normalized by itself, so that a normalized text stays as it is."""

    whole = "normalized text"

    def __init__(self, context: ModelContext) -> None:
        super().__init__(context)
        self._becomes = cache(self._normalize)

    def _normalize(self, symbol: Symbol) -> list[Symbol]:
        text = normalized(self.context, symbol)
        if len(symbol) > 1 or text.strip() == symbol:  # BERT puts spaces around some each time
            return [symbol]
        return [*text.replace(normalized(self.context, " ") or " ", " ")]

    def split(self, input: Input) -> list[Symbol]:
        return [one for symbol in super().split(input) for one in self._becomes(symbol)]

    def _unchanged(self, symbols: Sequence[Symbol]) -> list[Symbol]:
        return [one for one in symbols if self._becomes(one) == [one]]

    @cached_property
    def ordinary(self) -> list[Symbol]:
        return distinct(self.split("".join(ORDINARY)))

    def to_try(self, like: Symbol) -> list[Symbol]:
        return self._unchanged(super().to_try(like))

    @cached_property
    def many(self) -> list[Symbol]:
        return self._unchanged(Alphabet(self.context).many)

    def between(self, one: Symbol, other: Symbol) -> Symbol | None:
        middle = super().between(one, other)
        return middle if middle and self._unchanged([middle]) else None

    def comes_first(self, trials: Trials, failing: Sequence[Case]) -> bool:
        """Say whether the engine answers failing texts as it does once they are normalized."""
        short = sorted((one for one in failing if one.size < LONG), key=lambda one: one.size)
        pairs = [(one, self.join(self.split(one.input))) for one in short]
        changed = [(one, text) for one, text in pairs if text != one.input]
        changed = [*changed[: _MOST_COMPARED // 2], *spread(changed, _MOST_COMPARED // 2)]
        return (
            any(text != one.input for one, text in pairs[:_MOST_COMPARED])
            and all(trials.fail([text for _, text in changed]))
            and all(alike(one.actual, trials.cases[text].actual) for one, text in changed)
        )
