"""Choose the features of a failing input that tell failing inputs from passing ones."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf

from tokspec.properties.triggers.conditions import Conjunction, Feature
from tokspec.properties.triggers.sample import ENOUGH, Sample

_MOST_FEATURES = 3
_KEPT = 12
_PRICE = 0.03
"""The share of the failing inputs by which one more feature must do better."""
Features = tuple[Feature, ...]


def sufficient(
    sample: Sample, near: Sample, features: Iterable[Feature], wanted: int
) -> Conjunction | None:
    """Return the features on which the engine fails, for as many of `wanted` as can be.

    No input of `near` that passes may have them all, as a reader would try those first.
    """
    size, count = len(sample.inputs), max(wanted.bit_count(), 1)
    misses, passing = near.every & ~near.failing, sample.every & ~sample.failing

    def merit(met: int) -> float:
        gain = ((met & wanted).bit_count() - 2 * (met & passing).bit_count()) / count
        return gain - (met >> size).bit_count() / max(misses.bit_count(), 1)

    def holds(met: int) -> bool:
        return not met >> size and sample.is_sufficient(met)

    each = {one: sample.having(one) | (near.having(one) & misses) << size for one in features}
    return _best(sample.every | misses << size, each, merit, holds)


def necessary(sample: Sample, features: Iterable[Feature]) -> Conjunction | None:
    """Return the features without which the engine does not fail, as telling as can be."""

    def holds(met: int) -> bool:
        return sample.accuracy(met).recall >= ENOUGH

    each = {one: sample.having(one) for one in features if holds(sample.having(one))}
    return _best(sample.every, each, lambda met: sample.accuracy(met).precision, holds)


def _best(
    every: int,
    each: Mapping[Feature, int],
    merit: Callable[[int], float],
    holds: Callable[[int], bool],
) -> Conjunction | None:
    """A beam search over sets of inputs. Between equals, the features that come first win."""
    beam: Sequence[tuple[int, Features]] = [(every, ())]
    best, most = None, -inf
    for size in range(_MOST_FEATURES + 1):
        for met, chosen in beam:
            if holds(met) and (value := merit(met) - _PRICE * size) > most:
                best, most = Conjunction(chosen), value
        longer: dict[int, Features] = {}
        for met, chosen in beam[:_KEPT]:
            for one, having in each.items():
                longer.setdefault(met & having, (*chosen, one))
        beam = sorted(longer.items(), key=lambda pair: -merit(pair[0]))
    return best
