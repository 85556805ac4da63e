"""The code that predicts each deviation's output, by the deviation's id."""

from collections.abc import Iterable

from tokspec.impl.definition import Definition
from tokspec.oracles.deviations import (
    classes,
    derived,
    hf,
    hf_alignment,
    hf_offsets,
    llama_decoding,
    llama_encoding,
)
from tokspec.oracles.deviations.table import Deviation
from tokspec.oracles.engine import Answer, Failure, answer
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.variation import Variation, apply_variations

PREDICTORS = {
    id: predictor
    for module in (classes, derived, hf, hf_alignment, hf_offsets, llama_encoding, llama_decoding)
    for id, predictor in module.PREDICTORS.items()
}


def variations(rows: Iterable[Deviation], definition: Definition) -> dict[str, Variation]:
    """Return, by id, how each deviation that can show in this tokenizer changes it."""
    changes = ((row, PREDICTORS[row.id](definition)) for row in rows if row.id in PREDICTORS)
    return {row.id: row.variation(change) for row, change in changes if change}


def predicts(
    definition: Definition, applied: Iterable[Variation], mode: Mode, input: Input, given: Answer
) -> bool:
    """Say whether the reference, so changed, gives exactly this answer. Errors are all alike."""
    both = (given, answer(apply_variations(definition, applied), mode, input))
    return both[0] == both[1] or all(isinstance(a, Failure) and a.kind == "error" for a in both)
