"""What not to ask an engine again, since each crash or hang costs a restart."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tokspec.oracles.engine import Input, Mode
from tokspec.properties.cases import contains


@dataclass(frozen=True)
class Trigger:
    """A shrunk input that crashes or hangs an engine, and so predicts that others will."""

    mode: Mode
    input: Input
    at_start: bool = False
    """Whether it is harmless when something comes before it."""
    at_end: bool = False
    """Whether it is harmless when something comes after it."""

    def matches(self, mode: Mode, input: Input) -> bool:
        # A stream decodes too, so what stops decoding stops it.
        if not self.mode.needs <= mode.needs | ({"decode"} if mode.op == "stream" else set()):
            return False
        if self.at_start and self.at_end:
            return input == self.input
        if self.at_start or self.at_end:
            size = len(self.input)
            return self.input == (input[:size] if self.at_start else input[len(input) - size :])
        return contains(input, self.input)

    def removed_from(self, text: str) -> str:
        """Return a text that it matches, without it."""
        assert isinstance(self.input, str)
        if self.at_start:
            return text.removeprefix(self.input)
        return text.removesuffix(self.input) if self.at_end else text.replace(self.input, "")


@dataclass(frozen=True)
class Limits:
    """The inputs that are held back from one engine."""

    triggers: tuple[Trigger, ...] = ()
    longest: Mapping[str, int] = field(default_factory=dict)
    """By source."""
    retired: bool = False
    barred: frozenset[Mode] = frozenset()
    """Modes in which it stops whatever the input is."""

    def joined(self, other: "Limits") -> "Limits":
        """Return the limits that hold back whatever either does."""
        longest = dict(self.longest)
        for source, length in other.longest.items():
            longest[source] = min(length, longest.get(source, length))
        triggers = tuple(dict.fromkeys((*self.triggers, *other.triggers)))
        return Limits(triggers, longest, self.retired or other.retired, self.barred | other.barred)

    def trigger_in(self, mode: Mode, input: Input) -> Trigger | None:
        return next((one for one in self.triggers if one.matches(mode, input)), None)

    def allow(self, mode: Mode, input: Input, source: str = "") -> bool:
        too_long = len(input) > self.longest.get(source, len(input))
        barred = any(one.needs <= mode.needs for one in self.barred)
        return not (self.retired or too_long or barred or self.trigger_in(mode, input))
