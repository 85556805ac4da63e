"""Faults in the variables that a template is given beside the messages."""

import json
from itertools import product

from tokspec.impl.chat.renderer import special_tokens
from tokspec.properties.faults.chat.altered import HOLE, fault, filled_in
from tokspec.properties.faults.chat.jinja_port import KINDS
from tokspec.properties.faults.registry import Evidence, Params, each
from tokspec.properties.inputs.chats.parts import Data, without
from tokspec.properties.inputs.chats.template_facts import facts_of

_PASS_ON = "Give the template each variable of the request, with its type, and no other."
_BY_VALUE = {
    f"those that are {kind}": KINDS[kind] for kind in ("false", "null", "zero", "an empty string")
}
_BY_VALUE |= {"those that are empty, zero or false": lambda value: not value}
_BY_VALUE |= {"those that are no string": lambda value: not isinstance(value, str)}


@fault.request(
    "variables-ignored",
    "CHAT-2",
    "Variables of the request do not reach the template",
    _PASS_ON,
    variants=each("all"),
    guess=lambda evidence: each("all", *evidence.chat["variables"], *_BY_VALUE),
    detail="{0}",
)
def _variables_ignored(data: Data, which: str) -> Data:
    def is_kept(name: str, value: object) -> bool:
        return not (_BY_VALUE[which](value) if which in _BY_VALUE else which in ("all", name))

    return data | {"variables": {k: v for k, v in data["variables"].items() if is_kept(k, v)}}


@fault.request(
    "variables-made-strings",
    "CHAT-2",
    "Variables reach the template as strings",
    _PASS_ON,
    variants=each("JSON", "Python"),
    detail="as {0} writes them",
)
def _variables_as_strings(data: Data, style: str) -> Data:
    write = json.dumps if style == "JSON" else str
    variables = {k: v if isinstance(v, str) else write(v) for k, v in data["variables"].items()}
    return data | {"variables": variables}


def _defaults(evidence: Evidence) -> list[Params]:
    names = facts_of(evidence.context).variables[:40]
    read = filled_in(evidence, "variable-filled-in", product(names, [HOLE], (False, True)))
    return [*product(names, (True, False, None, ""), (False, True)), *read]


@fault.variables(
    "variable-filled-in",
    "CHAT-2",
    "A variable is given a value that the request does not have",
    "Leave the default to the template.",
    variants=[("enable_thinking", False, False)],
    guess=_defaults,
    detail=lambda name, value, always: (
        f"{name} is {json.dumps(value)}" + ", whatever the request says" * always
    ),
)
def _variable_filled_in(variables: Data, name: str, value: object, always: bool) -> Data:
    return variables | {name: value} if always else {name: value} | variables


@fault.variables(
    "no-tools-not-null",
    "CHAT-2",
    "Without tools, the variable `tools` is not null",
    "Give the template null for `tools`, and for `documents`, when the request has none.",
    variants=each("an empty list", "undefined"),
    detail="it is {0}",
)
def _no_tools(variables: Data, value: str) -> Data:
    if variables.get("tools") is not None:
        return variables
    return without(variables, "tools") if value == "undefined" else variables | {"tools": []}


_OPENS = {
    "always true": lambda given, last: True,
    "always false": lambda given, last: False,
    "false after an assistant message": lambda given, last: given and last != "assistant",
    "true unless the last message is the assistant's": lambda given, last: last != "assistant",
    "false after a tool result": lambda given, last: given and last != "tool",
    "false unless the last message is the user's": lambda given, last: given and last == "user",
    "true just if the last message is the user's": lambda given, last: last == "user",
}


@fault.request(
    "generation-prompt-wrong",
    "CHAT-2",
    "add_generation_prompt is not what the request says",
    "Pass add_generation_prompt on to the template.",
    variants=each(*_OPENS),
    detail="it is {0}",
)
def _generation_prompt(data: Data, rule: str) -> Data:
    last = (data["messages"] or [{}])[-1].get("role")
    return data | {"add_generation_prompt": _OPENS[rule](data["add_generation_prompt"], last)}  # type: ignore[no-untyped-call]


def _tokens(evidence: Evidence) -> list[Params]:
    tokens = special_tokens(evidence.definition)
    used = [name for name in facts_of(evidence.context).names if name.endswith("_token")]
    read = filled_in(evidence, "special-token-variable-wrong", product(used, [HOLE]))
    # Left to itself, text that an engine puts beside a token would pass for a part of it.
    read = [(name, value) for name, value in read if (tokens.get(name) or HOLE) not in value]
    return [
        *product(used, ("", None)),
        *read,
        ("every special token", ""),
        ("bos_token", "swapped"),
    ]


@fault.variables(
    "special-token-variable-wrong",
    "CHAT-2",
    "bos_token or another such variable is absent or wrong",
    "Give the template the text of each special token that the model names.",
    variants=[("bos_token", ""), ("eos_token", "")],
    guess=_tokens,
    detail=lambda name, value: (
        "bos_token and eos_token are swapped"
        if value == "swapped"
        else f"{name} is {'undefined' if value is None else repr(value)}"
    ),
)
def _token_variable(variables: Data, name: str, value: str | None) -> Data:
    if value == "swapped":
        pairs = (("bos_token", "eos_token"), ("eos_token", "bos_token"))
        return variables | {one: variables.get(other, "") for one, other in pairs}
    names = [one for one in variables if one.endswith("_token")] if " " in name else [name]
    return without(variables, *names) | ({} if value is None else dict.fromkeys(names, value))
