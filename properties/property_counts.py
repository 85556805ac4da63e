"""Count the inputs on which each property was judged, from answers that were compared anyway."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import DECODE, ENCODE, PLAIN, Mode
from tokspec.properties import invariants, round_trip
from tokspec.properties.cases import Case, Question, comparable_form
from tokspec.properties.crash_limits import Limits
from tokspec.properties.faults.registry import id_list
from tokspec.properties.inputs.sweeps.base import Batch, spread
from tokspec.properties.model_context import ModelContext

REPEATING_SWEEPS = ("repeats", "conversations")
"""Those that ask an input more than once, so that determinism can be judged."""
_MOST_REMEMBERED = 50_000


class ModeAnswers(NamedTuple):
    """One engine's answers to a batch in one mode, by the index of each input in the batch."""

    compared: Sequence[int]
    wrong: Mapping[int, Case]


class Violation(NamedTuple):
    """A wrong answer that breaks a property, unless a note allows it."""

    property: str
    checksum: int
    case: Case
    text: str | None


@dataclass
class PropertyCounts:
    """By property: how many inputs were judged, failed and were excused, and the shortest text."""

    inputs: Counter[str] = field(default_factory=Counter)
    failing: Counter[str] = field(default_factory=Counter)
    excused: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, other: "PropertyCounts") -> None:
        self.inputs.update(other.inputs)
        self.failing.update(other.failing)
        self.excused.update(other.excused)
        for name, text in other.examples.items():
            _keep_shortest(self.examples, name, text)


def _keep_shortest(examples: dict[str, str], name: str, text: str) -> None:
    examples[name] = min(examples.get(name, text), text, key=lambda one: (len(one), one))


def _by_property() -> "defaultdict[str, array[int]]":
    return defaultdict(partial(array, "L"))


@dataclass
class PropertyEvidence:
    """What one unit of work showed of one engine. Inputs are checksums, so each counts once."""

    inputs: "defaultdict[str, array[int]]" = field(default_factory=_by_property)
    violations: list[Violation] = field(default_factory=list)
    lossy: list[Violation] = field(default_factory=list)
    """Wrong ids that the reference does not decode to their text. The engine's decoder may."""

    def decode_lossy(
        self, context: ModelContext, engine: Engine, limits: Limits, most: int
    ) -> None:
        """Judge the round trip on some of `lossy`, of every length, with the engine's decoder."""
        some = spread(sorted(self.lossy, key=lambda one: one.case.size), most)
        pairs = ((one, tuple(id_list(one.case.actual))) for one in some)
        asked = [(one, ids) for one, ids in pairs if limits.allow(DECODE, ids)]
        answers = engine.ask(DECODE, [ids for _, ids in asked]) if asked else []
        for (one, _), decoded in zip(asked, answers, strict=True):
            if isinstance(decoded, str):
                self.inputs[one.property].append(one.checksum)
                right = context.text_of_ids(context.ids(one.case.input))
                if not round_trip.comes_back(context, one.case.input, right, decoded):
                    self.violations.append(one)


@dataclass
class PropertyTotals:
    """The evidence of a run so far, for one engine."""

    inputs: "defaultdict[str, array[int]]" = field(default_factory=_by_property)
    failing: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    excused: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, evidence: PropertyEvidence, is_excused: Callable[[Case], bool]) -> None:
        for name, checksums in evidence.inputs.items():
            self.inputs[name].extend(checksums)
        for name, checksum, case, text in evidence.violations:
            if is_excused(case):
                self.excused[name].add(checksum)
                continue
            self.failing[name].add(checksum)
            if text is not None:
                _keep_shortest(self.examples, name, text)

    def counts(self) -> PropertyCounts:
        return PropertyCounts(
            inputs=Counter({name: len(set(some)) for name, some in self.inputs.items()}),
            failing=Counter({name: len(some) for name, some in self.failing.items()}),
            excused=Counter({n: len(some - self.failing[n]) for n, some in self.excused.items()}),
            examples=dict(self.examples),
        )


@dataclass
class EarlierAnswers:
    """One engine's answers in `REPEATING_SWEEPS`."""

    _wrong_or_none: dict[Question, Case | None] = field(default_factory=dict)

    def compare(
        self, asked: Iterable[tuple[Question, int, Case | None]], into: PropertyEvidence
    ) -> None:
        """Judge determinism on questions, each with its checksum and its wrong answer, if any."""
        if len(self._wrong_or_none) > _MOST_REMEMBERED:
            self._wrong_or_none.clear()
        for question, checksum, now in asked:
            if question not in self._wrong_or_none:
                self._wrong_or_none[question] = now
                continue
            into.inputs["determinism"].append(checksum)
            before = self._wrong_or_none[question]
            answers = [one and comparable_form(one.mode, one.actual) for one in (before, now)]
            if answers[0] != answers[1] and (case := now or before):
                text = case.input if case.mode.takes_text else None
                into.violations.append(Violation("determinism", checksum, case, text))


@dataclass
class BatchProperties:
    """Reads the properties off the answers to one batch. What it works out serves every engine."""

    context: ModelContext
    batch: Batch
    checksums: Sequence[int]
    encoded: Sequence[Answer]
    """The reference's ids for each text."""
    decoded: Mapping[int, Answer]
    """By index, the reference's text for those ids, where decoding was asked."""

    def observe(self, answers: Mapping[Mode, ModeAnswers], into: PropertyEvidence) -> None:
        """Add what one engine's answers show."""
        compared = max((one.compared for one in answers.values()), key=len, default=())
        if len(compared) < len(self.checksums):
            compared = [*set().union(*(one.compared for one in answers.values()))]
        wrong = (pair for one in answers.values() for pair in one.wrong.items())
        self._add(into, "agreement", compared, wrong)
        for mode, one in answers.items():
            if mode.op == "stream":
                self._streaming(into, one, answers.get(mode.reference_mode))
            elif mode.op == "encode" and self._with_added_tokens:
                self._added_tokens(into, mode, one)
        if self.batch.texts and ENCODE in answers and round_trip.promise(self.context):
            self._round_trips(into, answers[ENCODE], answers.get(DECODE, ModeAnswers((), {})))

    def _add(
        self,
        into: PropertyEvidence,
        name: str,
        judged: Sequence[int],
        violations: Iterable[tuple[int, Case]],
    ) -> None:
        is_every = len(judged) == len(self.checksums)
        into.inputs[name].extend(
            self.checksums if is_every else map(self.checksums.__getitem__, judged)
        )
        into.violations += (self._violation(name, at, case) for at, case in violations)

    def _violation(self, name: str, at: int, case: Case) -> Violation:
        texts = self.batch.texts
        return Violation(name, self.checksums[at], case, texts[at] if texts else None)

    def _streaming(
        self, into: PropertyEvidence, streams: ModeAnswers, decoding: ModeAnswers | None
    ) -> None:
        """A stream that joins to the engine's own wrong text is a fault of decoding alone."""

        def is_as_decoded(at: int, case: Case) -> bool:
            own = decoding and decoding.wrong.get(at)
            return own is not None and own.actual == comparable_form(case.mode, case.actual)

        wrong = (pair for pair in streams.wrong.items() if not is_as_decoded(*pair))
        self._add(into, "streaming", streams.compared, wrong)

    @cached_property
    def _with_added_tokens(self) -> list[int]:
        """The indexes of the texts that spell an added token."""
        finder, texts = self.context.added_finder, self.batch.texts
        likely = compress(range(len(texts)), map(finder.opening.search, texts))
        return [at for at in likely if finder.search(texts[at])]

    def _added_tokens(self, into: PropertyEvidence, mode: Mode, answers: ModeAnswers) -> None:
        context, texts, parses = self.context, self.batch.texts, mode.parses_special
        failed = (at for at, case in answers.wrong.items() if case.failure)
        answered = {*answers.compared}.intersection(self._with_added_tokens).difference(failed)

        def add(name: str, judged: list[int], breaks: Callable[[str, Answer], bool]) -> None:
            wrong = ((at, answers.wrong[at]) for at in judged if at in answers.wrong)
            self._add(into, name, judged, (p for p in wrong if breaks(p[1].input, p[1].actual)))

        add(
            "atomicity",
            [at for at in answered if invariants.required_ids(context, texts[at], parses)],
            lambda text, ids: invariants.splits_added_token(context, text, ids, parses),
        )
        if mode == PLAIN:
            add(
                "no-control-from-plain",
                [at for at in answered if invariants.spells_control_token(context, texts[at])],
                partial(invariants.gives_control_id, context),
            )

    @cached_property
    def _lossless(self) -> set[int]:
        """The indexes of the texts that the reference's decoder gave back."""
        texts, how = self.batch.texts, round_trip.promise(self.context)
        assert how
        return {
            at
            for at, text in self.decoded.items()
            if text == texts[at]
            or (isinstance(text, str) and round_trip.kept(how, texts[at], text))
        }

    def _round_trips(
        self, into: PropertyEvidence, encoding: ModeAnswers, decoding: ModeAnswers
    ) -> None:
        texts, comes_back = self.batch.texts, partial(round_trip.comes_back, self.context)
        judged = self._lossless.intersection(decoding.compared)
        if len(encoding.compared) < len(self.checksums):
            judged.intersection_update(encoding.compared)
        judged -= encoding.wrong.keys()
        wrong = ((at, case) for at, case in decoding.wrong.items() if at in judged)
        lost = (p for p in wrong if not comes_back(texts[p[0]], self.decoded[p[0]], p[1].actual))
        self._add(into, "round-trip", [*judged], lost)
        for at, case in encoding.wrong.items():
            if not case.failure and not isinstance(self.encoded[at], Failure):
                sides = (self.encoded[at], id_list(case.actual))
                right, given = map(self.context.text_of_ids, sides)
                if comes_back(texts[at], right, right) and not comes_back(texts[at], right, given):
                    into.lossy.append(self._violation("round-trip", at, case))
