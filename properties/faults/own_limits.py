"""An `encode` that cuts or pads as the model's files say, or nearly so."""

from collections.abc import Iterator
from typing import Any, TypeVar

from tokspec.impl.definition import Definition
from tokspec.impl.offsets import Offsets
from tokspec.impl.stages.lengths import Side, Truncator
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.variation import Wrapper
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, id_list
from tokspec.properties.inputs.sweeps.prepared import text_of
from tokspec.properties.model_context import ModelContext
from tokspec.spec import implements
from tokspec.spec.causes import Cause

fault = FaultRegistry("template")
_Item = TypeVar("_Item")
_LONGEST_PROBED = 40_000


class _Limited(Wrapper):
    """Cuts and then pads every text, as tokenizers does."""

    def __init__(self, inner: Tokenizer, limit: int | None, side: Side, pad_id: int | None) -> None:
        super().__init__(inner)
        self._limit, self._side, self._pad_id = limit, side, pad_id

    def encode(self, text: str, parse_special: bool = True, add_special: bool = False) -> list[int]:
        ids = self.inner.encode(text, parse_special, add_special)
        return self._fitted(ids, self._pad_id or 0, add=add_special)

    def offsets(self, text: str, add_special: bool = False) -> Offsets:
        found = self.inner.offsets(text, add_special)
        ids = self._fitted(found.ids, self._pad_id or 0, add=add_special)
        return Offsets(ids, self._fitted(found.offsets, (0, 0), add=add_special))

    def _fitted(self, items: list[_Item], filler: _Item, *, add: bool) -> list[_Item]:
        template, padding = self.definition.template, self.definition.limits.padding
        start, end = len(template.prefix) * add, len(items) - len(template.suffix) * add
        if self._limit is not None and len(items) > self._limit:
            own: list[Any] = items[start:end]
            room = max(self._limit - len(items) + len(own), 0)
            kept: list[Any] = Truncator().cut(own, room, self._side)
            items = items[:start] + kept + items[end:]
        if self._pad_id is None or padding is None:
            return items
        more = [filler] * (padding.length_for(len(items)) - len(items))
        return items + more if padding.side == "right" else more + items


def _cuts(definition: Definition) -> list[tuple[int | None, Side]]:
    """Return no cut, the one that tokenizer.json asks for, and the one at the model's limit."""
    limits, found = definition.limits, list[tuple[int | None, Side]]([(None, "right")])
    own = limits.truncation
    found += [(own.max_length, own.side)] if own else []
    side = limits.truncation_side or (own.side if own else "right")
    return [*dict.fromkeys([*found, (limits.max_length, side)])]


@implements("PREP-6")
def _as_stated(evidence: Evidence) -> Iterator[Params]:
    definition = evidence.context.definition
    pad_ids = [None, definition.pad_id] if definition.limits.padding else [None]
    for limit, side in _cuts(definition):
        yield from ((limit, side, id) for id in pad_ids if (limit, id) != (None, None))


def _with_another_id(evidence: Evidence) -> Iterator[Params]:
    definition, given = evidence.context.definition, id_list(evidence.actual)
    for id in given[:1] + given[-1:] if definition.limits.padding else ():
        if id != definition.pad_id:
            yield from ((*cut, id, definition.pad_id) for cut in _cuts(definition))


def _probes(context: ModelContext, *_: object) -> list[str]:
    limits = [n for n in context.definition.limits.lengths.values() if n <= _LONGEST_PROBED]
    lengths = [1, 2, 9, *(max(limit + step, 0) for limit in limits for step in (-3, 0, 1, 40))]
    return [text_of(context, length) for length in lengths]


def _describe(limit: int | None, side: Side, pad_id: int | None) -> str:
    said = [f"it cuts at {limit or 0:,} ids"] * (limit is not None)
    return " and ".join(said + [f"it pads with id {pad_id}"] * (pad_id is not None))


@fault.wrap(
    "own-limits-applied",
    "PREP-6",
    "encode cuts or pads as the model's files say",
    "",
    variants=(),
    guess=_as_stated,
    probes=_probes,
    detail=_describe,
    long=True,
    allowed=True,
)
def own_limits(inner: Tokenizer, limit: int | None, side: Side, pad_id: int | None) -> Tokenizer:
    return _Limited(inner, limit, side, pad_id)


@fault.wrap(
    "padded-with-another-id",
    "PREP-5",
    "encode pads as the file says, but with another id",
    "Pad with the pad_id of the file's padding. Assume no 0.",
    variants=(),
    guess=_with_another_id,
    probes=_probes,
    detail="it pads with {2}, and the model's pad id is {3}",
)
def another_id(inner: Tokenizer, limit: int | None, side: Side, id: int, stated: int) -> Tokenizer:
    return _Limited(inner, limit, side, id)


def beside_the_limit(definition: Definition, cause: Cause | None) -> str:
    """Return a sentence with both lengths, for an engine that cuts where no file says so."""
    if not cause or cause.id != "ids-truncated" or not definition.limits.lengths:
        return ""
    place, limit = next(iter(definition.limits.lengths.items()))
    most = cause.params[0]["most"]
    return f"It cuts at {most:,} ids, and the model's limit is {limit:,} ({place})."
