"""A twin of `reference.encode` that gives the same ids many times sooner.

It works on plain strings, runs each stage's own twin, and remembers the ids of pieces. A piece's
ids depend on nothing but the piece (IN-2), which is what makes remembering them safe.
"""

from codecs import charmap_decode
from collections.abc import Callable
from functools import reduce
from operator import iadd

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.memo import TextMemo
from tokspec.impl.models import fast_models, word_cuts
from tokspec.impl.models.fast_models import Encode
from tokspec.impl.stages import byte_table, fast_steps
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.impl.stages.splitters import Cutting, MarkWords, Metaspace
from tokspec.impl.stages.steps import Piece


class FastEncoder:
    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.raw, self.normalized = map(fast_steps.cut_of, definition.cutters)
        self.may_hold_added, self.may_hold_normalized = map(
            fast_steps.screen_of, definition.cutters
        )
        self.rewrites = [fast_steps.apply_of(step) for step in definition.normalizers]
        self.scheme = reference.start_scheme(definition)
        self.from_step = _encoders(definition)
        watching = (isinstance(step, Metaspace | MarkWords) for step in definition.splitters)
        self.lead_matters_until = max((n + 1 for n, yes in enumerate(watching) if yes), default=0)

    def encode(self, text: str, *, parse_special: bool) -> list[int]:
        if type(text) is not str or not text.isascii():
            reference.require_text(text)
        if not self.may_hold_added(text):
            return self._stretch(text, self.scheme is not None, parse_special)
        ids: list[int] = []
        for start, end, token in self.raw(text, parse_special):
            if token:
                ids.append(token.id)
            else:
                opens = start == 0 and self.scheme is not None
                ids += self._stretch(text[start:end], opens, parse_special)
        return ids

    def _stretch(self, text: str, opens: bool, parse_special: bool) -> list[int]:
        """Return a new list of the ids of text between added tokens."""
        if opens:
            return self._opening(text, parse_special)
        for rewrite in self.rewrites:
            text = text and rewrite(text)
        if self.may_hold_normalized(text):
            return self._normalized(text, 0, parse_special)
        return self.from_step[0](text)[:] if text else []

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
        return reduce(iadd, (self._piece(inner, at + 1) for inner in pieces), [])


def _encoders(definition: Definition) -> list[Encode]:
    """Return, for each step and for the model, a function from a piece there to its ids.

    Callers do not change the lists that these return, as they may be the remembered ones.
    """
    steps = definition.splitters
    encode = fast_models.encode_of(definition.model)
    cuts = [at for at, step in enumerate(steps) if isinstance(step, Cutting)]
    if not definition.byte_level and (words := word_cuts.words_of(definition.model)):
        encode = _each(words, TextMemo(encode).__getitem__)
    encoders = [encode]
    for at, step in reversed(list(enumerate(steps))):
        if at in cuts[:1] + cuts[-1:]:
            encode = TextMemo(encode).__getitem__
        if type(step) is SpellBytes:
            encode = _spelled(encode)
        else:
            encode = _each(fast_steps.texts_of(step), encode)
        encoders.append(encode)
    return encoders[::-1]


def _each(cut: Callable[[str], list[str]], encode: Encode) -> Encode:
    return lambda text: reduce(iadd, map(encode, cut(text)), [])


def _spelled(encode: Encode) -> Encode:
    alphabet = byte_table.ALPHABET
    return lambda text: encode(charmap_decode(text.encode(), "strict", alphabet)[0])
