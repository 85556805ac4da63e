"""The experiments that name the cause of a wrong answer to `offsets` or `prepare`."""

from collections.abc import Sequence

from tokspec.oracles.operations import OFFSETS, OFFSETS_WRAPPED, Input
from tokspec.oracles.operations.encodings import Texts
from tokspec.properties.cases import Question
from tokspec.properties.diagnosis.experiments import Experiments
from tokspec.properties.diagnosis.probes import general_probes
from tokspec.properties.faults import Fault
from tokspec.properties.inputs.sweeps import prepared
from tokspec.properties.inputs.sweeps.base import spread

_MOST_GENERAL = 200
_MOST_WRAPPED = 40


class OffsetsExperiments(Experiments):
    """Spans take the readable path, so the probes are fewer."""

    def _is_tried(self, fault: Fault) -> bool:
        # An engine without `encode` shows its Unicode version only here.
        return fault.stage == "offsets" or (fault.clause == "UNI-2" and fault.allowed)

    def _general_probes(self) -> Sequence[Input]:
        return spread(general_probes(self.context), _MOST_GENERAL)

    def _probe(self, inputs: Sequence[Input], *, both_ways: bool = False) -> list[Question]:
        if self._tight:
            return super()._probe(inputs)
        other = OFFSETS_WRAPPED if self.mode == OFFSETS else OFFSETS
        if inputs and self.engine.info.offers(other):
            self._ask(other, [self.case.input, *spread(inputs, _MOST_WRAPPED)])
        return self._ask(self.mode, inputs)


class PrepareExperiments(Experiments):
    """Faults of `prepare` differ by the options that they show under, so probes vary those."""

    def _is_tried(self, fault: Fault) -> bool:
        return fault.stage == "prepare"

    def _similar_inputs(self) -> list[Input]:
        first, second = self.case.input.first, self.case.input.second
        longer = [Texts(f"{first} a", second), Texts(first, f"{second or ''} a")]
        return [*longer, Texts(second or "", first), Texts(first), Texts(first, first)]

    def _general_probes(self) -> Sequence[Input]:
        return prepared.around(self.context, self.mode.options["max_length"])

    def _probe(self, inputs: Sequence[Input], *, both_ways: bool = False) -> list[Question]:
        if inputs and not self._tight:
            for batch in prepared.probes(self.context):
                for mode in filter(self.engine.info.offers, batch.modes):
                    self._ask(mode, batch.inputs)
        return super()._probe(inputs)
