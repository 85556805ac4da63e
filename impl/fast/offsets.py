"""A fast version of `offsets.offsets`, which follows tokens where that follows characters.

Each stage gives the tokens of its own input with their spans in it, so a piece's can be cached.
That is the same because every stage here keeps the order of the text: the first and the last
character of a token say where it came from. Anything else is handed back to the readable path.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate, chain, repeat

from tokspec.impl import offsets, reference
from tokspec.impl.fast import heap_merge
from tokspec.impl.fast import normalizers as fast_normalizers
from tokspec.impl.fast.encoder import FastEncoder
from tokspec.impl.fast.memo import Memo, TextMemo
from tokspec.impl.models.bpe import MergeBpe, RankBpe, ScoreBpe
from tokspec.impl.models.unigram import Unigram
from tokspec.impl.models.words import WordPiece
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.alignment import Span
from tokspec.impl.stages.decoders import byte_of
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.impl.stages.span_rules import SpanRules
from tokspec.impl.stages.splitters import Metaspace, PrefixSpace, Split
from tokspec.impl.stages.steps import Piece

Tokens = list[tuple[int, str, int, int]]
"""Of each token: its id, its spelling, and its start and end in the input of some stage."""
_SPLITTERS = (Split, Metaspace, PrefixSpace, SpellBytes)
_MODELS = (MergeBpe, RankBpe, ScoreBpe, Unigram, WordPiece)


class _InsertedText(Exception):
    """A character stems from nothing, and so has its span by a rule of its own (OFF-3)."""


class FastOffsets:
    """Gives what `offsets.offsets` does, with the ids of a `FastEncoder`."""

    def __init__(self, encoder: FastEncoder) -> None:
        self.encoder, self.definition = encoder, encoder.definition
        definition, steps = self.definition, self.definition.splitters
        self.applies = (
            definition.span_rules == SpanRules()
            and all(type(step) in fast_normalizers.IN_ORDER for step in definition.normalizers)
            and all(type(step) in _SPLITTERS for step in steps)
        )
        self.sources = [fast_normalizers.sources_of(step) for step in definition.normalizers]
        self.from_step = [TextMemo(partial(self._new_piece, at)) for at in range(len(steps) + 1)]
        self.spelled_out = [_spelled_out(encoder, at) for at in range(len(steps) + 1)]

    def offsets(self, text: str, add_special: bool) -> offsets.Offsets:
        reference.require_text(text)
        if self.applies:
            try:
                lead = int(self.encoder.scheme is not None)
                tokens = _by_cuts(text, lead, self.encoder.raw(text, True), self._stretch)
            except _InsertedText:
                pass
            else:
                return offsets.finished(
                    self.definition,
                    text,
                    ids=[token[0] for token in tokens],
                    spellings=[token[1] for token in tokens],
                    spans=[token[2:] for token in tokens],
                    add_special=add_special,
                )
        # The readable merge loop is quadratic, and a piece may be the whole text.
        merge = heap_merge.merge
        return offsets.offsets(self.definition, text, add_special=add_special, merge=merge)

    def _stretch(self, text: str, lead: int) -> Tokens:
        """Return the tokens of text between added tokens."""
        encoder, changes = self.encoder, []
        steps = zip(self.definition.normalizers, encoder.rewrites, self.sources, strict=True)
        for step, rewrite, sources_of in steps:
            if not (result := rewrite(text)):
                return []
            lead = step.carry(text, lead) if lead and encoder.scheme == "first" else lead
            changes.append(sources_of(text, result))
            text = result
        if encoder.may_hold_normalized and encoder.may_hold_normalized(text):
            tokens = _by_cuts(text, lead, encoder.normalized(text, True), partial(self._piece, 0))
        else:
            tokens = self._piece(0, text, lead)
        for sources in filter(None, reversed(changes)):
            tokens = _traced_back(tokens, sources)
        return tokens

    def _piece(self, at: int, text: str, lead: int) -> Tokens:
        """Return the tokens of a piece that has come to the splitter `at`."""
        if lead and at < self.encoder.lead_matters_until:
            return self._through_step(at, text, lead)
        return self.from_step[at][text]

    def _new_piece(self, at: int, text: str) -> Tokens:
        if (spelled_out := self.spelled_out[at]) and (tokens := spelled_out(text)):
            return tokens
        if at < len(self.definition.splitters):
            return self._through_step(at, text, 0)
        found = offsets.in_piece(self.definition, text, heap_merge.merge)
        return [(token.id, token.spelling, *span) for token, span in found]

    def _through_step(self, at: int, text: str, lead: int) -> Tokens:
        step, rest = self.definition.splitters[at], partial(self._piece, at + 1)
        if isinstance(step, Split):
            return _by_cuts(text, lead, [(*span, None) for span in step.spans(text)], rest)
        ((result, lead, _),) = step.pieces(Piece(text, lead))
        return _traced_back(rest(result, lead), step.sources(text, result, exact=False))


def _by_cuts(
    text: str,
    lead: int,
    cuts: Iterable[tuple[int, int, AddedToken | None]],
    tokens_of: Callable[[str, int], Tokens],
) -> Tokens:
    tokens: Tokens = []
    for start, end, added in cuts:
        if added:
            tokens.append((added.id, text[start:end], start, end))
        elif start < end:
            own_lead = lead and max(min(lead, end) - start, 0)
            for id, spelling, first, last in tokens_of(text[start:end], own_lead):
                tokens.append((id, spelling, start + first, start + last))
    return tokens


def _traced_back(tokens: Tokens, sources: list[Span]) -> Tokens:
    if sources[0] == (0, 0):
        raise _InsertedText
    return [(id, text, sources[start][0], sources[end - 1][1]) for id, text, start, end in tokens]


def _spelled_out(encoder: FastEncoder, at: int) -> Callable[[str], Tokens | None] | None:
    """Return a function that lays the tokens of a piece end to end, if they spell exactly that.

    Return None unless the splitters from `at` on keep every byte.
    """
    model, steps = encoder.definition.model, encoder.definition.splitters[at:]
    others = [step for step in steps if not isinstance(step, Split) or step.behavior == "Removed"]
    if others not in ([], [SpellBytes()]) or type(model) not in _MODELS:
        return None
    if isinstance(model, MergeBpe) and (model.prefix or model.suffix):
        return None
    encode, spellings, unk_id = encoder.from_step[at], model.spellings, encoder.definition.unk_id
    prefix = model.prefix if isinstance(model, WordPiece) else ""
    by_byte = isinstance(model, MergeBpe | ScoreBpe) and model.byte_fallback

    def bytes_of(id: int) -> bytes:
        if by_byte and (byte := byte_of(spellings[id])) is not None:
            return b"" if others else bytes([byte])
        spelling = spellings[id].removeprefix(prefix) if id != unk_id else ""
        return (byte_table.read(spelling) or b"") if others else spelling.encode()

    known = Memo(bytes_of).__getitem__

    def tokens(text: str) -> Tokens | None:
        ids = encode(text)
        parts = [*map(known, ids)]
        if b"" in parts or b"".join(parts) != text.encode():
            return None
        ends = [*accumulate(map(len, parts))]
        starts = [0, *ends[:-1]]
        if not text.isascii():
            sizes = map(len, map(str.encode, text))
            owners = [*chain.from_iterable(map(repeat, range(len(text)), sizes))]
            starts, ends = [owners[at] for at in starts], [owners[at - 1] + 1 for at in ends]
        return [*zip(ids, map(spellings.__getitem__, ids), starts, ends, strict=True)]

    return tokens
