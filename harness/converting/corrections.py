"""Work out the tokenizer keys that a GGUF should have, keeping what its source has no say in."""

from dataclasses import replace

from tokspec.diffing import best_conversion
from tokspec.diffing.canonical import Canonical, is_padding_name
from tokspec.diffing.differences import compare
from tokspec.impl.definition import Definition, Source
from tokspec.impl.errors import LoadError, UsageError, brief
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf import writer as gguf_writer
from tokspec.impl.formats.gguf.container import Type, Value
from tokspec.impl.formats.gguf.keys import (
    CHAT_TEMPLATE,
    ROLE_KEYS,
    Keys,
    TokenType,
    full_key,
    to_values,
)
from tokspec.impl.formats.gguf.token_types import ATOMIC

Values = dict[str, Value]

MOST_CORRECTED_SHARE = 0.01
"""A source that would change more tokens than this, and more than two, is another model's."""

_OFF_UNLESS_STATED = (
    "add_space_prefix",
    "remove_extra_whitespaces",
    "precompiled_charsmap",
    "metaspace.prepend_scheme",
    "normalizer.nfc",
)
_TOKENS, _TYPES, _SCORES, _MERGES = map(full_key, ("tokens", "token_type", "scores", "merges"))


def corrected(keys: Keys, source: Definition, *, has_tensors: bool) -> Values:
    """Return all the metadata of the repaired file, in the order of the old."""
    old = dict(keys.values)
    unstated = source.source.format in ("rank file", "SentencePiece")
    if source.source.format == "rank file":  # its special tokens are only what tokspec assumes
        ordinary = {id: source.tokens[id] for id in source.model.ids.values()}
        source = replace(source, added=(), tokens=ordinary)
    new = gguf_writer.tokenizer_values(source, keys)
    _keep_other_tokens(keys, source, new, (TokenType.UNUSED, *ATOMIC * unstated))
    _require_same_vocabulary(keys, source, new, has_tensors=has_tensors)
    if pre := source.source.details.get("pre"):
        new |= to_values({"pre": pre})
    for role, adds in zip(("bos", "eos"), best_conversion.configured_template(source), strict=True):
        flag = full_key(f"add_{role}_token")
        if flag in new and (unstated or old.get(flag) == Value(Type.BOOL, adds)):
            del new[flag]
    if keys.chat_templates:
        new = {key: value for key, value in new.items() if not key.startswith(CHAT_TEMPLATE)}
    size = len(new[_TOKENS].data)
    stale = [key for key in map(full_key, _OFF_UNLESS_STATED) if key in old and old[key].data]
    stale += [full_key(ROLE_KEYS[role]) for role, id in keys.roles.items() if id >= size]
    stale += [_SCORES] * (len(_column(keys, _SCORES)) < size)
    if unstated:  # a fine-tuned model may end its turns with another token than its base does
        kept = (role for role in keys.roles if not source.source.named_tokens.get(f"{role}_token"))
        named = [full_key(ROLE_KEYS[role]) for role in kept if 0 <= keys.roles[role] < size]
        new = {key: value for key, value in new.items() if key not in named}
    merged = {key: value for key, value in (old | new).items() if key in new or key not in stale}
    return _keeping_equivalents(old, merged)


def _column(keys: Keys, key: str) -> list[object]:
    """Return an array as it is, since it may be just what is damaged."""
    value = keys.values.get(key)
    return list(value.data) if value and value.type is Type.ARRAY else []


def _keep_other_tokens(keys: Keys, source: Definition, new: Values, types: tuple[int, ...]) -> None:
    """Keep the tokens of these types that the source does not have."""
    for id, (text, type) in enumerate(zip(keys.tokens, _column(keys, _TYPES), strict=False)):
        is_padding = type == TokenType.UNUSED or is_padding_name(id, text)
        if id not in source.tokens and type in types:
            new[_TOKENS].data[id] = text
            new[_TYPES].data[id] = int(TokenType.UNUSED) if is_padding else type


def _keeping_equivalents(old: Values, new: Values) -> Values:
    """Put the old merges and scores back if they are only another spelling of the new."""
    kept = new | {key: old[key] for key in (_MERGES, _SCORES) if key in old and key in new}
    if kept == new:
        return new
    try:
        forms = [Canonical(gguf_reader.define(values, Source("GGUF"))) for values in (new, kept)]
    except LoadError:
        return new
    return new if compare(*forms) else kept


def _require_same_vocabulary(
    keys: Keys, source: Definition, new: Values, *, has_tensors: bool
) -> None:
    refusal = f"{source.source.name} is not the source of {keys.name}"
    advice = "give the tokenizer that the model was converted from"
    before, after = keys.tokens, new[_TOKENS].data
    if len(after) > len(before) and has_tensors:
        raise UsageError(
            f"{refusal}: it has {len(after):,} tokens and the model has rows for "
            f"{len(before):,}; {advice}"
        )
    unused = {id for id, type in enumerate(_column(keys, _TYPES)) if type == TokenType.UNUSED}
    changed = [
        id
        for id, text in enumerate(after)
        if id >= len(before)
        or (text != before[id] and id not in unused and not is_padding_name(id, before[id]))
    ]
    lost = [id for id in changed if id < len(before) and id not in source.tokens]
    if lost or len(changed) > max(2, MOST_CORRECTED_SHARE * len(before)):
        id = (lost or changed)[0]
        one = brief(source.tokens[id]) if id in source.tokens else "absent"
        other = brief(before[id]) if id < len(before) else "absent"
        raise UsageError(
            f"{refusal}: {len(changed):,} of {len(after):,} tokens differ, such as id {id}, which "
            f"is {one} there and {other} in the GGUF; {advice}"
        )


def changes(old: Values, new: Values) -> dict[str, str]:
    """Say what became of each key that changed."""
    return {
        key: _change(old.get(key), new.get(key))
        for key in old | new
        if old.get(key) != new.get(key)
    }


def _change(old: Value | None, new: Value | None) -> str:
    if new is None:
        return "removed"
    if new.type is not Type.ARRAY:
        return f"set to {str(new.data).lower() if new.type is Type.BOOL else brief(new.data, 40)}"
    if old is None or old.type is not Type.ARRAY or len(old.data) != len(new.data):
        return f"set to {len(new.data):,} entries"
    count = sum(one != other for one, other in zip(old.data, new.data, strict=True))
    return f"changed in {count:,} of {len(new.data):,} entries"
