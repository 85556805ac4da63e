"""What can be said of a chat: its turns, its fields, and the values that they hold."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import pairwise

from tokspec.impl.chat.record import Chat, Json, JsonPath, walk
from tokspec.impl.errors import brief
from tokspec.properties.cases import Case
from tokspec.properties.inputs.sweeps.base import distinct
from tokspec.properties.triggers.conditions import Feature
from tokspec.properties.triggers.symbols import Alphabet

Test = Callable[[Json], object]
_LONGEST_LITERAL = 24
_MOST_SYMBOLS = 3
_TYPES = {
    type(None): "null",
    bool: "true or false",
    int: "an integer",
    float: "a float",
    str: "a string",
    list: "a list",
    dict: "an object",
}
_UNITS: dict[type, str] = {str: "characters", list: "items", dict: "keys"}
_ANYWHERE = "a value in the chat"


class ChatFeatures:
    """Lists the features of a failing chat. The plainest come first."""

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        self._values = lru_cache(4096)(_values_by_place)
        self._roles = lru_cache(4096)(lambda chat: [m.get("role") for m in chat.data["messages"]])

    def of(self, case: Case) -> list[Feature]:
        found = [*self._of_turns(case.input), *self._of_values(case.input)]
        return [one for one in distinct(found) if one.matches(case.input)]

    def _of_turns(self, example: Chat) -> Iterator[Feature]:
        own = self._roles(example)

        def feature(words: str, test: Callable[..., object], *known: object) -> Feature:
            return Feature(words, lambda chat: test(self._roles(chat), *known))

        for role in distinct([*own, "system", "user"]):
            name = f"has the role {brief(role)}"
            yield feature(f"a message {name}", list.__contains__, role)
            yield feature(f"no message {name}", lambda roles, one: one not in roles, role)
            for which, part in (("the first", slice(1)), ("the last", slice(-1, None))):
                yield feature(f"{which} message {name}", lambda r, one, s: one in r[s], role, part)
                yield feature(
                    f"{which} message does not have the role {brief(role)}",
                    lambda r, one, s: one not in r[s],
                    role,
                    part,
                )
            yield feature(f"a message after the first {name}", lambda r, one: one in r[1:], role)
            yield feature(f"a message before the last {name}", lambda r, one: one in r[:-1], role)
            yield feature(f"more than one message {name}", lambda r, one: r.count(one) > 1, role)
        yield feature(
            "two messages in a row have the same role",
            lambda r: any(a == b for a, b in pairwise(r)),
        )
        for pair in distinct(pairwise(own)):
            words = "a message of {} follows one of {}".format(*map(brief, pair[::-1]))
            yield feature(words, lambda roles, pair: pair in pairwise(roles), pair)
        if len(own) > 1:
            yield feature(f"the chat has {len(own)} messages or more", lambda r: len(r) >= len(own))

    def _of_values(self, example: Chat) -> Iterator[Feature]:
        def holds(place: str, test: Test, chat: Chat) -> bool:
            return any(map(test, self._values(chat).get(place, ())))

        for place, values in self._values(example).items():
            for value in values:
                for words, test in self._about(value):
                    yield Feature(f"{place} {words}", partial(holds, place, test))

    def _about(self, value: Json) -> Iterator[tuple[str, Test]]:
        kind = type(value)
        if kind is bool:
            yield f"is {'true' if value else 'false'}", lambda one: one is value
        yield "is given", lambda one: one is not None
        yield f"is {_TYPES[kind]}", lambda one: type(one) is kind
        if isinstance(value, str | list | dict):
            yield "is empty", lambda one: type(one) is kind and not one
            yield "is not empty", bool
            if len(value) > 1:
                unit = _UNITS[kind]
                yield (
                    f"has {len(value):,} {unit} or more",
                    lambda one: type(one) is kind and len(one) >= len(value),
                )
        if kind is dict:
            yield "has keys out of order", lambda one: type(one) is dict and [*one] != sorted(one)
        elif kind is float:
            yield "is a whole float", lambda one: type(one) is float and one.is_integer()
            yield "is a float with an exponent", lambda one: type(one) is float and "e" in repr(one)
            yield (
                f"is a float of {len(repr(value))} characters or more",
                lambda one: type(one) is float and len(repr(one)) >= len(repr(value)),
            )
        elif kind is int:
            yield f"is {value} or more", lambda one: type(one) is int and one >= value
            yield f"is {value} or less", lambda one: type(one) is int and one <= value
        elif kind is str and value:
            for words, test in self._about_text(value):
                yield words, partial(lambda test, one: type(one) is str and one and test(one), test)

    def _about_text(self, text: str) -> Iterator[tuple[str, Test]]:
        alphabet = self._alphabet
        symbols = [one for one in distinct(alphabet.split(text)) if one != "a"][:_MOST_SYMBOLS]
        split = lru_cache(4096)(alphabet.split)
        for symbol in symbols:
            kinds = {kind.name: kind.contains for kind in alphabet.kinds(symbol)}
            for name, contains in (kinds | {alphabet.name(symbol): symbol.__eq__}).items():
                yield f"has {name}", partial(lambda test, one: any(map(test, split(one))), contains)
                for verb, at in (("begins", 0), ("ends", -1)):
                    test = partial(lambda test, at, one: test(split(one)[at]), contains, at)
                    yield f"{verb} with {name}", test
        if symbols:
            yield "begins or ends with whitespace", lambda one: one != one.strip()
            yield "is only whitespace", str.isspace
        if symbols and len(text) <= _LONGEST_LITERAL:
            yield f"has {brief(text)}", lambda one: text in one
            yield f"is {brief(text)}", text.__eq__


def _values_by_place(chat: Chat) -> dict[str, list[Json]]:
    """Return the chat's values under the words for where they are. One may be under several."""
    data, found = chat.data, dict[str, list[Json]]()
    for path, value in walk(data):
        for place in _places(data, path):
            found.setdefault(place, []).append(value)
        if path and path[0] != "variables" and isinstance(value, dict):
            for place in _places(data, path):
                found.setdefault(f"a key of {place}", []).extend(value)
    return found


def _places(data: Json, path: JsonPath) -> Iterator[str]:
    match path:
        case () | ("messages",) | ("messages", _) | ("messages", _, "role") | ("variables",):
            return
        case ("messages", int(at), key):
            yield f"a message's {brief(key)}"
            yield f"the {brief(key)} of a message of {brief(data['messages'][at].get('role'))}"
            if at == len(data["messages"]) - 1:
                yield f"the last message's {brief(key)}"
        case ("messages", _, "tool_calls", _, "function", "arguments", _, *_):
            yield "a value in a tool call's arguments"
            yield "a value in a tool or in a tool call's arguments"
        case ("messages", _, "tool_calls", *_, str(key)):
            yield f"a tool call's {brief(key)}"
        case ("messages", _, "content", *_, str(key)):
            yield f"the {brief(key)} of a part of a message"
        case ("tools", _, *inner):
            yield from (f"a {brief(key)} in a tool" for key in inner[-1:] if isinstance(key, str))
            yield "a value in a tool"
            yield "a value in a tool or in a tool call's arguments"
        case ("variables", name):
            yield f"the variable {brief(name)}"
        case (name,):
            yield brief(name)
    if len(path) > 1:
        yield _ANYWHERE
