"""Hypothesis strategies for text and chats that engines get wrong; docs/pytest.md lists them."""

from tokspec.properties.inputs.chats.strategies import chats, json_values, tools
from tokspec.properties.inputs.strategies import (
    added_tokens,
    chat_prompts,
    contractions,
    control_characters,
    digit_runs,
    emoji,
    marked_letters,
    near_added_tokens,
    plain_texts,
    texts,
    texts_with_added_tokens,
    unicode_characters,
    vocabulary_fragments,
    whitespace_runs,
)

__all__ = [
    "added_tokens",
    "chat_prompts",
    "chats",
    "contractions",
    "control_characters",
    "digit_runs",
    "emoji",
    "json_values",
    "marked_letters",
    "near_added_tokens",
    "plain_texts",
    "texts",
    "texts_with_added_tokens",
    "tools",
    "unicode_characters",
    "vocabulary_fragments",
    "whitespace_runs",
]
