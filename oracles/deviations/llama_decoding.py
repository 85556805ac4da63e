"""How llama.cpp's decoded text differs from what a GGUF means."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tokspec.impl.definition import Definition
from tokspec.impl.formats.gguf.pre_names import PRES
from tokspec.impl.models.bpe import MergeBpe
from tokspec.impl.models.words import WordPiece
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.charsmap import MARKER
from tokspec.impl.stages.decoders import ByteLevel, Fuse, StripEach, Verbatim
from tokspec.oracles.deviations.llama_encoding import keys_of, pre_of
from tokspec.oracles.deviations.table import Change, Predictor
from tokspec.oracles.variation import Wrapper

_BEFORE_MARK = re.compile(r" (?=[?!.,])")
_BEFORE_ENDING = re.compile(r" (?='(?:[sm]|re|ve))")


class CleansSpaces(Wrapper):
    """Removes spaces before punctuation from decoded text, as llama.cpp does."""

    def decode(self, ids: Iterable[int], skip_special: bool = False) -> str:
        text = _BEFORE_MARK.sub("", self.inner.decode(ids, skip_special))
        return _BEFORE_ENDING.sub("", text.replace(" ' ", "'"))


class StripsFirstToken(Wrapper):
    """Takes the dummy prefix off the first id's text, even if that id is not shown."""

    def decode(self, ids: Iterable[int], skip_special: bool = False) -> str:
        ids, definition = list(ids), self.definition
        # Under the scheme `first`, and only then, hidden control tokens do not count.
        passed = isinstance(definition.model, MergeBpe) and skip_special and _is_first(definition)
        first = next(([id] for id in ids if not (passed and id in definition.special_ids)), [])
        strips = self.inner.decode(first, skip_special).startswith(" ")
        return self.inner.decode(ids, skip_special)[strips:]


def _is_first(definition: Definition) -> bool:
    return any(getattr(step, "scheme", "") == "first" for step in definition.splitters)


@dataclass(frozen=True)
class NamesUnknownBytes(ByteLevel):
    """Writes llama.cpp's placeholder for a character outside the byte-level table."""

    def to_bytes(self, tokens: Sequence[str]) -> bytes:
        return b"".join(
            token.encode() if isinstance(token, Verbatim) else _named(token) for token in tokens
        )


def _named(token: str) -> bytes:
    return b"".join(
        byte_table.read(letter) or f"[UNK_BYTE_0x{letter.encode().hex()}{token}]".encode()
        for letter in token
    )


def clean_spaces(definition: Definition) -> Change | None:
    cleans = definition.source.details.get("clean_spaces") == "true"
    return Change(wrap=CleansSpaces) if cleans else None


def first_token(definition: Definition) -> Change | None:
    if definition.source.details.get("add_space_prefix") != "true" and not _is_first(definition):
        return None

    def edit(edited: Definition) -> Definition:
        steps = (step for step in edited.decoders if not isinstance(step, StripEach))
        return replace(edited, decoders=tuple(steps))

    return Change(edit, StripsFirstToken)


def marked_words(definition: Definition) -> Change | None:
    if not isinstance(definition.model, WordPiece):
        return None
    texts = {id: text.replace(MARKER, " ") for id, text in enumerate(keys_of(definition).tokens)}
    return Change(lambda edited: replace(edited, tokens=texts, decoders=(Fuse(),)))


def unknown_bytes(definition: Definition) -> Change | None:
    pre = pre_of(definition)
    if not isinstance(definition.model, MergeBpe) or PRES[pre].spelling == "markers":
        return None
    added = definition.added_surfaces
    ordinary = "".join(text for id, text in definition.tokens.items() if id not in added)
    if pre == "soprano" or (definition.byte_level and byte_table.read(ordinary) is not None):
        return None
    return Change(lambda edited: replace(edited, decoders=(NamesUnknownBytes(),)))


PREDICTORS: dict[str, Predictor] = {
    "llama-joins-marked-words": marked_words,
    "llama-names-unknown-bytes": unknown_bytes,
    "llama-strips-first-token": first_token,
    "llama-clean-spaces": clean_spaces,
}
