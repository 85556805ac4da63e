"""Prompts in the model's own template, as texts to encode."""

from contextlib import suppress
from functools import lru_cache

from tokspec.impl.chat.record import Chat
from tokspec.impl.errors import ChatTemplateError
from tokspec.properties.model_context import ModelContext

SLOT = "MESSAGE-GOES-HERE"
LONGEST_PROMPT = 20_000
_ROLES = [
    ["user"],
    ["system", "user"],
    ["user", "assistant", "user"],
    ["user", "assistant", "tool"],
]
_MESSAGES = ["Hi", "", " What is 2 + 2? ", "\nfirst\n\nsecond\n", "Done.", "你好 😀", "a <b> |c|"]


@lru_cache(maxsize=4)
def rendered(context: ModelContext) -> tuple[str, ...]:
    """Return prompts with `SLOT` for each message: none if the template cannot be used."""
    chats = (
        Chat.of({"messages": [{"role": role, "content": SLOT} for role in one]}) for one in _ROLES
    )
    with suppress(ChatTemplateError):
        return tuple(one[:LONGEST_PROMPT] for one in map(context.prompt, chats) if one is not None)
    return ()


def frames(context: ModelContext) -> tuple[str, ...]:
    """As `rendered`, falling back on a made-up layout of the model's control tokens."""
    markers = [token.content for token in context.definition.added if token.special] or [""]
    opening, closing = (markers * 3)[1:3]
    return rendered(context) or (f"{opening}user\n{SLOT}{closing}\n{opening}assistant\n",)


def examples(context: ModelContext) -> list[str]:
    return [frame.replace(SLOT, message) for frame in frames(context) for message in _MESSAGES]
