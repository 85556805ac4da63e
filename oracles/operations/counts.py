"""The operations that give only a number of ids: `count` for a text, and `count_chat`."""

from datetime import datetime
from typing import Any

from tokspec.impl.chat.record import Chat
from tokspec.impl.definition import Definition
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.operations.base import Input, Operation, shown
from tokspec.oracles.operations.chats import EncodeChat
from tokspec.oracles.operations.texts import Encode


class _Counting(Operation):
    """Goes in front of the operation whose answer it gives the length of."""

    answers_key, gives = "counts", "count"

    def readable_answer(self, definition: Definition, input: Input, /, *options: Any) -> Any:
        return len(super().readable_answer(definition, input, *options))

    def complaint(self, item: Any, input: Input) -> str:
        return "" if _is_count(item) else f"answered {shown(item)}, not a count"

    def are_well_formed(self, items: list[Any], offset_unit: str) -> bool:
        return all(map(_is_count, items))


def _is_count(item: object) -> bool:
    return type(item) is int and item >= 0


class Count(_Counting, Encode):
    """A text to the number of its ids."""

    name, counts = "count", "encode"
    mismatch = "counts another number of tokens than the reference"

    def answer(self, tokenizer: Tokenizer, input: str, /, *options: bool) -> Any:
        return len(super().answer(tokenizer, input, *options))


class CountChat(_Counting, EncodeChat):
    """A chat to the number of the ids of its prompt."""

    name, counts = "count_chat", "chat"
    mismatch = "counts another number of tokens in a chat than the reference"

    def answer_at(self, tokenizer: Tokenizer, chat: Chat, now: datetime) -> Any:
        return len(super().answer_at(tokenizer, chat, now))
