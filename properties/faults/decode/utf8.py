"""Faults in turning the bytes of tokens into text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby

from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError
from tokspec.impl.stages import decoders
from tokspec.impl.stages.decoders import ByteFallback, ByteLevel, Decoder, IllFormed
from tokspec.properties.faults.decode.text import odd_ids, swapped
from tokspec.properties.faults.registry import FaultRegistry, each
from tokspec.properties.inputs.sweeps.base import spread

fault = FaultRegistry("decode")


@fault.edit(
    "replacement-count",
    "DEC-4",
    "Ill-formed bytes become another number of U+FFFD",
    "",
    variants=each("subpart", "byte", "run"),
    probes=odd_ids,
    detail="by the rule `{0}`",
    allowed=True,
    first=True,
)
def replacement_count(definition: Definition, rule: IllFormed) -> Definition:
    def change(step: Decoder) -> Decoder | None:
        # A whole text is one run to a byte-level decoder, and no decoder gives that up.
        if isinstance(step, ByteLevel) and rule == "run":
            return None
        counting = isinstance(step, ByteLevel | ByteFallback | decoders.SentencePieceDecoder)
        return replace(step, ill_formed=rule) if counting else None  # type: ignore[type-var]

    return swapped(definition, change)


@fault.edit(
    "added-decoded-as-text",
    "DEC-3",
    "Added tokens decode as their own text",
    "",
    probes=lambda context: [(id,) for id in spread(sorted(context.added_ids), 200)],
    allowed=True,
)
def added_decoded_as_text(definition: Definition) -> Definition:
    return replace(definition, verbatim_added=True) if definition.byte_level else definition


@fault.edit(
    "added-through-byte-table",
    "DEC-3",
    "Added tokens are put through the inverse byte table",
    "An added token is stored as plain text; write it out as it is.",
    probes=lambda context: [(id,) for id in spread(sorted(context.added_ids), 200)],
)
def added_through_byte_table(definition: Definition) -> Definition:
    return replace(definition, verbatim_added=False)


_HANDLERS: dict[str, Callable[[bytes], str]] = {
    "are dropped": lambda data: data.decode(errors="ignore"),
    "raise an error": bytes.decode,
    "become question marks": lambda data: re.sub(
        "[\udc80-\udcff]", "?", data.decode(errors="surrogateescape")
    ),
    "are written as escapes": lambda data: data.decode(errors="backslashreplace"),
    "make the text empty": lambda data: (
        data.decode() if data == data.decode(errors="replace").encode() else ""
    ),
}


@dataclass(frozen=True)
class _Handled(Decoder):
    """A byte-level or byte-fallback step with its own way from bytes to text."""

    clause = "DEC-4"
    step: Decoder
    to_text: Callable[[bytes], str]

    def apply(self, tokens: list[str]) -> list[str]:
        try:
            if isinstance(self.step, ByteLevel):
                return [self.to_text(self.step.to_bytes(tokens))]
            out: list[str] = []
            for ordinary, run in groupby(tokens, key=lambda t: decoders.byte_of(t) is None):
                out += (
                    run
                    if ordinary
                    else [self.to_text(bytes(decoders.byte_of(t) or 0 for t in run))]
                )
        except UnicodeDecodeError as error:
            raise EncodeError(str(error)) from None
        return out

    def waits(self, tokens: list[str]) -> bool:  # type: ignore[override]
        return True


def _handled(definition: Definition, to_text: Callable[[bytes], str]) -> Definition:
    return swapped(
        definition,
        lambda s: _Handled(s, to_text) if isinstance(s, ByteLevel | ByteFallback) else None,
    )


@fault.edit(
    "ill-formed-not-replaced",
    "DEC-4",
    "Ill-formed bytes do not become U+FFFD",
    "A model can emit part of a character; decode with replacement and carry on.",
    variants=each(*_HANDLERS),
    plant=lambda context: each(*list(_HANDLERS)[:2]),
    probes=odd_ids,
    detail="they {0}",
)
def ill_formed_not_replaced(definition: Definition, way: str) -> Definition:
    return _handled(definition, _HANDLERS[way])


@fault.edit(
    "wrong-output-encoding",
    "DEC-2",
    "Bytes are not decoded as UTF-8",
    "Join the bytes of all tokens and decode them as UTF-8.",
    variants=each("latin-1", "cp1252", "ascii"),
    plant=lambda context: each("latin-1"),
    detail="but as {0}",
)
def wrong_output_encoding(definition: Definition, encoding: str) -> Definition:
    return _handled(definition, lambda data: data.decode(encoding, "replace"))


@fault.edit(
    "byte-tokens-lose-bom",
    "DEC-5",
    "A run of byte tokens loses a leading U+FEFF",
    "Decode the bytes as plain UTF-8; JavaScript's TextDecoder needs ignoreBOM.",
    probes=lambda context: ["a\ufeffb", "\ufeff", *odd_ids(context)],
)
def byte_tokens_lose_bom(definition: Definition) -> Definition:
    def change(step: Decoder) -> Decoder | None:
        if not isinstance(step, ByteFallback):
            return None
        return _Handled(
            step, lambda data: decoders.to_text(data, step.ill_formed).removeprefix("\ufeff")
        )

    return swapped(definition, change)
