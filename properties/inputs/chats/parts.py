"""The messages, tools and JSON values that chats are built from."""

from tokspec.impl.chat.record import Json

Data = dict[str, Json]
"""A chat, or an object in one, as JSON."""

NUMBERS: list[Json] = [
    *(7, 0, -1, 2.5, 1.0, 3.14159265, 37.774929, 1234567.5, 0.1, 0.30000000000000004, 100.0, 0.0),
    *(-0.0, -2.75, 0.001, 0.0001, 1e-05, 1e-07, 1.5e-10, 5e-324, 1e7, 1e15, 1e16, 1e21, 1.25e100),
    *(1.7976931348623157e308, 1_000, 1_000_000, 2**24 + 1, 2**31, -(2**31) - 1, 2**32 + 1),
    *(1_700_000_000_123, 2**53 + 1, -(2**53) - 1, 2**63 - 1, 2**63, 2**64 + 1, 10**30 + 1),
    10**17 - 1,  # rounding gives it another digit, which even a count shows
]
STRINGS = [
    *("", " ", "Paris", "42", "007", "1.0", "true", "null", "None", "[1]", '{"a": 1}', '"q"'),
    *("2024-02-29", "2024-02-29T10:00:00Z", "a\nb", " a ", "<a href='b'>&</a>", "a/b\\c", "é中😀"),
]
CONTAINERS: list[Json] = [
    *([], {}, ["x"], [2, 1], ["b", "a", "b"], [None], [True, False], [[]], [{}], [[1], [2, 3]]),
    *({"k": "v"}, {"k": None}, {"k": {}}, {"k": []}, {"z": 1, "a": 2}, {"x": 1, "2": 2, "1": 3}),
    *({"b": 1, "B": 2, "a": 3, "A": 4}, {"10": 1, "9": 2, "-1": 3, "01": 4}, {"": 1}),
    *([{"z": 1.0, "a": True}], {"k": {"z": None, "a": ["it's", 'say "a"']}}, [1, "1", 1.5]),
    # Closing marks merge, so another order of these changes even the number of tokens.
    *(
        {"z": 1, "a": "x"},
        {"x": [{}], "2": "y", "1": 3},
        {"b": "x", "a": [], "B": 1, "C": {"k": ""}},
    ),
]
VALUES: list[Json] = [True, False, None, *STRINGS, *NUMBERS, *CONTAINERS]
"""Every kind of JSON value, with its edge cases."""

KEYS = """
    type name description properties required items enum default title content role text function
    arguments id keys values get length size constructor __proto__ toString $ref _a a.b a-b A 0 é
""".split()
"""Names that mean something to a schema, a template engine or its host language."""

_TEXT, _WHOLE = {"type": "string"}, {"type": "integer"}
SCHEMAS: list[Data] = [
    *({"type": kind} for kind in ("string", "integer", "number", "boolean", "null")),
    *({"type": "array"}, {"type": "object"}, {}, {"type": ["string", "null"]}),
    {"type": "string", "enum": ["b", "a"]},
    {"type": "integer", "enum": [2, 1, None]},
    {"type": "string", "default": "a", "title": "Title", "nullable": True},
    {"type": "string", "format": "date-time", "pattern": "^\\d+<$", "minLength": 1, "maxLength": 9},
    {"type": "number", "minimum": -90.0, "maximum": 0.123456789, "default": 1.0},
    {"type": "integer", "exclusiveMinimum": 0, "maximum": 2**63 - 1, "multipleOf": 5, "default": 0},
    {"type": "boolean", "default": False, "deprecated": True},
    {"type": "string", "default": None, "examples": ["a", "b"]},
    {"const": "a"},
    {"type": "array", "items": _TEXT, "minItems": 1, "maxItems": 3, "uniqueItems": True},
    {"type": "array", "items": {"type": "string", "enum": ["b", "a"]}, "default": []},
    {"type": "array", "items": {"type": "array", "items": _WHOLE}},
    {"type": "array", "items": {"type": "object", "properties": {"k": _TEXT}, "required": ["k"]}},
    {"type": "array", "prefixItems": [_TEXT, _WHOLE]},
    {"type": "object", "properties": {"z": _WHOLE, "a": _TEXT}, "required": ["z", "a"]},
    {"type": "object", "properties": {"x": _TEXT, "2": _TEXT, "1": _TEXT}},
    {"type": "object", "properties": {}, "additionalProperties": False},
    {"type": "object", "additionalProperties": _WHOLE, "default": {}},
    {"anyOf": [_TEXT, {"type": "null"}], "default": None},
    {"oneOf": [_TEXT | {"description": "One"}, {"type": "object", "properties": {"k": _WHOLE}}]},
    {"allOf": [_TEXT]},
    {"$ref": "#/$defs/Place"},
]
"""The JSON Schema keywords that real tools use."""


def message(role: str, content: Json, **fields: Json) -> Data:
    return {"role": role, "content": content, **fields}


def user(content: Json = "Hi", **fields: Json) -> Data:
    return message("user", content, **fields)


def system(content: Json = "Be brief.", **fields: Json) -> Data:
    return message("system", content, **fields)


def assistant(content: Json = "Hello!", **fields: Json) -> Data:
    return message("assistant", content, **fields)


def text_parts(*texts: str) -> list[Data]:
    return [{"type": "text", "text": text} for text in texts]


def call_id(number: int) -> str:
    """Mistral's templates take only nine letters and digits."""
    return f"call{number:05}"


def call(arguments: Data | None = None, name: str = "find", number: int = 1) -> Data:
    function = {"name": name, "arguments": {"city": "Oslo"} if arguments is None else arguments}
    return {"id": call_id(number), "type": "function", "function": function}


def calling(*calls: Data, content: Json = "", **fields: Json) -> Data:
    return assistant(content, tool_calls=[*calls], **fields)


def result(content: Json = "Rain", name: str = "find", number: int = 1) -> Data:
    return message("tool", content, tool_call_id=call_id(number), name=name)


def tool(properties: Data | None = None, name: str = "find", **fields: Json) -> Data:
    """Return a tool with every field that some template cannot do without."""
    described = {
        key: schema if "description" in schema else schema | {"description": "Where"}
        for key, schema in ({"city": _TEXT} if properties is None else properties).items()
    }
    parameters = {"type": "object", "properties": described, "required": [*described][:1]}
    function = {"name": name, "description": "Look up", "parameters": parameters}
    return {"type": "function", "function": function | fields}


def chat(*messages: Data, tools: Json = None, opens: bool = True, **variables: Json) -> Data:
    """`opens` is `add_generation_prompt`."""
    fields = {"tools": tools, "add_generation_prompt": opens, "variables": variables}
    return {"messages": [*messages], **fields}


def tool_use(arguments: Data | None = None, answer: Json = "Rain") -> Data:
    """Return a question, a call and its result."""
    return chat(user(), calling(call(arguments)), result(answer), tools=[tool()])


def without(value: Data, *keys: str) -> Data:
    return {key: inner for key, inner in value.items() if key not in keys}
