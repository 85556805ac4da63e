"""Which deviations an engine has: those seen on its version, and those that it shows again."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tokspec.impl.errors import TokspecError
from tokspec.oracles.budget import DEFAULT_TIMEOUT_SECONDS
from tokspec.oracles.deviations import examples
from tokspec.oracles.deviations.failures import RECOGNISERS
from tokspec.oracles.deviations.predictors import predicts, variations
from tokspec.oracles.deviations.table import Deviation, deviations
from tokspec.oracles.engine import EngineInfo, Failure
from tokspec.oracles.registry import open_engine


def expected_of(info: EngineInfo) -> list[Deviation]:
    """Return the deviations of the listed version that is nearest to the engine's."""
    rows = [row for row in deviations() if row.library == info.library]
    listed = {_major(version) for row in rows for version in row.versions}
    major = _major(info.version) if _major(info.version) in listed else max(listed, default="")
    reads = "native" if info.copied else info.reads
    return [r for r in rows if r.reads in (None, reads) and major in map(_major, r.versions)]


def _major(version: str) -> str:
    return version.partition(".")[0]


def holds_for(row: Deviation, info: EngineInfo) -> bool:
    """Say whether the deviation was seen on this version, or shows on its example now."""
    return info.version in row.versions or _reproduces(row.id, info.spec, info.version)


@cache
def _reproduces(id: str, spec: str, version: str) -> bool:
    row = next(row for row in deviations() if row.id == id)
    mode, input = examples.call_of(row.example)
    seconds = row.example.get("timeout_seconds", DEFAULT_TIMEOUT_SECONDS)
    with TemporaryDirectory() as folder:
        try:
            definition = examples.model_of(row.example, Path(folder))
            with open_engine(spec, definition, timeout_seconds=seconds) as engine:
                (given,) = engine.ask(mode, [input])
        except TokspecError:
            return False
    if engine.info.version != version:
        return False
    if id in RECOGNISERS:
        return isinstance(given, Failure) and RECOGNISERS[id](definition, mode, input, given)
    # Other deviations may bear on the example too, and this version may or may not have those.
    for rows in (expected_of(engine.info), [row]):
        without = [one for one in rows if one is not row]
        predicted, also_without = (
            predicts(definition, variations(some, definition).values(), mode, input, given)
            for some in (rows, without)
        )
        if predicted and not also_without:
            return True
    return False
