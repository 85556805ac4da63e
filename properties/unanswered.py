"""Count the inputs that an engine did not answer, and say when they rule out a pass."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from tokspec.impl.errors import brief
from tokspec.oracles.engine import Failure
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.inputs import input_kinds
from tokspec.properties.model_context import ModelContext
from tokspec.spec.plurals import counted

MOST_OF_A_MODE = 0.01
MOST_OF_A_SWEEP = 0.5
_SHORTEST_CALLED_LONG = 16
_ON_OFF = {"True": "on", "False": "off"}


@dataclass
class UnansweredInputs:
    """Unanswered inputs: how many, the shortest, and the kinds that all of them are of."""

    count: int = 0
    size: int = 0
    shortest: Input = ""
    reason: str = ""
    """What the engine said of the shortest."""
    kinds: tuple[str, ...] = input_kinds.NAMES

    def add(self, other: "UnansweredInputs") -> None:
        if other.count and (not self.count or other.size < self.size):
            self.size, self.shortest, self.reason = other.size, other.shortest, other.reason
        self.count += other.count
        self.kinds = tuple(kind for kind in self.kinds if kind in other.kinds)

    def advice(self) -> str:
        """Return a sentence that names a kind which would accept them all."""
        long = self.size >= _SHORTEST_CALLED_LONG
        lengths = [f"{input_kinds.LONGER_THAN}{self.size - 1}"] * long
        if kind := next(iter([*lengths, *self.kinds]), None):
            return f"All of them are of the kind {kind}; `--accept-declined {kind}` accepts that."
        return "`--accept-declined KIND` accepts a kind of input."


@dataclass
class Unanswered:
    """What one engine left unanswered. Records from several processes can be added up."""

    asked: Counter[tuple[str, Mode]] = field(default_factory=Counter)
    """By source and mode: the inputs that it answered or declined, but for accepted ones."""
    declined: dict[tuple[str, Mode], UnansweredInputs] = field(default_factory=dict)
    held_back: UnansweredInputs = field(default_factory=UnansweredInputs)
    """Inputs that were never asked, after it had crashed, hung or been very slow on others."""
    with_trigger: UnansweredInputs = field(default_factory=UnansweredInputs)
    """Inputs that were not asked as they are, because a finding predicts a crash or a hang."""
    trigger_was_wrong: bool = False
    """Whether an input for which a crash or a hang was predicted got an answer."""
    unverified: int = 0
    """Wrong answers that were counted under a finding without being compared with it."""
    excluded: Counter[str] = field(default_factory=Counter)
    """By reason: the inputs that tokspec cannot put to it."""
    accepted: Counter[str] = field(default_factory=Counter)
    """By kind: the unanswered inputs that the user accepts."""

    def add(self, other: "Unanswered") -> None:
        self.asked += other.asked
        for key, group in other.declined.items():
            self.declined.setdefault(key, UnansweredInputs()).add(group)
        self.held_back.add(other.held_back)
        self.with_trigger.add(other.with_trigger)
        self.trigger_was_wrong |= other.trigger_was_wrong
        self.unverified += other.unverified
        self.excluded += other.excluded
        self.accepted += other.accepted

    def why_incomplete(self, engine: str) -> list[str]:
        """Return a sentence for each way in which too little was answered for a pass."""
        reasons = []
        shares = [
            *self._over(MOST_OF_A_MODE, lambda _, mode: _describe(mode)),
            *self._over(MOST_OF_A_SWEEP, lambda source, mode: f"{mode.op} in the sweep {source!r}"),
        ]
        if shares:
            others = f", and too many in {len(shares) - 1} more modes and sweeps"
            every = self._all_declined()
            reasons.append(
                f"{engine} declined {shares[0]}{others * (len(shares) > 1)}. "
                f"{_example(every)} {every.advice()}"
            )
        if held := self.held_back.count:
            reasons.append(
                f"{engine} was not given {counted(held, 'input')}, because it had crashed, hung or "
                f"been very slow on others. {self.held_back.advice()}"
            )
        if self.trigger_was_wrong and (held := self.with_trigger.count):
            reasons.append(
                f"{engine} was not given {counted(held, 'input')} with a part that crashes or "
                f"hangs it, and yet it answers some such inputs. {self.with_trigger.advice()}"
            )
        if count := self.unverified:
            reasons.append(f"{count:,} wrong answers of {engine} were too many to tell apart.")
        return reasons

    def not_checked(self, engine: str) -> Iterator[str]:
        """Yield a sentence for each kind of unanswered input that a pass can have."""
        if (every := self._all_declined()).count:
            inputs = counted(every.count, "input")
            yield f"{inputs} in all that {engine} declined. {_example(every)}"
        for kind, count in self.accepted.items():
            inputs = counted(count, "input")
            yield f"{inputs} of the accepted kind {kind}, which {engine} left unanswered."
        for reason, count in self.excluded.items():
            yield f"{counted(count, 'input')} that cannot be put to {engine}: {reason}."
        if count := self.with_trigger.count:
            yield (
                f"{engine} was not given {counted(count, 'input')} with a part that crashes or "
                "hangs it. Texts were asked without that part."
            )

    def _over(self, limit: float, label: Callable[[str, Mode], str]) -> Iterator[str]:
        asked: Counter[str] = Counter()
        declined: Counter[str] = Counter()
        for key, count in self.asked.items():
            asked[label(*key)] += count
            declined[label(*key)] += self.declined[key].count if key in self.declined else 0
        for name, count in declined.most_common():
            if count > limit * asked[name]:
                share = f"{count:,} of {asked[name]:,} inputs ({count / asked[name]:.1%})"
                yield f"{share} to {name}, where a pass allows {limit:.0%}"

    def _all_declined(self) -> UnansweredInputs:
        every = UnansweredInputs()
        for group in self.declined.values():
            every.add(group)
        return every


@dataclass(frozen=True)
class UnansweredRecorder:
    """Adds the unanswered inputs of one source to a record."""

    context: ModelContext
    accept_declined: Sequence[str]
    source: str
    record: Unanswered

    def answered(self, mode: Mode, count: int = 1) -> None:
        self.record.asked[self.source, mode] += count

    def declined(self, mode: Mode, input: Input, failure: Failure) -> None:
        if failure.excluded:
            self.record.excluded[failure.message] += 1
        elif not self._accepts(mode, input):
            self.record.asked[self.source, mode] += 1
            group = self.record.declined.setdefault((self.source, mode), UnansweredInputs())
            self._add(group, mode, input, failure.message)

    def without_expected_answer(self) -> None:
        self.record.excluded["the reference has no answer to compare with"] += 1

    def held_back(self, mode: Mode, input: Input) -> None:
        if not self._accepts(mode, input):
            self._add(self.record.held_back, mode, input, "")

    def with_trigger(self, mode: Mode, input: Input) -> None:
        if not self._accepts(mode, input):
            self._add(self.record.with_trigger, mode, input, "")

    def _accepts(self, mode: Mode, input: Input) -> bool:
        kinds = self._kinds(self.accept_declined, mode, input)[:1]
        self.record.accepted.update(kinds)
        return bool(kinds)

    def _add(self, group: UnansweredInputs, mode: Mode, input: Input, reason: str) -> None:
        size, kinds = mode.operation.size(input), self._kinds(group.kinds, mode, input)
        group.add(UnansweredInputs(count=1, size=size, shortest=input, reason=reason, kinds=kinds))

    def _kinds(self, among: Sequence[str], mode: Mode, input: Input) -> tuple[str, ...]:
        return tuple(k for k in among if input_kinds.is_of_kind(self.context, k, mode, input))


def _describe(mode: Mode) -> str:
    changed = mode.options.items() - Mode(mode.op).options.items()
    options = " and ".join(f"{name} {_ON_OFF.get(repr(v), v)}" for name, v in sorted(changed))
    return f"{mode.op} with {options}" if options else mode.op


def _example(group: UnansweredInputs) -> str:
    return f"The shortest is {brief(group.shortest, 40)}, to which it said {brief(group.reason)}."
