"""The stages from a chat to its ids. They define the answer."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from tokspec.impl.chat import sandbox
from tokspec.impl.chat.dialect import Dialect
from tokspec.impl.chat.record import Chat, Json
from tokspec.impl.definition import Definition
from tokspec.impl.errors import ChatTemplateError, EncodeError, brief
from tokspec.impl.formats.companions import ROLES
from tokspec.impl.reference import require_text
from tokspec.spec import implements

Encode = Callable[[str, bool, bool], list[int]]
"""Takes a text, `parse_special` and `add_special`."""
REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
RESERVED = frozenset(
    "messages tools add_generation_prompt conversation conversations continue_final_message "
    "tokenize sanitize_control_tokens padding truncation max_length return_tensors return_dict "
    "return_assistant_tokens_mask tokenizer_kwargs".split()
)
"""Names that `apply_chat_template` takes as its own options, so that none is a variable."""
_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]{6,}>")


@implements("CHAT-2")
def special_tokens(definition: Definition) -> dict[str, str]:
    """Return `bos_token` and its like, for each that the model states."""
    source = definition.source
    stated = {
        f"{role}_token": definition.tokens[id]
        for role, id in source.roles.items()
        if role in ROLES and role not in source.assumed_roles
    }
    return {name: text for name, text in {**stated, **source.named_tokens}.items() if text}


@dataclass(frozen=True)
class Renderer:
    """Each method is one stage, which a subclass can replace."""

    dialect: Dialect = field(default_factory=Dialect)

    def prompt(self, definition: Definition, chat: Chat, now: datetime) -> str:
        """Return the text of a chat, or raise `EncodeError` if the spec gives it none."""
        data = chat.data
        if not data["messages"]:
            raise EncodeError("a chat needs at least one message")
        template, variables = self.template(definition, data), self.variables(definition, data)
        text = sandbox.render(self.dialect, template, variables, now)
        require_text(text)
        if any(found not in chat.text + template for found in _ADDRESS.findall(text)):
            raise EncodeError("the chat template prints a Python object's address for this chat")
        return text

    @implements("CHAT-1")
    def template(self, definition: Definition, data: dict[str, Json]) -> str:
        templates = definition.source.chat_templates
        if not templates:
            raise ChatTemplateError(
                f"{definition.source.name} has no chat template; give one with --chat-template"
            )
        usual = "tool_use" if data["tools"] is not None and "tool_use" in templates else "default"
        name = data["variables"].get("chat_template") or usual
        if not isinstance(name, str) or name not in templates:
            names = ", ".join(map(brief, templates))
            raise EncodeError(f"no chat template is named {brief(name)}; there are {names}")
        return templates[name]

    @implements("CHAT-2")
    def variables(self, definition: Definition, data: dict[str, Json]) -> dict[str, Json]:
        own = {name: value for name, value in data["variables"].items() if name != "chat_template"}
        if reserved := RESERVED.intersection(own):
            raise EncodeError(
                f"{min(reserved)} is no variable of a template, and is not reproduced"
            )
        return {
            **special_tokens(definition),
            "documents": None,
            **own,
            "messages": [self.with_reasoning(self.without_nulls(m)) for m in data["messages"]],
            "tools": data["tools"],
            "add_generation_prompt": data["add_generation_prompt"],
        }

    @implements("CHAT-3")
    def without_nulls(self, message: dict[str, Json]) -> dict[str, Json]:
        return {key: value for key, value in message.items() if value is not None}

    @implements("CHAT-3")
    def with_reasoning(self, message: dict[str, Json]) -> dict[str, Json]:
        given = [message[key] for key in REASONING_FIELDS if message.get(key) is not None]
        return (
            {"thinking": given[0]} | message | {"reasoning_content": given[0]} if given else message
        )

    @implements("CHAT-10")
    def ids(self, definition: Definition, chat: Chat, now: datetime, encode: Encode) -> list[int]:
        return encode(self.prompt(definition, chat, now), True, False)
