"""What all models have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, repeat
from typing import ClassVar, NamedTuple

from tokspec.impl.errors import EncodeError, brief
from tokspec.impl.models.merging import Merge
from tokspec.spec import implements

BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))


class Located(NamedTuple):
    """A token, and the bytes of a piece's UTF-8 that it stands for."""

    id: int
    spelling: str
    start: int
    end: int


@implements("OFF-5")
def end_to_end(tokens: Iterable[tuple[int, str, int]], start: int = 0) -> list[Located]:
    """Place tokens one after another, given the id, the spelling and the size of each."""
    found = []
    for id, spelling, size in tokens:
        found.append(Located(id, spelling, start, start + max(size, 1)))
        start += size
    return found


@dataclass(frozen=True)
class Model(ABC):
    """Turns one piece into ids. `ids` is its vocabulary."""

    kind: ClassVar[str]
    clause: ClassVar[str]
    ids: Mapping[str, int] = field(repr=False)
    unk: str | None = field(default=None, kw_only=True)

    @abstractmethod
    def encode(self, piece: str, merge: Merge) -> list[int]:
        """Return the ids of a piece that is not empty; BPE runs `merge` as its loop."""

    @cached_property
    def spellings(self) -> dict[int, str]:
        return {id: token for token, id in self.ids.items()}

    @implements("OFF-5")
    def locate(self, piece: str, merge: Merge, *, exact: bool) -> list[Located]:
        """`encode`, with each token's place. `exact` asks for the other answer of OFF-5."""
        tokens = [(id, self.spellings.get(id, "")) for id in self.encode(piece, merge)]
        if len(tokens) == 1:
            return [Located(*tokens[0], 0, len(piece.encode()))]
        return end_to_end(
            (id, spelling, self.size_of(spelling, is_first=not at))
            for at, (id, spelling) in enumerate(tokens)
        )

    def size_of(self, token: str, *, is_first: bool) -> int:
        """Return how many bytes of a piece one of several tokens stands for."""
        return len(token.encode())

    def locate_parts(
        self,
        parts: Iterable[str],
        is_unknown: Callable[[str], bool],
        ids_of: Callable[[list[str]], list[int]],
        *,
        by_byte: bool,
    ) -> list[Located]:
        """Place the parts of a piece, where a run of unknown ones is one unk or a token a byte."""
        found, start = [], 0
        for unknown, run in groupby(parts, key=is_unknown):
            for group in [list(run)] if unknown else ([part] for part in run):
                text, ids = "".join(group), ids_of(group)
                data = text.encode()
                end = start + len(data)
                spellings = [self.spellings[id] for id in ids]
                if not unknown or spellings != [BYTE_TOKENS[byte] for byte in data]:
                    found += [Located(id, text, start, end) for id in ids]
                elif by_byte:
                    found += end_to_end(zip(ids, spellings, repeat(1)), start)
                else:
                    found += map(Located, ids, spellings, repeat(start), repeat(end))
                start = end
        return found

    def unk_id(self, needed_for: str) -> int:
        if self.unk is None or self.unk not in self.ids:
            which = "no unk token" if self.unk is None else f"no id for its unk {brief(self.unk)}"
            raise EncodeError(f"{brief(needed_for)} is not in the vocabulary, which has {which}")
        return self.ids[self.unk]

    @implements("BPE-5")
    def byte_tokens(self, text: str) -> list[str] | None:
        """Return `<0xNN>` tokens for `text`, or None if the vocabulary lacks one of them."""
        tokens = [BYTE_TOKENS[byte] for byte in text.encode()]
        return tokens if all(map(self.ids.__contains__, tokens)) else None
