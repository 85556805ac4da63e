"""Ask the reference and the engines the same questions. This can run in any process."""

from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, count, repeat
from typing import NamedTuple
from zlib import crc32

from tokspec.impl.errors import EncodeError
from tokspec.oracles.budget import RunEnded
from tokspec.oracles.engine import Answer, Engine, Failure, answer
from tokspec.oracles.operations import DECODE, ENCODE, Input, Mode
from tokspec.properties.cases import Case, Question, comparable_form, judge
from tokspec.properties.coverage import Exercised, bearing_on
from tokspec.properties.crash_limits import Limits, SpotChecks
from tokspec.properties.file_checks import FileChecks
from tokspec.properties.inputs.sweeps.base import EVERY_MODE, Batch, spread
from tokspec.properties.model_context import ModelContext
from tokspec.properties.property_counts import (
    REPEATING_SWEEPS,
    BatchProperties,
    EarlierAnswers,
    ModeAnswers,
    PropertyCounts,
    PropertyEvidence,
)
from tokspec.properties.unanswered import Unanswered, UnansweredRecorder

Asked = tuple[Mode, Sequence[Input]]
_REMEMBERED_SIZE = 1_500_000
_SAMPLED_AGREEMENTS = 150
_FILE_CHECKED_PER_BATCH = 150


@dataclass
class Tally:
    """How many of one engine's answers agreed, diverged and so on, and what it left unanswered."""

    counts: Counter[str] = field(default_factory=Counter)
    unanswered: Unanswered = field(default_factory=Unanswered)
    properties: PropertyCounts = field(default_factory=PropertyCounts)

    def add(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.unanswered.add(other.unanswered)
        self.properties.add(other.properties)

    def why_incomplete(self, engine: str) -> list[str]:
        silent = not self.counts["agreed"] + self.counts["diverged"]
        return self.unanswered.why_incomplete(engine) + [f"{engine} answered nothing."] * silent


@dataclass
class EngineComparison(Tally):
    """How one engine's answers to a unit of work compare with the reference's."""

    postponed: list[Question] = field(default_factory=list)
    """What a crash or a hang kept from being asked, and is to be asked once that is understood."""
    disagreements: list[Case] = field(default_factory=list)
    agreements: list[Question] = field(default_factory=list)
    """A sample, against which named causes are checked."""
    calls: list[Asked] = field(default_factory=list)
    """What this process asked lately, in case a disagreement depends on it."""
    ended: RunEnded | None = None
    """Why it was not asked everything."""
    evidence: PropertyEvidence = field(default_factory=PropertyEvidence)

    def postponed_batches(self) -> list[Batch]:
        inputs: dict[Mode, dict[Input, None]] = {}
        for mode, input in self.postponed:
            inputs.setdefault(mode, {})[input] = None
        return [Batch([*some], (mode,)) for mode, some in inputs.items()]


@dataclass
class Comparison:
    """What a unit of work showed about every engine, and about the model."""

    source: str
    engines: dict[str, EngineComparison]
    inputs: "array[int]" = field(default_factory=lambda: array("L"))
    """A checksum of each input that was compared, so that one met twice is counted once."""
    exercised: Exercised = field(default_factory=Exercised)
    file_checks: FileChecks = field(default_factory=FileChecks)


class Comparer:
    """Puts batches to the reference and to the engines, and collects where they differ."""

    def __init__(
        self,
        context: ModelContext,
        engines: Mapping[str, Engine],
        accept_declined: Sequence[str] = (),
    ) -> None:
        self.context, self.engines, self._accept_declined = context, engines, accept_declined
        self._missing_clauses = bearing_on(context)
        self._calls: deque[tuple[int, Asked]] = deque()
        self._remembered = 0
        self._spot_checks: dict[str, SpotChecks] = {}
        self._earlier: dict[str, EarlierAnswers] = {}

    def compare(
        self,
        source: str,
        batches: Iterable[Batch],
        limits: Mapping[str, Limits] | None = None,
        only: Iterable[str] | None = None,
    ) -> Comparison:
        """Put the batches to every engine, or to those that `only` names."""
        names = self.engines if only is None else only
        comparison = Comparison(source, {name: EngineComparison() for name in names})
        try:
            for batch in batches:
                self._batch(comparison, batch, limits or {})
        except RunEnded as reason:  # the time is up, for all
            for part in comparison.engines.values():
                part.ended = part.ended or reason
        for name, part in comparison.engines.items():
            if part.disagreements:
                offers = self.engines[name].info.offers
                part.calls = [asked for _, asked in self._calls if offers(asked[0])]
        return comparison

    def _batch(self, comparison: Comparison, batch: Batch, limits: Mapping[str, Limits]) -> None:
        if all(part.ended for part in comparison.engines.values()):
            return
        texts, every = batch.texts, range(len(batch.inputs))
        encoded = self._expected(ENCODE, texts)
        checksums = array("L", _checksums(batch.inputs, texts=bool(texts)))
        decoded: dict[int, Answer] = {}
        made: dict[str, _Inputs] = {}
        compared: list[Sequence[int]] = []
        askers = {
            name: _EngineBatch(
                engine=self.engines[name],
                comparison=part,
                limits=limits.get(name) or Limits(),
                spot_checks=self._spot_checks.setdefault(name, SpotChecks(self.engines[name])),
                recorder=UnansweredRecorder(
                    self.context, self._accept_declined, comparison.source, part.unanswered
                ),
            )
            for name, part in comparison.engines.items()
        }
        offered = {name: self.engines[name].info.modes_for(batch.modes) for name in askers}
        for mode in dict.fromkeys(chain(batch.modes, *offered.values())):
            if not (able := [askers[name] for name in askers if mode in offered[name]]):
                continue
            if (op := mode.reference_mode.op) not in made:
                made[op] = _inputs_of(batch, mode, encoded)
            questions = made[op]
            inputs = questions.inputs
            expected = encoded if mode == ENCODE else self._expected(mode, inputs)
            self._remember(mode, inputs)
            if mode == DECODE:
                decoded = dict(zip(questions.places, expected, strict=True))
            places = _union(one.run(mode, questions, expected) for one in able)
            if len(places) < len(inputs):
                kept = [*map(set(places).__contains__, questions.places)]
                inputs, expected = [*compress(inputs, kept)], [*compress(expected, kept)]
            comparison.exercised.observe(
                self.context,
                mode,
                inputs,
                expected,
                merged=batch.merged,
                missing=self._missing_clauses,
            )
            compared.append(places)
        properties = BatchProperties(self.context, batch, checksums, encoded, decoded)
        for name, one in askers.items():
            properties.observe(one.answers, one.comparison.evidence)
            if comparison.source in REPEATING_SWEEPS:
                earlier = self._earlier.setdefault(name, EarlierAnswers())
                earlier.compare(one.in_order(made, checksums), one.comparison.evidence)
        if not batch.repeat:
            comparison.inputs.extend(
                checksums if every in compared else map(checksums.__getitem__, _union(compared))
            )
        if batch.modes == EVERY_MODE or batch.checks_file:
            short = [text for text in texts if len(text) <= 200]
            comparison.file_checks.observe(self.context, spread(short, _FILE_CHECKED_PER_BATCH))

    def _expected(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        reference, mode = self.context.reference, mode.reference_mode
        compute, options = mode.operation.answer, mode.values
        try:
            return [*map(compute, repeat(reference), inputs, *map(repeat, options))]
        except EncodeError:
            return [answer(reference, mode, input) for input in inputs]

    def _remember(self, mode: Mode, inputs: Sequence[Input]) -> None:
        size = mode.size(inputs) - 10 * len(inputs)
        self._calls.append((size, (mode, inputs)))
        self._remembered += size
        while self._remembered > _REMEMBERED_SIZE and len(self._calls) > 2:
            self._remembered -= self._calls.popleft()[0]


class _Inputs(NamedTuple):
    """What is asked of a batch in some mode."""

    places: Sequence[int]
    """Where in the batch each of `inputs` comes from."""
    inputs: Sequence[Input]


def _inputs_of(batch: Batch, mode: Mode, encoded: list[Answer]) -> _Inputs:
    """Texts often share their ids, which are decoded once unless the point is to ask again."""
    inputs = batch.inputs
    if batch.texts and not mode.takes_text:
        ids = [() if isinstance(one, Failure) else one for one in encoded]
        inputs = mode.operation.from_texts(batch.texts, ids)
    if batch.repeat or inputs is batch.inputs:
        return _Inputs(range(len(inputs)), inputs)
    places = dict(zip(inputs, count()))
    return _Inputs([*places.values()], [*places])


def _union(parts: Iterable[Sequence[int]]) -> Sequence[int]:
    first, *others = *parts, ()
    return first if all(one in ((), first) for one in others) else sorted({*first}.union(*others))


def _checksums(inputs: Iterable[Input], *, texts: bool) -> Iterable[int]:
    if texts:
        return map(crc32, map(str.encode, inputs))
    return (hash(input) & 0xFFFFFFFF for input in inputs)


@dataclass
class _EngineBatch:
    """One engine's share of one batch."""

    engine: Engine
    comparison: EngineComparison
    limits: Limits
    spot_checks: SpotChecks
    recorder: UnansweredRecorder
    stopped_on: set[int] = field(default_factory=set)
    """The places of inputs that stopped the engine in an earlier mode."""
    answers: dict[Mode, ModeAnswers] = field(default_factory=dict)

    def in_order(
        self, made: Mapping[str, _Inputs], checksums: Sequence[int]
    ) -> Iterator[tuple[Question, int, Case | None]]:
        """Yield each question that was compared, with its checksum and any wrong answer."""
        for mode, (compared, wrong) in self.answers.items():
            inputs = dict(zip(*made[mode.reference_mode.op], strict=True))
            yield from (((mode, inputs[at]), checksums[at], wrong.get(at)) for at in compared)

    def run(self, mode: Mode, questions: _Inputs, expected: list[Answer]) -> Sequence[int]:
        """Return the places of the inputs that were compared."""
        try:
            return () if self.comparison.ended else self._run(mode, questions, expected)
        except RunEnded as reason:
            self.comparison.ended = reason
            return ()

    def _run(self, mode: Mode, questions: _Inputs, expected: list[Answer]) -> Sequence[int]:
        places, inputs = questions
        if self.stopped_on or self.limits != Limits():
            kept = [self._admits(mode, *pair) for pair in zip(places, inputs, strict=True)]
            places, inputs = [*compress(places, kept)], [*compress(inputs, kept)]
            expected = [*compress(expected, kept)]
        answers = self.engine.ask(mode, inputs) if inputs else []
        seen = [comparable_form(mode, a) for a in answers] if mode.operation.same_as else answers
        if seen == expected and Failure not in map(type, expected):
            self._agreed(mode, inputs)
            self.answers[mode] = ModeAnswers(places, {})
            return places
        compared, agreed, wrong = [], [], {}
        for at, input, wanted, given in zip(places, inputs, expected, answers, strict=True):
            if (judgement := judge(mode, wanted, given)) == "unsupported":
                self._not_compared(mode, input, wanted, given)
                continue
            compared.append(at)
            if judgement == "agreed":
                agreed.append(input)
                continue
            case = wrong[at] = Case(mode, input, given, self.recorder.source)
            self.comparison.counts[judgement] += 1
            self.recorder.answered(mode)
            self.comparison.disagreements.append(case)
            if case.stopped_engine:
                self.stopped_on.add(at)
        self._agreed(mode, agreed)
        self.answers[mode] = ModeAnswers(compared, wrong)
        return compared

    def _admits(self, mode: Mode, at: int, input: Input) -> bool:
        """Say whether to ask this now. If not, record what becomes of it."""
        source, trigger = self.recorder.source, self.limits.trigger_in(mode, input)
        holds_back = self.limits.holds_back(mode, input, source)
        if trigger and not holds_back:
            if not self.spot_checks.confirm(trigger, mode, input, source):
                self.comparison.unanswered.trigger_was_wrong, trigger = True, None
        if trigger:
            self.recorder.with_trigger(mode, input)
            # The rest of the text may hold another fault. Ids may not be cut just anywhere.
            if mode.takes_text and (rest := trigger.removed_from(input)):
                self.comparison.postponed.append((mode, rest))
        elif holds_back:
            self.recorder.held_back(mode, input)
        elif at in self.stopped_on:
            self.comparison.postponed.append((mode, input))
        else:
            return True
        return False

    def _not_compared(self, mode: Mode, input: Input, wanted: Answer, given: Answer) -> None:
        if isinstance(wanted, Failure):  # the spec has no answer, so none is required
            self.comparison.counts["unsupported"] += 1
            if mode.takes_chat and isinstance(given, Failure) and given.excluded:
                self.recorder.declined(mode, input, given)  # a user's own chats may be among them
            else:
                self.recorder.without_expected_answer()
            return
        assert isinstance(given, Failure)
        if given.kind == "skipped":
            self.comparison.postponed.append((mode, input))
        else:
            self.comparison.counts["unsupported"] += 1
            self.recorder.declined(mode, input, given)

    def _agreed(self, mode: Mode, inputs: Sequence[Input]) -> None:
        self.comparison.counts["agreed"] += len(inputs)
        self.recorder.answered(mode, len(inputs))
        if not mode.operation.same_as:
            sample = spread(inputs, _SAMPLED_AGREEMENTS)
            self.comparison.agreements += [
                (mode, i) for i in sample if mode.operation.size(i) < 300
            ]
