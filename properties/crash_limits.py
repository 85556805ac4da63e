"""Decide which inputs to hold back from an engine after a crash or a hang."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tokspec.oracles.engine import Engine
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.cases import Case, ask, inputs_for
from tokspec.properties.model_context import ModelContext

LONGEST_TRIGGER = 300


@dataclass(frozen=True)
class CrashInput:
    """A shrunk input that crashes or hangs an engine, and so predicts that others will."""

    mode: Mode
    input: Input
    at_start: bool = False
    """Whether it is harmless when something comes before it."""
    at_end: bool = False
    """Whether it is harmless when something comes after it."""
    failure: str = "crash"

    def matches(self, mode: Mode, input: Input) -> bool:
        # A stream decodes too, so what stops decoding stops it.
        if not self.mode.needs <= mode.needs | mode.reference_mode.needs | {
            mode.operation.builds_on
        }:
            return False
        if self.at_start and self.at_end:
            return bool(input == self.input)
        if self.at_start or self.at_end:
            size = len(self.input)
            return bool(
                self.input == (input[:size] if self.at_start else input[len(input) - size :])
            )
        return mode.operation.contains(input, self.input)

    def removed_from(self, text: str) -> str:
        """Return a text that it matches, without it."""
        if self.at_start:
            return text.removeprefix(self.input)
        return text.removesuffix(self.input) if self.at_end else text.replace(self.input, "")


@dataclass(frozen=True)
class Limits:
    """The inputs that are held back from one engine."""

    triggers: tuple[CrashInput, ...] = ()
    longest: Mapping[str, int] = field(default_factory=dict)
    """By source."""
    abandoned: bool = False
    barred: frozenset[Mode] = frozenset()
    """Modes in which it stops whatever the input is."""

    def joined(self, other: "Limits") -> "Limits":
        """Return the limits that hold back whatever either does."""
        longest = dict(self.longest)
        for source, length in other.longest.items():
            longest[source] = min(length, longest.get(source, length))
        triggers = tuple(dict.fromkeys((*self.triggers, *other.triggers)))
        return Limits(
            triggers=triggers,
            longest=longest,
            abandoned=self.abandoned or other.abandoned,
            barred=self.barred | other.barred,
        )

    def trigger_in(self, mode: Mode, input: Input) -> CrashInput | None:
        return next((one for one in self.triggers if one.matches(mode, input)), None)

    def holds_back(self, mode: Mode, input: Input, source: str = "") -> bool:
        """Say whether a limit other than a trigger applies."""
        too_long = source in self.longest and mode.operation.size(input) > self.longest[source]
        return self.abandoned or too_long or any(one.needs <= mode.needs for one in self.barred)

    def allow(self, mode: Mode, input: Input, source: str = "") -> bool:
        return not (self.holds_back(mode, input, source) or self.trigger_in(mode, input))


class SpotChecks:
    """Tests one engine's triggers on a sample of the inputs that they would hold back."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stopped: dict[tuple[CrashInput, object], bool] = {}

    def confirm(self, trigger: CrashInput, mode: Mode, input: Input, source: str) -> bool:
        """Say whether the first input of this mode, source and size did stop the engine."""
        size, own = (mode.operation.size(one).bit_length() for one in (input, trigger.input))
        kinds: list[object] = [mode, (source, size // 2)]
        if trigger.failure == "timeout":  # each try costs a timeout, so there are few
            kinds = [size // 6] * (size // 6 != own // 6)
        if new := [(trigger, kind) for kind in kinds if (trigger, kind) not in self._stopped]:
            case = ask(self._engine, mode, input)
            self._stopped |= dict.fromkeys(new, case.stopped_engine)
        return all(self._stopped[trigger, kind] for kind in kinds)


def limits_after(context: ModelContext, engine: Engine, case: Case, *, experiment: bool) -> Limits:
    """Return the limits that hold back what would crash or hang as this shrunk case does.

    With `experiment`, the engine is asked whether the input's place in a text matters.
    """
    if case.size > LONGEST_TRIGGER:
        return Limits(longest={case.source: case.size - 1})
    filler = case.mode.operation.filler(context.ids)
    experiment = experiment and filler is not None
    at_start = experiment and not _stops_too(engine, case, filler + case.input)
    at_end = experiment and not _stops_too(engine, case, case.input + filler)
    return Limits(
        triggers=(
            CrashInput(
                mode=case.mode,
                input=case.input,
                at_start=at_start,
                at_end=at_end,
                failure=case.failure,
            ),
        )
    )


def always_stops(context: ModelContext, engine: Engine, case: Case) -> bool:
    """Say whether ordinary inputs stop the engine as this one does."""
    if case.failure == "timeout":  # each try would cost a timeout
        return False
    return all(
        _stops_too(engine, case, input) for input in inputs_for(context, case.mode, ["Hi", "to 1"])
    )


def _stops_too(engine: Engine, case: Case, input: Input) -> bool:
    return ask(engine, case.mode, input).failure == case.failure
