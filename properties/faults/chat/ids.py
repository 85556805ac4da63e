"""Faults in the step from a right prompt to its ids."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise, product

from tokspec.impl.chat.renderer import Encode
from tokspec.impl.errors import EncodeError
from tokspec.properties.cases import first_difference
from tokspec.properties.faults.chat import places
from tokspec.properties.faults.chat.altered import Request, fault
from tokspec.properties.faults.registry import Evidence, Params, each, id_list

_AT_ONCE = "Encode the whole prompt in one call, with special tokens parsed and nothing added."
Ids = list[int]


def _id_of(request: Request, role: str) -> Ids:
    text = request.tokens.get(f"{role}_token")
    return [token.id for token in request.definition.added if token.content == text][:1]


@fault.ids(
    "chat-special-tokens-added",
    "CHAT-10",
    "The prompt is encoded with add_special on, so that BOS may come twice",
    "Encode a rendered chat with add_special off: the template writes BOS itself.",
)
def _add_special(ids: Ids, prompt: str, encode: Encode, _: Request) -> Ids:
    return encode(prompt, True, True)


_ENDS: dict[str, Callable[[Ids, Ids, Ids], Ids]] = {
    "BOS is put in front": lambda ids, bos, eos: bos + ids,
    "BOS is put in front if it is not there": lambda ids, bos, _: bos * (ids[:1] != bos) + ids,
    "the first of two leading BOS is taken off": lambda ids, bos, _: ids[ids[:2] == bos * 2 :],
    "a leading BOS is taken off": lambda ids, bos, eos: ids[ids[:1] == bos :],
    "every later BOS is taken out": lambda ids, bos, _: (
        ids[:1] + [i for i in ids[1:] if [i] != bos]
    ),
    "the first id is taken off": lambda ids, bos, eos: ids[1:],
    "EOS is put at the end": lambda ids, bos, eos: ids + eos,
    "EOS is put at the end if it is not there": lambda ids, _, eos: ids + eos * (ids[-1:] != eos),
    "a final EOS is taken off": lambda ids, bos, eos: ids[: len(ids) - (ids[-1:] == eos)],
    "the last id is taken off": lambda ids, bos, eos: ids[:-1],
}


@fault.ids(
    "chat-bos-or-eos-changed",
    "CHAT-10",
    "BOS or EOS is added to the ids of a chat, or taken from them",
    "Leave both to the template, and encode its prompt with nothing added.",
    variants=each(*_ENDS),
    detail="{0}",
)
def _ends_changed(ids: Ids, prompt: str, encode: Encode, request: Request, how: str) -> Ids:
    return _ENDS[how](ids, _id_of(request, "bos"), _id_of(request, "eos"))


@fault.ids(
    "chat-markers-not-parsed",
    "CHAT-10",
    "The prompt is encoded with parse_special off, so its markers become ordinary text",
    _AT_ONCE,
)
def _not_parsed(ids: Ids, prompt: str, encode: Encode, _: Request) -> Ids:
    return encode(prompt, False, False)


def _message_spans(prompt: str, request: Request, place: str) -> Iterator[tuple[int, int]]:
    at = 0
    for text in places.found_in(request.data, place):
        if isinstance(text, str) and text.strip():
            for spelled in (text, text.strip()):
                # A short text also occurs inside the template's own words.
                pattern = rf"(?<![^\W_]){re.escape(spelled)}(?![^\W_])"
                if found := re.compile(pattern).search(prompt, at):
                    yield found.span()
                    at = found.end()
                    break


@fault.ids(
    "message-special-tokens-not-parsed",
    "CHAT-10",
    "Special tokens in a message are encoded as ordinary text",
    "Give them their control ids, as transformers does. A baseline can accept a deliberate guard.",
    variants=each("message content", "user messages"),
    detail="in {0}",
)
def _message_plain(ids: Ids, prompt: str, encode: Encode, request: Request, place: str) -> Ids:
    spans = [*_message_spans(prompt, request, place)]
    found, start = [], 0
    for at, end, token in request.definition.cutters[0].cut(prompt, parse_special=True):
        if token and not any(low <= at and end <= high for low, high in spans):
            found += [*encode(prompt[start:at], False, False), token.id]
            start = end
    return found + encode(prompt[start:], False, False)


def _prefix_ends(prompt: str, request: Request) -> Iterator[int]:
    for count in range(1, min(len(request.data["messages"]), 80) + 1):
        fewer = {"messages": request.data["messages"][:count], "add_generation_prompt": False}
        with suppress(EncodeError):
            if prompt.startswith(start := request.render(request.data | fewer)):
                yield len(start)


def _before_generation_prompt(prompt: str, request: Request) -> Iterator[int]:
    closed = request.render(request.data | {"add_generation_prompt": False})
    yield from [len(closed)] * prompt.startswith(closed)


_CUTS: dict[str, Callable[[str, Request], Iterator[int]]] = {
    "after each message": _prefix_ends,
    "before the generation prompt": _before_generation_prompt,
    "on both sides of each message's text": lambda prompt, request: (
        at for span in _message_spans(prompt, request, "message content") for at in span
    ),
    "after each line": lambda prompt, _: (found.end() for found in re.finditer("\n", prompt)),
}


@fault.ids(
    "prompt-encoded-in-parts",
    "CHAT-10",
    "The prompt is cut into parts that are encoded one by one",
    _AT_ONCE,
    variants=each(*_CUTS),
    detail="{0}",
)
def _in_parts(ids: Ids, prompt: str, encode: Encode, request: Request, where: str) -> Ids:
    cuts = sorted({0, *_CUTS[where](prompt, request), len(prompt)})
    return [id for start, end in pairwise(cuts) for id in encode(prompt[start:end], True, False)]


def _limits(evidence: Evidence) -> list[Params]:
    actual, expected = id_list(evidence.actual), id_list(evidence.expected)
    kept = min(first_difference(actual, expected), len(actual))
    is_cut = 8 < len(actual) < len(expected)
    return [*product([len(actual)], dict.fromkeys([len(actual), 0, 1, kept]))] if is_cut else []


@fault.ids(
    "chat-ids-truncated",
    "CHAT-10",
    "The ids of a long chat are cut to a limit",
    "Give all the ids, and refuse a chat that does not fit.",
    variants=[(512, 512), (512, 0)],
    guess=_limits,
    detail=lambda limit, first: f"the first {first:,} and the last {limit - first:,} are kept",
    long=True,
)
def _truncated(ids: Ids, prompt: str, encode: Encode, _: Request, limit: int, first: int) -> Ids:
    return ids[:first] + ids[len(ids) - limit + first :] if len(ids) > limit else ids
