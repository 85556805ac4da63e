"""The two shapes of step that the normalize and split stages are made of."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from tokspec.impl.stages import alignment
from tokspec.impl.stages.alignment import Span
from tokspec.spec import implements


class Piece(NamedTuple):
    """Text on its way to the model."""

    text: str
    lead: int = 0
    """How many of its first characters stem from the first character of the input (SPLIT-7)."""
    origins: Sequence[Span] = ()
    """The span of each character in the input, if offsets are wanted."""

    def origin(self, start: int, end: int) -> Span:
        """Return the span in the input of `text[start:end]`."""
        if end == start + 1:
            return self.origins[start]
        if start == end:  # text that is inserted before the first character
            return (self.origins[0][0],) * 2
        starts, ends = zip(*self.origins[start:end], strict=True)
        return min(starts), max(ends)


class Step(ABC):
    """Turns a piece into any number of pieces, none of them empty."""

    clause: ClassVar[str]

    @abstractmethod
    def pieces(self, piece: Piece) -> list[Piece]: ...

    def texts(self, text: str) -> list[str]:
        """`pieces` for text that is not at the start of the input."""
        return [piece.text for piece in self.pieces(Piece(text))]

    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        """Return, for each character of `result`, the part of `text` that it stems from.

        `result` is the step's pieces, joined. `exact` asks for the other answer of OFF-3.
        """
        return alignment.estimated(text, result)

    @implements("OFF-2")
    def aligned(self, piece: Piece, *, exact: bool) -> list[Piece]:
        """`pieces`, each with its origins."""
        pieces = self.pieces(piece)
        result = "".join(new.text for new in pieces)
        sources = self.sources(piece.text, result, exact=exact) if result else []
        if len(sources) != len(result) or max(sources, default=(0, 0))[1] > len(piece.text):
            # A subclass has changed the text in a way of its own.
            sources = alignment.estimated(piece.text, result)
        origins = (piece.origin(*source) for source in sources)
        return [Piece(text, lead, [next(origins) for _ in text]) for text, lead, _ in pieces]


class Rewrite(Step):
    """A step that changes text and never cuts it."""

    @abstractmethod
    def apply(self, text: str) -> str: ...

    def carry(self, text: str, lead: int) -> int:
        """Return what `lead` becomes when the step is applied to `text`."""
        return len(self.apply(text[:lead]))

    def pieces(self, piece: Piece) -> list[Piece]:
        text = self.apply(piece.text)
        return [Piece(text, piece.lead and self.carry(piece.text, piece.lead))] if text else []

    @implements("OFF-2")
    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        """Unless a step says otherwise, it rewrites each character by itself."""
        sizes = {character: len(self.apply(character)) for character in set(text)}
        return [(at, at + 1) for at, character in enumerate(text) for _ in range(sizes[character])]

    def texts(self, text: str) -> list[str]:
        return [text] if (text := self.apply(text)) else []
