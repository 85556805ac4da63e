"""The form of a chat that an engine can be expected to take.

A template accepts nearly any JSON. Generated and shrunk chats keep to what clients really send, so
that no engine is blamed for its answer to nonsense. Fields that are not listed may hold anything.
"""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

import msgspec

from tokspec.impl.chat.record import Json

_Name = Annotated[str, msgspec.Meta(min_length=1)]


class _Schema(TypedDict, total=False):
    type: _Name | Annotated[list[_Name], msgspec.Meta(min_length=1)]
    description: str
    title: str
    format: str
    pattern: str
    nullable: bool
    enum: list[Any]
    examples: list[Any]
    required: list[str]
    minimum: float
    maximum: float
    minLength: int
    maxLength: int
    properties: dict[str, "_Schema"]
    items: "_Schema"
    additionalProperties: "bool | _Schema"
    anyOf: list["_Schema"]
    oneOf: list["_Schema"]
    allOf: list["_Schema"]


class _Function(TypedDict):
    name: _Name
    description: NotRequired[str]
    parameters: NotRequired[_Schema]
    strict: NotRequired[bool | None]


class _Tool(TypedDict):
    type: Literal["function"]
    function: _Function


class _Invocation(TypedDict):
    name: _Name
    arguments: dict[str, Any]


class _Call(TypedDict):
    type: Literal["function"]
    function: _Invocation
    id: NotRequired[str]


class _Part(TypedDict):
    type: _Name
    text: NotRequired[str]


class _Message(TypedDict, total=False):
    content: str | list[_Part] | None
    name: str | None
    tool_calls: list[_Call] | None
    tool_call_id: str | None
    reasoning_content: str | None
    reasoning: str | None
    thinking: str | None


class _Variables(TypedDict, total=False):
    documents: list[dict[str, Any]] | None


class _Chat(TypedDict):
    messages: Annotated[list[_Message], msgspec.Meta(min_length=1)]
    tools: list[_Tool] | None
    add_generation_prompt: bool
    variables: _Variables


def is_well_formed(data: Json) -> bool:
    try:
        msgspec.convert(data, _Chat)
    except msgspec.ValidationError:
        return False
    messages = data["messages"]
    parts = (p for m in messages if isinstance(m.get("content"), list) for p in m["content"])
    return all(isinstance(m.get("role"), str) and m["role"] for m in messages) and all(
        "text" in part for part in parts if part["type"] == "text"
    )
