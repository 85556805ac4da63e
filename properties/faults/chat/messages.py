"""Faults that add, drop, join or relabel messages before the template sees them."""

from collections.abc import Callable
from itertools import groupby, product

from tokspec.impl.chat.record import Json
from tokspec.impl.chat.renderer import REASONING_FIELDS
from tokspec.impl.errors import EncodeError
from tokspec.properties.faults.chat.altered import HOLE, fault, filled_in
from tokspec.properties.faults.registry import Evidence, Params, each
from tokspec.properties.inputs.chats import parts
from tokspec.properties.inputs.chats.parts import Data
from tokspec.properties.inputs.chats.template_facts import USUAL_ROLES, facts_of

_AS_GIVEN = "Give the template the messages as they came; it decides what to do with them."
SEPARATORS = ("\n", "\n\n", "", " ")
_ANY_ROLE, _OTHER_ROLE = "any role", "any unusual role"


def _has_role(message: Data, role: str) -> bool:
    own = message.get("role")
    return role in (own, _ANY_ROLE) or (role == _OTHER_ROLE and own not in USUAL_ROLES)


def _roles(evidence: Evidence) -> list[str]:
    return [*dict.fromkeys(str(one.get("role")) for one in evidence.chat["messages"])]


def _keeping(data: Data, keep: Callable[[int, Data], object]) -> Data:
    return data | {"messages": [one for at, one in enumerate(data["messages"]) if keep(at, one)]}


def _is_text(message: Data) -> bool:
    return isinstance(message.get("content"), str)


@fault.hook(
    "without_nulls",
    2,
    "null-fields-kept",
    "CHAT-3",
    "A message's null fields reach the template",
    "Drop each key of a message whose value is null.",
)
def _nulls_kept(cleaned: Data, message: Data) -> Data:
    return message


@fault.hook(
    "with_reasoning",
    2,
    "reasoning-not-copied",
    "CHAT-3",
    "Reasoning is not copied between its field names",
    "Copy the first of reasoning_content, thinking and reasoning to the first two.",
    variants=each("any field", *REASONING_FIELDS),
    detail="from {0}",
)
def _reasoning_not_copied(copied: Data, message: Data, field: str) -> Data:
    others = (name for name in REASONING_FIELDS if field not in (name, "any field"))
    given = [message[name] for name in others if message.get(name) is not None]
    return {"thinking": given[0]} | message | {"reasoning_content": given[0]} if given else message


@fault.request(
    "reasoning-dropped",
    "CHAT-3",
    "Reasoning is taken out of messages",
    _AS_GIVEN,
    variants=each("all messages", "all but the last message", "those before the last user message"),
    detail="from {0}",
)
def _reasoning_dropped(data: Data, which: str) -> Data:
    messages = data["messages"]
    users = [at for at, one in enumerate(messages) if one.get("role") == "user"]
    end = {"all messages": len(messages), "all but the last message": len(messages) - 1}
    for one, name in product(messages[: end.get(which, max(users, default=0))], REASONING_FIELDS):
        one.pop(name, None)
    return data


def _renamings(evidence: Evidence) -> list[Params]:
    known = [*USUAL_ROLES, "developer", "function", "model", *facts_of(evidence.context).roles]
    olds = [*_roles(evidence), _OTHER_ROLE]
    read = filled_in(evidence, "role-renamed", [(old, HOLE) for old in olds])
    return [(old, new) for old, new in (*product(olds, known), *read) if new != old]


@fault.request(
    "role-renamed",
    "CHAT-2",
    "A role is replaced by another",
    _AS_GIVEN,
    variants=[("developer", "system"), ("tool", "user")],
    guess=_renamings,
    detail="{0} becomes {1}",
)
def _role_renamed(data: Data, old: str, new: str) -> Data:
    for one in data["messages"]:
        one["role"] = new if _has_role(one, old) else one.get("role")
    return data


@fault.request(
    "role-dropped",
    "CHAT-2",
    "Messages of some role are dropped",
    _AS_GIVEN,
    variants=each("system"),
    guess=lambda evidence: each(*_roles(evidence), _OTHER_ROLE),
    detail="{0}",
)
def _role_dropped(data: Data, role: str) -> Data:
    return _keeping(data, lambda _, one: not _has_role(one, role))


_EMPTY: dict[str, Callable[[Json], bool]] = {
    "empty or absent": lambda content: not content,
    "an empty string": lambda content: content == "",
    "blank or absent": lambda content: (
        not (content.strip() if isinstance(content, str) else content)
    ),
    "a blank string": lambda content: isinstance(content, str) and not content.strip(),
    "absent": lambda content: content is None,
}


@fault.request(
    "empty-messages-dropped",
    "CHAT-2",
    "Messages without text are dropped",
    _AS_GIVEN,
    variants=[*product((_ANY_ROLE, *USUAL_ROLES), _EMPTY, (False, True))],
    detail=lambda role, empty, calls: (
        f"those of {role} whose content is {empty}" + ", even with tool calls" * calls
    ),
)
def _empty_dropped(data: Data, role: str, empty: str, with_calls: bool) -> Data:
    def is_dropped(one: Data) -> bool:
        is_empty = _has_role(one, role) and _EMPTY[empty](one.get("content"))
        return is_empty and (with_calls or not one.get("tool_calls"))

    return _keeping(data, lambda _, one: not is_dropped(one))


@fault.request(
    "repeated-messages-dropped",
    "CHAT-2",
    "A message that equals an earlier one is dropped",
    _AS_GIVEN,
    variants=each("just before it", "anywhere before it"),
    detail="where that is {0}",
)
def _repeats_dropped(data: Data, where: str) -> Data:
    messages, reach = data["messages"], 1 if where == "just before it" else len(data["messages"])
    return _keeping(data, lambda at, one: one not in messages[max(at - reach, 0) : at])


@fault.request(
    "same-role-merged",
    "CHAT-2",
    "Neighbouring messages of one role are joined",
    _AS_GIVEN,
    variants=[
        *product(
            (_ANY_ROLE, "user and assistant", "user, assistant and system", *USUAL_ROLES),
            SEPARATORS,
        )
    ],
    detail="those of {0}, with {1!r}",
)
def _same_role_merged(data: Data, roles: str, separator: str) -> Data:
    def key(one: Data) -> object:
        joins = roles == _ANY_ROLE or one.get("role") in roles.replace(",", "").split()
        return (
            one.get("role") if joins and _is_text(one) and not one.get("tool_calls") else object()
        )

    runs = [[*run] for _, run in groupby(data["messages"], key)]
    return data | {"messages": [_joined(run, separator) for run in runs]}


def _joined(run: list[Data], separator: str) -> Data:
    return run[0] | {"content": separator.join(m["content"] for m in run)} if run[1:] else run[0]


@fault.request(
    "system-messages-moved",
    "CHAT-2",
    "System messages are moved to the front",
    _AS_GIVEN,
    variants=each(None, *SEPARATORS),
    detail=lambda separator: "" if separator is None else f"and joined with {separator!r}",
)
def _system_moved(data: Data, separator: str | None) -> Data:
    systems = [one for one in data["messages"] if one.get("role") == "system"]
    if separator is not None and systems and all(map(_is_text, systems)):
        systems = [_joined(systems, separator)]
    return data | {"messages": systems + _role_dropped(data, "system")["messages"]}


@fault.request(
    "developer-messages-merged",
    "CHAT-2",
    "Developer messages become system messages, and all of those are joined at the front",
    _AS_GIVEN,
)
def _developer_merged(data: Data) -> Data:
    if all(one.get("role") != "developer" for one in data["messages"]):
        return data
    return _system_moved(_role_renamed(data, "developer", "system"), "\n\n")


@fault.request(
    "later-system-messages-lost",
    "CHAT-2",
    "Only one system message is kept as such",
    _AS_GIVEN,
    variants=each(
        *("the first", "one that opens the chat", "the last", "the last, at the front"),
        *("the first, at the front", "one that opens the chat, and others become user messages"),
    ),
    detail="{0}",
)
def _one_system(data: Data, kept: str) -> Data:
    places = [at for at, one in enumerate(data["messages"]) if one.get("role") == "system"]
    if kept.endswith("user messages"):
        return data | {"messages": data["messages"][:1] + _later_as_user(data)}
    chosen = [0] if "opens" in kept else places[-1:] if "last" in kept else places[:1]
    data = _keeping(data, lambda at, _: at in chosen or at not in places)
    return _system_moved(data, None) if kept.endswith("front") else data


def _later_as_user(data: Data) -> list[Data]:
    found: list[Data] = _role_renamed({"messages": data["messages"][1:]}, "system", "user")[
        "messages"
    ]
    return found


@fault.request(
    "system-merged-into-user",
    "CHAT-2",
    "The system message is put into the first user message",
    _AS_GIVEN,
    variants=each(*SEPARATORS),
    detail="with {0!r} between them",
)
def _system_merged(data: Data, separator: str) -> Data:
    first, *rest = data["messages"] or [{}]
    user: Data = next((one for one in rest if one.get("role") == "user"), {})
    if first.get("role") != "system" or not (_is_text(first) and _is_text(user)):
        return data
    user["content"] = first["content"] + separator + user["content"]
    return data | {"messages": rest}


_WHEN = ("where there is none", "where the chat does not open with one", "always")


@fault.request(
    "system-message-added",
    "CHAT-2",
    "A system message is added that the chat does not have",
    "Leave the default system prompt to the template.",
    variants=[("You are helpful.", _WHEN[0])],
    guess=lambda evidence: [
        *filled_in(evidence, "system-message-added", product([HOLE], _WHEN)),
        *product([""], _WHEN),
    ],
    detail="{0!r}, {1}",
)
def _system_added(data: Data, text: str, when: str) -> Data:
    roles = [one.get("role") for one in data["messages"]]
    has_one = "system" in {_WHEN[0]: roles, _WHEN[1]: roles[:1]}.get(when, [])
    return data | {"messages": [parts.system(text)] * (not has_one) + data["messages"]}


_KEPT = ("the last {}", "an opening system message and the last {}", "the first {}")


@fault.request(
    "history-truncated",
    "CHAT-2",
    "Only some messages of a long chat are kept",
    "Send the whole chat, and refuse one that does not fit.",
    variants=[(8, _KEPT[1])],
    guess=lambda evidence: product(
        range(max(len(evidence.chat["messages"]) - 4, 1), len(evidence.chat["messages"])), _KEPT
    ),
    detail=lambda count, kept: kept.format(count),
    long=True,
)
def _history_truncated(data: Data, count: int, kept: str) -> Data:
    def keep(at: int, one: Data) -> bool:
        is_opening = kept == _KEPT[1] and not at and one.get("role") == "system"
        return at < count if kept == _KEPT[2] else is_opening or at >= len(data["messages"]) - count

    return _keeping(data, keep)


@fault.request(
    "last-assistant-message-dropped",
    "CHAT-2",
    "A last message from the assistant is dropped",
    _AS_GIVEN,
)
def _last_assistant_dropped(data: Data) -> Data:
    last = len(data["messages"]) - 1
    return _keeping(data, lambda at, one: at < last or one.get("role") != "assistant")


_FEATURES: dict[str, Callable[[Data, list[Data]], object]] = {
    "content in parts": lambda _, ms: any(isinstance(m.get("content"), list) for m in ms),
    "null content": lambda _, ms: any(m.get("content", "") is None for m in ms),
    "null or absent content": lambda _, ms: any(m.get("content") is None for m in ms),
    "absent content": lambda _, ms: any("content" not in m for m in ms),
    "empty content": lambda _, ms: any(m.get("content") == "" for m in ms),
    "an unusual role": lambda _, ms: any(_has_role(m, _OTHER_ROLE) for m in ms),
    "tools": lambda data, _: data["tools"],
    "an empty list of tools": lambda data, _: data["tools"] == [],
    "a tool call": lambda _, ms: any(m.get("tool_calls") for m in ms),
    "several calls in a message": lambda _, ms: any(len(m.get("tool_calls") or ()) > 1 for m in ms),
    "a later system message": lambda _, ms: any(_has_role(m, "system") for m in ms[1:]),
    "a last message from the assistant": lambda _, ms: _has_role(ms[-1], "assistant"),
    "no user message": lambda _, ms: not any(_has_role(m, "user") for m in ms),
    "variables": lambda data, _: data["variables"],
}


@fault.request(
    "chat-refused",
    "CHAT-7",
    "Every chat with some feature gets an error, though the template accepts it",
    "Leave it to the template which chats are refused.",
    variants=each("content in parts"),
    guess=lambda evidence: each(
        *_FEATURES, *(f"the role {role}" for role in _roles(evidence) if role != "user")
    ),
    detail="{0}",
    narrow=True,
    reads_errors=True,
)
def _refused(data: Data, feature: str) -> Data:
    messages = data["messages"]
    has_role = any(feature == f"the role {one.get('role')}" for one in messages)
    if has_role or (messages and feature in _FEATURES and _FEATURES[feature](data, messages)):
        raise EncodeError(f"the chat has {feature}")
    return data
