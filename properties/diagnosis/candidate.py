"""A possible cause of a wrong answer, while experiments test it."""

from dataclasses import dataclass

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.operations import Input
from tokspec.properties.faults import Fault
from tokspec.properties.faults.registry import Params


@dataclass
class Candidate:
    """An instance of a fault that gives the wrong answer, and how it has fared on others."""

    fault: Fault
    params: Params
    predictor: Tokenizer
    number: int
    """Its place among the instances that were tried."""
    explained: int = 0
    scored: int = 0
    """How many of the mismatches `explained` takes in."""
    probed: bool = False
    checked: int = 0
    """How many of the right answers it is known to agree with."""
    probes: list[Input] | None = None

    def rank(self) -> tuple[int, ...]:
        """Between equals: an allowed answer, then the less fitted, then the catalogue's order."""
        fault = self.fault
        first = -self.explained, not fault.allowed, fault.narrow
        if fault.stage == "chat":  # nearly all have parameters, and the likelier come earlier
            return *first, -1, self.number
        return *first, fault.long, bool(self.params)
