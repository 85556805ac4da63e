"""What goes around one text, and around two."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from tokspec.impl.errors import brief
from tokspec.spec import implements

Text = Literal["A", "B"]
"""The first text or the second."""


class Slot(NamedTuple):
    """One place in a template: an id or a whole text, with its type id."""

    content: int | Text
    type_id: int = 0


Slots = tuple[Slot, ...]


@dataclass(frozen=True)
class Template:
    """The ids that `add_special` puts around a text."""

    prefix: tuple[int, ...] = ()
    suffix: tuple[int, ...] = ()
    type_ids: tuple[int, ...] = field(default=(), compare=False, repr=False)
    """Of each id of the prefix, of the text, and of each id of the suffix. Absent ones are 0."""

    @classmethod
    def of(cls, slots: Slots) -> Self:
        at = [slot.content for slot in slots].index("A")
        return cls(ids_in(slots[:at]), ids_in(slots[at:]), tuple(slot.type_id for slot in slots))

    @implements("TPL-1")
    def apply(self, ids: list[int]) -> list[int]:
        return [*self.prefix, *ids, *self.suffix]

    @property
    def slots(self) -> Slots:
        contents: list[int | Text] = [*self.prefix, "A", *self.suffix]
        return tuple(map(Slot, contents, [*self.type_ids, *[0] * len(contents)]))


def ids_in(slots: Iterable[Slot]) -> tuple[int, ...]:
    return tuple(content for content, _ in slots if isinstance(content, int))


def in_words(slots: Iterable[Slot], tokens: Mapping[int, str]) -> str:
    """Write a template for a message, with each type id other than 0 after a colon."""
    return " ".join(
        (brief(tokens.get(content, content)) if isinstance(content, int) else content)
        + f":{type_id}" * bool(type_id)
        for content, type_id in slots
    )
