"""Choose vectors of `offsets` and `prepare`: some that catch the catalogue's faults, and others."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice

from tokspec.oracles.operations import ENCODE, OFFSETS, OFFSETS_WRAPPED, PREPARE
from tokspec.oracles.operations.encodings import texts_in
from tokspec.oracles.variation import apply_variations
from tokspec.properties.cases import Question, inputs_for, predict
from tokspec.properties.diagnosis.probes import general_probes
from tokspec.properties.faults import CATALOGUE, Fault
from tokspec.properties.inputs.sweeps import prepared
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.model_context import ModelContext
from tokspec.runner.job import Progress
from tokspec.vectors.choosing import LONGEST_SHORT
from tokspec.vectors.confirming import Confirmer, Vector

USUAL_COUNT = 30
"""For each operation."""
_MOST_GENERAL = 100
_MOST_ASKED = 12


def added_to(vectors: Iterable[Vector], confirmer: Confirmer, progress: Progress) -> list[Vector]:
    """Return the vectors with calls of each operation that an oracle offers, one for each id."""
    by_id = {one.id: one for one in vectors}
    for mode in (OFFSETS, PREPARE):
        if any(one.info.offers(mode) for one in confirmer.oracles.values()):
            for new in _Cover(confirmer, mode.op).vectors(progress):
                by_id[new.id] = _joined(by_id[new.id], new) if new.id in by_id else new
    return [*by_id.values()]


def _joined(old: Vector, new: Vector) -> Vector:
    return replace(
        old,
        clause=new.clause if new.catches and not old.catches else old.clause,
        catches=tuple(distinct([*old.catches, *new.catches])),
        calls=old.calls + new.calls,
    )


def _general(context: ModelContext, op: str) -> list[Question]:
    if op == PREPARE.op:
        return [(one.modes[0], texts) for one in prepared.probes(context) for texts in one.inputs]
    return _calls(context, op, spread(general_probes(context), _MOST_GENERAL))


def _calls(context: ModelContext, op: str, probes: Sequence[object]) -> list[Question]:
    modes = (PREPARE,) if op == PREPARE.op else (OFFSETS, OFFSETS_WRAPPED)
    calls = ((mode, one) for mode in modes for one in inputs_for(context, mode, probes))
    return distinct(call for call in calls if len(call[1]) <= LONGEST_SHORT)


class _Cover:
    def __init__(self, confirmer: Confirmer, op: str) -> None:
        self._confirmer, self._context, self._op = confirmer, confirmer.context, op
        self._general = _general(self._context, op)
        self._chosen: dict[Question, Vector] = {}
        self._right = cache(partial(predict, self._context.reference))

    def vectors(self, progress: Progress) -> list[Vector]:
        faults = [one for one in CATALOGUE.values() if one.stage == self._op and not one.allowed]
        for done, fault in enumerate(faults):
            progress(fault.id, done, len(faults))
            self._cover(fault)
        for call in spread(self._general, USUAL_COUNT):
            if len(self._chosen) < USUAL_COUNT and (vector := self._confirmed(call)):
                self._chosen[call] = vector
        return [*self._chosen.values()]

    def _cover(self, fault: Fault) -> None:
        context = self._context
        for params in fault.instances(context):
            faulty = apply_variations(context.definition, [fault.variation(params)])
            probes = [*fault.probes(context, *params)] if fault.probes else []
            calls = (*self._chosen, *_calls(context, self._op, probes), *self._general)
            showing = (call for call in calls if predict(faulty, *call) != self._right(*call))
            for call in islice(showing, _MOST_ASKED):
                if vector := self._confirmed(call):
                    self._chosen[call] = replace(
                        vector,
                        clause=vector.clause if vector.catches else fault.clause,
                        catches=tuple(distinct([*vector.catches, fault.id])),
                    )
                    break

    def _confirmed(self, call: Question) -> Vector | None:
        """The first text's own ids go with it, for a test that knows only `encode`."""
        if call in self._chosen:
            return self._chosen[call]
        (mode, input), confirmer = call, self._confirmer
        texts = texts_in(input)
        encoded = confirmer.vectors(mode.encode_mode if mode.takes_text else ENCODE, texts)
        if len(encoded) < len(texts) or not (settled := confirmer.settle(mode, [input])[0]):
            return None
        return replace(encoded[0], calls=((*call, settled[0]),), clause=mode.operation.clause)
