"""Awkward text in every place of a chat where a string can stand."""

from collections.abc import Callable, Iterator, Sequence

from tokspec.impl.chat.record import Chat
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.chats import parts
from tokspec.properties.inputs.chats.branch_tracing import well_typed
from tokspec.properties.inputs.chats.parts import (
    Data,
    assistant,
    call,
    calling,
    chat,
    result,
    system,
    text_parts,
    tool,
    user,
)
from tokspec.properties.inputs.chats.template_facts import TemplateFacts

Place = Callable[[str], Data]
_TEXT = {"type": "string"}
_SYNTAX = [
    *("{{ 1 + 1 }}", "{{ bos_token }}", "{% if a %}b{% endif %}", "{# a #}", "{{", "}}", "{%-"),
    *("{{ .Prompt }}", "{a}", "{}", "${a}", "%(a)s", "$&", "$1", "\\1", "\\n", "\\u0041", "\\"),
    *('"', "'", '", "', '": ', "a, b: c", "a,b:c", "</a>", "<", ">", "&", "&amp;", "/", "=", "+"),
    *("```json\n{}\n```", "<image>", "![a](b)", "[INST]", "<|im_end|>", "<s>", "</s>", "### User:"),
    *("<think>a</think>b", "True", "None", "null", "1.0"),
]
_EDGES = [" ", "\n", "\t", "\r\n", "\r", "\n\n\n", "  ", "\xa0", "\x1f", "\x85", "\u3000", "\ufeff"]
_PACKED = 40


def _offering(one: Data) -> Data:
    return chat(user(), tools=[one])


def _called(arguments: Data) -> Data:
    return chat(user(), calling(call(arguments)), result())


PLACES: list[Place] = [
    lambda text: chat(user(text)),
    lambda text: chat(system(text), user()),
    lambda text: chat(user(text), assistant(text), user("Why?")),
    lambda text: _called({"city": text}),
    lambda text: chat(user(), calling(call()), result(text)),
    lambda text: _offering(tool(description=text)),
    lambda text: chat(user(), assistant(text), opens=False),
    lambda text: chat(user(), assistant(reasoning_content=text), opens=False),
    lambda text: chat(user(text_parts(text, text))),
    lambda text: chat(user(), calling(call(), content=text), result()),
    lambda text: _called({text: "a"}),
    lambda text: _called({"city": [text, {"k": text}]}),
    lambda text: _offering(tool({"city": _TEXT | {"description": text}})),
    lambda text: _offering(tool({text: _TEXT | {"enum": [text], "default": text}})),
    lambda text: chat(user(name=text), calling(call(name=text)), result(name=text)),
    lambda text: _offering(tool(name=text)),
    lambda text: chat(user(), calling(call() | {"id": text}), result() | {"tool_call_id": text}),
    lambda text: chat(user(), documents=[{"title": text, "text": text}]),
]
"""The most usual first."""


def places(facts: TemplateFacts) -> list[Place]:
    """Return the places whose text reaches the prompt, the template's variables included."""

    def variable(name: str) -> Place:
        return lambda text: chat(user()) | {"variables": {name: text}}

    def shows(place: Place) -> bool:
        chats = well_typed(facts, facts.accepted([place("One"), place("Other")]))
        return len({*map(facts.context.prompt, chats)}) > 1

    return [*filter(shows, PLACES), *[*filter(shows, map(variable, facts.variables[:40]))][:2]]


def own_syntax(facts: TemplateFacts) -> list[str]:
    """Return what means something to this template or its tokenizer."""
    added = [token.content for token in facts.context.typical_added[:4]]
    return [*dict.fromkeys([*facts.syntax, *added])]


def awkward_strings(facts: TemplateFacts) -> list[str]:
    return [
        *dict.fromkeys([*_SYNTAX, *own_syntax(facts), *hard_strings.ALL, *hard_strings.RESERVED])
    ]


def _packed(strings: Sequence[str]) -> Iterator[str]:
    for at in range(0, len(strings), _PACKED):
        yield "a" + "a".join(strings[at : at + _PACKED]) + "a"


def in_every_place(facts: TemplateFacts) -> list[Chat]:
    """Each string inside a text, many at once, and whitespace at the ends."""
    texts = [*(f"{edge}a b{edge}" for edge in _EDGES), "a \n  b\n\n\n\tc", "é e\u0301 😀 中"]
    texts += ["<a> & 'b' \"c\" \\n /", *_packed(awkward_strings(facts))]
    found = places(facts)
    # The rarer places take turns, and each of the usual ones gets every text.
    return facts.accepted(
        place(text)
        for number, text in enumerate(texts)
        for at, place in enumerate(found)
        if at < 6 or (number + at) % 3 == 0
    )


def long_texts(facts: TemplateFacts, lengths: Sequence[int]) -> list[Chat]:
    """A long text in each place, for a limit on any one field."""
    texts = ["".join(f"word{at % 97} " for at in range(n // 7)) + "end" for n in lengths]
    return facts.accepted(place(text) for place in places(facts) for text in texts)


def one_at_a_time(facts: TemplateFacts, strings: Sequence[str], turns: int) -> list[Chat]:
    """Each string alone and at both ends of a text: in one of the places, or in `turns` of them."""
    found = places(facts)
    return facts.accepted(
        found[(number + turn * 5) % len(found) if turn else number % min(3, len(found))](text)
        for number, string in enumerate(strings if found else ())
        for turn in range(turns)
        for text in [f"{string}a{string}" if turn % 2 == 0 else string]
    )


def with_own_syntax(facts: TemplateFacts) -> list[Chat]:
    """The template's markers in messages, where it or an engine may take them for its own."""
    strings = own_syntax(facts)
    pairs = [f"{one}a{other}" for one in strings[:5] for other in strings[:5] if one != other]
    texts = [*(shape.replace("@", one) for one in strings for shape in ("@", "a @ b@")), *pairs]
    drafts = (
        chat(user(), assistant(text), user(text))
        if number % 3
        else parts.tool_use({"city": text}, text)
        for number, text in enumerate(texts)
    )
    return facts.accepted([*drafts, *(chat(user(one + "a")) for one in strings[-4:])])
