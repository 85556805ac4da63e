"""Join many short inputs into one, so that one request tests them all."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from random import Random

from tokspec.impl.chat.record import Chat, general_path, walk
from tokspec.oracles.engine import Failure, answer
from tokspec.oracles.operations import ENCODE, Input
from tokspec.oracles.servers import chat_requests
from tokspec.properties.faults.unicode_tables import is_recent
from tokspec.properties.inputs.chats import parts
from tokspec.properties.inputs.chats.branch_tracing import well_typed
from tokspec.properties.inputs.chats.parts import Data
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.model_context import ModelContext

PACK_SIZE = 1500
"""In characters or ids."""
_CHAT_PACK_SIZE = 4000
"""In characters of JSON."""
_DEEPEST_FIELD = 5
_LONGEST_PART = {str: 300, tuple: 200, Chat: 1000}
_REGULAR_ROLES = re.compile(
    "(system )?(user (assistant (tool )+)*assistant )*(user |user (assistant (tool )+)+)?"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def is_short(input: Input) -> bool:
    return len(input) < _LONGEST_PART[type(input)]


def packed(
    context: ModelContext, inputs: Sequence[Input], random: Random, size: int
) -> Iterator[Input]:
    """Yield inputs that hold the short ones among these, which are texts, ids or chats."""
    short = [*filter(is_short, inputs)]
    random.shuffle(short)
    if short and isinstance(short[0], Chat):
        yield from _packed_chats(context, short)
        return
    for group in _groups(context, short, size):
        if isinstance(group[0], tuple):
            yield tuple(chain.from_iterable(group))
        elif _has_answer(context, text := _joined(group, random)):
            yield text
        else:
            yield _joined([one for one in group if _has_answer(context, one)], random)


def _has_answer(context: ModelContext, text: str) -> bool:
    return not isinstance(answer(context.reference, ENCODE, text), Failure)


def _joined(texts: Sequence[str], random: Random) -> str:
    gaps = random.choices(("", " ", " ", "\n"), k=len(texts))
    return "".join(text + gap for text, gap in zip(texts, [*gaps[1:], ""], strict=False))


def _groups(context: ModelContext, inputs: Iterable[Input], size: int) -> Iterator[list[Input]]:
    """Kinds stay apart, so that an engine which declines one kind still answers the others."""
    groups: dict[object, list[Input]] = defaultdict(list)
    sizes: dict[object, int] = defaultdict(int)
    for input in inputs:
        kind = _kind(context, input)
        groups[kind].append(input)
        sizes[kind] += len(input) + 1
        if sizes[kind] >= size:
            del sizes[kind]
            yield groups.pop(kind)
    yield from groups.values()


def _kind(context: ModelContext, input: Input) -> object:
    if isinstance(input, tuple):
        data = context.bytes_of_ids(input)
        return context.added_ids.isdisjoint(input), data.decode(errors="replace").encode() == data
    if _CONTROL.search(input):
        return "control characters"
    return (
        "recent" if is_recent(input) else (not context.added_finder.search(input), input.isascii())
    )


def _packed_chats(context: ModelContext, chats: Sequence[Chat]) -> Iterator[Chat]:
    facts, groups = facts_of(context), [list[Data]()]
    for chat in filter(_is_regular, (one.data for one in chats)):
        if len(Chat.of(_one_chat(groups[-1]))) > _CHAT_PACK_SIZE:
            groups.append([])
        groups[-1].append(chat)
    yield from well_typed(facts, facts.accepted(map(_one_chat, filter(None, groups))))


def new_shapes_first(chats: Sequence[Chat]) -> list[Chat]:
    """Put first each chat that has a field, a type or an order of roles that is new."""
    seen: set[object] = set()

    def is_known(chat: Chat) -> bool:
        data, before = chat.data, len(seen)
        roles = [str(message.get("role")) for message in data["messages"]]
        seen.update(pairwise(["start", *roles, str(data["add_generation_prompt"])]))
        for path, value in walk(data):
            if len(path) <= _DEEPEST_FIELD:
                seen.add((general_path(path), type(value), bool(value)))
        return len(seen) == before

    return sorted(chats, key=is_known)


def _is_regular(chat: Data) -> bool:
    """Say whether other turns can follow these, and leave a chat that any server takes."""
    roles = " ".join(str(message.get("role")) for message in chat["messages"]) + " "
    turns = _REGULAR_ROLES.fullmatch(roles)
    contents = (message.get("content", "") for message in chat["messages"])
    is_text = all(isinstance(content, str) for content in contents)
    return bool(turns) and is_text and not chat["variables"] and chat_requests.fits(chat)


def _one_chat(chats: Sequence[Data]) -> Data:
    every = [message for chat in chats for message in chat["messages"]]
    messages = [message for message in every if message["role"] == "system"][:1]
    for message in (one for one in every if one["role"] != "system"):
        if message["role"] == "user" and messages and messages[-1]["role"] in ("user", "tool"):
            messages.append({"role": "assistant", "content": "Yes."})
        messages.append(message)
    if messages and messages[-1]["role"] == "assistant":
        messages.append(parts.user())
    tools = {repr(tool): tool for chat in chats for tool in chat["tools"] or ()}
    return parts.chat(*messages) | {"tools": [*tools.values()] or None}
