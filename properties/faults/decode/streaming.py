"""Faults that show only when ids are decoded one at a time."""

from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties.faults.registry import FaultRegistry, fixed
from tokspec.properties.inputs import hard_strings

fault = FaultRegistry("decode")

_PROBES = fixed(
    *hard_strings.EMOJI, *hard_strings.LETTERS, "a b c", "\ufffd" * 9, "a\ufffdb", "\ufffd" * 200
)


@fault.stream(
    "stream-decodes-tokens-alone",
    "DEC-11",
    "Each streamed token is decoded on its own",
    "Hold back the bytes of an unfinished character, and keep the tokens before as context.",
    probes=_PROBES,
)
def stream_decodes_tokens_alone(inner: Tokenizer, ids: list[int], skip: bool) -> list[str]:
    return [inner.decode([id], skip) for id in ids]


@fault.stream(
    "stream-drops-partial-characters",
    "DEC-11",
    "A streamed character that spans tokens is lost",
    "Carry the bytes of an unfinished character over to the next token.",
    plant=lambda context: [()] if context.byte_ids else [],
    probes=_PROBES,
)
def stream_drops_partial_characters(inner: Tokenizer, ids: list[int], skip: bool) -> list[str]:
    def alone(id: int) -> str:
        text = inner.decode([id], skip)
        return (
            text if text == "\ufffd" and inner.encode(text) == [id] else text.replace("\ufffd", "")
        )

    return list(map(alone, ids))


@fault.stream(
    "stream-holds-replacement",
    "DEC-11",
    "A real U+FFFD is held back as if it were an unfinished character",
    "Look at the bytes, not at the decoded text, to tell whether a character is complete.",
    probes=_PROBES,
    allowed=True,
)
def stream_holds_replacement(inner: Tokenizer, ids: list[int], skip: bool) -> list[str]:
    texts = (inner.decode(ids[:end], skip) for end in range(len(ids), -1, -1))
    settled = next(text for text in texts if not text.endswith("\ufffd"))
    return [settled, *[""] * len(ids)][: len(ids)]
