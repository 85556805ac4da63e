"""Make a model's input of one text or two: truncate, apply the template, and pad."""

from collections.abc import Callable, Collection, Sequence

from tokspec.impl.definition import Definition
from tokspec.impl.errors import UnsupportedError, UsageError, brief
from tokspec.impl.stages.lengths import SIDES, STRATEGIES, Prepared, Side, Strategy
from tokspec.impl.stages.templates import Slots, ids_in
from tokspec.spec import implements


@implements("PREP-1")
def prepare(
    definition: Definition,
    encode: Callable[[str], list[int]],
    texts: Sequence[str],
    *,
    max_length: int | None = None,
    truncation: Strategy = "longest_first",
    truncation_side: Side = "right",
    pad_to: int | None = None,
    padding_side: Side = "right",
) -> Prepared:
    """`encode` gives the ids of each of the one or two `texts`, with nothing added."""
    _require_length("max_length", max_length)
    _require_length("pad_to", pad_to)
    _require_choice("truncation", truncation, STRATEGIES)
    _require_choice("truncation_side", truncation_side, SIDES)
    _require_choice("padding_side", padding_side, SIDES)
    slots = definition.template.slots if len(texts) == 1 else pair_of(definition)
    padding = None if pad_to is None else (pad_id_of(definition), pad_to, padding_side)
    kept = [encode(text) for text in texts]
    if max_length is not None:
        truncator = definition.truncator
        room = truncator.room(max_length, len(ids_in(slots)))
        lengths = truncator.lengths([len(ids) for ids in kept], room, truncation)
        kept = [truncator.cut(*both, truncation_side) for both in zip(kept, lengths, strict=True)]
    prepared = _filled(slots, kept)
    return definition.padder.pad(prepared, *padding) if padding else prepared


@implements("PREP-2")
def _filled(slots: Slots, texts: list[list[int]]) -> Prepared:
    ids: list[int] = []
    type_ids: list[int] = []
    for content, type_id in slots:
        run = [content] if isinstance(content, int) else texts["AB".index(content)]
        ids += run
        type_ids += [type_id] * len(run)
    return Prepared(ids=ids, type_ids=type_ids, attention_mask=[1] * len(ids))


@implements("PREP-2")
def pair_of(definition: Definition) -> Slots:
    """Return the pair template, or refuse by name."""
    if definition.pair is None:
        source = definition.source
        reason = source.why_no_pair or f"the format ({source.format}) cannot state one"
        raise UnsupportedError(
            f"{source.name or 'the model'} has no pair template: {reason}; give one text, or a "
            "tokenizer.json that has one"
        )
    return definition.pair


@implements("PREP-5")
def pad_id_of(definition: Definition) -> int:
    """Return the pad id, or refuse by name."""
    if definition.pad_id is None:
        raise UnsupportedError(
            f"{definition.source.name or 'the model'} states no pad token, and none is guessed; "
            "leave pad_to out, or name the folder whose settings have a pad_token"
        )
    return definition.pad_id


def _require_length(name: str, value: object) -> None:
    if value is not None and (type(value) is not int or value < 0):
        raise UsageError(f"{name} is {brief(value)}; give a whole number, 0 or more, or None")


def _require_choice(name: str, value: object, among: Collection[str]) -> None:
    if value not in among:
        raise UsageError(f"{name} is {brief(value)}; give one of {', '.join(map(repr, among))}")
