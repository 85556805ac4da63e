"""Cut ids to a length, and pad them to one."""

from dataclasses import dataclass
from typing import Literal, get_args

from tokspec.impl.errors import EncodeError
from tokspec.spec import implements

Strategy = Literal["longest_first", "only_first", "only_second"]
Side = Literal["right", "left"]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
SIDES: tuple[Side, ...] = get_args(Side)


@dataclass(frozen=True)
class Prepared:
    """One input of a model. The three lists are of one length."""

    ids: list[int]
    type_ids: list[int]
    attention_mask: list[int]


@dataclass(frozen=True)
class Truncator:
    """Decides which of the texts' ids are kept."""

    @implements("PREP-3")
    def room(self, max_length: int, special: int) -> int:
        """Return how many ids the texts may have together."""
        if max_length < special:
            raise EncodeError(
                f"max_length is {max_length}, and the template alone adds {special} ids; "
                f"give {special} or more"
            )
        return max_length - special

    @implements("PREP-4")
    def lengths(self, given: list[int], room: int, strategy: Strategy) -> list[int]:
        """Return how many ids each of one or two texts keeps."""
        excess = sum(given) - room
        if excess <= 0:
            return given
        if room == 0:
            return [0] * len(given)
        if strategy == "longest_first":
            return [room] if len(given) == 1 else self.shared(given[0], given[1], room)
        which = ("only_first", "only_second").index(strategy)
        if which == len(given):
            raise EncodeError(
                f"the text is {excess:,} ids too long, and 'only_second' cuts only a second text; "
                "give one, or another truncation"
            )
        if given[which] <= excess:
            raise EncodeError(
                f"{excess:,} ids must go, and {strategy!r} cuts only a text that has "
                f"{given[which]:,} and must keep one; raise max_length, or use 'longest_first'"
            )
        return [length - excess * (at == which) for at, length in enumerate(given)]

    @implements("PREP-4")
    def shared(self, first: int, second: int, room: int) -> list[int]:
        shorter = min(first, second, room // 2)
        return [room - shorter, shorter] if first > second else [shorter, room - shorter]

    @implements("PREP-3")
    def cut(self, ids: list[int], length: int, side: Side) -> list[int]:
        return ids[:length] if side == "right" else ids[len(ids) - length :]


@implements("PREP-5")
@dataclass(frozen=True)
class Padder:
    """Fills an input up to a length."""

    id: int | None = None
    """The pad id of a file's `padding`. Without one, `Definition.pad_id` has the role's."""
    type_id: int = 0
    uses_role: bool = True
    """False if the `pad` role is only the default of one version of transformers."""

    def pad(self, given: Prepared, id: int, length: int, side: Side) -> Prepared:
        def padded(values: list[int], filler: int) -> list[int]:
            padding = [filler] * (length - len(values))
            return values + padding if side == "right" else padding + values

        return Prepared(
            ids=padded(given.ids, id),
            type_ids=padded(given.type_ids, self.type_id),
            attention_mask=padded(given.attention_mask, 0),
        )
