"""Ask the reference and the engines the same questions. This can run in any process."""

from array import array
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
from typing import NamedTuple
from zlib import crc32

from tokspec.impl.errors import EncodeError
from tokspec.oracles.engine import ENCODE, Answer, Engine, Failure, Input, Mode, answer
from tokspec.properties.cases import Case, Question, comparable, plain
from tokspec.properties.coverage import Reach, bearing_on
from tokspec.properties.limits import Limits, SpotChecks
from tokspec.properties.remarks import Remarks
from tokspec.properties.sweeps.base import EVERY_MODE, Batch, spread
from tokspec.properties.traits import Traits
from tokspec.properties.unanswered import Recorder, Unanswered

Asked = tuple[Mode, Sequence[Input]]
_REMEMBERED_SIZE = 1_500_000
_SAMPLED_AGREEMENTS = 150
_REMARKED_PER_BATCH = 150


@dataclass
class EngineReport:
    counts: Counter[str] = field(default_factory=Counter)
    """Of answers: agreed, diverged, unsupported and errored."""
    unanswered: Unanswered = field(default_factory=Unanswered)
    postponed: list[Question] = field(default_factory=list)
    """What a crash or a hang kept from being asked, and is to be asked once that is understood."""
    disagreements: list[Case] = field(default_factory=list)
    agreements: list[Question] = field(default_factory=list)
    """A sample, against which named causes are checked."""
    calls: list[Asked] = field(default_factory=list)
    """What this process asked lately, in case a disagreement depends on it."""


@dataclass
class Report:
    source: str
    engines: dict[str, EngineReport]
    inputs: "array[int]" = field(default_factory=lambda: array("L"))
    """A checksum of each input that was compared, so that one met twice is counted once."""
    reach: Reach = field(default_factory=Reach)
    remarks: Remarks = field(default_factory=Remarks)


class Comparer:
    def __init__(
        self, traits: Traits, engines: Mapping[str, Engine], accept_declined: Sequence[str] = ()
    ) -> None:
        self.traits, self.engines, self._accept_declined = traits, engines, accept_declined
        self._missing_clauses = bearing_on(traits)
        self._calls: deque[tuple[int, Asked]] = deque()
        self._remembered = 0
        self._spot_checks: dict[str, SpotChecks] = {}

    def compare(
        self,
        source: str,
        batches: Iterable[Batch],
        limits: Mapping[str, Limits] | None = None,
        only: str | None = None,
    ) -> Report:
        """Put the batches to every engine, or to the one that `only` names."""
        names = self.engines if only is None else [only]
        report = Report(source, {name: EngineReport() for name in names})
        for batch in batches:
            self._batch(report, batch, limits or {})
        for name, part in report.engines.items():
            if part.disagreements:
                can = self.engines[name].info.can
                part.calls = [asked for _, asked in self._calls if asked[0].needs <= can]
        return report

    def _batch(self, report: Report, batch: Batch, limits: Mapping[str, Limits]) -> None:
        texts = isinstance(batch.inputs[0], str)
        encoded = self._expected(ENCODE, batch.inputs) if texts else []
        every = range(len(batch.inputs))
        to_encode = to_decode = _Posed(every, batch.inputs)
        if texts and any(mode.op != "encode" for mode in batch.modes):
            to_decode = _ids_of(encoded, again=batch.repeat)
        compared: list[Sequence[int]] = []
        askers = {
            name: _Asking(
                engine=self.engines[name],
                report=part,
                limits=limits.get(name) or Limits(),
                spot_checks=self._spot_checks.setdefault(name, SpotChecks(self.engines[name])),
                recorder=Recorder(
                    self.traits, self._accept_declined, report.source, part.unanswered
                ),
            )
            for name, part in report.engines.items()
        }
        for mode in batch.modes:
            able = [one for one in askers.values() if mode.needs <= one.engine.info.can]
            if not able:
                continue
            posed = to_encode if mode.op == "encode" else to_decode
            inputs = posed.inputs
            expected = encoded if mode == ENCODE else self._expected(mode, inputs)
            self._remember(mode, inputs)
            places = _union(one.run(mode, posed, expected) for one in able)
            if len(places) < len(inputs):
                kept = [*map(set(places).__contains__, posed.places)]
                inputs, expected = [*compress(inputs, kept)], [*compress(expected, kept)]
            report.reach.observe(
                self.traits,
                mode,
                inputs,
                expected,
                merged=batch.merged,
                missing=self._missing_clauses,
            )
            compared.append(places)
        if not batch.repeat:
            counted = map(
                batch.inputs.__getitem__, every if every in compared else _union(compared)
            )
            report.inputs.extend(_checksums(counted, texts=texts))
        if batch.modes == EVERY_MODE:
            short = [text for text in batch.inputs if isinstance(text, str) and len(text) <= 200]
            report.remarks.observe(self.traits, spread(short, _REMARKED_PER_BATCH))

    def _expected(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        reference = self.traits.reference
        if mode.op == "stream":
            mode = Mode("decode", skip_special=mode.skip_special)
        try:
            if mode.op == "decode":
                return [reference.decode(ids, mode.skip_special) for ids in inputs]  # type: ignore[arg-type]
            parse, add = mode.parse_special, mode.add_special
            return [reference.encode(text, parse, add) for text in inputs]  # type: ignore[arg-type]
        except EncodeError:
            return [answer(reference, mode, input) for input in inputs]

    def _remember(self, mode: Mode, inputs: Sequence[Input]) -> None:
        size = sum(map(len, inputs)) + 10 * len(inputs)
        self._calls.append((size, (mode, inputs)))
        self._remembered += size
        while self._remembered > _REMEMBERED_SIZE and len(self._calls) > 2:
            self._remembered -= self._calls.popleft()[0]


class _Posed(NamedTuple):
    """What is asked of a batch in some mode."""

    places: Sequence[int]
    """Where in the batch each of `inputs` comes from."""
    inputs: Sequence[Input]


def _ids_of(encoded: list[Answer], *, again: bool) -> _Posed:
    """Texts often share their ids, which are decoded once unless the point is to ask `again`."""
    ids: list[Input] = [tuple(one) if isinstance(one, list) else () for one in encoded]  # type: ignore[arg-type]
    if again:
        return _Posed(range(len(ids)), ids)
    places = dict(zip(ids, count()))
    return _Posed([*places.values()], [*places])


def _union(parts: Iterable[Sequence[int]]) -> Sequence[int]:
    first, *others = *parts, ()
    return first if all(one in ((), first) for one in others) else sorted({*first}.union(*others))


def _checksums(inputs: Iterable[Input], *, texts: bool) -> Iterable[int]:
    if texts:
        return map(crc32, map(str.encode, inputs))  # type: ignore[arg-type]
    return (hash(ids) & 0xFFFFFFFF for ids in inputs)


@dataclass
class _Asking:
    """One engine's share of one batch."""

    engine: Engine
    report: EngineReport
    limits: Limits
    spot_checks: SpotChecks
    recorder: Recorder
    stopped_on: set[int] = field(default_factory=set)
    """The places of inputs that stopped the engine in an earlier mode."""

    def run(self, mode: Mode, posed: _Posed, expected: list[Answer]) -> Sequence[int]:
        """Return the places of the inputs that were compared."""
        places, inputs = posed
        if self.stopped_on or self.limits != Limits():
            kept = [self._admits(mode, *pair) for pair in zip(places, inputs, strict=True)]
            places, inputs = [*compress(places, kept)], [*compress(inputs, kept)]
            expected = [*compress(expected, kept)]
        answers = self.engine.ask(mode, inputs) if inputs else []
        seen = [plain(mode, given) for given in answers] if mode.op == "stream" else answers
        if seen == expected and Failure not in map(type, expected):
            self._agreed(mode, inputs)
            return places
        compared, agreed = [], []
        for at, input, wanted, given, text in zip(
            places, inputs, expected, answers, seen, strict=True
        ):
            if not comparable(wanted, given):
                self._not_compared(mode, input, wanted, given)
                continue
            compared.append(at)
            if text == wanted:
                agreed.append(input)
                continue
            case = Case(mode, input, given, self.recorder.source)
            self.report.counts["errored" if case.failure else "diverged"] += 1
            self.recorder.answered(mode)
            self.report.disagreements.append(case)
            if case.failure not in ("", "error"):
                self.stopped_on.add(at)
        self._agreed(mode, agreed)
        return compared

    def _admits(self, mode: Mode, at: int, input: Input) -> bool:
        """Say whether to ask this now. If not, record what becomes of it."""
        source, trigger = self.recorder.source, self.limits.trigger_in(mode, input)
        holds_back = self.limits.holds_back(mode, input, source)
        if trigger and not holds_back:
            if not self.spot_checks.confirm(trigger, mode, input, source):
                self.report.unanswered.trigger_was_wrong, trigger = True, None
        if trigger:
            self.recorder.with_trigger(mode, input)
            # The rest of the text may hold another fault. Ids may not be cut just anywhere.
            if isinstance(input, str) and (rest := trigger.removed_from(input)):
                self.report.postponed.append((mode, rest))
        elif holds_back:
            self.recorder.held_back(mode, input)
        elif at in self.stopped_on:
            self.report.postponed.append((mode, input))
        else:
            return True
        return False

    def _not_compared(self, mode: Mode, input: Input, wanted: Answer, given: Answer) -> None:
        if isinstance(wanted, Failure):  # the spec has no answer, so nothing is owed
            self.report.counts["unsupported"] += 1
            return
        assert isinstance(given, Failure)
        if given.kind == "skipped":
            self.report.postponed.append((mode, input))
        else:
            self.report.counts["unsupported"] += 1
            self.recorder.declined(mode, input, given)

    def _agreed(self, mode: Mode, inputs: Sequence[Input]) -> None:
        self.report.counts["agreed"] += len(inputs)
        self.recorder.answered(mode, len(inputs))
        if mode.op != "stream":
            sample = spread(inputs, _SAMPLED_AGREEMENTS)
            self.report.agreements += [(mode, input) for input in sample if len(input) < 300]
