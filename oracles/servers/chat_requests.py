"""Write a chat as the body of a chat completion, where that API can hold it."""

import json
from typing import Any

from tokspec.impl.chat.record import Json

_FIELDS = {
    "system": {"name"},
    "developer": {"name"},
    "user": {"name"},
    "assistant": {"name", "tool_calls", "reasoning_content"},
    "tool": {"name", "tool_call_id"},
}
_LARGEST_PLAIN = 1000
_HELLO = {"messages": [{"role": "user", "content": "Hi"}], "add_generation_prompt": True}
_FUNCTION = {"name": "a", "description": "a", "parameters": {"type": "object", "properties": {}}}
PLAIN_CHATS: list[dict[str, Json]] = [
    _HELLO | {"tools": tools, "variables": {}}
    for tools in (None, [{"type": "function", "function": _FUNCTION}])
]
"""The second is for a template that cannot do without tools."""


def body_of(chat: dict[str, Json]) -> dict[str, Any]:
    """Return the fields of OpenAI's API."""
    messages = [
        one | {"tool_calls": [*map(_call, one["tool_calls"])]} if one.get("tool_calls") else one
        for one in chat["messages"]
    ]
    return {"messages": messages} | ({"tools": chat["tools"]} if chat["tools"] else {})


def extended_body_of(chat: dict[str, Json]) -> dict[str, Any]:
    """As `body_of`, with the two fields that llama-server and vLLM add."""
    opens, variables = chat["add_generation_prompt"], chat["variables"]
    return body_of(chat) | {"add_generation_prompt": opens, "chat_template_kwargs": variables}


def _call(call: dict[str, Json]) -> dict[str, Json]:
    function = call["function"]
    arguments = json.dumps(function["arguments"], ensure_ascii=False)
    return call | {"function": function | {"arguments": arguments}}


def fits(chat: dict[str, Json]) -> bool:
    """Say whether a client of the API could mean this chat. A server owes nothing for another."""
    tools_fit = chat["tools"] is None or (chat["tools"] and all(map(_is_tool, chat["tools"])))
    named = "chat_template" in chat["variables"]
    return bool(tools_fit) and not named and all(map(_is_message, chat["messages"]))


def is_plain(chat: dict[str, Json]) -> bool:
    """Say whether no server has cause to refuse this chat."""
    roles = [one["role"] for one in chat["messages"]]
    turns = roles[roles[0] == "system" :]
    texts = all(isinstance(c := one.get("content"), str) and c.strip() for one in chat["messages"])
    extras = chat["tools"] or chat["variables"] or len(json.dumps(chat)) > _LARGEST_PLAIN
    return texts and not extras and turns == ["user", *["assistant", "user"] * (len(turns) // 2)]


def _is_message(message: dict[str, Json]) -> bool:
    role, content, calls = map(message.get, ("role", "content", "tool_calls"))
    if not isinstance(role, str) or role not in _FIELDS:
        return False
    if message.keys() - {"role", "content"} - _FIELDS[role]:
        return False
    if "tool_calls" in message and not (calls and all(map(_is_call, calls))):
        return False
    if role == "tool" and "tool_call_id" not in message:
        return False
    if isinstance(content, list):
        return bool(content) and all(_has(part, type="text", text=str) for part in content)
    return isinstance(content, str) or (content is None and bool(calls))


def _is_call(call: Json) -> bool:
    has_fields = _has(call, id=str, type="function", function=dict)
    return has_fields and _has(call["function"], name=str, arguments=dict)


def _is_tool(tool: Json) -> bool:
    if not _has(tool, type="function", function=dict):
        return False
    kinds = {"name": str, "description": str, "parameters": dict, "strict": bool}
    given = {key: kind for key, kind in kinds.items() if key in tool["function"] or key == "name"}
    return _has(tool["function"], **given)


def _has(value: Json, **fields: type | str) -> bool:
    """Say whether this is an object of just these fields, each of its type or with its value."""
    if not isinstance(value, dict) or value.keys() != fields.keys():
        return False
    return all(wanted in (value[key], type(value[key])) for key, wanted in fields.items())
