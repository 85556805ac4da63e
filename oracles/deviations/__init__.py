"""Where the libraries are known to differ from the spec, each as code that predicts the output."""

from tokspec.impl.definition import Definition
from tokspec.oracles.deviations import failures
from tokspec.oracles.deviations.confirming import expected_of, holds_for
from tokspec.oracles.deviations.predictors import predicts, variations
from tokspec.oracles.deviations.table import Change, deviations
from tokspec.oracles.engine import EngineError, EngineInfo, Failure
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.registry import open_engine
from tokspec.oracles.variation import Variation

_SLOW_BUT_RIGHT: dict[tuple[str, str, Mode, Input], bool] = {}


def known(info: EngineInfo, definition: Definition) -> list[Variation]:
    """Return the variations with which the reference answers exactly as this engine does."""
    rows = expected_of(info)
    found = variations(rows, definition)
    return [found[row.id] for row in rows if row.id in found and holds_for(row, info)]


def known_failure(
    info: EngineInfo, definition: Definition, mode: Mode, input: Input, failure: Failure
) -> Variation | None:
    """Name the known cause of an error, crash or timeout, if it has one."""
    for row in expected_of(info):
        recognises = failures.RECOGNISERS.get(row.id)
        if recognises and recognises(definition, mode, input, failure) and holds_for(row, info):
            if failure.kind != "timeout" or _is_slow_but_right(info, definition, mode, input):
                return row.variation(Change())
    return None


def _is_slow_but_right(info: EngineInfo, definition: Definition, mode: Mode, input: Input) -> bool:
    """A timeout has no output to predict, so ask again with the time that the deviation needs."""
    key = (info.spec, definition.source.sha256, mode, input)
    if key not in _SLOW_BUT_RIGHT:
        seconds = failures.quadratic_seconds(definition, mode, str(input))
        try:
            with open_engine(info.spec, definition, timeout_seconds=seconds) as engine:
                (given,) = engine.ask(mode, [input])
        except EngineError:
            return False
        _SLOW_BUT_RIGHT[key] = predicts(definition, known(info, definition), mode, input, given)
    return _SLOW_BUT_RIGHT[key]


def excuse(id: str, engine: str, info: EngineInfo) -> str:
    """Return the sentence that makes a deviation a note, with the versions that it was seen on."""
    versions = next(row.versions for row in deviations() if row.id == id)
    again = "" if info.version in versions else f", and confirmed just now on {info.version}"
    return f"A known deviation of {engine}, seen on {' and '.join(versions)}{again}."
