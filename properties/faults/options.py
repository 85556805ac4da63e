"""Faults that show under several options, each of which alone looks like an earlier entry."""

from tokspec.impl.definition import Definition
from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties.faults.added.flags import flagged, probes
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each

fault = FaultRegistry("added")

_FIX = (
    "Keep each added token's `special` flag or GGUF type; parse_special and skip_special go by it."
)


def _tokens(evidence: Evidence, which: str, *, special: bool) -> list[Params]:
    found = [
        token.content
        for token in evidence.context.added
        if token.special == special and (token.content in evidence.text or token.id in evidence.ids)
    ]
    return each(which, *found[:2]) if found else []


def _describe(which: str) -> str:
    return which if which.endswith(" tokens") else repr(which)


@fault.edit(
    "special-flag-lost",
    "ADD-3",
    "Control tokens are taken for user-defined ones",
    _FIX,
    guess=lambda found: _tokens(found, "control tokens", special=True),
    plant=lambda context: each("control tokens"),
    probes=probes,
    detail=_describe,
    decodes=True,
)
def special_flag_lost(definition: Definition, which: str) -> Definition:
    return flagged(definition, which, special=False)


@fault.edit(
    "special-flag-imposed",
    "ADD-3",
    "User-defined tokens are taken for control tokens",
    _FIX,
    guess=lambda found: _tokens(found, "user-defined tokens", special=False),
    plant=lambda context: each("user-defined tokens"),
    probes=probes,
    detail=_describe,
    decodes=True,
)
def special_flag_imposed(definition: Definition, which: str) -> Definition:
    return flagged(definition, which, special=True)


@fault.encode(
    "options-confused",
    "ADD-3",
    "add_special decides whether control tokens are matched",
    "Keep the options apart: parse_special governs the text, add_special the template.",
    variants=each("when either is on", "when add_special is on", "when both are on"),
    probes=probes,
    detail="they are matched {0}",
)
def options_confused(inner: Tokenizer, text: str, parse: bool, add: bool, when: str) -> list[int]:
    matched = (parse or add) if "either" in when else (parse and add) if "both" in when else add
    return inner.encode(text, matched, add)
