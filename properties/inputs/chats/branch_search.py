"""Search for chats that take each branch of the template, guided by what it asks for."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import product
from random import Random

from tokspec.impl.chat.record import Chat, Json, JsonPath, changed, general_path, walk
from tokspec.oracles.operations.chat_form import is_well_formed
from tokspec.properties.inputs.chats import branch_tracing, parts, structures, tool_chats
from tokspec.properties.inputs.chats.branch_tracing import Trace
from tokspec.properties.inputs.chats.parts import Data
from tokspec.properties.inputs.chats.template_facts import TemplateFacts

Change = tuple[JsonPath, Json]
"""A path, and the value to put there."""
_SCHEMA = {"type": "string", "description": "Text"}
_SHAPES: list[Json] = [
    *("Text", True, False, 2, ["Text"], _SCHEMA, [_SCHEMA, {"type": "integer"}], {"k": _SCHEMA}),
    *(parts.text_parts("Text"), [parts.tool()]),
]
_LARGEST_PARENT = 600
_SHARE_FOR_HINTS = 0.75


class BranchSearch:
    """Keeps each chat that takes a new branch, or holds a literal that the template tests for."""

    def __init__(self, facts: TemplateFacts, random: Random) -> None:
        self._facts, self._random = facts, random
        self._missed = branch_tracing.all_branches(facts)
        self._kept: list[Chat] = []
        self._useful: list[Change] = []
        self._queues: tuple[deque[tuple[Data, Change]], ...] = (deque(), deque())
        """Changes to try: literals first, as they are few and nearly all lead somewhere."""
        self._seen: set[object] = set()

    def run(self, tries: int) -> list[Chat]:
        for chat in self._facts.accepted(self._seeds()):
            if len(chat) <= _LARGEST_PARENT:
                self._try(chat)
        for done in range(tries if self._kept else 0):
            queue = next(filter(None, self._queues), None)
            if queue and done < _SHARE_FOR_HINTS * tries:
                data, change = queue.popleft()
                self._try_change(data, change, is_literal=queue is self._queues[0])
            elif self._missed and self._useful:
                self._cross()
        return self._facts.accepted(chat.data for chat in self._kept)

    def _seeds(self) -> Iterable[Data]:
        yield from structures.everyday()
        yield from structures.odd_messages()
        yield from structures.reasoning()
        yield from structures.role_orders(self._facts, 3)
        yield from tool_chats.definitions()
        yield from tool_chats.schemas()
        yield from tool_chats.calls()
        for name, value in product(self._facts.variables[:40], _SHAPES[:6]):
            self._queues[0].append((parts.tool_use(), (("variables", name), value)))
            self._queues[1].append((parts.chat(parts.user()), (("variables", name), value)))

    def _try(self, chat: Chat, *, is_literal: bool = False) -> bool:
        found = branch_tracing.trace(self._facts, chat)
        self._take_hints(chat, found)
        keep = found.accepted and (is_literal or not self._missed.isdisjoint(found.branches))
        if keep:
            self._missed -= found.branches
            self._kept.append(chat)
        return keep

    def _try_change(self, data: Data, change: Change, *, is_literal: bool = False) -> None:
        path, value = change
        new = changed(data, path[:-1], lambda holder: _with(holder, path[-1], value))
        if is_well_formed(new) and self._is_new(chat := Chat.of(new)):
            if self._try(chat, is_literal=is_literal):
                self._useful.append(change)

    def _cross(self) -> None:
        """Make a change that was of use in another chat, for a condition of several parts."""
        data, (path, value) = (
            self._random.choice(self._kept).data,
            self._random.choice(self._useful),
        )
        holders = [
            place
            for place, one in walk(data)
            if isinstance(one, dict) and general_path(place) == general_path(path[:-1])
        ]
        if holders:
            self._try_change(data, ((*self._random.choice(holders), path[-1]), value))

    def _is_new(self, key: object) -> bool:
        return key not in self._seen and not self._seen.add(key)  # type: ignore[func-returns-value]

    def _take_hints(self, chat: Chat, found: Trace) -> None:
        data = chat.data
        nodes = dict(walk(data))
        for path, key in found.missing:
            path = path if path[:1] in (("messages",), ("tools",)) else ("variables", *path)
            holder = nodes.get(path)
            if isinstance(holder, dict) and len(path) > 1:
                if self._is_new((general_path(path), key, repr(_kind(holder)))):
                    self._queues[1].extend((data, ((*path, key), shape)) for shape in _SHAPES)
        leaves: dict[tuple[type, Json], list[JsonPath]] = {}
        for path, value in nodes.items():
            if len(path) > 1 and not isinstance(value, dict | list):
                leaves.setdefault((type(value), value), []).append(path)
        for value, literal in found.compared:
            for path in leaves.get((type(value), value), ()):
                if self._is_new((general_path(path), repr(literal))):
                    self._queues[0].extend((data, (path, new)) for new in _meeting(value, literal))


def _kind(holder: Data) -> Json:
    return holder.get("role") or holder.get("type")


def _with(holder: Json, key: str | int, value: Json) -> Json:
    copy = holder.copy()
    copy[key] = value
    return copy


def _meeting(value: Json, literal: Json) -> Iterator[Json]:
    """Yield values that equal the literal, hold it, or lie on either side of it."""
    yield literal
    if isinstance(literal, str) and isinstance(value, str) and not literal.isidentifier():
        yield from (literal + value, value + literal, value + literal + value)
    elif type(literal) is int and type(value) is int:
        yield from (literal - 1, literal + 1)
