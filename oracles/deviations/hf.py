"""How tokenizers streams, and how 1.x differs from 0.23 on the same file."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError, UnsupportedError
from tokspec.impl.formats.hf_json.reader import SPECIAL_AT_FIRST
from tokspec.impl.formats.split_patterns import LLAMA3
from tokspec.impl.models.bpe import MergeBpe, RankBpe
from tokspec.impl.models.words import WordLevel
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.patterns.translation import with_fancy_classes
from tokspec.impl.stages.added import Cutter
from tokspec.impl.stages.decoders import ByteLevel, ReplaceEach
from tokspec.impl.stages.normalizers import Replace, SpellBytes
from tokspec.impl.stages.splitters import MarkWords, Metaspace, Split
from tokspec.impl.stages.steps import Piece
from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import CharSet
from tokspec.oracles import unicode_versions
from tokspec.oracles.deviations.table import Change, Predictor, each_step, recast
from tokspec.oracles.variation import Wrapper

_OTHER_DIGIT_RULES = {LLAMA3.replace(r"\p{N}{1,3}", rule) for rule in (r"\p{N}+", r"\p{N}{1,2}")}
_ESCAPE_OR_FLAGS = re.compile(r"\\.|\(\?([ix]*)m([ix]*(?:-[ix]*)?[:)])", re.DOTALL)
# The marks that Unicode 17 and 18 call alphabetic. Our table of that property is of 16.
_RECENT_ALPHABETIC = "5C8-5C9 10ECB-10ECD 10EF3 10EF5 10EF7-10EF8 10EFA-10EFB 11B60-11B67 11DF0 "
_RECENT_ALPHABETIC += "1E6E3 1E6E6 1E6EE-1E6EF 1E6F5"


class HoldingStream(Wrapper):
    """The library's stream, wherever all that it does is what DEC-11 allows."""

    is_allowed = True

    def stream(self, ids: Iterable[int], skip_special: bool = False) -> list[str]:
        ids = list(ids)
        chunks, whole = self._guessed(ids, skip_special), self.decode(ids, skip_special)
        given = "".join(chunks or ())
        held = whole.endswith("\ufffd") and whole.startswith(given)
        if (chunks is not None and (given == whole or held)) != self.is_allowed:
            return self.inner.stream(ids, skip_special)
        if chunks is None:
            raise EncodeError("the stream cannot take back text that it has given")
        return chunks

    def _guessed(self, ids: list[int], skip_special: bool) -> list[str] | None:
        """Decode a window again at each step, taking a final U+FFFD for half a character."""
        chunks: list[str] = []
        window: list[int] = []
        given, given_ids = "", 0
        for id in ids:
            if window and not given:
                if not (text := self.decode(window, skip_special)).endswith("\ufffd"):
                    given, given_ids = text, len(window)
            window.append(id)
            text = self.decode(window, skip_special)
            if len(text.encode()) <= len(given.encode()) or text.endswith("\ufffd"):
                chunks.append("")
                continue
            if not text.startswith(given):
                return None
            chunks.append(text[len(given) :])
            del window[:given_ids]
            given, given_ids = self.decode(window, skip_special), len(window)
        return chunks


class DeviatingStream(HoldingStream):
    """The library's stream everywhere else."""

    is_allowed = False


@dataclass(frozen=True)
class MixedWordTables(Cutter):
    """Finds word boundaries around added tokens as tokenizers 1.x does."""

    def touches_word(self, text: str, start: int, end: int) -> bool:
        neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
        return any(character in _mixed_word() for character in neighbours)


@dataclass(frozen=True)
class KeepsEmptyPiece(MarkWords):
    """A step that passes on an empty piece, where the spec drops it."""

    def pieces(self, piece: Piece) -> list[Piece]:
        return super().pieces(piece) or [Piece("")]


@cache
def _mixed_word() -> CharSet:
    properties = [ucd.properties()[name] for name in ("Alphabetic", "Join_Control")]
    categories = [ucd.category("L Nl", "18.0"), ucd.category("M Nd Pc", "8.0")]
    return CharSet.union([*properties, *categories, CharSet.parse(_RECENT_ALPHABETIC)])


def _unless_authority(predictor: Predictor) -> Predictor:
    """On a 2.0 file, this behaviour is the rule, and the reference must have it already."""
    return lambda d: None if d.source.format == "tokenizer.json 2.0" else predictor(d)


def rescans(definition: Definition) -> Change | None:
    if not any(token.single_word or token.rstrip for token in definition.added):
        return None
    return Change(lambda edited: replace(edited, cutter=replace(edited.cutter, rescans=True)))


def last_flags(definition: Definition) -> Change | None:
    ids = {*map(int, definition.source.details.get(SPECIAL_AT_FIRST, "").split())}

    def edit(edited: Definition) -> Definition:
        added = (replace(one, special=False) if one.id in ids else one for one in edited.added)
        return replace(edited, added=tuple(added))

    return Change(edit) if ids else None


def word_tables(definition: Definition) -> Change | None:
    if not any(token.single_word for token in definition.added):
        return None
    return Change(lambda edited: replace(edited, cutter=recast(edited.cutter, MixedWordTables)))


def opening_marker(definition: Definition) -> Change | None:
    def swap(step: Any) -> Any:
        first = isinstance(step, Metaspace) and step.scheme == "first"
        return replace(step, scheme="opening") if first else step

    return each_step(definition, swap)


def empty_piece(definition: Definition) -> Change | None:
    match definition.model, definition.splitters:
        case WordLevel(), (MarkWords(),):
            return each_step(
                definition, lambda s: recast(s, KeepsEmptyPiece) if type(s) is MarkWords else s
            )
    return None


def newer_unicode(definition: Definition) -> Change | None:
    pins = ucd.TOKENIZERS_1
    versions: dict[unicode_versions.Table | None, str] = {
        "forms": pins.normalization,
        "digits": pins.digits,
        "lowercase": pins.lowercase,
        "punctuation": pins.punctuation,
    }

    def swap(step: Any) -> Any:
        table = unicode_versions.table_of(step)
        if table == "punctuation" and step.behavior not in ("Isolated", "Removed"):
            return step
        return unicode_versions.at_version(step, versions[table]) if table in versions else step

    return each_step(definition, swap)


def _rewriting_patterns(rewrite: Callable[[Pattern], Pattern]) -> Predictor:
    def swap(step: Any) -> Any:
        if isinstance(step, ReplaceEach):
            return ReplaceEach(swap(step.replace))
        if not isinstance(step, Split | Replace) or step.pattern.literal is not None:
            return step
        try:
            pattern = rewrite(step.pattern)
        except UnsupportedError:
            return step
        return step if pattern.parsed == step.pattern.parsed else replace(step, pattern=pattern)

    return lambda definition: each_step(definition, swap)


def _without_flag_m(pattern: Pattern) -> Pattern:
    return replace(pattern, source=_ESCAPE_OR_FLAGS.sub(_without_m, pattern.source))


def _without_m(found: re.Match[str]) -> str:
    return found[0] if found[2] is None else f"(?{found[1]}{found[2]}".replace("(?)", "")


def three_digits(definition: Definition) -> Change | None:
    def swap(step: Any) -> Any:
        if isinstance(step, Split) and step.pattern.source in _OTHER_DIGIT_RULES:
            if (step.behavior, step.invert) in (("Isolated", False), ("Removed", True)):
                return replace(step, pattern=replace(step.pattern, source=LLAMA3))
        return step

    return each_step(definition, swap)


def skips_by_flag(definition: Definition) -> Change | None:
    if definition.skippable == definition.special_ids and not _is_byte_level(definition):
        return None
    return Change(lambda edited: replace(edited, skips_by_flag=True))


def _is_byte_level(definition: Definition) -> bool:
    spells = any(isinstance(step, SpellBytes) for step in definition.splitters)
    return spells and isinstance(definition.model, MergeBpe | RankBpe)


def verbatim_added(definition: Definition) -> Change | None:
    if not _is_byte_level(definition) or not definition.added:
        return None
    return Change(lambda edited: replace(edited, verbatim_added=True, prefers_vocabulary=True))


def ignores_decoder(definition: Definition) -> Change | None:
    if not _is_byte_level(definition):
        return None
    return Change(lambda edited: replace(edited, decoders=(ByteLevel(by_letter=True),)))


def no_byte_fallback(definition: Definition) -> Change | None:
    model = definition.model
    if not (isinstance(model, MergeBpe) and model.byte_fallback and _is_byte_level(definition)):
        return None
    return Change(lambda edited: replace(edited, model=replace(model, byte_fallback=False)))


PREDICTORS: dict[str, Predictor] = {
    "hf1-rescans-added": _unless_authority(rescans),
    "hf1-last-flags": last_flags,
    "hf1-word-tables": word_tables,
    "hf1-opening-marker": _unless_authority(opening_marker),
    "hf1-empty-piece": empty_piece,
    "hf1-newer-unicode": _unless_authority(newer_unicode),
    "hf1-ascii-posix": _rewriting_patterns(with_fancy_classes),
    "hf1-flag-m": _rewriting_patterns(_without_flag_m),
    "hf1-three-digits": three_digits,
    "hf1-no-byte-fallback": no_byte_fallback,
    "hf1-skips-by-flag": _unless_authority(skips_by_flag),
    "hf1-verbatim-added": _unless_authority(verbatim_added),
    "hf1-ignores-decoder": _unless_authority(ignores_decoder),
    "hf-stream-holds": lambda definition: Change(wrap=HoldingStream),
    "hf-stream-strays": lambda definition: Change(wrap=DeviatingStream),
}
