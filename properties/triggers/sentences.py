"""Put conditions in the words of a trigger."""

from collections.abc import Sequence

from tokspec.oracles.operations import Mode
from tokspec.properties.triggers.behaviours import Observed
from tokspec.properties.triggers.conditions import Conjunction, listed
from tokspec.properties.triggers.sample import Accuracy, Sample

_MOST_SAID = 3
_LONGEST_ASIDE = 200


def whole(found: Sequence[Observed]) -> str:
    return "Fails " + " It also fails ".join(one.describe() for one in found)


def partial(found: Sequence[Observed], accuracy: Accuracy) -> str:
    share = f"{accuracy.met} of the {accuracy.failing}"
    return f"{whole(found)} That accounts for {share} failing inputs that were tried."


def rough(found: Observed, accuracy: Accuracy) -> str:
    """Say what every failing input has, and how many of the inputs that have it fail."""
    condition, effect = found.tested.condition, found.effect.exact or found.effect.general
    share = f"{accuracy.met} of {accuracy.met + accuracy.wrongly_met}"
    said = f"Fails only {condition.describe()}, and on {share} such inputs that were tried"
    if condition == Conjunction(()):
        said = f"Fails on {share} inputs that were tried, and no condition was found for which"
    return said + f"; the engine {effect}" * bool(effect) + "."


def with_options(said: str, mode: Mode, usual: Mode) -> str:
    changed = (name for name, value in mode.options.items() if value != usual.options[name])
    options = listed([f"{name} {'on' if mode.options[name] else 'off'}" for name in changed], "and")
    return f"With {options}, it {said[0].lower()}{said[1:]}" if options else said


def most_telling(found: Sequence[Observed], sample: Sample) -> list[Observed]:
    """Return the first, and others that account for a tenth of what fails or do something new."""
    shares = [sample.accuracy(sample.meeting(one.tested.condition.matches)).recall for one in found]
    said = [*found[:1]]
    for at in sorted(range(1, len(found)), key=lambda at: -shares[at]):
        is_new = found[at].kind not in ("", *(one.kind for one in said))
        is_new = is_new and len(found[at].describe()) <= _LONGEST_ASIDE
        if not found[at].tested.is_vague and (
            is_new or (shares[at] >= 0.1 and len(said) < _MOST_SAID)
        ):
            said.append(found[at])
    return said
