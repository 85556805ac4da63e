"""Plant catalogued faults in a model, to measure the sweeps and the diagnosis."""

from collections.abc import Iterator
from dataclasses import dataclass

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.operations import ENCODE, Input, Mode
from tokspec.oracles.variation import apply_variations
from tokspec.properties.cases import inputs_for, predict
from tokspec.properties.diagnosis.probes import general_probes
from tokspec.properties.faults import CATALOGUE, Fault
from tokspec.properties.faults.registry import Params
from tokspec.properties.inputs.sweeps.base import EVERY_MODE, spread
from tokspec.properties.model_context import ModelContext


@dataclass(frozen=True)
class Plant:
    """An instance of a fault that changes some answer of a model."""

    fault: Fault
    params: Params
    example: tuple[Mode, Input]
    """Shows that the fault changes something on this model. It comes from the fault's probes."""

    def tokenizer(self, context: ModelContext) -> Tokenizer:
        return apply_variations(context.definition, [self.fault.variation(self.params)])


def _example(context: ModelContext, fault: Fault, params: Params) -> tuple[Mode, Input] | None:
    faulty = apply_variations(context.definition, [fault.variation(params)])
    if fault.wrap is None and faulty.definition == context.definition:
        return None
    inputs = [*(fault.probes(context, *params) if fault.probes else ()), *general_probes(context)]
    for mode in EVERY_MODE:
        if fault.stage in mode.operation.stages:
            few = mode != ENCODE and mode != Mode("decode")
            for input in inputs_for(context, mode, spread(inputs, 300) if few else inputs):
                if predict(faulty, mode, input) != predict(context.reference, mode, input):
                    return mode, input
    return None


def plants(context: ModelContext, fault_id: str, most: int = 1) -> Iterator[Plant]:
    """Yield up to `most` instances of a fault that make a difference on this model."""
    fault = CATALOGUE[fault_id]
    for params in fault.instances(context):
        if most and (example := _example(context, fault, params)):
            most -= 1
            yield Plant(fault, params, example)
