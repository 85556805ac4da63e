"""Say what differs, in which field, and what the right value is."""

from collections.abc import Mapping

from tokspec.diffing import canonical_steps
from tokspec.diffing.canonical import Canonical
from tokspec.diffing.causes import KINDS
from tokspec.diffing.differences import Item
from tokspec.impl.errors import brief
from tokspec.impl.formats.gguf.container import Value
from tokspec.impl.formats.gguf.keys import TokenType, full_key
from tokspec.impl.stages.added import AddedToken

Values = Mapping[str, Value]


def detail(
    cause: str, item: Item, count: int, right: Canonical, wrong: Canonical, source: str
) -> str:
    """Return one entry as each side has it."""
    subject, one, other = _entry(cause, item, right, wrong)
    return f"{subject} in {source}: {one}. In {wrong.name}: {other}{and_more(count)}."


def and_more(count: int) -> str:
    return f" ({count - 1:,} more like it)" if count > 1 else ""


def _entry(cause: str, item: Item, right: Canonical, wrong: Canonical) -> tuple[str, str, str]:
    key, tokens = item.key, right.definition.tokens
    if cause in (*canonical_steps.JOBS, "unicode-version"):
        job = cause if cause in canonical_steps.JOBS else None
        return (
            "The steps",
            canonical_steps.in_words(right.front, job),
            canonical_steps.in_words(wrong.front, job),
        )
    if cause == "decoder":
        one, other = (
            canonical_steps.in_words(canonical_steps.back(side.definition))
            for side in (right, wrong)
        )
        return "The decoder", one, other
    if isinstance(key, int) and isinstance(item.right, AddedToken):
        return f"The token {brief(tokens[key])} (id {key})", _role(right, key), _role(wrong, key)
    if isinstance(key, int):
        subject = f"Id {key}"
    elif cause == "token-flags" and isinstance(key, tuple):
        subject = f"For the token {brief(tokens[key[0]])} (id {key[0]}), {key[1]}"
    elif isinstance(key, tuple):
        one, other = _rank(right, item.right), _rank(wrong, item.wrong)
        return f"The merge of {brief(key[0])} and {brief(key[1])}", one, other
    elif cause in ("token-reach", "whole-piece-lookup"):
        how = "produced by the model" if cause == "token-reach" else "looked up whole"
        one, other = (f"not {how}" if id is None else f"{how}, as id {id}" for id in item[1:])
        return f"The token {brief(key)}", one, other
    elif cause.startswith("score"):
        subject = f"The score of {brief(key)}" if key else "The sum of scores"
    else:
        subject = f"The {key}" if cause in ("template", "model-kind") else f"The setting {key!r}"
    return subject, _shown(item.right), _shown(item.wrong)


def _shown(value: object) -> str:
    if isinstance(value, frozenset | tuple):
        value = sorted(value) if isinstance(value, frozenset) else list(value)
    if isinstance(value, bytes):
        return f"{len(value):,} bytes"
    if isinstance(value, bool):
        return str(value).lower()
    return "absent" if value is None else brief(value)


def _rank(side: Canonical, rank: float | None) -> str:
    if rank is None:
        return "absent"
    return f"score {-rank:g}" if side.model.clause == "BPE-8" else f"rank {rank:.0f}"


def _role(side: Canonical, id: int) -> str:
    token = side.added.get(id)
    if id in side.definition.silent:
        return "unused, so it decodes to nothing"
    if token is None:
        return "an ordinary token"
    kind = "a control token" if token.special else "a user-defined token"
    return kind if token.matched else f"{kind} that is not cut out of the raw text"


def fix(cause: str, item: Item, target: Canonical, wanted: Values, held: Values) -> str:
    """Name the target's field and its right value. `wanted` and `held` are a GGUF's keys."""
    if target.format == "GGUF":
        changes = list(_gguf_changes(cause, item, wanted, held))
        return f"{'; '.join(changes) or 'Convert the model again'}. `tokspec repair` does that."
    field = KINDS[cause].json_field if target.format.startswith("tokenizer.json") else "this"
    return f"Give {field} the source's value, or write the file again with `tokspec convert`."


def _gguf_changes(cause: str, item: Item, wanted: Values, held: Values) -> list[str]:
    id = item.key if isinstance(item.key, int) else None
    if cause.startswith(("score", "merge-order", "token-reach")) and full_key("tokens") in wanted:
        tokens = wanted[full_key("tokens")].data
        text = "".join(item.key) if isinstance(item.key, tuple) else item.key
        id = tokens.index(text) if text in tokens else None
    if cause.startswith("merge") and full_key("merges") in wanted and isinstance(item.key, tuple):
        entry, merges = " ".join(item.key), wanted[full_key("merges")].data
        if cause == "merges-extra" or entry not in merges:
            return [f"Remove {brief(entry)} from {full_key('merges')}"]
        return [f"{full_key('merges')}[{merges.index(entry)}] should be {brief(entry)}"]
    changes = []
    keys = KINDS[cause].gguf_keys
    if cause == "template":
        keys = tuple(key for key in keys if ("bos" in key) == (item.key == "prefix"))
    for key in map(full_key, keys):
        right, wrong = (_value(values.get(key), key, id) for values in (wanted, held))
        if right != wrong and (key in wanted or "scheme" in key or "charsmap" in key):
            place = f"[{id}]" if key in wanted and isinstance(wanted[key].data, list) else ""
            changes.append(f"{key}{place} is {wrong} and should be {right}")
    return changes


def _value(value: Value | None, key: str, id: int | None) -> str:
    data = value.data if value else None
    if isinstance(data, list):
        data = data[id] if id is not None and id < len(data) else None
        if key.endswith("token_type") and data in list(TokenType):
            return f"{TokenType(data).name} ({data})"
    return "missing" if data is None else _shown(data)
