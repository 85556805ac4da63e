"""Where the libraries are known to differ from the spec, each as code that predicts the output."""

from tokspec.impl.definition import Definition
from tokspec.oracles.engine import EngineInfo, Failure, Input, Mode
from tokspec.oracles.skew import unicode_version
from tokspec.oracles.variation import Variation


def known(info: EngineInfo, definition: Definition) -> list[Variation]:
    """Return the variations whose `twin` answers exactly as this engine does."""
    return [unicode_version("15.1")] if info.library == "llama.cpp" else []


def known_failure(
    info: EngineInfo, definition: Definition, mode: Mode, input: Input, failure: Failure
) -> Variation | None:
    """Name the known cause of an error, crash or timeout, if it has one."""
    return None
