"""Rules on the model, whatever format it came from."""

from collections.abc import Iterator
from contextlib import suppress

from tokspec.diffing.canonical import TEXT_BYTES, is_padding_name
from tokspec.diffing.describing import and_more
from tokspec.impl.errors import EncodeError, brief
from tokspec.impl.models.bpe import MergeBpe, ScoreBpe
from tokspec.impl.models.unigram import Unigram
from tokspec.impl.stages.decoders import Fuse, byte_of
from tokspec.linting.rules import Problem
from tokspec.oracles.operations import DECODE
from tokspec.properties.inputs.sweeps.vocabulary import completions, texts_for
from tokspec.properties.model_context import ModelContext

_MOST_UNMADE_SHARE = 0.01
_FEWEST_SCORED = 3
_TWO_WORDS = "a b"
_RARE_BYTES = {*range(0x20), 0x7F, *range(0xF1, 0xF5)} - set(b"\t\n\r")
"""Control codes, and the first bytes of planes that hold no scripts."""


def check(context: ModelContext) -> Iterator[Problem]:
    model = context.definition.model
    if isinstance(model, MergeBpe):
        yield from _merges(context, model)
    if isinstance(model, ScoreBpe | Unigram):
        yield from _scores(context, model)
    yield from _bytes(context)
    yield from _decoder(context)


def _joined_tokens(context: ModelContext) -> list[str]:
    """Return the ordinary tokens of more than one character."""
    definition = context.definition
    ids, silent = definition.model.ids, definition.silent
    return [
        token
        for token in context.tokens
        if len(token.removeprefix(context.prefix).removesuffix(context.suffix)) > 1
        if token != definition.model.unk and byte_of(token) is None and token in ids
        if ids[token] not in silent and not is_padding_name(ids[token], token)
    ]


def _spelled_out(
    context: ModelContext, tokens: list[str]
) -> tuple[str, list[int]] | tuple[None, None]:
    """Return the text of a token that does not encode to it, with the token's id."""
    ids = context.definition.model.ids
    for token in tokens[:2000]:
        text = context.bytes_of(token).decode(errors="ignore")
        text = text.removeprefix(" ") if context.marker else text
        if "".join(context.pieces(text)) == token and context.ids(text) != [ids[token]]:
            return text, [ids[token]]
    return None, None


def _merges(context: ModelContext, model: MergeBpe) -> Iterator[Problem]:
    tokens, ids = _joined_tokens(context), model.ids
    if not model.merges:
        if tokens:
            text, expected = _spelled_out(context, tokens)
            detail = f"{len(tokens):,} tokens have several characters, and no merge makes them."
            yield Problem("merges-none", detail, text, expected=expected)
        return
    needs = ((pair, (*pair, model.join(*pair))) for pair in model.merges)
    if broken := [(pair, t) for pair, texts in needs if (t := [t for t in texts if t not in ids])]:
        pair, absent = broken[0]
        detail = f"The merge {brief(pair)} needs {brief(absent[0])}{and_more(len(broken))}."
        yield Problem(
            "merges-absent-token", detail, next(iter(texts_for(context, "".join(pair))), None)
        )
    made = {model.join(*pair) for pair in model.merges}
    unmade = [token for token in tokens if token not in made]
    text, expected = _spelled_out(context, unmade)
    if text is not None:
        detail = f"{len(unmade):,} of {len(tokens):,} tokens are the result of no merge."
        few = len(unmade) <= max(_MOST_UNMADE_SHARE * len(tokens), 1) or not context.byte_level
        excuse = "vocabularies often hold tokens that were put in after training" * few
        yield Problem("merges-incomplete", detail, text, expected=expected, excuse=excuse)


def _scores(context: ModelContext, model: ScoreBpe | Unigram) -> Iterator[Problem]:
    tokens = [token for token in _joined_tokens(context) if token in model.scores]
    scores = {model.scores[token] for token in tokens}
    if len(scores) == 1 and len(tokens) >= _FEWEST_SCORED:
        text, expected = _spelled_out(context, tokens)
        detail = f"All {len(tokens):,} score {scores.pop():g}, so position alone picks among them."
        yield Problem("scores-constant", detail, text, expected=expected)


def _bytes(context: ModelContext) -> Iterator[Problem]:
    definition = context.definition
    # llama.cpp takes byte tokens for granted in this kind, and aborts when it lacks one.
    assumed = definition.source.format == "GGUF" and isinstance(definition.model, ScoreBpe)
    if not (context.byte_level or context.byte_fallback or assumed):
        return
    ids = definition.model.ids
    wanted = [
        byte
        for byte in TEXT_BYTES
        # Gemma has a token for the tab in place of <0x09>.
        if context.byte_level or byte >= 0x80 or (byte != 0x20 and chr(byte) not in ids)
    ]
    if lacking := [byte for byte in wanted if byte not in context.byte_ids]:
        texts = (text for byte in lacking for text in completions(bytes([byte])))
        lost = next((text for text in texts if not _survives(context, text)), None)
        listed = " ".join(f"{byte:02X}" for byte in lacking[:12]) + " ..." * (len(lacking) > 12)
        detail = f"{len(lacking)} bytes that occur in text have none: {listed}."
        rare = context.byte_level and all(byte in _RARE_BYTES for byte in lacking)
        excuse = "a vocabulary has only the bytes that it was trained on, and these are rare" * rare
        yield Problem("byte-token-missing", detail, lost, excuse=excuse)


def _decoder(context: ModelContext) -> Iterator[Problem]:
    space = "\u0120" if context.byte_level else (context.marker or "").strip()
    with suppress(EncodeError):
        ids = tuple(context.reference.encode(_TWO_WORDS))
        if space and space in (decoded := context.reference.decode(ids)):
            detail = f"The ids of {brief(_TWO_WORDS)} decode as {brief(decoded)}."
            excuse = "it has no decoder, which a model that only encodes can do without"
            excuse *= context.definition.decoders == (Fuse(" "),)
            yield Problem(
                rule="decoder-mismatch",
                detail=detail,
                input=ids,
                mode=DECODE,
                expected=_TWO_WORDS,
                excuse=excuse,
            )


def _survives(context: ModelContext, text: str) -> bool:
    return text in context.reference.decode(context.ids(text))
