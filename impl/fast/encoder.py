"""A fast version of `reference.encode` that gives the same ids many times sooner.

It works on plain strings, runs each stage's fast version, and caches the ids of pieces. A piece's
ids depend on nothing but the piece (IN-2), which is what makes remembering them safe.
"""

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.fast import memo, word_cuts
from tokspec.impl.fast import models as fast_models
from tokspec.impl.fast import normalizers as fast_normalizers
from tokspec.impl.fast import steps as fast_steps
from tokspec.impl.fast.matcher import Cut
from tokspec.impl.fast.models import Encode
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.impl.stages.splitters import Cutting, MarkWords, Metaspace, Split
from tokspec.impl.stages.steps import Piece, Step


class FastEncoder:
    """Encodes as `reference.encode` does, with caches and the fast version of each stage."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.raw, self.normalized = map(fast_steps.cut_of, definition.cutters)
        self.may_hold_added, self.may_hold_normalized = map(
            fast_steps.prefilter_of, definition.cutters
        )
        self.rewrites = [fast_normalizers.apply_of(step) for step in definition.normalizers]
        self.normalize = fast_normalizers.chain_of(definition.normalizers)
        self.scheme = reference.start_scheme(definition)
        self.from_step = _encoders(definition)
        watching = (isinstance(step, Metaspace | MarkWords) for step in definition.splitters)
        self.lead_matters_until = max((n + 1 for n, yes in enumerate(watching) if yes), default=0)

    def encode(self, text: str, parse_special: bool) -> list[int]:
        if type(text) is not str or not text.isascii():
            reference.require_text(text)
        if not (self.may_hold_added and self.may_hold_added(text)):
            return self._stretch(text, True, parse_special) if text else []
        ids: list[int] = []
        for start, end, token in self.raw(text, parse_special):
            if token:
                ids.append(token.id)
            elif start < end:
                ids += self._stretch(text[start:end], start == 0, parse_special)
        return ids

    def _stretch(self, text: str, first: bool, parse_special: bool) -> list[int]:
        """Return the ids of text between added tokens, which is not empty."""
        if first and self.scheme:
            return self._opening(text, parse_special)
        if self.normalize and not (text := self.normalize(text)):
            return []
        if self.may_hold_normalized and self.may_hold_normalized(text):
            return self._normalized(text, 0, parse_special)
        return self.from_step[0](text)

    def _opening(self, text: str, parse_special: bool) -> list[int]:
        """Encode the text before the first added token, which a marker may treat apart."""
        lead = 1
        for step, rewrite in zip(self.definition.normalizers, self.rewrites, strict=True):
            if text and lead and self.scheme == "first":
                lead = step.carry(text, lead)
            text = text and rewrite(text)
        return self._normalized(text, lead, parse_special)

    def _normalized(self, text: str, lead: int, parse_special: bool) -> list[int]:
        ids: list[int] = []
        for start, end, token in self.normalized(text, parse_special):
            if token:
                ids.append(token.id)
            elif start < end:
                ids += self._piece(Piece(text[start:end], max(min(lead, end) - start, 0)), 0)
        return ids

    def _piece(self, piece: Piece, at: int) -> list[int]:
        if not piece.lead or at >= self.lead_matters_until:
            return self.from_step[at](piece.text)
        pieces = self.definition.splitters[at].pieces(piece)
        return [id for inner in pieces for id in self._piece(inner, at + 1)]


def _encoders(definition: Definition) -> list[Encode]:
    """Return, for each step and for the model, a function from a piece there to a new list."""
    steps, model = definition.splitters, definition.model
    encode = fast_models.encode_of(model)
    if not definition.byte_level and (words := word_cuts.words_of(model)):
        encode = _each_remembered(words, encode)
    # Pieces are remembered after the first cut, and after the last if it is a real division.
    cuts = [at for at, step in enumerate(steps) if isinstance(step, Cutting)]
    remembered = cuts[:1] + [at for at in cuts[-1:] if not _cuts_at_marker(steps[at])]
    encoders = [encode]
    for at, step in reversed(list(enumerate(steps))):
        if type(step) is SpellBytes:
            is_last = at == len(steps) - 1
            encode = fast_models.encode_bytes_of(model) if is_last else fast_models.spelled(encode)
        else:
            each = _each_remembered if at in remembered else _each
            encode = each(fast_steps.texts_of(step), encode)
        encoders.append(encode)
    return encoders[::-1]


def _cuts_at_marker(step: Step) -> bool:
    return isinstance(step, Split) and step.pattern.literal is not None


def _each(cut: Cut, encode: Encode) -> Encode:
    def each(text: str) -> list[int]:
        ids: list[int] = []
        for piece in cut(text):
            ids += encode(piece)
        return ids

    return each


def _each_remembered(cut: Cut, encode: Encode) -> Encode:
    """`_each` with a `memo.TextMemo` written into the loop, which saves a call on each miss."""
    known: dict[str, list[int]] = {}

    def each(text: str) -> list[int]:
        ids: list[int] = []
        for piece in cut(text):
            if (found := known.get(piece)) is None:
                found = encode(piece)
                if len(piece) <= memo.LONGEST_KEY:
                    if len(known) >= memo.MOST_ENTRIES:
                        known.clear()
                    known[piece] = found
            ids += found
        return ids

    return each
