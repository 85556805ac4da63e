"""What tokenizers 0.23 does with text that a Replace normalizer inserts before the first character.

It aligns that text to nothing. A later step that rewrites the whole string reads all of it, but
replaces only the aligned part: it then runs past the end and panics, or leaves the rest in twice.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.models import merging
from tokspec.impl.stages.added import AddedToken, Cutter
from tokspec.impl.stages.charsmap import Precompiled
from tokspec.impl.stages.normalizers import Prepend, Replace, Strip
from tokspec.impl.stages.splitters import Cutting, Metaspace, PrefixSpace
from tokspec.impl.stages.steps import Piece, Step
from tokspec.oracles.deviations.table import Change, Predictor
from tokspec.oracles.operations import Mode
from tokspec.oracles.variation import Wrapper


class _Part(NamedTuple):
    """A piece, with how many of its first characters are aligned to nothing."""

    piece: Piece
    unaligned: int = 0

    def cut_out(self, start: int, end: int) -> "_Part":
        lead, unaligned = (max(min(n, end) - start, 0) for n in (self.piece.lead, self.unaligned))
        return _Part(Piece(self.piece.text[start:end], lead), unaligned)


def _after(step: Step, part: _Part, *, normalizing: bool) -> list[_Part]:
    """Return what a step makes of a part, if it does not panic."""
    (text, lead, _), unaligned = part
    if isinstance(step, Cutting):
        return [part.cut_out(start, end) for start, end in step.spans(text) if start < end]
    pieces = step.pieces(part.piece)
    new = pieces[0].text if pieces else ""
    if isinstance(step, Replace):
        unaligned = step.carry(text, unaligned)
    elif isinstance(step, Prepend | PrefixSpace | Metaspace):
        unaligned += (len(new) - len(text)) * bool(unaligned)
    elif unaligned and (new != text or not isinstance(step, Strip | Precompiled)):
        if unaligned == len(text) and not normalizing:
            return [_Part(Piece(new + text, lead), len(new + text))]
        return [_Part(Piece(text[:unaligned] + new, lead and unaligned + 1), unaligned)]
    return [_Part(piece, unaligned) for piece in pieces]


def _through(steps: Sequence[Step], part: _Part, *, normalizing: bool) -> list[_Part]:
    parts = [part]
    for step in steps:
        parts = [new for old in parts for new in _after(step, old, normalizing=normalizing)]
    return parts


def _cut(cutter: Cutter, part: _Part, parse_special: bool) -> Iterator[_Part | AddedToken]:
    for start, end, token in cutter.cut(part.piece.text, parse_special=parse_special):
        yield token or part.cut_out(start, end)


class _Misaligned(Wrapper):
    """Runs the stages in the order of `reference.fragments`, keeping track of alignment."""

    def encode(self, text: str, parse_special: bool = True, add_special: bool = False) -> list[int]:
        definition, ids = self.definition, list[int]()
        for part in self._normalized(text, parse_special):
            if isinstance(part, AddedToken):
                ids.append(part.id)
                continue
            for (piece, *_), _ in _through(definition.splitters, part, normalizing=False):
                ids += definition.model.encode(piece, merging.merge)
        return definition.template.apply(ids) if add_special else ids

    def _normalized(self, text: str, parse_special: bool) -> Iterator[_Part | AddedToken]:
        definition = self.definition
        whole = _Part(Piece(text, lead=int(reference.start_scheme(definition) == "first")))
        for stretch in _cut(definition.cutters[0], whole, parse_special) if text else ():
            if isinstance(stretch, AddedToken):
                yield stretch
                continue
            for piece, unaligned in _through(definition.normalizers, stretch, normalizing=True):
                # What is aligned to nothing counts as the start of the input.
                lead = stretch.piece.lead and max(piece.lead, unaligned)
                part = _Part(Piece(piece.text, lead), unaligned)
                yield from _cut(self._normalized_cutter, part, parse_special)

    @cached_property
    def _normalized_cutter(self) -> Cutter:
        """The added tokens themselves are normalized in the same way."""
        definition, tokens = self.definition, dict[str, AddedToken]()
        for token in definition.added:
            if token.matched and token.normalized:
                content = _Part(Piece(token.content))
                for piece, _ in _through(definition.normalizers, content, normalizing=True):
                    tokens.setdefault(piece.text, token)
        return definition.cutter.over(tokens)


def _inserting(definition: Definition) -> list[Replace]:
    replaces = (step for step in definition.normalizers if isinstance(step, Replace))
    return [step for step in replaces if step.content and step.pattern.parsed.nullable]


def inserts_at_the_start(definition: Definition, mode: Mode, text: str) -> bool:
    """Say whether a Replace inserts something before the first character of a stretch."""
    for start, end, token in definition.cutters[0].cut(text, parse_special=mode.parses_special):
        stretch = "" if token else text[start:end]
        for step in definition.normalizers:
            if stretch and isinstance(step, Replace) and step.carry(stretch, 0):
                return True
            stretch = stretch and step.apply(stretch)
    return False


def repeats_inserted_text(definition: Definition) -> Change | None:
    return Change(wrap=_Misaligned) if _inserting(definition) else None


PREDICTORS: dict[str, Predictor] = {"hf-inserted-text-repeats": repeats_inserted_text}
