"""Faults in the pair template and its type ids."""

from collections.abc import Iterator
from dataclasses import replace

from tokspec.impl.definition import Definition
from tokspec.impl.stages.templates import Slot, Slots, Template
from tokspec.properties.faults.registry import FaultRegistry, each

fault = FaultRegistry("prepare")


def _second_begins(slots: Slots) -> int:
    return [slot.content for slot in slots].index("B")


def _retyped(slots: Slots, how: str) -> Iterator[int]:
    second = _second_begins(slots)
    for at, (content, type_id) in enumerate(slots):
        yield {
            "all are 0": 0,
            "they are 1 from the second text on": int(at >= second),
            "they are 1 from the separator on": int(
                at >= second - isinstance(slots[second - 1].content, int)
            ),
            "special tokens have 0": 0 if isinstance(content, int) else type_id,
        }[how]


@fault.edit(
    "wrong-type-ids",
    "PREP-2",
    "Type ids are not those of the template",
    "Take each type id from the post-processor. RoBERTa's are 0, as is BERT's middle [SEP].",
    variants=each(
        *("all are 0", "they are 1 from the second text on"),
        *("they are 1 from the separator on", "special tokens have 0"),
    ),
    detail="{0}",
)
def wrong_type_ids(definition: Definition, how: str) -> Definition:
    template, pair = definition.template, definition.pair
    if how == "all are 0":
        template = Template(template.prefix, template.suffix)
    pair = pair and tuple(map(Slot, (slot.content for slot in pair), _retyped(pair, how)))
    return replace(definition, template=template, pair=pair)


def _pair_template(definition: Definition, pair: Slots, how: str) -> Slots:
    contents = [slot.content for slot in pair]
    first, second = sorted((contents.index("A"), contents.index("B")))
    if "by itself" in how:
        single, type_id = definition.template.slots, pair[second].type_id
        return (*single, *(Slot("B" if one == "A" else one, type_id) for one, _ in single))
    if "swapped" in how:
        return tuple(Slot({"A": "B", "B": "A"}.get(c, c), t) for c, t in pair)  # type: ignore[arg-type]
    if "no special" in how:
        return pair[first], pair[second]
    if "after" in how:
        return pair[: second + 1]
    between = pair[first + 1 : second][-1:] * (2 if "twice" in how else int("once" in how))
    return pair[: first + 1] + between + pair[second:]


@fault.edit(
    "wrong-pair-template",
    "PREP-2",
    "A pair is not put into the model's pair template",
    "Read the post-processor's template for two texts. It is not that of one text twice.",
    variants=each(
        *("each text is wrapped by itself", "nothing separates the texts"),
        *("the separator comes once", "the separator comes twice"),
        *("nothing comes after the second text", "it has no special tokens"),
        "the texts are swapped",
    ),
    detail="{0}",
)
def wrong_pair_template(definition: Definition, how: str) -> Definition:
    pair = definition.pair
    return replace(definition, pair=pair and _pair_template(definition, pair, how))


@fault.edit(
    "prepare-skips-template",
    "PREP-2",
    "prepare adds no special tokens",
    "Always apply the template in prepare.",
)
def skips_template(definition: Definition) -> Definition:
    pair = definition.pair and tuple(s for s in definition.pair if isinstance(s.content, str))
    # The template of `encode` is the same field, and there it is right.
    return replace(definition, pair=pair, template=_OnlyInEncode(**vars(definition.template)))


class _OnlyInEncode(Template):
    @property
    def slots(self) -> Slots:
        return tuple(slot for slot in super().slots if slot.content == "A")
