"""The reference tokenizer as an object."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from tokspec.impl import preparing
from tokspec.impl.chat.record import Chat
from tokspec.impl.definition import Definition
from tokspec.impl.fast.decoder import FastDecoder
from tokspec.impl.fast.encoder import FastEncoder
from tokspec.impl.fast.offsets import FastOffsets
from tokspec.impl.offsets import Offsets
from tokspec.impl.stages.lengths import Prepared, Side, Strategy
from tokspec.impl.streaming import DecodeStream

if TYPE_CHECKING:
    from tokspec.impl.chat.renderer import Renderer

_RECENT_TEXTS = 256


class Tokenizer:
    """Encodes and decodes as the spec says that `definition` does."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition

    @cached_property
    def renderer(self) -> "Renderer":
        # Jinja2 takes as long to import as a small model does to load.
        from tokspec.impl.chat.renderer import Renderer

        return Renderer()

    @cached_property
    def _fast(self) -> FastEncoder:
        return FastEncoder(self.definition)

    @cached_property
    def _fast_decoder(self) -> FastDecoder:
        return FastDecoder(self.definition)

    @cached_property
    def _fast_offsets(self) -> FastOffsets:
        return FastOffsets(self._fast)

    @cached_property
    def _recent_ids(self) -> Callable[[str], list[int]]:
        """A text is often prepared again with other options, or beside another text."""
        remembered = lru_cache(maxsize=_RECENT_TEXTS)(self.encode)
        return lambda text: remembered(text)[:]

    def encode(self, text: str, parse_special: bool = True, add_special: bool = False) -> list[int]:
        """Return the ids of `text`.

        With `parse_special` off, control tokens are ordinary text; user-defined tokens stay
        whole. With `add_special` on, the template's prefix and suffix are added.
        """
        ids = self._fast.encode(text, parse_special)
        return self.definition.template.apply(ids) if add_special else ids

    def offsets(self, text: str, add_special: bool = False) -> Offsets:
        """Return the `ids` of `text`, and in `offsets` the start and end of each, in code points.

        The ids are those of `encode`. A token that `add_special` adds has the span `(0, 0)`.
        Spans overlap where tokens share a character, and leave out what no token stands for.
        """
        return self._fast_offsets.offsets(text, add_special)

    def prepare(
        self,
        text: str,
        second: str | None = None,
        *,
        max_length: int | None = None,
        truncation: Strategy = "longest_first",
        truncation_side: Side = "right",
        pad_to: int | None = None,
        padding_side: Side = "right",
    ) -> Prepared:
        """Return a model's input for one text or a pair: `ids`, `type_ids` and `attention_mask`.

        The special tokens are always added, and count towards `max_length`. `truncation` is
        `longest_first`, `only_first` or `only_second`, and each side is `right` or `left`. Only
        the lengths that are given apply; the model's own are in `definition.limits`. Raises
        `EncodeError` if the texts cannot be cut as asked, and `UnsupportedError` if the model
        does not state a pair template or a pad token that is needed.
        """
        return preparing.prepare(
            self.definition,
            self._recent_ids,
            [text] if second is None else [text, second],
            max_length=max_length,
            truncation=truncation,
            truncation_side=truncation_side,
            pad_to=pad_to,
            padding_side=padding_side,
        )

    def decode(self, ids: Iterable[int], skip_special: bool = False) -> str:
        """Return the text of `ids`, without control tokens if `skip_special` is on."""
        return self._fast_decoder.decode(ids, skip_special)

    def decode_stream(self, skip_special: bool = False) -> DecodeStream:
        """Return a decoder that takes one id at a time."""
        return DecodeStream(self.definition, skip_special=skip_special)

    def stream(self, ids: Iterable[int], skip_special: bool = False) -> list[str]:
        """Return one chunk of text for each id; together they are `decode(ids)`."""
        decoder = self.decode_stream(skip_special)
        chunks = [decoder.step(id) for id in ids]
        return [*chunks[:-1], chunks[-1] + decoder.finish()] if chunks else []

    def render_chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        tools: Sequence[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = True,
        **variables: Any,
    ) -> str:
        """Return the prompt that the model's chat template makes of `messages`.

        The arguments are in transformers' form, where a tool call's arguments are a dict.
        `variables`, such as `enable_thinking`, go to the template. Raises `EncodeError` if the
        template rejects the chat, and `ChatTemplateError` if the template cannot be used.
        """
        fields = {"messages": messages, "tools": tools, "variables": variables}
        chat = Chat.checked(fields | {"add_generation_prompt": add_generation_prompt})
        return self.renderer.prompt(self.definition, chat, datetime.now())

    def encode_chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        tools: Sequence[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = True,
        **variables: Any,
    ) -> list[int]:
        """Return the ids of `render_chat`'s prompt. No BOS is added, as templates write it."""
        return self.encode(self.render_chat(messages, tools, add_generation_prompt, **variables))

    def id_to_token(self, id: int) -> str | None:
        """Return the token as the vocabulary spells it, or None if there is no such id."""
        return self.definition.tokens.get(id)

    def token_to_id(self, token: str) -> int | None:
        """Return the id of a token as the vocabulary spells it, or None if there is none."""
        added = (one.id for one in self.definition.added if one.content == token)
        return next(added, self.definition.model.ids.get(token))

    @property
    def vocab_size(self) -> int:
        """One more than the highest id."""
        return self.definition.vocabulary_size

    def __repr__(self) -> str:
        return f"<Tokenizer {self.definition.source.name!r}: {self.definition.model.kind}>"
