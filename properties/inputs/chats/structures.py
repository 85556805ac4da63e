"""Chats that differ in structure: roles, missing parts, reasoning, variables and length."""

from collections.abc import Iterator
from itertools import product

from tokspec.impl.chat.renderer import REASONING_FIELDS
from tokspec.properties.inputs.chats import parts
from tokspec.properties.inputs.chats.parts import (
    Data,
    assistant,
    call,
    calling,
    chat,
    message,
    result,
    system,
    text_parts,
    tool,
    user,
    without,
)
from tokspec.properties.inputs.chats.template_facts import USUAL_ROLES, TemplateFacts

_IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
_CONTENTS = [
    *("", " ", "\n", None, [], text_parts("One"), text_parts("One", "two"), text_parts("", "a")),
    *(text_parts(" One\n", " two ", "3"), [{"type": "image"}, *text_parts("One")]),
    [
        *text_parts("One"),
        {"type": "image"},
        {"type": "video"},
        {"type": "audio"},
        {"type": "image"},
    ],
    *([*text_parts("One"), _IMAGE, *text_parts("two")], [_IMAGE], [{"type": "audio"}]),
]
_VARIABLE_VALUES = [True, False, "Text", None, "", 0, 512, ["Text"], [], {"type": "text"}]
_DOCUMENTS = [{"title": "Moon", "text": "Far"}, {"doc_id": 2, "title": "Sun", "text": "Hot"}]


def everyday() -> Iterator[Data]:
    """The chats that nearly every client sends."""
    dialogue = [user(), assistant(), user("Why?")]
    for opens in (True, False):
        for messages in ([user()], dialogue, dialogue[:2]):
            yield chat(*messages, opens=opens)
            yield chat(system(), *messages, opens=opens)
        yield chat(user(), tools=[tool()], opens=opens)
        yield chat(system(), user(), tools=[tool()], opens=opens)
        used = [user(), calling(call()), result(), assistant("Wet."), user("Why?")]
        for length in range(2, len(used) + 1):
            yield chat(*used[:length], tools=[tool()], opens=opens)
    yield chat(user(), assistant(reasoning_content="Think."), opens=False)
    yield chat(user(), calling(call(), content=None), result(), tools=[tool()])


def role_orders(facts: TemplateFacts, longest: int) -> Iterator[Data]:
    """Every order of the usual roles, and each other role in each place of a short chat."""
    for length in range(1, longest + 1):
        for number, roles in enumerate(product((*USUAL_ROLES, "call"), repeat=length)):
            messages = [_turn(role, at) for at, role in enumerate(roles)]
            tools = [tool()] if number % 2 else None
            yield chat(*messages, tools=tools, opens=number % 3 != 2 or length > 3)
    dialogue = [user(), assistant(), user("Why?")]
    for role in dict.fromkeys(["developer", *facts.roles[:8], "function", "critic", "User"]):
        for at in range(len(dialogue) + 1):
            yield chat(*dialogue[:at], message(role, "Odd"), *dialogue[at:])
        yield chat(system(), message(role, "Odd"), user())
    for tools in (None, [tool()]):
        # A template may find a message by comparing it with the others.
        yield from (chat(*[one] * 2, user(), tools=tools) for one in (user(), system()))
        for opening, turns in product(([], [system()]), (1, 2)):
            yield chat(*opening, *[user(), assistant()] * turns, user(), tools=tools)
        yield chat(user(), *[calling(call()), result()] * 2, tools=tools)
        yield chat(system(), user(), assistant(), system("Be long."), user("Why?"), tools=tools)


def _turn(role: str, at: int) -> Data:
    if role == "call":
        return calling(call())
    return result(f"R{at}") if role == "tool" else message(role, f"{role[0].upper()}{at}")


def odd_messages() -> Iterator[Data]:
    """Each message of a few chats with its content empty, absent or in parts, and other fields."""
    bases = [
        (chat(user()), [0]),
        (chat(system(), user()), [0]),
        (chat(user(), assistant(), user("Why?")), [1, 2]),
        (chat(user(), assistant(), opens=False), [1]),
        (chat(system(), user(), tools=[tool()]), [0, 1]),
        (parts.tool_use(), [1, 2]),
    ]
    for base, places in bases:
        for at in places:
            for new in _variants(base["messages"][at]):
                yield base | {
                    "messages": [*base["messages"][:at], new, *base["messages"][at + 1 :]]
                }


def _variants(one: Data) -> Iterator[Data]:
    yield from (one | {"content": content} for content in _CONTENTS)
    yield from (without(one, key) for key in one if key != "role")
    yield from (one | {"name": "Ann"}, one | {"extra": "Text"}, dict(reversed(one.items())))
    yield one | {"tool_calls": None, "tool_call_id": one.get("tool_call_id"), "name": None}
    if one["role"] == "assistant":
        yield from (one | {"tool_calls": []}, one | dict.fromkeys(REASONING_FIELDS))


def reasoning() -> Iterator[Data]:
    """Reasoning under each name and inside the content, in a past turn and in the last one."""
    fields: list[Data] = [{name: "Think."} for name in REASONING_FIELDS]
    fields += [{"reasoning_content": text} for text in ("", "\n Think. \n")]
    fields.append({name: f"In {name}." for name in REASONING_FIELDS})
    fields += [
        {"content": text}
        for text in (
            "<think>\nThink.\n</think>\n\nHello!",
            "Think.</think> Hello!",
            "<think>a</think>b<think>c</think>d",
            "<think>\n\n a \n\n</think>\n \nb",
        )
    ]
    for more in fields:
        yield chat(user(), assistant() | more, opens=False)
        yield chat(user(), assistant() | more, user("Why?"))
        yield chat(user(), calling(call()) | more, result(), tools=[tool()])
        yield chat(user(), calling(call()) | more, result(), assistant() | more, user("Why?"))


def variables(facts: TemplateFacts) -> Iterator[Data]:
    """Each variable that the template reads, with each kind of value."""
    thought = chat(user(), assistant(reasoning_content="Think."), user("Why?"))
    for name in facts.variables[:40]:
        values = [_DOCUMENTS, _DOCUMENTS[:1], []] if name == "documents" else _VARIABLE_VALUES
        for at, value in enumerate(values):
            for base in [chat(user()), thought, parts.tool_use()][: 3 if at < 3 else 1]:
                yield base | {"variables": {name: value}}
    for name in facts.sources:
        if name not in ("default", "tool_use"):
            yield from (one | {"variables": {"chat_template": name}} for one in everyday())


def long_chats(lengths: tuple[int, ...]) -> Iterator[Data]:
    """Many turns, calls and parts, for limits and for whatever is trimmed to fit."""
    for length in lengths:
        turns = [(user, assistant)[at % 2](f"T{at}") for at in range(length | 1)]
        yield from (chat(*turns), chat(system(), *turns))
        steps = [(calling(call(number=at)), result(number=at)) for at in range(length // 2)]
        yield chat(user(), *(one for step in steps for one in step), tools=[tool()])
        yield chat(user(text_parts(*map(str, range(length)))))


def conversations(facts: TemplateFacts) -> Iterator[list[Data]]:
    """Series of chats as one client sends them: turn by turn, edited, or with other settings."""
    thinking = assistant("It is ", reasoning_content="Think.")
    dialogue = [user("Tell me"), thinking, user("more\n"), assistant("\nNo"), user("Why?")]
    used = [user("Rain?"), calling(call()), result(), assistant("Wet."), user("Sure?")]
    for opening in ([], [system()]):
        for messages, tools in ((dialogue, None), (used, [tool()])):
            ends = range(1, len(messages) + 1)
            yield [chat(*opening, *messages[:end], tools=tools, opens=end % 2 == 1) for end in ends]
            yield [chat(*opening, *messages[:end], tools=tools) for end in (1, 3, 5, 3, 1)]
    first, *rest = dialogue
    yield [chat(*one) for one in (dialogue, [user("Tell us"), *rest], [first, *rest[:3], user()])]
    yield [chat(*one, user("Same")) for one in ([system("One")], [system("Two")], [])]
    same = chat(user("Again"))
    others = [[tool()], [tool(description="Other")], [tool({"day": {"type": "integer"}})], None]
    yield [same | {"tools": tools} for tools in (None, *others)]
    yield [same | {"add_generation_prompt": opens} for opens in (True, False, True)]
    yield [parts.tool_use({"n": value}) for value in (1, 1.0, True, 2)]
    yield [parts.tool_use(answer=answer) for answer in ("Rain", "Snow")]
    for name in facts.variables[:8]:
        settings: list[Data] = [{}, {name: False}, {}, {name: True}, {}, {name: "Text"}, {}]
        yield [chat(user(f"With {name}"), **one) for one in settings]
