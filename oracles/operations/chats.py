"""The operations on a chat: `render` gives its prompt, and `chat` the prompt's ids."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from tokspec.impl import reference
from tokspec.impl.chat.record import Chat, Json, general_path, walk
from tokspec.impl.definition import Definition
from tokspec.impl.errors import UsageError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.operations import chat_shrinking
from tokspec.oracles.operations.base import Operation
from tokspec.oracles.operations.texts import Decode, Encode

NOW = datetime(2025, 1, 1, 12, 34, 56)
"""The reference's time in every comparison, so that a finding is the same on any day (CHAT-9)."""


class Render(Operation):
    """A chat to its prompt."""

    name, inputs_key, answers_key, takes, gives = "render", "chats", "texts", "chat", "text"
    stages = frozenset({"chat"})
    clause, mismatch = "CHAT-4", "renders a chat otherwise than the reference"
    size = staticmethod(len)  # type: ignore[assignment]
    complaint, are_well_formed = Decode.complaint, Decode.are_well_formed

    def answer(self, tokenizer: Tokenizer, input: Chat, /, *options: Any) -> Any:
        return self.answer_at(tokenizer, input, NOW)

    def answer_at(self, tokenizer: Tokenizer, chat: Chat, now: datetime) -> Any:
        return tokenizer.renderer.prompt(tokenizer.definition, chat, now)

    def from_texts(self, texts: Sequence[str], ids: Sequence[Sequence[int]]) -> list[Chat]:
        return [Chat.of({"messages": [{"role": "user", "content": text}]}) for text in texts]

    def to_json(self, input: Chat) -> Json:
        return input.data

    def from_json(self, value: Json) -> Chat:
        try:
            return Chat.checked(value)
        except UsageError as error:
            raise ValueError(str(error)) from None

    def simpler(self, input: Chat) -> Iterator[Chat]:
        return chat_shrinking.simpler(input)

    def contains(self, input: Chat, part: Chat) -> bool:
        """Say whether `input` has each value of `part`, but for the "a" that shrinking leaves."""
        wanted, held = (
            [(general_path(path), value) for path, value in walk(chat.data)]
            for chat in (part, input)
        )
        return len(input) >= len(part) and all(
            any(path == place and _holds(other, value) for place, other in held)
            for path, value in wanted
        )

    def text_of(self, tokenizer: Tokenizer, input: Chat) -> str:
        return tokenizer.renderer.prompt(tokenizer.definition, input, NOW)


class EncodeChat(Render):
    """A chat to the ids of its prompt."""

    name, answers_key, gives, builds_on = "chat", "ids", "ids", "render"
    stages = Render.stages | Encode.stages
    clause, mismatch = "CHAT-10", "gives other ids for a chat than the reference"
    complaint, are_well_formed = Encode.complaint, Encode.are_well_formed

    def answer_at(self, tokenizer: Tokenizer, chat: Chat, now: datetime) -> list[int]:
        return tokenizer.renderer.ids(tokenizer.definition, chat, now, tokenizer.encode)

    def readable_answer(self, definition: Definition, input: Chat, /, *options: Any) -> list[int]:
        return reference.encode(definition, self.text_of(Tokenizer(definition), input))


def _holds(whole: Json, part: Json) -> bool:
    if part == "a" or (part is None and isinstance(whole, list)):
        return True
    if isinstance(part, str):
        return isinstance(whole, str) and (part in whole if part else not whole)
    if isinstance(part, list | dict):
        return type(whole) is type(part) and len(whole) >= len(part)
    return repr(whole) == repr(part)
