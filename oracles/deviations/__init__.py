"""Where the libraries are known to differ from the spec, each as code that predicts the output."""

from tokspec.impl.definition import Definition
from tokspec.oracles.deviations import (
    classes,
    derived,
    failures,
    hf,
    llama_decoding,
    llama_encoding,
)
from tokspec.oracles.deviations.table import Change, deviations
from tokspec.oracles.engine import EngineInfo, Failure, Input, Mode
from tokspec.oracles.variation import Variation

PREDICTORS = {
    id: predictor
    for module in (classes, derived, hf, llama_encoding, llama_decoding)
    for id, predictor in module.PREDICTORS.items()
}


def known(info: EngineInfo, definition: Definition) -> list[Variation]:
    """Return the variations whose `twin` answers exactly as this engine does."""
    rows = (row for row in deviations() if row.concerns(info) and row.id in PREDICTORS)
    return [row.variation(change) for row in rows if (change := PREDICTORS[row.id](definition))]


def known_failure(
    info: EngineInfo, definition: Definition, mode: Mode, input: Input, failure: Failure
) -> Variation | None:
    """Name the known cause of an error, crash or timeout, if it has one."""
    for row in deviations():
        recognises = failures.RECOGNISERS.get(row.id)
        if recognises and row.concerns(info) and recognises(definition, mode, input, failure):
            return row.variation(Change())
    return None
