"""Chats with tools: their schemas, calls, arguments and results."""

import json
from collections.abc import Iterator

from tokspec.impl.chat.record import Json
from tokspec.properties.inputs.chats.parts import (
    KEYS,
    SCHEMAS,
    VALUES,
    Data,
    assistant,
    call,
    calling,
    chat,
    result,
    tool,
    tool_use,
    user,
    without,
)

_TEXT = {"type": "string"}
_DEFINITIONS = {"Place": {"type": "object", "properties": {"k": _TEXT}}}
_RESULTS = ['{"b": 1.0, "a": [true, null]}', '{"b":1,"a":"é"}', "[1, 2]", "42", "null", '"q"', "{"]
_NAMES = [
    "get_weather",
    "getWeather",
    "a.b",
    "a-b",
    "a b",
    "ns::a/b",
    "météo",
    "functions.a",
    "x" * 70,
]
_IDS = [
    "call_abc123DEF456ghi789JKL012",
    "chatcmpl-tool-" + "5b1f0c7e" * 8,
    "functions.find:0",
    "1",
    "",
    "A1b2C3d4E",
    "a-b_c.d:e",
]


def _offering(*tools: Data) -> Data:
    return chat(user(), tools=[*tools])


def _with_function(function: Data) -> Data:
    return _offering({"type": "function", "function": function})


def definitions() -> Iterator[Data]:
    """None, one and several tools, with fields left out, added or in another order."""
    function = tool()["function"]
    parameters = function["parameters"]
    yield from (_offering(), _offering(tool(name="zoom"), tool(name="add")), _offering(tool({})))
    yield _offering(tool(), tool(description="Again"))
    yield _offering(dict(reversed(tool().items())))
    yield _offering(tool() | {"cache_control": {"type": "ephemeral"}})
    for changed in (
        *(without(function, key) for key in ("description", "parameters")),
        *({"name": "find"}, dict(reversed(function.items())), function | {"description": ""}),
        *(function | {"strict": strict} for strict in (True, False, None)),
        *(function | {key: _TEXT} for key in ("return", "returns", "response")),
    ):
        yield _with_function(changed)
    bare = {"z": {"type": "integer"}, "a": _TEXT}
    for changed in (
        *(without(parameters, key) for key in parameters),
        *({}, dict(reversed(parameters.items())), parameters | {"required": []}),
        *(parameters | {"additionalProperties": False}, parameters | {"title": "Find"}),
        parameters | {"$schema": "draft-07", "$defs": _DEFINITIONS, "description": "All"},
        parameters | {"properties": bare, "required": ["z", "a"]},
    ):
        yield _with_function(function | {"parameters": changed})
    for count in (5, 40, 140):
        yield _offering(*(tool(name=f"f{count - at}") for at in range(count)))


def schemas() -> Iterator[Data]:
    """Each keyword at the top of a parameter and further in, and awkward names."""
    for schema in SCHEMAS:
        one = tool({"city": schema})
        one["function"]["parameters"] |= {"$defs": _DEFINITIONS} if "$ref" in schema else {}
        yield _offering(one)
    yield _offering(tool({"z": _TEXT, "a": _TEXT, "B": _TEXT}))
    yield _offering(tool({"x": _TEXT, "2": _TEXT, "1": _TEXT}))
    yield from (_offering(tool({key: _TEXT})) for key in KEYS)


def nested_schemas() -> Iterator[Data]:
    for schema in SCHEMAS:
        yield _offering(tool({"city": {"type": "array", "items": schema}}))
        yield _offering(tool({"city": {"type": "object", "properties": {"k": schema}}}))
    for value in VALUES:
        yield _offering(tool({"city": _TEXT | {"default": value, "enum": [value]}}))
    deep: Data = _TEXT
    for depth in range(1, 13):
        deep = {"type": "object", "properties": {"k": deep}}
        yield from [_offering(tool({"city": deep}))] * (depth % 4 == 0)


def calls() -> Iterator[Data]:
    """One call and several, with and without text, ids, tools and results in their order."""
    both = [call({"city": "Rome"}, "zoom", 2), call()]
    answers = [result("Sun", "zoom", 2), result()]
    tools = [tool(name="zoom"), tool()]
    for content in ("", "Wait.", " \n"):
        for own, results in ((both, answers), (both, answers[::-1]), (both[1:], answers[1:])):
            asked = [user(), calling(*own, content=content)]
            yield chat(*asked, tools=tools, opens=False)
            yield chat(*asked, *results, tools=tools)
            yield chat(*asked, *results, assistant(), user("Why?"))
    yield chat(user(), calling(call(), call()), result(), result(), tools=tools)
    yield chat(user(), calling(*(call(number=at) for at in range(12))), tools=tools, opens=False)
    yield chat(user(), calling(both[0]), answers[0], calling(both[1]), answers[1], tools=tools)
    yield chat(user(), calling(call(name="absent")), result(number=9), tools=tools)
    yield chat(user(), calling(without(call(), "id")), without(result(), "tool_call_id"))
    turned = dict(reversed(call().items())) | {"function": {"arguments": {"a": 1}, "name": "find"}}
    yield chat(user(), calling(turned | {"index": 0}), result(), tools=tools)
    for name in _NAMES:
        yield chat(user(), calling(call(name=name)), result(name=name), tools=[tool(name=name)])
    for id in _IDS:
        yield chat(user(), calling(call() | {"id": id}), result() | {"tool_call_id": id})
    yield from (tool_use(answer=answer) for answer in _RESULTS)


def _called_with(arguments: Data) -> Data:
    # Without the tool's definition, a fault in writing that cannot hide one in the arguments.
    return chat(user(), calling(call(arguments)), result())


def arguments() -> Iterator[Data]:
    """Every kind of value as an argument, and awkward keys."""
    yield from (_called_with({"city": value}) for value in VALUES)
    yield from (_called_with(value) for value in VALUES if isinstance(value, dict))
    yield from (_called_with({key: "a"}) for key in KEYS)


def nested_arguments() -> Iterator[Data]:
    for value in VALUES:
        yield tool_use({"city": [value], "more": {"k": value}})
        yield tool_use(answer=json.dumps(value))
    deep: Json = "a"
    for depth in range(1, 41):
        deep = [deep] if depth % 2 else {"k": deep}
        yield from [_called_with({"city": deep})] * (depth in (4, 12, 40))
    for count in (12, 150):
        yield _called_with({"city": [*range(count)]})
        yield _called_with({f"k{count - at}": at for at in range(count)})
