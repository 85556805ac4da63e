"""What all models have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from tokspec.impl.errors import EncodeError, brief
from tokspec.impl.models.merging import Merge
from tokspec.spec import implements

BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))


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
