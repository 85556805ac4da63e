"""The two shapes of step that the normalize and split stages are made of."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple


class Piece(NamedTuple):
    """Text on its way to the model."""

    text: str
    lead: int = 0
    """How many of its first characters stem from the first character of the input (SPLIT-7)."""


class Step(ABC):
    """Turns a piece into any number of pieces, none of them empty."""

    clause: ClassVar[str]

    @abstractmethod
    def pieces(self, piece: Piece) -> list[Piece]: ...

    def texts(self, text: str) -> list[str]:
        """`pieces` for text that is not at the start of the input."""
        return [piece.text for piece in self.pieces(Piece(text))]


class Rewrite(Step):
    """A step that changes text and never cuts it."""

    @abstractmethod
    def apply(self, text: str) -> str: ...

    def carry(self, text: str, lead: int) -> int:
        """Return what `lead` becomes when the step is applied to `text`."""
        return len(self.apply(text[:lead]))

    def pieces(self, piece: Piece) -> list[Piece]:
        text = self.apply(piece.text)
        return [Piece(text, piece.lead and self.carry(*piece))] if text else []

    def texts(self, text: str) -> list[str]:
        return [text] if (text := self.apply(text)) else []
