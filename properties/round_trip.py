"""What decoding a text's ids must give back, stated for each kind of pipeline (PROP-1)."""

from typing import Literal

from tokspec.impl import reference
from tokspec.impl.fast import heap_merge
from tokspec.impl.models.bpe import MergeBpe
from tokspec.impl.stages import decoders as steps
from tokspec.impl.stages.added import AddedToken
from tokspec.properties.model_context import ModelContext
from tokspec.spec import implements

Promise = Literal["exactly", "but for leading spaces", "but for spaces"]

LOSSES = {
    "no-token-for-character": ("model", "A character without a token is dropped or becomes unk"),
    "notation-in-text": ("decode", "Text that spells the vocabulary's notation is read as it"),
    "normalizer-rewrites": ("normalize", "The normalizer changes text"),
    "file-does-not-round-trip": ("decode", "The file's decoder does not give this text back"),
    "spacing-not-kept": ("split", "Whitespace is not kept as it was"),
}
"""What a tokenizer may lose by design, each with its stage."""


def promise(context: ModelContext) -> Promise | None:
    """Say how closely text comes back; None if the decoder does not undo the encoder."""
    chain, marker = context.definition.decoders, context.marker
    kinds = [type(step) for step in chain]
    affixed = bool(context.prefix or context.suffix)
    if context.byte_level:
        return "exactly" if kinds == [steps.ByteLevel] and not (affixed or marker) else None
    if not marker:
        only = chain[0] if len(chain) == 1 and not context.byte_fallback else None
        joins = isinstance(only, steps.JoinWords) and (only.prefix, "") == (
            context.prefix,
            context.suffix,
        )
        ends = isinstance(only, steps.EndWords) and ("", only.suffix) == (
            context.prefix,
            context.suffix,
        )
        return "but for spaces" if joins or ends else None
    if affixed:
        return None
    if isinstance(first := next(iter(chain), None), steps.SentencePieceDecoder):
        return None if first.denormalizer else "but for spaces"
    if isinstance(first, steps.Unmark):
        alone = len(chain) == 1 and first.marker == marker and not context.byte_fallback
        return "but for spaces" if alone else None
    if not isinstance(first, steps.ReplaceEach) or first.replace.apply(marker) != " ":
        return None
    wanted = [steps.ByteFallback()] * context.byte_fallback + [steps.Fuse()]
    rest = [steps.ByteFallback() if isinstance(s, steps.ByteFallback) else s for s in chain[1:]]
    undoes = first.replace.pattern.literal == marker and rest[: len(wanted)] == wanted
    strips = rest[len(wanted) :] in ([], [steps.StripEach(" ", 1, 0)])
    return "but for leading spaces" if undoes and strips else None


def _lost_in_model(context: ModelContext, piece: str) -> bool:
    model = context.definition.model
    ids = model.encode(piece, heap_merge.merge)
    silent = context.definition.silent | {
        t.id for t in context.added if not t.matched and t.special
    }
    if context.definition.unk_id in ids or not silent.isdisjoint(ids):
        return True
    if not isinstance(model, MergeBpe) or model.unk is not None:
        return False
    return len(model.symbols(piece)) < len(piece) or not model.ids.keys() >= {*model.symbols(piece)}


def _reaches_added(context: ModelContext, piece: str) -> bool:
    """Say whether the model itself makes an added token, which is not decoded as notation."""
    ids = context.definition.model.encode(piece, heap_merge.merge)
    return context.definition.verbatim_added and not context.added_ids.isdisjoint(ids)


@implements("PROP-1")
def promised(context: ModelContext, text: str) -> str | None:
    """Return the text that must come back: what reaches the model, out of its notation.

    It is worked out without the model's tokens or the decoder. None means that the precondition
    fails: a character has no token, or the text spells an affix, a byte token or an added token
    in the vocabulary's notation.
    """
    definition, parts = context.definition, []
    for found in reference.fragments(definition, text, parse_special=True):
        if isinstance(found, AddedToken):
            surface = "" if found.id in definition.silent else definition.added_surfaces[found.id]
            data = surface.encode() if definition.verbatim_added else context.unspell(surface)
        elif _lost_in_model(context, found.text) or _reaches_added(context, found.text):
            return None
        else:
            surface, data = found.text, context.unspell(found.text)
        notation = (context.prefix, context.suffix, "<0x" * context.byte_fallback)
        if any(mark and mark in surface for mark in notation):
            return None
        parts.append(data)
    return b"".join(parts).decode(errors="replace")


def kept(how: Promise, wanted: str, decoded: str) -> bool:
    if how == "but for spaces":
        return wanted.replace(" ", "") == decoded.replace(" ", "")
    return wanted == decoded if how == "exactly" else wanted.lstrip(" ") == decoded.lstrip(" ")


def comes_back(context: ModelContext, text: str, right: str, decoded: object) -> bool:
    """Say whether an engine's text keeps the promise, and all of it if the reference's does."""
    if decoded == text or right == text or not isinstance(decoded, str):
        return decoded == text
    return (how := promise(context)) is not None and kept(how, text, decoded)


def loss(context: ModelContext, text: str) -> str | None:
    """Name the entry of `LOSSES` by which `text` does not come back, if it does not."""
    decoded = context.reference.decode(context.ids(text))
    if decoded == text:
        return None
    if any(_lost_in_model(context, piece) for piece in context.pieces(text)):
        return "no-token-for-character"
    if "".join(decoded.split()) == "".join(text.split()):
        return "spacing-not-kept"
    normalized = context.definition.normalize(text)
    normalized = normalized.replace(context.marker, " ") if context.marker else normalized
    unchanged = "".join(normalized.split()) == "".join(text.split())
    in_notation = unchanged or (context.marker is not None and context.marker in text)
    return "notation-in-text" if in_notation else "normalizer-rewrites"
