"""Rules on the keys of a GGUF."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain
from typing import NamedTuple

from tokspec.diffing.describing import and_more
from tokspec.diffing.probes import cut_by
from tokspec.impl.errors import brief
from tokspec.impl.fast import heap_merge
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf.fitting import TELLING_TEXTS
from tokspec.impl.formats.gguf.keys import NO_ID, PREFIX, ROLE_KEYS, Keys
from tokspec.impl.formats.gguf.pre_names import PRES
from tokspec.impl.models.bpe import MergeBpe
from tokspec.impl.stages.decoders import byte_of
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.linting.rules import Problem
from tokspec.oracles.operations import DECODE
from tokspec.properties.model_context import ModelContext


class KnownVocabulary(NamedTuple):
    """A published vocabulary, and the `pre` names that are right for it."""

    name: str
    size: int
    fingerprint: str
    pres: tuple[str, ...]
    """The right name, then any that some models with this vocabulary use on purpose."""


KNOWN = (
    KnownVocabulary("GPT-2", 50256, "f7528f37d84b43cd", ("gpt-2",)),
    KnownVocabulary("RoBERTa", 50260, "0abd73c84dcb28b6", ("roberta-bpe",)),
    KnownVocabulary("GPT-NeoX", 50254, "b67405263b6f8e32", ("gpt-2",)),
    KnownVocabulary("Qwen2", 151643, "4e969f1d28a7747f", ("qwen2",)),
    KnownVocabulary("Llama 3", 128000, "b1f2d60cf6be8233", ("llama-bpe", "smaug-bpe")),
    KnownVocabulary("Falcon", 65024, "de3dfe4c30915273", ("falcon",)),
    KnownVocabulary("DeepSeek Coder", 32000, "baadc0b2be363b81", ("deepseek-coder",)),
    KnownVocabulary("o200k", 199998, "1fe933b93bf5337b", ("gpt-4o", "inkling2")),
    KnownVocabulary("Tekken", 131072, "e7f5b77f738ca813", ("tekken", "tekken-num3")),
    KnownVocabulary("SmolLM", 49152, "9467c2fcbc656625", ("smollm", "gpt-2")),
)
_MOST_ADDED = 2000
_MOST_CUT_SHARE = 0.002


def fingerprint(tokens: list[str], size: int) -> str:
    """Hash a sample, past the markers at the start, so that a few damaged entries rarely count."""
    return hashlib.sha256("\n".join(tokens[1000 : size : size // 40]).encode()).hexdigest()[:16]


def recognise(tokens: list[str]) -> KnownVocabulary | None:
    candidates = (one for one in KNOWN if 0 <= len(tokens) - one.size < _MOST_ADDED)
    return next(
        (one for one in candidates if fingerprint(tokens, one.size) == one.fingerprint), None
    )


def is_unknown_pre(keys: Keys) -> bool:
    by_name = gguf_reader.kind_of(keys) in ("gpt2", "whitespace")
    return by_name and keys.text("pre") not in ("", *PRES)


def check(keys: Keys, context: ModelContext) -> Iterator[Problem]:
    if gguf_reader.kind_of(keys) == "gpt2" or is_unknown_pre(keys):
        yield from _pre(keys, context)
    yield from _duplicates(keys, context)
    yield from _special_ids(keys, context)
    added = context.definition.added
    if named := [
        token for token in added if not token.matched and byte_of(token.content) is not None
    ]:
        token = next((one for one in named if one.content == "<0x0A>"), named[0])
        detail = f"{token.content} is NORMAL, and so decodes as its name{and_more(len(named))}."
        byte = bytes([byte_of(token.content) or 0]).decode(errors="replace")
        yield Problem(
            rule="byte-token-type", detail=detail, input=(token.id,), mode=DECODE, expected=byte
        )


def _pre(keys: Keys, context: ModelContext) -> Iterator[Problem]:
    name, known = keys.text("pre"), recognise(keys.tokens)
    if known:
        yield from _by_its_vocabulary(name, known, context)
    elif is_unknown_pre(keys):
        hints = (f" The nearest is {one!r}." for one in get_close_matches(name, PRES, n=1))
        yield Problem("pre-unknown", f"It is {brief(name)}.{''.join(hints)}")
    else:
        yield from _by_its_tokens(name, context)


def _by_its_vocabulary(
    name: str, known: KnownVocabulary, context: ModelContext
) -> Iterator[Problem]:
    right = known.pres[0]
    identity = f"This is {known.name}'s vocabulary, whose pre is {right!r}."
    fix = f"Set {PREFIX}pre to {right!r}; `tokspec repair` does that."
    if name and name not in PRES:
        yield Problem("pre-unknown", f"It is {brief(name)}. {identity}", fix=fix)
        return
    fits = _meaning(name or "default") in map(_meaning, known.pres)
    text, ids = (None, None) if fits else _against(context, right)
    if not name:
        yield Problem("pre-missing", identity, text, expected=ids, fix=fix)
    elif text is not None:
        yield Problem("pre-wrong", f"It is {name!r}. {identity}", text, expected=ids, fix=fix)


def _meaning(name: str) -> tuple[tuple[str, ...], bool]:
    return PRES[name].patterns, PRES[name].ignore_merges


def _against(context: ModelContext, name: str) -> tuple[str, list[int]] | tuple[None, None]:
    """Return a text whose ids change under the pre `name`, with the ids that it then has."""
    definition, pre = context.definition, PRES[name]
    assert isinstance(definition.model, MergeBpe)
    model = replace(definition.model, ignore_merges=pre.ignore_merges)
    steps = (*pre.splitters(), SpellBytes())
    right = ModelContext(replace(definition, model=model, normalizers=(), splitters=steps))
    spelled = (context.bytes_of(token).decode(errors="ignore") for token in context.tokens)
    for text in chain(TELLING_TEXTS, spelled):
        if (ids := right.ids(text)) != context.ids(text):
            return text, ids
    return None, None


def _by_its_tokens(name: str, context: ModelContext) -> Iterator[Problem]:
    """Training never joins across a cut, so tokens that the split cuts came from another split."""
    cut = _cut_tokens(context) if context.byte_level else []
    text, ids = (cut[0][0], [cut[0][1]]) if cut else (None, None)
    evidence = f"It cuts {len(cut):,} of the vocabulary's own tokens apart, so they never occur."
    if not name:
        detail = f"llama.cpp falls back on a generic split. {evidence * bool(cut)}".strip()
        yield Problem("pre-missing", detail, text, expected=ids)
    elif name == "default" and cut:
        yield Problem("pre-wrong", f"It is 'default'. {evidence}", text, expected=ids)
    elif len(cut) > _MOST_CUT_SHARE * len(context.tokens):
        excuse = "some models take over a vocabulary and split it differently on purpose"
        yield Problem("pre-wrong", f"It is {name!r}. {evidence}", text, expected=ids, excuse=excuse)


def _cut_tokens(context: ModelContext) -> list[tuple[str, int]]:
    model, found = context.definition.model, []
    for token in context.tokens:
        text = context.bytes_of(token).decode(errors="ignore")
        if len(text) < 2 or text.encode() != context.bytes_of(token):
            continue
        pieces = cut_by(context.splits, text)
        if len(pieces) > 1 and model.encode(token, heap_merge.merge) == [model.ids[token]]:
            found.append((text, model.ids[token]))
    return found


def _duplicates(keys: Keys, context: ModelContext) -> Iterator[Problem]:
    last = {text: id for id, text in enumerate(keys.tokens)}
    if twice := [(id, text) for id, text in enumerate(keys.tokens) if last[text] != id]:
        id, text = twice[0]
        yield Problem(
            "duplicate-token",
            f"{brief(text)} is both id {id} and id {last[text]}{and_more(len(twice))}. "
            "llama.cpp aborts when it loads such a file.",
            context.bytes_of_ids([id]).decode(errors="ignore") or None,
        )


def _special_ids(keys: Keys, context: ModelContext) -> Iterator[Problem]:
    size, usable = len(keys.tokens), context.definition.source.roles
    for role, id in keys.roles.items():
        detail = f"{PREFIX}{ROLE_KEYS[role]} is {id}, and the ids end at {size - 1}."
        if id in NO_ID:
            yield Problem("special-id-out-of-range", detail, excuse="converters write -1 for none")
        elif not 0 <= id < size:
            yield Problem("special-id-out-of-range", detail)
    for role in ("bos", "eos"):
        if keys.flag(f"add_{role}_token", False) and role not in {*usable, *keys.roles}:
            detail = f"{PREFIX}add_{role}_token is true, but there is no {PREFIX}{ROLE_KEYS[role]}."
            yield Problem("special-id-out-of-range", detail)
