"""Say which spans of a prompt come from the chat, and which from the template.

The template is not instrumented. The chat is rendered again with placeholders for its values, and
the two prompts are walked side by side.
"""

import json
import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from tokspec.impl.chat.record import Chat, Json, JsonPath, walk
from tokspec.properties.cases import differing_parts, first_difference

Render = Callable[[Chat], str | None]
_PLACEHOLDER = re.compile(r"(?i)zq(\d{7})|7919(\d{7})")
"""A string's has nine letters and digits, as Mistral's call ids must."""
_MOST_RENDERS = 300


class PromptPart(NamedTuple):
    """A part of a prompt."""

    text: str
    path: JsonPath | None = None
    """The value of the chat that it spells, or None if the template wrote it."""


class _Leaf(NamedTuple):
    path: JsonPath
    value: Json
    is_key: bool = False


def spans(chat: Chat, prompt: str, render: Render) -> list[PromptPart]:
    """Return spans that join to `prompt`. `render` gives None for a chat that is rejected."""
    found: list[tuple[int, int, JsonPath]] = []
    groups, renders = [[*_leaves(chat.data)]], 0
    for group in groups:
        if not group or (renders := renders + 1) > _MOST_RENDERS:
            continue
        marked = render(Chat.of(_with_placeholders(chat.data, group)))
        if marked is not None and (located := _located(prompt, marked, group)) is not None:
            found += located
        elif len(group) > 1:  # the template looks into one of these values, and goes another way
            groups += [group[: len(group) // 2], group[len(group) // 2 :]]
        elif marked is not None and isinstance(group[0].value, str):
            found += _pieces(prompt, marked, group[0])
    result, at = [], 0
    for start, end, path in sorted(found, key=lambda one: one[:2]):
        if at <= start < end:
            result += [PromptPart(prompt[at:start]), PromptPart(prompt[start:end], path)]
            at = end
    return [span for span in (*result, PromptPart(prompt[at:])) if span.text]


def _leaves(data: Json) -> Iterator[_Leaf]:
    """Yield what the caller wrote. Roles and types only choose among the template's own texts."""
    for path, value in walk(data):
        is_free = "arguments" in path[:-1] or path[-2:-1] == ("properties",)
        if is_free and isinstance(path[-1], str):
            yield _Leaf(path, path[-1], is_key=True)
        if len(path) < 2 or isinstance(value, dict | list) or value == "":
            continue
        is_keyword = path[-1] in ("role", "type") and "arguments" not in path
        if not is_keyword and ("arguments" in path or type(value) in (str, int, float)):
            yield _Leaf(path, value)


def _with_placeholders(data: Json, leaves: list[_Leaf]) -> Json:
    numbers = {(leaf.path, leaf.is_key): number for number, leaf in enumerate(leaves)}

    def key(path: JsonPath) -> str | int:
        return f"zq{numbers[path, True]:07}" if (path, True) in numbers else path[-1]

    def visit(value: Json, path: JsonPath) -> Json:
        if isinstance(value, dict):
            return {key((*path, k)): visit(inner, (*path, k)) for k, inner in value.items()}
        if isinstance(value, list):
            return [visit(inner, (*path, at)) for at, inner in enumerate(value)]
        if (number := numbers.get((path, False))) is None:
            return value
        return f"zq{number:07}" if isinstance(value, str) else int(f"7919{number:07}")

    return visit(data, ())


def _spellings(value: Json) -> list[str]:
    if not isinstance(value, str):
        return [json.dumps(value), str(value)]
    texts = [value, value.strip(), value.lstrip(), value.rstrip(), value.strip("\n"), value.upper()]
    escaped = [json.dumps(value, ensure_ascii=only)[1:-1] for only in (False, True)]
    return sorted({*texts, value.lstrip("\n"), *escaped, repr(value)[1:-1]}, key=len, reverse=True)


def _located(
    prompt: str, marked: str, leaves: list[_Leaf]
) -> list[tuple[int, int, JsonPath]] | None:
    """Return where each placeholder's value stands, or None if the prompts differ elsewhere too."""
    first, *rest = _PLACEHOLDER.split(marked)
    if not prompt.startswith(first):
        return None
    found, at = [], len(first)
    for of_string, of_number, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        if (number := int(of_string or of_number)) >= len(leaves):
            return None
        fitting = (
            one for one in _spellings(leaves[number].value) if prompt.startswith(one + after, at)
        )
        if (spelled := next(fitting, None)) is None:
            return None
        found.append((at, at + len(spelled), leaves[number].path))
        at += len(spelled) + len(after)
    return found if at == len(prompt) else None


def _pieces(prompt: str, marked: str, leaf: _Leaf) -> list[tuple[int, int, JsonPath]]:
    """Find the parts of a text that the template took apart, where the two prompts differ."""
    start, (region, _) = first_difference(prompt, marked), differing_parts(prompt, marked)
    words, own = (re.findall(r"\w+|.", one, re.S) for one in (region, leaf.value))
    blocks = SequenceMatcher(None, words, own, autojunk=len(own) > 5000).get_matching_blocks()
    edges = ((len("".join(words[:at])), len("".join(words[: at + size]))) for at, _, size in blocks)
    return [
        (start + low, start + high, leaf.path) for low, high in edges if region[low:high].strip()
    ]
