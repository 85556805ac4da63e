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
from tokspec.impl.formats import gguf_reader
from tokspec.impl.formats.gguf_fitting import TELLING_TEXTS
from tokspec.impl.formats.gguf_keys import NO_ID, PREFIX, ROLE_KEYS, Keys
from tokspec.impl.formats.gguf_pre import PRES
from tokspec.impl.models import merging_fast
from tokspec.impl.models.bpe import MergeBpe
from tokspec.impl.stages.decoders import byte_of
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.linting.rules import Problem
from tokspec.oracles.engine import DECODE
from tokspec.properties.traits import Traits


class Known(NamedTuple):
    name: str
    size: int
    fingerprint: str
    pres: tuple[str, ...]
    """The right name, then any that some models with this vocabulary use on purpose."""


KNOWN = (
    Known("GPT-2", 50256, "f7528f37d84b43cd", ("gpt-2",)),
    Known("RoBERTa", 50260, "0abd73c84dcb28b6", ("roberta-bpe",)),
    Known("GPT-NeoX", 50254, "b67405263b6f8e32", ("gpt-2",)),
    Known("Qwen2", 151643, "4e969f1d28a7747f", ("qwen2",)),
    Known("Llama 3", 128000, "b1f2d60cf6be8233", ("llama-bpe", "smaug-bpe")),
    Known("Falcon", 65024, "de3dfe4c30915273", ("falcon",)),
    Known("DeepSeek Coder", 32000, "baadc0b2be363b81", ("deepseek-coder",)),
    Known("o200k", 199998, "1fe933b93bf5337b", ("gpt-4o", "inkling2")),
    Known("Tekken", 131072, "e7f5b77f738ca813", ("tekken", "tekken-num3")),
    Known("SmolLM", 49152, "9467c2fcbc656625", ("smollm", "gpt-2")),
)
_MOST_ADDED = 2000
_MOST_CUT_SHARE = 0.002


def fingerprint(tokens: list[str], size: int) -> str:
    """Hash a sample, past the markers at the start, so that a few damaged entries rarely count."""
    return hashlib.sha256("\n".join(tokens[1000 : size : size // 40]).encode()).hexdigest()[:16]


def recognise(tokens: list[str]) -> Known | None:
    candidates = (one for one in KNOWN if 0 <= len(tokens) - one.size < _MOST_ADDED)
    return next(
        (one for one in candidates if fingerprint(tokens, one.size) == one.fingerprint), None
    )


def is_unknown_pre(keys: Keys) -> bool:
    by_name = gguf_reader.kind_of(keys) in ("gpt2", "whitespace")
    return by_name and keys.text("pre") not in ("", *PRES)


def check(keys: Keys, traits: Traits) -> Iterator[Problem]:
    if gguf_reader.kind_of(keys) == "gpt2" or is_unknown_pre(keys):
        yield from _pre(keys, traits)
    yield from _duplicates(keys, traits)
    yield from _special_ids(keys, traits)
    added = traits.definition.added
    if named := [
        token for token in added if not token.matched and byte_of(token.content) is not None
    ]:
        token = next((one for one in named if one.content == "<0x0A>"), named[0])
        detail = f"{token.content} is NORMAL, and so decodes as its name{and_more(len(named))}."
        byte = bytes([byte_of(token.content) or 0]).decode(errors="replace")
        yield Problem("byte-token-type", detail, (token.id,), DECODE, byte)


def _pre(keys: Keys, traits: Traits) -> Iterator[Problem]:
    name, known = keys.text("pre"), recognise(keys.tokens)
    if known:
        yield from _by_its_vocabulary(name, known, traits)
    elif is_unknown_pre(keys):
        hints = (f" The nearest is {one!r}." for one in get_close_matches(name, PRES, n=1))
        yield Problem("pre-unknown", f"It is {brief(name)}.{''.join(hints)}")
    else:
        yield from _by_its_tokens(name, traits)


def _by_its_vocabulary(name: str, known: Known, traits: Traits) -> Iterator[Problem]:
    right = known.pres[0]
    identity = f"This is {known.name}'s vocabulary, whose pre is {right!r}."
    fix = f"Set {PREFIX}pre to {right!r}; `tokspec repair` does that."
    if name and name not in PRES:
        yield Problem("pre-unknown", f"It is {brief(name)}. {identity}", fix=fix)
        return
    fits = _meaning(name or "default") in map(_meaning, known.pres)
    text, ids = (None, None) if fits else _against(traits, right)
    if not name:
        yield Problem("pre-missing", identity, text, expected=ids, fix=fix)
    elif text is not None:
        yield Problem("pre-wrong", f"It is {name!r}. {identity}", text, expected=ids, fix=fix)


def _meaning(name: str) -> tuple[tuple[str, ...], bool]:
    return PRES[name].patterns, PRES[name].ignore_merges


def _against(traits: Traits, name: str) -> tuple[str, list[int]] | tuple[None, None]:
    """Return a text whose ids change under the pre `name`, with the ids that it then has."""
    definition, pre = traits.definition, PRES[name]
    assert isinstance(definition.model, MergeBpe)
    model = replace(definition.model, ignore_merges=pre.ignore_merges)
    steps = (*pre.splitters(), SpellBytes())
    right = Traits(replace(definition, model=model, normalizers=(), splitters=steps))
    spelled = (traits.bytes_of(token).decode(errors="ignore") for token in traits.tokens)
    for text in chain(TELLING_TEXTS, spelled):
        if (ids := right.ids(text)) != traits.ids(text):
            return text, ids
    return None, None


def _by_its_tokens(name: str, traits: Traits) -> Iterator[Problem]:
    """Training never joins across a cut, so tokens that the split cuts came from another split."""
    cut = _cut_tokens(traits) if traits.byte_level else []
    text, ids = (cut[0][0], [cut[0][1]]) if cut else (None, None)
    evidence = f"It cuts {len(cut):,} of the vocabulary's own tokens apart, so they never occur."
    if not name:
        detail = f"llama.cpp falls back on a generic split. {evidence * bool(cut)}".strip()
        yield Problem("pre-missing", detail, text, expected=ids)
    elif name == "default" and cut:
        yield Problem("pre-wrong", f"It is 'default'. {evidence}", text, expected=ids)
    elif len(cut) > _MOST_CUT_SHARE * len(traits.tokens):
        excuse = "some models take over a vocabulary and split it differently on purpose"
        yield Problem("pre-wrong", f"It is {name!r}. {evidence}", text, expected=ids, excuse=excuse)


def _cut_tokens(traits: Traits) -> list[tuple[str, int]]:
    model, found = traits.definition.model, []
    for token in traits.tokens:
        text = traits.bytes_of(token).decode(errors="ignore")
        if len(text) < 2 or text.encode() != traits.bytes_of(token):
            continue
        pieces = cut_by(traits.splits, text)
        if len(pieces) > 1 and model.encode(token, merging_fast.merge) == [model.ids[token]]:
            found.append((text, model.ids[token]))
    return found


def _duplicates(keys: Keys, traits: Traits) -> Iterator[Problem]:
    last = {text: id for id, text in enumerate(keys.tokens)}
    if twice := [(id, text) for id, text in enumerate(keys.tokens) if last[text] != id]:
        id, text = twice[0]
        yield Problem(
            "duplicate-token",
            f"{brief(text)} is both id {id} and id {last[text]}{and_more(len(twice))}. "
            "llama.cpp aborts when it loads such a file.",
            traits.bytes_of_ids([id]).decode(errors="ignore") or None,
        )


def _special_ids(keys: Keys, traits: Traits) -> Iterator[Problem]:
    size, usable = len(keys.tokens), traits.definition.source.roles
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
