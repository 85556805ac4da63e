"""Compare the reference, on both of its paths, with an oracle on one generated tokenizer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random

from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import deviations
from tokspec.oracles.engine import Answer, Engine, Failure, answer
from tokspec.oracles.operations import (
    ENCODE,
    Input,
    Mode,
)
from tokspec.oracles.variation import apply_variations
from tokspec.properties.cases import Case, alike, explains
from tokspec.properties.inputs.sweeps.base import BASIC_MODES


@dataclass
class CrossCheck:
    """How an oracle's answers on one generated tokenizer compare with the reference's."""

    counts: Counter[str] = field(default_factory=Counter)
    """How many answers `agreed`, were a known `deviation`, or were `not asked` of the oracle."""
    unexplained: list[str] = field(default_factory=list)


def compare(definition: Definition, texts: Sequence[str], oracle: Engine) -> CrossCheck:
    """Put the texts, their ids and some arbitrary ids to the oracle in every mode it has."""
    judge = _Judge(definition, oracle)
    result = CrossCheck()
    id_lists = list(dict.fromkeys(_id_lists(judge.tokenizer, texts)))
    for mode in BASIC_MODES:
        inputs: Sequence[Input] = list(dict.fromkeys(texts)) if mode.takes_text else id_lists
        for input, theirs in zip(inputs, oracle.ask(mode, inputs), strict=True):
            ours = answer(judge.tokenizer, mode, input)
            if not alike(ours, other := _other_path(judge.tokenizer, mode, input)):
                result.unexplained.append(f"{mode} {input!r}: our paths give {ours!r}, {other!r}")
            elif verdict := judge.verdict(mode, input, theirs):
                result.counts[verdict] += 1
            else:
                result.unexplained.append(f"{mode} {input!r}: we give {ours!r}, not {theirs!r}")
    return result


def _id_lists(tokenizer: Tokenizer, texts: Sequence[str]) -> Iterator[tuple[int, ...]]:
    everything = sorted(tokenizer.definition.tokens)
    seen = [token.id for token in tokenizer.definition.added]
    rng = Random(0)
    intruders = seen or everything[:3]
    for text in texts:
        if not isinstance(ids := answer(tokenizer, ENCODE, text), Failure):
            yield (used := tuple(map(int, ids)))
            at = rng.randint(0, len(used))  # perhaps between the bytes of a character
            yield (*used[:at], rng.choice(intruders), *used[at:])
            seen = [*seen, *used]
    for length in range(len(texts) // 2):
        yield tuple(
            rng.choice(rng.choice([seen, everything]) or everything) for _ in range(length % 7)
        )


def _other_path(tokenizer: Tokenizer, mode: Mode, input: Input) -> Answer:
    """Encode by the readable path, or decode as a stream."""
    try:
        if mode.takes_text:
            return mode.operation.readable_answer(tokenizer.definition, input, *mode.values)
        chunks = tokenizer.stream(input, mode.options["skip_special"])
        return "".join(chunks) if input else tokenizer.decode(input)
    except EncodeError as error:
        return Failure("error", str(error))


class _Judge:
    def __init__(self, definition: Definition, oracle: Engine) -> None:
        self.tokenizer, self.info = Tokenizer(definition), oracle.info

    @cached_property
    def predictor(self) -> Tokenizer:
        definition = self.tokenizer.definition
        return apply_variations(definition, deviations.known(self.info, definition))

    def verdict(self, mode: Mode, input: Input, theirs: Answer) -> str | None:
        case = Case(mode, input, theirs)
        if explains(self.tokenizer, case):
            return "agreed"
        if isinstance(theirs, Failure):
            if theirs.kind == "unsupported":
                return "not asked"
            if deviations.known_failure(self.info, self.tokenizer.definition, mode, input, theirs):
                return "deviation"
        return "deviation" if explains(self.predictor, case) else None
