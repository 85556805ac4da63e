"""One question put to an engine, and what it means for two answers to be the same."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from tokspec.impl.chat.record import Chat
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Answer, Engine, Failure, answer
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.operations.encodings import Texts
from tokspec.properties.model_context import ModelContext

Question = tuple[Mode, Input]
Judgement = Literal["agreed", "diverged", "unsupported", "errored"]
NOT_ASKED = ("unsupported", "skipped")


@dataclass(frozen=True)
class PrepareCall:
    """A whole call of `prepare`, whose faults depend on its options as much as on its texts."""

    mode: Mode
    texts: Texts

    def __len__(self) -> int:
        return len(self.texts)

    def is_valid(self, reference: Tokenizer) -> bool:
        return not isinstance(answer(reference, self.mode, self.texts), Failure)


def varied_in(mode: Mode, input: Input) -> Input:
    """Return what a trigger is a condition on: the input, and for `prepare` its options too."""
    return PrepareCall(mode, input) if isinstance(input, Texts) else input


def share_triggers(one: Mode, other: Mode) -> bool:
    """Say whether one trigger can speak of calls in both modes."""
    return one == other or one.op == other.op == "prepare"


def question_of(mode: Mode, varied: Input) -> Question:
    """Return the call that an experiment makes for what it has varied."""
    return (varied.mode, varied.texts) if isinstance(varied, PrepareCall) else (mode, varied)


@dataclass(frozen=True)
class Case:
    """A question on which an engine and the reference differ."""

    mode: Mode
    input: Input
    actual: Answer
    source: str = ""

    @property
    def failure(self) -> str:
        return self.actual.kind if isinstance(self.actual, Failure) else ""

    @property
    def stopped_engine(self) -> bool:
        """Whether there was neither an answer nor an error, as after a crash or a timeout."""
        return self.failure not in ("", "error")

    @property
    def size(self) -> int:
        return self.mode.operation.size(self.input)

    @property
    def varied(self) -> Input:
        return varied_in(self.mode, self.input)

    @property
    def symptom(self) -> tuple[str, str]:
        """What disagreements are folded by when nothing explains them."""
        return self.mode.op, self.failure

    def contains(self, other: "Case") -> bool:
        """Say whether the other case's input is this one's, or a part of it."""
        operation = self.mode.operation
        alike = self.mode.reference_mode.op == other.mode.reference_mode.op
        return alike and (self.input == other.input or operation.contains(self.input, other.input))


def ask(engine: Engine, mode: Mode, input: Input) -> Case:
    return Case(mode, input, engine.ask(mode, [input])[0])


def comparable_form(mode: Mode, given: Answer) -> Answer:
    """Return what is compared. All failures are alike, whatever their words."""
    return Failure("error") if isinstance(given, Failure) else mode.operation.comparable(given)


def alike(one: Answer, other: Answer) -> bool:
    """Say whether two answers are the same, whatever words a refusal comes in."""
    return bool(one == other) or (isinstance(one, Failure) and isinstance(other, Failure))


def predict(tokenizer: Tokenizer, mode: Mode, input: Input) -> Answer:
    return comparable_form(mode, answer(tokenizer, mode, input))


def explains(tokenizer: Tokenizer, case: Case) -> bool:
    """Say whether `tokenizer` gives exactly the engine's answer."""
    if case.stopped_engine:
        return False
    seen = comparable_form(case.mode, case.actual)
    # A fault in decoding may or may not be shared by the engine's stream.
    modes = dict.fromkeys((case.mode.reference_mode, case.mode))
    return any(predict(tokenizer, mode, case.input) == seen for mode in modes)


def can_compare(expected: Answer, actual: Answer) -> bool:
    """Say whether the spec has an answer and the engine was willing to give one."""
    declined = isinstance(actual, Failure) and actual.kind in NOT_ASKED
    return not declined and not isinstance(expected, Failure)


def judge(mode: Mode, expected: Answer, actual: Answer) -> Judgement:
    """Compare an engine's answer with the expected one. Every command counts answers by this."""
    if not can_compare(expected, actual):
        return "unsupported"
    if isinstance(actual, Failure):
        return "errored"
    return "agreed" if mode.operation.comparable(actual) == expected else "diverged"


def is_wrong(reference: Tokenizer, case: Case) -> bool:
    expected = predict(reference, case.mode.reference_mode, case.input)
    return judge(case.mode, expected, case.actual) in ("diverged", "errored")


def inputs_for(context: ModelContext, mode: Mode, samples: Iterable[Input]) -> list[Input]:
    """Return the inputs that `mode` makes of texts, and for decoding also of lists of ids."""
    found: list[Input] = []
    for sample in samples:
        if isinstance(sample, str):
            ids = () if mode.takes_text else context.ids(sample)
            found += mode.operation.from_texts([sample], [ids])
        elif mode.takes_chat:
            found += (
                [Chat.of(sample)]
                if isinstance(sample, dict)
                else [sample] * isinstance(sample, Chat)
            )
        elif isinstance(sample, Texts):
            found += [sample] * (mode.op == "prepare")
        elif mode.op == "decode":  # ids that no text gives may have no well-defined stream
            found.append(sample)
    return found


def ask_in_order(engine: Engine, questions: Sequence[Question]) -> list[Answer]:
    return [
        given
        for mode, run in groupby(questions, key=lambda question: question[0])
        for given in engine.ask(mode, [input for _, input in run])
    ]


def first_difference(left: Sequence[object], right: Sequence[object]) -> int:
    """Return the length of the prefix that two sequences share."""
    pairs = enumerate(zip(left, right, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(left), len(right)))


def differing_parts(old: str, new: str) -> tuple[str, str]:
    """Return two texts without the start and the end that they share."""
    start = first_difference(old, new)
    end = first_difference(old[start:][::-1], new[start:][::-1])
    return old[start : len(old) - end], new[start : len(new) - end]
