"""A twin of `reference.encode` that gives the same ids many times sooner.

It remembers the ids of pieces, works on plain strings, and uses the fast merge loop. A piece's
ids depend on nothing but the piece (IN-2), which is what makes remembering them safe.
"""

import re
from collections.abc import Callable, Iterable
from itertools import chain

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.models import merging_fast
from tokspec.impl.models.base import Model
from tokspec.impl.models.bpe import MergeBpe, ScoreBpe
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.charsmap import MARKER
from tokspec.impl.stages.normalizers import SpellBytes

MAX_CACHED_PIECES = 100_000
LONGEST_CACHED_PIECE = 128
SHORTEST_DIVIDED_PIECE = 24


class _Cache(dict[str, list[int]]):
    def __init__(self, compute: Callable[[str], list[int]]) -> None:
        self.compute = compute

    def __missing__(self, piece: str) -> list[int]:
        ids = self.compute(piece)
        if len(piece) <= LONGEST_CACHED_PIECE:
            if len(self) >= MAX_CACHED_PIECES:
                self.clear()
            self[piece] = ids
        return ids


class FastEncoder:
    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.tracks_start = reference.start_scheme(definition) is not None
        self.steps = definition.splitters
        # Spelling bytes is left until after the cache, so that a hit never pays for it.
        self.spell = None
        if not self.tracks_start and self.steps and type(last := self.steps[-1]) is SpellBytes:
            self.steps, self.spell = self.steps[:-1], last
        self.cache = _Cache(self._encode_piece)
        self._word_start: re.Pattern[str] | None = None

    def encode(self, text: str, *, parse_special: bool) -> list[int]:
        reference.require_text(text)
        if self.tracks_start:
            found = reference.fragments(self.definition, text, parse_special=parse_special)
            lists = ([f.id] if isinstance(f, AddedToken) else self.cache[f.text] for f in found)
            return list(chain.from_iterable(lists))
        raw, normalized = self.definition.cutters
        ids: list[int] = []
        for start, end, token in raw.cut(text, parse_special=parse_special):
            if token:
                ids.append(token.id)
                continue
            stretch = self.definition.normalize(text[start:end])
            if not normalized.tokens:
                ids += self._encode_stretch(stretch)
                continue
            for low, high, inner in normalized.cut(stretch, parse_special=parse_special):
                ids += [inner.id] if inner else self._encode_stretch(stretch[low:high])
        return ids

    def _encode_stretch(self, text: str) -> Iterable[int]:
        pieces = [text] if text else []
        for step in self.steps:
            pieces = list(chain.from_iterable(map(step.texts, pieces)))
        return chain.from_iterable(map(self.cache.__getitem__, pieces))

    def _encode_piece(self, piece: str) -> list[int]:
        model = self.definition.model
        if self.spell:
            piece = self.spell.apply(piece)
        elif len(piece) >= SHORTEST_DIVIDED_PIECE and MARKER in piece:
            self._word_start = self._word_start or _word_start(model)
            if len(words := self._word_start.split(piece)) > 1:
                return list(chain.from_iterable(map(self.cache.__getitem__, words)))
        return model.encode(piece, merging_fast.merge)


def _word_start(model: Model) -> re.Pattern[str]:
    """Match places before a marker that no merge can cross, as no token holds both characters."""
    if type(model) is MergeBpe and not (model.ignore_merges or model.prefix or model.suffix):
        tokens: Iterable[str] = chain(model.ids, map("".join, model.merges))
        known = {token for token in model.ids if len(token) == 1}
    elif type(model) is ScoreBpe:
        tokens = model.scores
        known = {token for token in model.scores if len(token) == 1} - model.unused
    else:
        return re.compile("(?!)")
    joining = set(re.findall(f"(?s)(.)(?={MARKER})", "\0".join(tokens)))
    safe = "".join(map(re.escape, sorted(known - joining)))
    return re.compile(f"(?={MARKER})(?<=[{safe}])" if safe and MARKER in known else "(?!)")
