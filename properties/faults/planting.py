"""Plant catalogued faults in a model, to measure the sweeps and the diagnosis."""

from collections.abc import Iterator
from dataclasses import dataclass

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import ENCODE, Input, Mode
from tokspec.oracles.variation import twin
from tokspec.properties.cases import fit, predict
from tokspec.properties.diagnosis import general_probes
from tokspec.properties.faults import CATALOGUE, Fault
from tokspec.properties.faults.base import Params
from tokspec.properties.sweeps.base import EVERY_MODE, spread
from tokspec.properties.traits import Traits


@dataclass(frozen=True)
class Plant:
    fault: Fault
    params: Params
    witness: tuple[Mode, Input]
    """Shows that the fault changes something on this model. It comes from the fault's probes."""

    def tokenizer(self, traits: Traits) -> Tokenizer:
        return twin(traits.definition, [self.fault.variation(self.params)])


def _witness(traits: Traits, fault: Fault, params: Params) -> tuple[Mode, Input] | None:
    faulty = twin(traits.definition, [fault.variation(params)])
    if fault.wrap is None and faulty.definition == traits.definition:
        return None
    inputs = [*(fault.probes(traits, *params) if fault.probes else ()), *general_probes(traits)]
    for mode in EVERY_MODE:
        if (fault.stage == "decode") != (mode.op == "encode"):
            few = mode != ENCODE and mode != Mode("decode")
            for input in fit(traits, mode, spread(inputs, 300) if few else inputs):
                if predict(faulty, mode, input) != predict(traits.reference, mode, input):
                    return mode, input
    return None


def plants(traits: Traits, fault_id: str, most: int = 1) -> Iterator[Plant]:
    """Yield up to `most` instances of a fault that make a difference on this model."""
    fault = CATALOGUE[fault_id]
    for params in fault.instances(traits):
        if most and (witness := _witness(traits, fault, params)):
            most -= 1
            yield Plant(fault, params, witness)
