"""Models that look words up: WordPiece and WordLevel."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from tokspec.impl.models.base import Model
from tokspec.impl.models.merging import Merge
from tokspec.spec import implements


@dataclass(frozen=True)
class WordPiece(Model):
    """The model that takes the longest known prefix of a word, again and again."""

    kind: ClassVar[str] = "WordPiece"
    clause: ClassVar[str] = "WORD-1"
    prefix: str = "##"
    max_characters: int | None = 100

    @cached_property
    def longest_token(self) -> int:
        return max(map(len, self.ids), default=0)

    @implements("WORD-1", "WORD-2")
    def encode(self, piece: str, merge: Merge) -> list[int]:
        if self.max_characters is not None and len(piece) > self.max_characters:
            return [self.unk_id(piece)]
        ids, start = [], 0
        while start < len(piece):
            found = self.longest_match(piece, start)
            if found is None:
                return [self.unk_id(piece)]
            token, start = found
            ids.append(self.ids[token])
        return ids

    def size_of(self, token: str, *, is_first: bool) -> int:
        return len((token if is_first else token.removeprefix(self.prefix)).encode())

    def longest_match(self, piece: str, start: int) -> tuple[str, int] | None:
        """Return the longest token that continues `piece` from `start`, and where it ends."""
        prefix = self.prefix if start else ""
        for end in range(min(len(piece), start + self.longest_token), start, -1):
            if (token := prefix + piece[start:end]) in self.ids:
                return token, end
        return None


@implements("WORD-3")
@dataclass(frozen=True)
class WordLevel(Model):
    """The model that looks each piece up whole."""

    kind: ClassVar[str] = "WordLevel"
    clause: ClassVar[str] = "WORD-3"

    def encode(self, piece: str, merge: Merge) -> list[int]:
        return [self.ids[piece] if piece in self.ids else self.unk_id(piece)]
