"""Plant catalogued faults in a model, to measure the sweeps and the diagnosis."""

from collections.abc import Iterator
from dataclasses import dataclass

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Failure
from tokspec.oracles.operations import ENCODE, ENCODING_OPERATIONS, PREPARE, Input, Mode
from tokspec.oracles.variation import apply_variations
from tokspec.properties.cases import inputs_for, predict
from tokspec.properties.diagnosis.probes import general_probes
from tokspec.properties.faults import CATALOGUE, Fault
from tokspec.properties.faults.registry import Params
from tokspec.properties.inputs.sweeps import prepared
from tokspec.properties.inputs.sweeps.base import EVERY_MODE, Batch, spread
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
    # Two definitions are equal whatever their spans and prepared inputs are.
    if fault.stage not in ENCODING_OPERATIONS and fault.wrap is None:
        if faulty.definition == context.definition:
            return None
    own = [*fault.probes(context, *params)] if fault.probes else []
    if fault.stage == "prepare":
        batches = (*prepared.probes(context), Batch(own, (PREPARE,)))
        asked = ((batch.modes[0], input) for batch in batches for input in batch.inputs)
        return next((one for one in asked if _differs(context, faulty, *one)), None)
    inputs = own if fault.stage == "offsets" else [*own, *general_probes(context)]
    for mode in EVERY_MODE:
        if fault.stage in mode.operation.stages:
            few = mode != ENCODE and mode != Mode("decode")
            for input in inputs_for(context, mode, spread(inputs, 300) if few else inputs):
                if _differs(context, faulty, mode, input):
                    return mode, input
    return None


def _differs(context: ModelContext, faulty: Tokenizer, mode: Mode, input: Input) -> bool:
    right = predict(context.reference, mode, input)
    is_asked = not (mode.gives_encoding and isinstance(right, Failure))
    return is_asked and bool(predict(faulty, mode, input) != right)


def plants(context: ModelContext, fault_id: str, most: int = 1) -> Iterator[Plant]:
    """Yield up to `most` instances of a fault that make a difference on this model."""
    fault = CATALOGUE[fault_id]
    for params in fault.instances(context):
        if most and (example := _example(context, fault, params)):
            most -= 1
            yield Plant(fault, params, example)
