"""The generated inputs that `diff` runs through both tokenizers, after comparing their forms."""

from collections.abc import Collection, Iterator

from tokspec.diffing.canonical import Canonical
from tokspec.diffing.causes import FRONT
from tokspec.diffing.probes import Probe
from tokspec.oracles.operations import DECODE, DECODE_SKIPPING
from tokspec.properties.cases import inputs_for
from tokspec.properties.inputs import sweeps
from tokspec.properties.model_context import ModelContext

EVERY_SWEEP = sweeps.SWEEPS.keys() - {"hypothesis", "long pieces", "documents", "repeats"}

_OF_PARTS = {
    ("added", "cutter", *FRONT): ("added tokens",),
    FRONT: ("everyday text", "first and last", "class strings", "atom pairs", "normal forms"),
    ("model",): ("every token", "ties"),
    ("template",): ("first and last",),
    ("tokens", "decoders"): ("every id",),
}


def after_a_proof(source: Canonical, target: Canonical) -> Iterator[Probe]:
    """Yield inputs that check the proof that two tokenizers are the same.

    A part with one value in both needed no proof, and no input could tell it apart. Formats nearly
    always have their own ways to decode added tokens, so that is always tried.
    """
    names = {"odd id sequences"}
    one, other = source.decoder.definition, target.decoder.definition
    for parts, of_them in _OF_PARTS.items():
        if any(getattr(one, part) != getattr(other, part) for part in parts):
            names.update(of_them)
    yield from swept(source.context, names)
    word = tuple(source.context.ids("a"))
    for id in sorted((source.marked | target.marked) & one.tokens.keys() & other.tokens.keys()):
        yield from ((mode, (*word, id, *word)) for mode in (DECODE, DECODE_SKIPPING))


def swept(context: ModelContext, names: Collection[str] = EVERY_SWEEP) -> Iterator[Probe]:
    for unit in sweeps.plan(context, "quick", 0, without=sweeps.SWEEPS.keys() - names):
        for batch in unit.batches(context):
            for mode in (mode for mode in batch.modes if mode.op in ("encode", "decode")):
                yield from ((mode, input) for input in inputs_for(context, mode, batch.inputs))
