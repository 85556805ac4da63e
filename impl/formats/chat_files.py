"""Read chats from JSON or JSON Lines, in transformers' form or as OpenAI request bodies."""

import json
from collections.abc import Iterable, Iterator

from tokspec.impl.chat.record import Chat, Json, walk
from tokspec.impl.errors import LoadError, UsageError, brief
from tokspec.impl.formats import text_io

MAX_BYTES = 32 << 20
OWN_KEYS = ("messages", "tools", "add_generation_prompt", "variables", "chat_template_kwargs")
_NOT_FOR_THE_TEMPLATE = frozenset(
    "model stream stream_options temperature top_p top_k n stop seed user max_tokens metadata "
    "max_completion_tokens presence_penalty frequency_penalty logit_bias logprobs top_logprobs "
    "store tokenize max_length".split()
)
_EXPECTED = 'give a list of messages, an object with "messages", or one such chat on each line'


def parse(data: bytes) -> list[Chat]:
    """Return the chats in a file's bytes, or raise `LoadError`."""
    if len(data) > MAX_BYTES:
        raise LoadError(f"it holds more than the {MAX_BYTES >> 20} MB that a chat file may")
    values = _values(text_io.to_text(data))
    if len(values) == 1 and isinstance(values[0][1], list) and values[0][1]:
        values = [(f"item {at}: ", item) for at, item in enumerate(values[0][1], 1)]
    if not values:
        raise LoadError(f"it is empty; {_EXPECTED}")
    if any(map(is_message, (value for _, value in values))):
        values = [("", [value for _, value in values])]
    chats = []
    for place, value in values:
        try:
            chats.append(_chat(value))
        except UsageError as error:
            raise LoadError(f"{place}{error}") from None
    return chats


def chat_records(row: Json, columns: Iterable[str] = ()) -> Iterator[dict[str, Json]]:
    """Yield each part of a data set's row that is meant as a chat, valid or not.

    That is its `messages`, and a list of messages that is the row or is in one of `columns`.
    """
    if not isinstance(row, dict):
        row, columns = {"row": row}, ["row"]
    if "messages" not in row and isinstance(row.get("body"), dict):
        row = row["body"]  # a line of OpenAI's batch format
    for name in dict.fromkeys(["messages", *columns]):
        value = row.get(name)
        has_messages = isinstance(value, list) and any(map(is_message, value))
        if has_messages or (name == "messages" and value is not None):
            yield row | {"messages": value}


def from_record(record: dict[str, Json]) -> Chat:
    """Return the chat of a data set's record, or raise `UsageError`.

    Its other columns, such as an id, are not the template's variables.
    """
    body = {key: _decoded(record[key]) for key in OWN_KEYS if record.get(key) is not None}
    for key in ("messages", "tools"):
        if isinstance(body.get(key), list):
            body[key] = [*map(_decoded, body[key])]
    return _chat(body)


def _decoded(value: Json) -> Json:
    """A table holds what does not fit its column types as a string of JSON."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _values(text: str) -> list[tuple[str, Json]]:
    """Return each JSON value with its place. Pretty-printed ones may follow each other too."""
    decoder, found, at, line = json.JSONDecoder(), [], 0, 1
    while (start := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
        line += text.count("\n", at, start)
        with text_io.explaining_json(text, what="a chat", redo="save"):
            value, at = decoder.raw_decode(text, start)
        found.append((f"line {line}: ", value))
        line += text.count("\n", start, at)
    return found if len(found) != 1 else [("", found[0][1])]


def is_message(value: Json) -> bool:
    return isinstance(value, dict) and "role" in value and "messages" not in value


def _chat(value: Json) -> Chat:
    if isinstance(value, dict) and "messages" not in value and "body" in value:
        value = value["body"]  # a line of OpenAI's batch format
    body = {"messages": value} if isinstance(value, list) else value
    if not isinstance(body, dict) or "messages" not in body:
        raise UsageError(f"{brief(value)} is not a chat; {_EXPECTED}")
    variables = {
        key: one
        for key, one in body.items()
        if key not in OWN_KEYS and key not in _NOT_FOR_THE_TEMPLATE
        if not (key == "continue_final_message" and not one)
    }
    for key in ("chat_template_kwargs", "variables"):
        if not isinstance(more := body.get(key) or {}, dict):
            raise UsageError(f"{key} should be an object, not {brief(more)}")
        variables |= more
    data = Chat.checked(body | {"variables": variables}).data
    for at, message in enumerate(data["messages"]):
        if not isinstance(message.get("role"), str):
            raise UsageError(f'messages[{at}] has no "role"')
        _parse_arguments(message.get("tool_calls"), f"messages[{at}].tool_calls")
    return Chat.checked(data)


def _parse_arguments(calls: Json, place: str) -> None:
    """OpenAI writes a call's arguments as a string of JSON, and templates expect the object."""
    holders = [(path, one) for path, one in walk(calls) if path[1:] in ((), ("function",))]
    for path, holder in holders:
        if path and isinstance(holder, dict) and isinstance(holder.get("arguments"), str):
            try:
                holder["arguments"] = json.loads(holder["arguments"].strip() or "{}")
            except (ValueError, RecursionError) as error:
                raise UsageError(
                    f"the arguments of {place}[{path[0]}] are a string that is not JSON ({error})"
                ) from None
