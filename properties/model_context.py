"""A model's reference tokenizer, and the facts about it that inputs and faults are built from."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from tokspec.impl import reference
from tokspec.impl.chat.record import Chat
from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError
from tokspec.impl.models.bpe import MergeBpe, Pair, RankBpe, ScoreBpe
from tokspec.impl.patterns.pattern import Span, partition
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.added import AddedToken, Finder
from tokspec.impl.stages.charsmap import MARKER, SentencePieceNormalizer
from tokspec.impl.stages.decoders import byte_of
from tokspec.impl.stages.normalizers import Replace
from tokspec.impl.stages.splitters import Cutting, MarkWords, Metaspace, Split
from tokspec.impl.tokenizer import Tokenizer
from tokspec.impl.unicode.charset import SCALARS, CharSet
from tokspec.oracles.operations import RENDER

STAND_INS = {
    "ж": "a lowercase letter",
    "Ж": "an uppercase letter",
    "א": "a letter without case",
    "٣": "a digit",
    "§": "punctuation",
    "€": "a symbol",
    "\u0301": "a combining mark",
    "\u2003": "whitespace",
    "\u0378": "an unassigned character",
    " ": "a space",
    "\n": "a line break",
    "'": "an apostrophe",
}
"""One character of each class that split patterns tell apart."""


@dataclass(frozen=True)
class ClassSubstitution(Cutting):
    """A step that cuts as if some characters were others."""

    clause = "SPLIT-1"
    step: Cutting
    table: Mapping[int, str] = field(repr=False)

    def spans(self, text: str) -> list[Span]:
        return self.step.spans(text.translate(self.table))


def with_substitutes(definition: Definition, table: Mapping[int, str]) -> Definition:
    steps = (
        ClassSubstitution(s, table) if isinstance(s, Cutting) else s for s in definition.splitters
    )
    return replace(definition, splitters=tuple(steps))


def space_marker(definition: Definition) -> str | None:
    """Return the character that the vocabulary writes for a space, if it is not a byte's."""
    for step in (*definition.normalizers, *definition.splitters):
        if isinstance(step, Metaspace | MarkWords):
            return step.marker
        if isinstance(step, SentencePieceNormalizer) and step.escape_whitespaces:
            return MARKER
        if isinstance(step, Replace) and step.pattern.literal == " " and len(step.content) == 1:
            return step.content
    return None


class ModelContext:
    """A model's reference tokenizer, with cached facts about it that inputs are built from."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.reference = Tokenizer(definition)
        self.marker = space_marker(definition)
        self.byte_level = definition.byte_level
        model = definition.model
        self.prefix: str = getattr(model, "prefix", "")
        self.suffix: str = getattr(model, "suffix", "")
        self.byte_fallback: bool = getattr(model, "byte_fallback", False)
        self.looks_up_pieces = isinstance(model, RankBpe) or getattr(model, "ignore_merges", False)

    def ids(self, text: str, *, parse_special: bool = True) -> list[int]:
        """Return the reference's ids, or none for a text that it has no ids for."""
        try:
            return self.reference.encode(text, parse_special)
        except EncodeError:
            return []

    def prompt(self, chat: Chat) -> str | None:
        """Return the reference's prompt, or None for a chat that the template rejects."""
        try:
            return RENDER.operation.text_of(self.reference, chat)
        except EncodeError:
            return None

    def text_of_ids(self, ids: Iterable[int]) -> str:
        """Decode an engine's ids, of which some may be no token's."""
        return self.reference.decode([id for id in ids if id in self.definition.tokens])

    def pieces(self, text: str) -> list[str]:
        """Return what the model is handed, without the added tokens."""
        found = reference.fragments(self.definition, text, parse_special=True)
        return [one.text for one in found if not isinstance(one, AddedToken)]

    def unspell(self, spelling: str) -> bytes:
        """Return the bytes behind the vocabulary's notation for bytes and spaces."""
        if self.byte_level and (data := byte_table.read(spelling)) is not None:
            return data
        return (spelling.replace(self.marker, " ") if self.marker else spelling).encode()

    def bytes_of(self, token: str) -> bytes:
        """Return the bytes that a token of the model stands for."""
        if self.byte_fallback and (byte := byte_of(token)) is not None:
            return bytes([byte])
        return self.unspell(token.removeprefix(self.prefix).removesuffix(self.suffix) or token)

    def bytes_of_ids(self, ids: Iterable[int]) -> bytes:
        tokens = self.definition.tokens
        return b"".join(
            tokens[id].encode() if id in self.added_ids else self.bytes_of(tokens.get(id, ""))
            for id in ids
        )

    @cached_property
    def added(self) -> list[AddedToken]:
        return sorted(self.definition.added, key=lambda token: token.id)

    @cached_property
    def added_ids(self) -> frozenset[int]:
        return frozenset(token.id for token in self.added)

    @cached_property
    def added_finder(self) -> Finder:
        return Finder(token.content for token in self.added)

    def added_in(self, text: str) -> list[AddedToken]:
        """Return the added tokens that a text spells, whether or not they overlap."""
        by_content, found = self._added_by_content, dict[str, None]()
        finder, at = self.added_finder, 0
        while opening := finder.opening.search(text, at):
            start = opening.start()
            found |= {text[start : start + size]: None for size in finder.lengths[text[start]]}
            at = start + 1
        return [token for content in found for token in by_content.get(content, ())]

    @cached_property
    def _added_by_content(self) -> dict[str, list[AddedToken]]:
        found: dict[str, list[AddedToken]] = {}
        for token in self.added:
            found.setdefault(token.content, []).append(token)
        return found

    @cached_property
    def typical_added(self) -> list[AddedToken]:
        """The first and last few added tokens of each shape and set of flags."""
        groups: dict[object, list[AddedToken]] = {}
        for token in self.added:
            flags = replace(token, id=0, content="")
            groups.setdefault((flags, token.content[:1], token.content[-1:]), []).append(token)
        firsts = [group[at] for at in (0, -1, 1, 2) for group in groups.values() if at < len(group)]
        return list(dict.fromkeys(firsts))[:16]

    @cached_property
    def all_ids(self) -> list[int]:
        return sorted(self.definition.tokens)

    @cached_property
    def tokens(self) -> list[str]:
        """The model's ordinary tokens, in the order of their ids."""
        tokens, added = self.definition.tokens, self.added_ids
        return [tokens[id] for id in self.all_ids if id not in added]

    @cached_property
    def common(self) -> list[str]:
        """The texts of early tokens of several characters, which in most models are frequent."""
        texts = (self.bytes_of(token).decode(errors="ignore") for token in self.tokens[:8000])
        return [t for t in texts if len(t) > 1 and not t.startswith(("[unused", "<"))] or ["ab"]

    @cached_property
    def words(self) -> list[str]:
        found = (text.strip() for text in self.common)
        return list(dict.fromkeys(t for t in found if len(t) > 1 and t.isalpha())) or ["ab"]

    @cached_property
    def byte_ids(self) -> dict[int, int]:
        """The id of each byte that has a token of its own."""
        ids = self.definition.model.ids
        spell = byte_table.ALPHABET.__getitem__ if self.byte_level else "<0x{:02X}>".format
        return {byte: ids[spell(byte)] for byte in range(256) if spell(byte) in ids}

    @cached_property
    def merges(self) -> Mapping[Pair, float]:
        """Every pair that can join, with its rank."""
        model = self.definition.model
        if isinstance(model, MergeBpe):
            return model.merges
        if not isinstance(model, RankBpe | ScoreBpe):
            return {}
        ids = model.ids
        return {
            (token[:at], token[at:]): rank
            for token in self.tokens
            if (rank := model.rank(token, "")) is not None
            for at in range(1, len(token))
            if token[:at] in ids and token[at:] in ids
        }

    @cached_property
    def splits(self) -> list[Split]:
        return [step for step in self.definition.splitters if isinstance(step, Split)]

    @cached_property
    def kinds(self) -> list[CharSet]:
        """The classes of character that the split patterns tell apart."""
        sets = [kind for step in self.splits for kind in step.pattern.matcher.kinds]
        return [kind for kind in (found & SCALARS for found in partition(sets)) if kind.edges]

    @cached_property
    def isolated_letter(self) -> str:
        """A character in the middle of a word that no token joins to what follows it."""
        texts = self.tokens
        if self.byte_level or self.suffix:
            texts = [self.bytes_of(token).decode(errors="ignore") for token in texts]
        uses = Counter("".join(texts))
        singles = (text for text in texts if len(text) == 1 and text.isalpha())
        for character in sorted(singles, key=uses.__getitem__)[:200]:
            if (
                character in "".join(self.pieces(character))
                and len(self.pieces(character + "a")) < 2
            ):
                return character
        return "q"
