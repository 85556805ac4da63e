"""The lengths that a model's files state. `encode` applies none of them."""

from dataclasses import dataclass

from tokspec.impl.stages.lengths import Side, Strategy
from tokspec.spec import implements


@dataclass(frozen=True)
class Truncation:
    """The `truncation` of a tokenizer.json, which tokenizers applies to every text."""

    max_length: int
    strategy: Strategy = "longest_first"
    side: Side = "right"
    stride: int = 0
    """The overlap of the windows that tokenizers makes of what is cut off."""


@dataclass(frozen=True)
class Padding:
    """The `padding` of a tokenizer.json, which tokenizers applies to every text."""

    length: int | None = None
    """None for the length of the longest input of a batch."""
    multiple_of: int = 1
    side: Side = "right"

    @implements("PREP-6")
    def length_for(self, count: int) -> int:
        """Return the length that an input of `count` ids is padded to when it is alone."""
        length = count if self.length is None else self.length
        return length + -length % self.multiple_of


@implements("PREP-6")
@dataclass(frozen=True)
class Limits:
    """Each is None unless a file states it."""

    truncation: Truncation | None = None
    padding: Padding | None = None
    model_max_length: int | None = None
    """From tokenizer_config.json, as the two sides are."""
    truncation_side: Side | None = None
    padding_side: Side | None = None
    max_seq_length: int | None = None
    """From sentence_bert_config.json."""

    @property
    def lengths(self) -> dict[str, int]:
        """Every stated length under its place. The one that counts comes first."""
        stated = {
            "max_seq_length in sentence_bert_config.json": self.max_seq_length,
            "model_max_length in tokenizer_config.json": self.model_max_length,
            "truncation in tokenizer.json": self.truncation.max_length if self.truncation else None,
        }
        return {place: length for place, length in stated.items() if length is not None}

    @property
    def max_length(self) -> int | None:
        """The most ids that the model is meant to get, special tokens included."""
        return next(iter(self.lengths.values()), None)
