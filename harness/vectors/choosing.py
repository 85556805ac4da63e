"""Choose the texts: few that catch the catalogue, or all that a profile's sweeps hold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from itertools import islice, zip_longest

from tokspec.impl.errors import EncodeError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Answer
from tokspec.oracles.operations import (
    DECODE,
    DECODE_SKIPPING,
    ENCODING_OPERATIONS,
    STREAM,
    Input,
    Mode,
)
from tokspec.oracles.variation import apply_variations
from tokspec.properties.cases import predict
from tokspec.properties.diagnosis.probes import general_probes
from tokspec.properties.faults import CATALOGUE, Fault
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.sweeps.base import Profile, distinct, spread
from tokspec.runner.job import Progress
from tokspec.vectors.confirming import Confirmer, Vector

LONGEST_SHORT = 300
USUAL_COUNT = 300
"""The cover is filled up to this many, for faults that are in no catalogue."""
_UNSTEADY = ("hypothesis",)  # its draws change with the version of Hypothesis
_TOO_LONG = ("documents", "long pieces")
_SAMPLED_PER_SWEEP = 100
_TRIED_IN_OTHER_MODES = 300
_ASKED_AT_ONCE = 8
_MOST_ASKED = 400


@dataclass(frozen=True)
class Shape:
    """What a file format can hold."""

    modes: tuple[Mode, ...]
    decoding: bool
    holds: Callable[[str], bool] = lambda text: True


def _checks(vector: Vector) -> Iterator[tuple[Mode, Input, Answer]]:
    """Yield what a port's test can assert with a vector."""
    yield vector.mode, vector.text, list(vector.ids)
    if vector.decoded is not None:
        yield DECODE, vector.ids, vector.decoded
        if not vector.decoded.endswith("\ufffd"):  # which a stream may hold back (DEC-11)
            yield STREAM, vector.ids, vector.decoded
    if vector.decoded_skipping is not None:
        yield DECODE_SKIPPING, vector.ids, vector.decoded_skipping


def _catches(vector: Vector, fault: Fault, faulty: Tokenizer) -> bool:
    return any(
        predict(faulty, mode, input) != right
        for mode, input, right in _checks(vector)
        if fault.stage in mode.operation.stages
    )


class Cover:
    """A greedy cover. A fault keeps a case of its own clause, so that a failure points at it."""

    def __init__(self, confirmer: Confirmer, shape: Shape) -> None:
        self._confirmer, self._shape, self._context = confirmer, shape, confirmer.context
        self._right = cache(lambda mode, input: predict(self._context.reference, mode, input))
        self._chosen: dict[str, Vector] = {}
        self._by_sweep = [self._sample(unit) for unit in self._first_units()]
        self._general = self._short(general_probes(self._context))
        self._wide = self._short(text for texts in self._by_sweep for text in texts)
        self.caught: list[str] = []
        self.missed: list[str] = []
        """Faults that a short text shows, but only where the answer is not settled."""

    def _first_units(self) -> list[sweeps.Unit]:
        units = sweeps.plan(self._context, "quick", 0, (*_UNSTEADY, *_TOO_LONG))
        return [unit for unit in units if unit.index == 0]

    def _sample(self, unit: sweeps.Unit) -> list[str]:
        texts = self._short(
            input for batch in unit.batches(self._context) for input in batch.inputs
        )
        # Ordered by hash, so that a text added to a sweep moves no other in or out.
        texts.sort(key=lambda text: sha256(text.encode()).digest())
        return texts[:_SAMPLED_PER_SWEEP]

    def _short(self, inputs: Iterable[Input]) -> list[str]:
        texts = distinct(i for i in inputs if isinstance(i, str) and len(i) <= LONGEST_SHORT)
        return sorted(filter(self._shape.holds, texts), key=lambda text: (len(text), text))

    def vectors(self, progress: Progress) -> list[Vector]:
        faults = [
            fault
            for fault in CATALOGUE.values()
            if not fault.allowed and fault.stage not in ("chat", *ENCODING_OPERATIONS)
            if (self._shape.decoding or fault.stage != "decode")
        ]
        for done, fault in enumerate(faults):
            progress(fault.id, done, len(faults))
            self._cover(fault)
        self._fill()
        return list(self._chosen.values())

    def _cover(self, fault: Fault) -> None:
        outcomes: list[bool] = []
        for params in fault.instances(self._context):
            faulty = apply_variations(self._context.definition, [fault.variation(params)])
            if fault.wrap is None and faulty.definition == self._context.definition:
                continue
            known = [v for v in self._chosen.values() if any(outcomes) or v.clause == fault.clause]
            vector = next((one for one in known if _catches(one, fault, faulty)), None)
            shown = False
            if vector is None:
                probes = fault.probes(self._context, *params) if fault.probes else ()
                shown, vector = self._search(fault, faulty, self._short(self._as_texts(probes)))
            if vector is None:
                chosen = self._chosen.values()
                vector = next((one for one in chosen if _catches(one, fault, faulty)), None)
            if vector:
                shown = True
                vector = self._chosen.get(vector.id) or replace(vector, clause=fault.clause)
                catches = tuple(distinct([*vector.catches, fault.id]))
                self._chosen[vector.id] = replace(vector, catches=catches)
            outcomes += [vector is not None] * shown
        if outcomes:
            (self.caught if all(outcomes) else self.missed).append(fault.id)

    def _as_texts(self, inputs: Iterable[Input]) -> Iterator[str]:
        for input in inputs:
            with suppress(EncodeError):
                yield input if isinstance(input, str) else self._context.reference.decode(input)

    def _search(
        self, fault: Fault, faulty: Tokenizer, own: list[str]
    ) -> tuple[bool, Vector | None]:
        """Return whether any text shows the fault, and the best vector that does."""
        shown, partial, asked = False, None, 0
        for pool in (own, self._general, self._wide):
            for mode in self._shape.modes:
                few = mode != self._shape.modes[0] and pool is not own
                texts = spread(pool, _TRIED_IN_OTHER_MODES) if few and pool else pool
                showing = (text for text in texts if self._shows(fault, faulty, mode, text))
                while asked < _MOST_ASKED and (batch := list(islice(showing, _ASKED_AT_ONCE))):
                    shown, asked = True, asked + 1
                    for vector in self._confirmer.vectors(
                        mode, batch, decoding=self._shape.decoding
                    ):
                        if _catches(vector, fault, faulty):
                            if self._is_whole(vector):
                                return True, vector
                            partial = partial or vector
                    if partial and asked > _ASKED_AT_ONCE:
                        return True, partial
        return shown, partial

    def _is_whole(self, vector: Vector) -> bool:
        return vector.decoded is not None or not self._shape.decoding

    def _shows(self, fault: Fault, faulty: Tokenizer, mode: Mode, text: str) -> bool:
        ids = self._right(mode, text)
        if not isinstance(ids, list):
            return False
        if fault.stage != "decode":
            return bool(predict(faulty, mode, text) != ids)
        input: Input = tuple(ids)
        ways = (STREAM,) if fault.clause == "DEC-11" else (DECODE, DECODE_SKIPPING)
        return any(predict(faulty, way, input) != self._right(way, input) for way in ways)

    def _fill(self) -> None:
        """Take a text from each sweep in turn, and each row of them in the next mode."""
        modes, decoding = self._shape.modes, self._shape.decoding
        turns = [modes[0], *(one for other in modes[1:] for one in (modes[0], other))]
        for at, row in enumerate(zip_longest(*self._by_sweep)):
            texts = [text for text in row if text is not None]
            for vector in self._confirmer.vectors(turns[at % len(turns)], texts, decoding=decoding):
                if self._is_whole(vector):
                    self._chosen.setdefault(vector.id, vector)
            if len(self._chosen) >= USUAL_COUNT:
                return


def of_texts(
    confirmer: Confirmer, shape: Shape, texts: Sequence[str], modes: Iterable[Mode]
) -> Iterator[Vector]:
    """Yield the vectors of these texts, in those of `modes` that the format has, or its first."""
    held = [text for text in texts if shape.holds(text)]
    for mode in [mode for mode in modes if mode in shape.modes] or shape.modes[:1]:
        yield from confirmer.vectors(mode, held, decoding=shape.decoding)


def swept(
    confirmer: Confirmer, shape: Shape, profile: Profile, progress: Progress
) -> Iterator[Vector]:
    """Yield a vector for every text of a profile's sweeps, however long."""
    context = confirmer.context
    units = sweeps.plan(context, profile, 0, _UNSTEADY)
    for done, unit in enumerate(units):
        progress(unit.sweep, done, len(units))
        for batch in unit.batches(context):
            texts = [*batch.texts]
            yield from of_texts(confirmer, shape, texts, batch.modes)
