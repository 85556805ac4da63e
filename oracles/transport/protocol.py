"""Version 1 of the subject protocol: write requests, and read replies without trusting them."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tokspec.impl.chat.renderer import special_tokens
from tokspec.impl.definition import Definition
from tokspec.impl.errors import brief
from tokspec.impl.formats.text_io import SURROGATE
from tokspec.oracles.engine import Answer, EngineError, Failure
from tokspec.oracles.operations import (
    CHAT_OPERATIONS,
    COUNT_OPERATIONS,
    ENCODING_OPERATIONS,
    Input,
    Mode,
    Operation,
    capabilities,
    operations,
)
from tokspec.oracles.operations.base import Option, shown
from tokspec.oracles.operations.units import UNITS
from tokspec.oracles.transport.base import TransportError

VERSION = 1
_LONGEST_MESSAGE = 500
_OPENING = re.compile(
    rb'\{\s*"(?:ids|texts|chunks|counts|encodings|name|version|can|error|unsupported)"\s*:'
)


class WrongShape(TransportError):
    """A line that is a reply in the wrong shape, unless a right one follows: then it was a log."""


def line_of(message: Mapping[str, object]) -> bytes:
    return json.dumps(message, check_circular=False).encode("ascii") + b"\n"


def request(mode: Mode, inputs: Sequence[Input]) -> dict[str, Any]:
    operation = mode.operation
    plain = mode.takes_text or mode.takes_ids  # which spares a call for each of very many inputs
    written = list(inputs if plain else map(operation.to_json, inputs))
    return {"op": mode.op, operation.inputs_key: written, **mode.options}


def start_fields(definition: Definition) -> dict[str, Any]:
    """Return what a start request says of the model."""
    templates = definition.source.chat_templates
    return {
        "model": str(definition.source.path or ""),
        "chat_template": _as_one_template(templates),
        **({"chat_templates": templates} if definition.source.named_chat_templates else {}),
        "roles": special_tokens(definition),
    }


def _as_one_template(templates: Mapping[str, str]) -> str | None:
    """Make the choice of CHAT-1 in Jinja, so that an engine which knows one template is right."""
    default, for_tools = templates.get("default"), templates.get("tool_use")
    if not (default and for_tools):
        return default or for_tools
    # The line break and the empty expression leave the whitespace at both ends as it would be.
    first, second = ("\n" + one.removesuffix("\n") + "{{ '' }}" for one in (for_tools, default))
    test = "{% if tools is defined and tools is not none %}"
    return test + first + "{% else %}" + second + "{% endif %}"


def offered(greeting: Mapping[str, Any]) -> frozenset[str]:
    """Return what an engine can be asked. Without `encode`, it must offer another operation."""
    listed = frozenset(capabilities()).intersection(greeting.get("can", ()))
    for name, value in always(greeting).items():
        for one in operations().values():
            if capability := one.capability_of.get(name):
                is_needed = value != one.defaults[name]
                listed = listed | {capability} if is_needed else listed - {capability}
    others = CHAT_OPERATIONS | COUNT_OPERATIONS | ENCODING_OPERATIONS
    return listed if listed & others else listed | {"encode"}


def offset_unit(greeting: Mapping[str, Any]) -> str:
    """Return the unit that a start reply states. It means nothing unless `offsets` is offered."""
    unit = greeting.get("offset_unit", "char") if "offsets" in greeting.get("can", ()) else "char"
    if not isinstance(unit, str) or unit not in UNITS:
        raise EngineError(
            f'could not start: "offset_unit" is {shown(unit)}; give one of {", ".join(UNITS)}'
        )
    return unit


def always(greeting: Mapping[str, Any]) -> dict[str, Option]:
    """Return the options that a start reply fixes. `tokspec smoke` names what is passed over."""
    given = greeting.get("always")
    owners = {name: one for one in operations().values() for name in one.defaults}
    # Protocol 1 lets an adapter send keys of its own, so a value of another form is no error.
    pairs = given.items() if isinstance(given, dict) else ()
    return {k: value for k, value in pairs if k in owners and _can_be_fixed(owners[k], k, value)}


def _can_be_fixed(operation: Operation, option: str, value: object) -> bool:
    return type(value) is type(operation.defaults[option]) and operation.accepts(option, value)


def declaration(option: str, value: Option) -> str:
    """Return the part of a start reply that fixes an option."""
    return json.dumps({"always": {option: value}})[1:-1]


def quoted(line: bytes) -> str:
    return brief(line[:400].decode(errors="replace").strip(), 100)


def reply_in(line: bytes, op: str) -> dict[str, Any] | None:
    """Return the reply to `op` that a line holds, or None if the line is a log.

    A BOM, a CR and a log's unfinished line in front of the reply are all passed over.
    """
    key = "can" if op == "start" else operations()[op].answers_key
    if line.startswith((b"\xff\xfe", b"{\0", b"\0{")):
        raise TransportError("malformed", "replied in UTF-16; replies are UTF-8")
    line = line.removeprefix(b"\xef\xbb\xbf").strip()
    whole = line.startswith((b"{", b"["))
    found = _parsed(line) if whole else None
    if found is None and (opening := _OPENING.search(line)):
        found, whole = _parsed(line[opening.start() :]), False
        if found is None and opening.start() == 0 and f'"{key}"'.encode() in line:
            raise TransportError("malformed", f"{_why_unreadable(line)}: {quoted(line)}")
    if isinstance(found, dict) and "op" not in found:  # with `op`, it is logging the request
        if key in found or set(found) in ({"error"}, {"unsupported"}):
            return found
        if op == "start" and "name" in found and set(found) <= {"name", "version"}:
            return found
    if whole and op != "start" and _is_misnamed(found):
        raise WrongShape("malformed", f'replied {quoted(line)}, which is not {{"{key}": [...]}}')
    return None


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line.decode())
    except (ValueError, RecursionError):
        return None


def _why_unreadable(line: bytes) -> str:
    try:
        line.decode()
    except UnicodeDecodeError as error:
        return f"gave a reply that is not UTF-8 (byte 0x{line[error.start]:02X})"
    return "gave a reply that is not one line of JSON"


def _is_misnamed(found: object) -> bool:
    """Say whether this is the list of answers, bare or under a wrong key, and not a log."""
    if isinstance(found, dict) and len(found) == 1:
        return isinstance(next(iter(found.values())), list)
    return isinstance(found, list) and bool(found) and all(isinstance(x, list) for x in found)


def refusal(item: object) -> Failure | None:
    """Return the failure that `{"error": ...}` or `{"unsupported": ...}` stands for."""
    if isinstance(item, Failure):  # from a transport of our own
        return item
    if isinstance(item, dict):
        if "error" in item:
            return Failure("error", printable(item["error"]))
        if "unsupported" in item:
            return Failure("unsupported", printable(item["unsupported"]))
    return None


def lacking(greeting: Mapping[str, Any]) -> frozenset[tuple[str, str]]:
    """Return the pairs of an operation and an option that a start reply lists in `lacks`."""
    listed = greeting.get("lacks")
    # Protocol 1 lets an adapter send keys of its own, so a value of another form is no error.
    pairs = (pair for pair in listed if isinstance(pair, list)) if isinstance(listed, list) else ()
    return frozenset((str(pair[0]), str(pair[1])) for pair in pairs if len(pair) == 2)


def printable(value: object) -> str:
    return SURROGATE.sub("\ufffd", str(value)[:_LONGEST_MESSAGE])


def answers(
    reply: Mapping[str, Any], mode: Mode, inputs: Sequence[Input], unit: str = "char"
) -> list[Answer]:
    """Return the items of a reply. One of the wrong type spoils only itself."""
    operation, key = mode.operation, mode.operation.answers_key
    if not isinstance(items := reply.get(key), list):
        raise TransportError("malformed", f'gave {shown(items)} as "{key}", not a list of answers')
    if len(items) != len(inputs):
        problem = f"gave {len(items):,} answers to a request for {len(inputs):,}"
        raise TransportError("malformed", problem)
    if operation.are_well_formed(items, unit):
        return items
    return [_checked(item, mode, input, unit) for item, input in zip(items, inputs, strict=True)]


def _checked(item: Any, mode: Mode, input: Input, unit: str) -> Answer:
    if failure := refusal(item):
        return failure
    if complaint := mode.operation.complaint(item, input):
        return Failure("malformed", complaint)
    return mode.operation.received(item, input, unit)
