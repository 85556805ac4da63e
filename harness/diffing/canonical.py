"""A tokenizer with its format's spelling taken away. Equal forms give equal ids on every input."""

import re
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property

from tokspec.diffing import canonical_steps
from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError
from tokspec.impl.fast import tables
from tokspec.impl.formats.gguf.fitting import pieces
from tokspec.impl.formats.reachable_merges import Bpe, live_merges
from tokspec.impl.models.bpe import MergeBpe, Pair, RankBpe, ScoreBpe
from tokspec.impl.models.unigram import Unigram
from tokspec.impl.models.words import WordPiece
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.charsmap import MARKER
from tokspec.impl.stages.decoders import ByteLevel, Verbatim, byte_of
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Answer, answer
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.faults.decode.utf8 import replacement_count
from tokspec.properties.model_context import ModelContext

TEXT_BYTES = [byte for byte in range(0xF5) if byte not in (0xC0, 0xC1)]
"""The bytes that occur in UTF-8."""
_PADDING = re.compile(r"\[(?:PAD|EMPTY_)([0-9]{1,9})\]")
_MOST_PAIRS_TRIED = 200_000


def is_padding_name(id: int, text: str) -> bool:
    """Say whether `text` is what converters call a row of the embedding that has no token."""
    found = "[" in text and _PADDING.fullmatch(text)
    return bool(found and int(found[1]) == id)


def with_one_replacement_rule(definition: Definition) -> Tokenizer:
    """Return the tokenizer with the rule for ill-formed bytes that hides the least of them."""
    return Tokenizer(replacement_count(definition, "subpart"))


class Canonical:
    """Each part is worked out when it is first asked for."""

    def __init__(self, definition: Definition, *, relatives: Iterable["Canonical"] = ()) -> None:
        self.relatives = relatives  # which may have the same model, and so save working it out
        self.definition, self.model = definition, definition.model
        self.context = ModelContext(definition)
        self.name, self.format = definition.source.name, definition.source.format

    def short_lived(self) -> "Canonical":
        """Return the same form for a few inputs, which would not repay the fast path's tables."""
        tables.forgo(model := copy(self.model))
        return Canonical(replace(self.definition, model=model))

    def answer(self, mode: Mode, input: Input) -> Answer:
        return answer(self.context.reference, mode, input)

    def compared(self, mode: Mode, input: Input) -> Answer:
        """As `answer`, but without a difference that DEC-4 allows."""
        return answer(self.decoder if mode.takes_ids else self.context.reference, mode, input)

    @cached_property
    def decoder(self) -> Tokenizer:
        return with_one_replacement_rule(self.definition)

    @cached_property
    def kind(self) -> str:
        family = "BPE" if isinstance(self.model, Bpe) else self.model.kind
        return "byte-level " * self.context.byte_level + family

    @cached_property
    def front(self) -> tuple[canonical_steps.Form, ...]:
        return canonical_steps.front(replace(self.definition, added=tuple(self.added.values())))

    @cached_property
    def added(self) -> dict[int, AddedToken]:
        """The added tokens, with `normalized` off wherever it changes nothing."""
        tokens = self.definition.added
        late = [token for token in tokens if token.normalized and token.matched]
        early = [token for token in tokens if not token.normalized and token.matched]
        if self.definition.normalizers or _can_meet(early, late):
            return {token.id: token for token in tokens}
        return {token.id: replace(token, normalized=False) for token in tokens}

    def is_padding(self, id: int) -> bool:
        """Say whether `id` is absent, or only there to fill the embedding's rows."""
        text = self.definition.tokens.get(id)
        return text is None or id in self.definition.silent or is_padding_name(id, text)

    @cached_property
    def marked(self) -> set[int]:
        """The ids whose text may not be all that there is to know about them."""
        definition = self.definition
        found = {*self.added, *definition.silent, *definition.skippable}
        if any(isinstance(step, ByteLevel) and step.by_letter for step in definition.decoders):
            found |= {id for id, text in definition.tokens.items() if byte_table.read(text) is None}
        return found

    def surface(self, id: int) -> object:
        """Return what the decoder makes of a token, so far as the token has a say in it."""
        definition = self.definition
        if id in definition.silent:
            return None
        text = definition.added_surfaces.get(id, definition.tokens[id])
        skipped = id in definition.skippable
        if definition.decoders[:1] and isinstance(first := definition.decoders[0], ByteLevel):
            return skipped, first.to_bytes([text])
        is_notation = MARKER in text or byte_of(str(text)) is not None
        return skipped, str(text), is_notation and isinstance(text, Verbatim)

    @cached_property
    def merges(self) -> dict[Pair, float]:
        if same := next((other for other in self.relatives if other.model == self.model), None):
            return same.merges
        return live_merges(self.model) if isinstance(self.model, Bpe) else {}

    @cached_property
    def units(self) -> dict[str, int]:
        """The tokens that the model can start from: BPE's characters, and all of other models'."""
        model, ids = self.model, self.model.ids
        tokens: Iterable[str] = getattr(model, "scores", ids)
        if isinstance(model, Bpe) and not (self.context.prefix or self.context.suffix):
            tokens = (token for token in tokens if len(token) == 1)
        if isinstance(model, Unigram):
            silent = self.definition.silent
            tokens = (t for t in tokens if ids[t] not in silent or _can_win(model, t))
        return self._met_by_the_model(tokens)

    @cached_property
    def looked_up(self) -> dict[str, int]:
        """The tokens that BPE gives for a whole piece although no merges lead to them."""
        if not self.context.looks_up_pieces:
            return {}
        made = set(map("".join, self.merges))
        return self.whole_pieces(token for token in self.model.ids if token not in made)

    def whole_pieces(self, tokens: Iterable[str]) -> dict[str, int]:
        """Return those of the model's `tokens` that a piece could be."""
        return self._met_by_the_model(t for t in tokens if len(t) > 1 and self._is_text(t))

    def _is_text(self, token: str) -> bool:
        if not self.context.byte_level:
            return True
        data = byte_table.read(token)
        return data is not None and data.decode(errors="ignore").encode() == data

    def _met_by_the_model(self, tokens: Iterable[str]) -> dict[str, int]:
        """Leave out markers and padding that the split cuts up before the model can see them."""
        ids, added = self.model.ids, self.added
        return {
            token: id
            for token in tokens
            if ((id := ids[token]) not in added and not self.is_padding(id)) or self._fits(token)
        }

    @cached_property
    def _bare(self) -> Definition:
        return replace(self.definition, added=())

    def _fits(self, token: str) -> bool:
        text = self.context.bytes_of(token).decode(errors="ignore")
        inner = token.removeprefix(self.context.prefix).removesuffix(self.context.suffix)
        texts = (text, " " + text, "a" + text, text + "a")
        try:
            found = any(inner in piece for one in texts for piece in pieces(self._bare, one))
        except EncodeError:
            return True
        return found or len(inner) < 2

    @cached_property
    def options(self) -> Mapping[str, object]:
        """The settings of the model that can change an id, under tokenizer.json's names."""
        model, context = self.model, self.context
        found: dict[str, object] = {"byte_fallback": context.byte_fallback and not self._spelled}
        found |= {"continuing_subword_prefix": context.prefix, "end_of_word_suffix": context.suffix}
        if isinstance(model, WordPiece):
            found["max_input_chars_per_word"] = model.max_characters
        if isinstance(model, ScoreBpe):
            found |= {"user-defined pieces": model.user_defined, "unused pieces": model.unused}
        if found["byte_fallback"] and (lacking := set(TEXT_BYTES) - context.byte_ids.keys()):
            found["byte tokens"] = f"without {len(lacking)} ({model.kind})"
        elif isinstance(model, Bpe) and (self._spelled or found["byte_fallback"]):
            return found  # nothing is ever unknown
        unk_id = self.definition.unk_id
        found["unk_token"] = "none (an error)" if isinstance(model, RankBpe) else unk_id
        if isinstance(model, Bpe):
            fuses = not isinstance(model, MergeBpe) or model.fuse_unk
            found["fuse_unk"] = fuses and unk_id is not None
            found["unk_token needed"] = isinstance(model, ScoreBpe) or model.unk is not None
        return found

    @cached_property
    def _spelled(self) -> bool:
        """Whether the model is byte-level and has a token for every byte."""
        context = self.context
        plain = context.byte_level and not context.prefix and not context.suffix
        return plain and context.byte_ids.keys() >= set(TEXT_BYTES)


def _can_win(model: Unigram, token: str) -> bool:
    """Say whether a token scores nearly as well as its characters do one by one."""
    apart = sum(model.scores.get(character, model.unk_score) for character in token)
    return model.scores[token] > apart - 1


def _can_meet(early: list[AddedToken], late: list[AddedToken]) -> bool:
    """Say whether a token of the first pass can take text from one of the second."""
    if not early or not late:
        return False
    if len(early) * len(late) > _MOST_PAIRS_TRIED:
        return True
    if any(token.lstrip or token.rstrip or token.single_word for token in (*early, *late)):
        return True
    return any(
        _overlap(one.content, other.content) or _overlap(other.content, one.content)
        for one in early
        for other in late
    )


def _overlap(left: str, right: str) -> bool:
    return right in left or any(right.startswith(left[at:]) for at in range(len(left)))
