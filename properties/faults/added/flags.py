"""Faults in which added tokens are cut out, and in their flags."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from tokspec.impl.definition import Definition
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each, id_list
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.added import overlaps, surrounded
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("added")

_WHICH: dict[str, Callable[[AddedToken], bool]] = {
    "every added token": lambda token: True,
    "control tokens": lambda token: token.special,
    "user-defined tokens": lambda token: not token.special,
}


def probes(context: ModelContext, *params: object) -> Iterator[str]:
    named = [token for token in context.added if token.content in params]
    for token in [*named, *context.typical_added[:6]]:
        content = token.content
        yield from surrounded(content) + hard_strings.near_spellings(content)
        for side in (
            *hard_strings.WHITESPACE,
            *hard_strings.PUNCTUATION[:24],
            *"a1é\u0301\x1c\ufeff😀",
        ):
            yield from (side + content, content + side + "a")
        yield from (content * count for count in (3, 4, 9))
        yield from (
            content + gap + o.content for o in context.typical_added[:4] for gap in ("", " ")
        )
    for token in spread(context.added, 60):
        yield from (token.content, f"a {token.content} b")
    yield from spread(list(overlaps(context)), 60)


def flagged(definition: Definition, which: str, **flags: Any) -> Definition:
    """Set flags on a class of tokens from `_WHICH`, or on the one with this text."""
    chosen = _WHICH.get(which, lambda token: token.content == which)
    added = tuple(replace(t, **flags) if chosen(t) else t for t in definition.added)
    return replace(definition, added=added)


def present(evidence: Evidence) -> list[Params]:
    given = {*id_list(evidence.actual), *id_list(evidence.expected)}
    found = (t for t in evidence.context.added if t.content in evidence.text or t.id in given)
    return each(*[token.content for token in found][:4])


def _flag_fault(id: str, clause: str, title: str, fix: str, **flags: bool) -> None:
    fault.edit(
        id,
        clause,
        title,
        fix,
        guess=lambda found: present(found) and each(*_WHICH) + present(found),
        plant=lambda context: each("every added token", *(t.content for t in context.added[-1:])),
        probes=probes,
        detail=lambda which: which if which in _WHICH else repr(which),
    )(lambda definition, which: flagged(definition, which, **flags))


@fault.edit(
    "added-tokens-not-cut-out",
    "ADD-1",
    "Added tokens are encoded as ordinary text",
    "Cut added tokens out of the text first, and run the other stages on what lies between them.",
    probes=probes,
)
def added_tokens_not_cut_out(definition: Definition) -> Definition:
    return flagged(definition, "every added token", matched=False)


@fault.edit(
    "user-defined-not-atomic",
    "ADD-2",
    "User-defined tokens are not kept whole",
    "Cut out every added token, special or not: in a GGUF, USER_DEFINED as well as CONTROL.",
    probes=probes,
)
def user_defined_not_atomic(definition: Definition) -> Definition:
    return flagged(definition, "user-defined tokens", matched=False)


@fault.edit(
    "control-not-atomic",
    "ADD-2",
    "Control tokens are not kept whole",
    "With parse_special on, cut out control tokens too.",
    probes=probes,
)
def control_not_atomic(definition: Definition) -> Definition:
    if all(token.special for token in definition.added):
        return definition  # that would be the fault above
    return flagged(definition, "control tokens", matched=False)


@fault.edit(
    "added-token-not-matched",
    "ADD-2",
    "An added token is not kept whole",
    "Register every added token; check this one's type in the file, and that its text is escaped.",
    guess=present,
    plant=lambda context: each(*(token.content for token in context.added[-2:-1])),
    probes=probes,
    detail="{0!r}",
    narrow=True,
)
def added_token_not_matched(definition: Definition, content: str) -> Definition:
    return flagged(definition, content, matched=False)


@fault.edit(
    "control-matched-in-model",
    "ADD-7",
    "Control tokens are matched in text, which sentencepiece itself never does",
    "",
    probes=probes,
    allowed=True,
)
def control_matched_in_model(definition: Definition) -> Definition:
    if definition.source.format != "SentencePiece":
        return definition
    return flagged(definition, "control tokens", matched=True)


def _retyped(definition: Definition) -> dict[int, str]:
    entries = definition.source.details.get("retyped from", "").split(", ")
    return {int(id): stated for id, stated in map(str.split, filter(None, entries))}


@fault.edit(
    "types-as-stated",
    "GGUF-4",
    "Tokens keep the type that the file states, where llama.cpp goes by their text",
    "",
    probes=lambda context: probes(
        context, *map(context.definition.tokens.get, _retyped(context.definition))
    ),
    allowed=True,
    decodes=True,
)
def types_as_stated(definition: Definition) -> Definition:
    stated, by_id = _retyped(definition), {token.id: token for token in definition.added}
    for id, type in stated.items():
        token = by_id.pop(id, AddedToken(id, definition.tokens[id]))
        if type in ("CONTROL", "UNKNOWN", "USER_DEFINED"):
            by_id[id] = replace(token, special=type != "USER_DEFINED")
    return replace(definition, added=tuple(by_id.values())) if stated else definition


_HONOUR = "Follow each token's own `{0}` flag."
for _flag, _clause, _missing, _extra in (
    (
        "lstrip",
        "ADD-4",
        "Whitespace before a token with lstrip is kept",
        "Whitespace before an added token is swallowed",
    ),
    (
        "rstrip",
        "ADD-4",
        "Whitespace after a token with rstrip is kept",
        "Whitespace after an added token is swallowed",
    ),
    (
        "single_word",
        "ADD-5",
        "A single_word token is matched inside a word",
        "An added token is not matched next to a word",
    ),
    (
        "normalized",
        "ADD-6",
        "A normalized token is looked for in the raw text",
        "An added token is looked for after normalization",
    ),
):
    _name = _flag.replace("_", "-")
    _flag_fault(f"{_name}-ignored", _clause, _missing, _HONOUR.format(_flag), **{_flag: False})
    _flag_fault(f"{_name}-imposed", _clause, _extra, _HONOUR.format(_flag), **{_flag: True})


@fault.edit(
    "both-sides-stripped",
    "ADD-4",
    "Whitespace around added tokens is swallowed",
    "Do not trim the text between added tokens; follow each token's lstrip and rstrip flags.",
    variants=each(*_WHICH),
    probes=probes,
    detail="{0}",
)
def both_sides_stripped(definition: Definition, which: str) -> Definition:
    return flagged(definition, which, lstrip=True, rstrip=True)


@fault.encode(
    "parse-special-ignored",
    "ADD-3",
    "Plain text yields control ids",
    "With parse_special off, leave control tokens in the text; users could otherwise forge them.",
    probes=probes,
)
def parse_special_ignored(inner: Tokenizer, text: str, parse: bool, add: bool) -> list[int]:
    return inner.encode(text, True, add)
