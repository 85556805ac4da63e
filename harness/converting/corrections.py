"""Work out the tokenizer keys that a GGUF should have, keeping what its source has no say in."""

from dataclasses import replace

from tokspec.diffing import ideal
from tokspec.diffing.canonical import is_padding_name
from tokspec.impl.definition import Definition
from tokspec.impl.errors import UsageError, brief
from tokspec.impl.formats import gguf_writer
from tokspec.impl.formats.gguf_container import Type, Value
from tokspec.impl.formats.gguf_keys import (
    CHAT_TEMPLATE,
    ROLE_KEYS,
    Keys,
    TokenType,
    full_key,
    to_values,
)
from tokspec.impl.formats.gguf_types import ATOMIC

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
_TOKENS, _TYPES, _SCORES = map(full_key, ("tokens", "token_type", "scores"))


def corrected(keys: Keys, source: Definition, *, has_tensors: bool) -> Values:
    """Return all the metadata of the repaired file, in the order of the old."""
    old = dict(keys.values)
    unstated = source.source.format in ("rank file", "SentencePiece")
    if source.source.format == "rank file":  # its special tokens are only what tokspec assumes
        ordinary = {id: source.tokens[id] for id in source.model.ids.values()}
        source = replace(source, added=(), tokens=ordinary)
    new = gguf_writer.tokenizer_values(source, keys)
    if unstated:
        _keep_added_tokens(keys, source, new)
    _require_same_vocabulary(keys, source, new, has_tensors=has_tensors)
    if pre := source.source.details.get("pre"):
        new |= to_values({"pre": pre})
    for role, adds in zip(("bos", "eos"), ideal.configured_template(source), strict=True):
        flag = full_key(f"add_{role}_token")
        if flag in new and (unstated or old.get(flag) == Value(Type.BOOL, adds)):
            del new[flag]
    if CHAT_TEMPLATE in old:
        new.pop(CHAT_TEMPLATE, None)
    size = len(new[_TOKENS].data)
    stale = [key for key in map(full_key, _OFF_UNLESS_STATED) if key in old and old[key].data]
    stale += [full_key(ROLE_KEYS[role]) for role, id in keys.roles.items() if id >= size]
    stale += [_SCORES] * (len(_column(keys, _SCORES)) < size)
    return {key: value for key, value in (old | new).items() if key in new or key not in stale}


def _column(keys: Keys, key: str) -> list[object]:
    """Return an array as it is, since it may be just what is damaged."""
    value = keys.values.get(key)
    return list(value.data) if value and value.type is Type.ARRAY else []


def _keep_added_tokens(keys: Keys, source: Definition, new: Values) -> None:
    for id, (text, type) in enumerate(zip(keys.tokens, _column(keys, _TYPES), strict=False)):
        if id not in source.tokens and type in ATOMIC and not is_padding_name(id, text):
            new[_TOKENS].data[id], new[_TYPES].data[id] = text, type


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
        return f"set to {brief(new.data, 40)}"
    if old is None or old.type is not Type.ARRAY or len(old.data) != len(new.data):
        return f"set to {len(new.data):,} entries"
    count = sum(one != other for one, other in zip(old.data, new.data, strict=True))
    return f"changed in {count:,} of {len(new.data):,} entries"
