"""One question put to an engine, and what it means for two answers to be the same."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Answer, Engine, Failure, Input, Mode, answer
from tokspec.properties.model_context import ModelContext

Question = tuple[Mode, Input]
NOT_ASKED = ("unsupported", "skipped")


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
    def symptom(self) -> tuple[str, str]:
        """What disagreements are folded by when nothing explains them."""
        return self.mode.op, self.failure


def plain(mode: Mode, given: Answer) -> Answer:
    """Return what is compared: a stream's chunks count only as the text that they join to."""
    if isinstance(given, Failure):
        return Failure("error")
    return "".join(map(str, given)) if mode.op == "stream" else given


def predict(tokenizer: Tokenizer, mode: Mode, input: Input) -> Answer:
    return plain(mode, answer(tokenizer, mode, input))


def explains(tokenizer: Tokenizer, case: Case) -> bool:
    """Say whether `tokenizer` gives exactly the engine's answer."""
    if case.failure not in ("", "error"):
        return False
    seen = plain(case.mode, case.actual)
    if case.mode.op == "stream":
        # A fault in decoding may or may not be shared by the engine's stream.
        batch = Mode("decode", skip_special=case.mode.skip_special)
        if predict(tokenizer, batch, case.input) == seen:
            return True
    return predict(tokenizer, case.mode, case.input) == seen


def comparable(expected: Answer, actual: Answer) -> bool:
    """Say whether the spec has an answer and the engine was willing to give one."""
    declined = isinstance(actual, Failure) and actual.kind in NOT_ASKED
    return not declined and not isinstance(expected, Failure)


def fit(context: ModelContext, mode: Mode, inputs: Iterable[Input]) -> list[Input]:
    """Return the inputs that `mode` takes: to decode a text is to decode its ids."""
    if mode.op == "encode":
        return [input for input in inputs if isinstance(input, str)]
    if mode.op == "stream":  # ids that no text gives may have no well-defined stream
        inputs = (input for input in inputs if isinstance(input, str))
    return [tuple(context.ids(input)) if isinstance(input, str) else input for input in inputs]


def ask_in_order(engine: Engine, questions: Sequence[Question]) -> list[Answer]:
    return [
        given
        for mode, run in groupby(questions, key=lambda question: question[0])
        for given in engine.ask(mode, [input for _, input in run])
    ]


def contains(input: Input, part: Input) -> bool:
    if isinstance(input, str) or isinstance(part, str):
        return isinstance(input, str) and isinstance(part, str) and bool(part) and part in input
    starts = range(len(input) - len(part) + 1)
    return bool(part) and any(input[at : at + len(part)] == part for at in starts)


def first_difference(left: Sequence[object], right: Sequence[object]) -> int:
    """Return the length of the prefix that two sequences share."""
    pairs = enumerate(zip(left, right, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(left), len(right)))


def differing_parts(old: str, new: str) -> tuple[str, str]:
    """Return two texts without the start and the end that they share."""
    start = first_difference(old, new)
    end = first_difference(old[start:][::-1], new[start:][::-1])
    return old[start : len(old) - end], new[start : len(new) - end]
