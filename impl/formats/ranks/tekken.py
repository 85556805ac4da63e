"""Mistral's tekken.json: ranks as in tiktoken, behind a block of special tokens."""

from dataclasses import replace
from typing import Any, TypeVar

from tokspec.impl.definition import Definition, Source, Template
from tokspec.impl.errors import LoadError, brief
from tokspec.impl.formats.ranks import rank_file
from tokspec.spec import implements

MAX_SPECIAL_TOKENS = 100_000
_DEFAULT_SPECIAL_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
).split()
_ROLES = {"unk": "<unk>", "bos": "<s>", "eos": "</s>", "pad": "<pad>"}
_T = TypeVar("_T")


@implements("RANK-1")
def read(document: dict[str, Any], source: Source) -> Definition:
    try:
        config = _field(document, "config", dict)
        pattern = _field(config, "pattern", str)
        specials = _special_tokens(document, _field(config, "default_num_special_tokens", int))
        size = _field(config, "default_vocab_size", int)
        ranks = _ranks(_field(document, "vocab", list), len(specials), size)
    except LoadError as error:
        raise LoadError(f"{source.name} is a damaged tekken.json: {error}") from None
    roles = {role: specials[text] for role, text in _ROLES.items() if text in specials}
    details = {**source.details, "version": str(config.get("version", "not given"))}
    source = replace(source, roles=roles, details=details)
    definition = rank_file.define(ranks, pattern, specials, source)
    return replace(definition, template=Template((roles["bos"],) if "bos" in roles else ()))


def _field(holder: object, key: str, kind: type[_T]) -> _T:
    value = holder.get(key) if isinstance(holder, dict) else None
    if not isinstance(value, kind) or isinstance(value, bool):
        raise LoadError(f"{key!r} should be of type {kind.__name__}, and is {brief(value)}")
    if isinstance(value, str) and value != value.encode(errors="ignore").decode():
        raise LoadError(f"{key!r} holds a lone surrogate: {brief(value)}")
    return value


def _special_tokens(document: dict[str, Any], count: int) -> dict[str, int]:
    if not 0 <= count <= MAX_SPECIAL_TOKENS:
        raise LoadError(
            f"it declares {count:,} special tokens (the limit is {MAX_SPECIAL_TOKENS:,})"
        )
    named = dict(enumerate(_DEFAULT_SPECIAL_TOKENS))
    if document.get("special_tokens") is not None:
        entries = _field(document, "special_tokens", list)
        named = {_field(one, "rank", int): _field(one, "token_str", str) for one in entries}
        if len(named) < len(entries):
            raise LoadError("two special tokens have the same rank")
    if not all(0 <= id < count for id in named):
        raise LoadError(f"its special tokens do not fit in the {count:,} ids set aside for them")
    specials = {named.get(id, f"<SPECIAL_{id}>"): id for id in range(count)}
    if len(specials) < count:
        raise LoadError("two special tokens have the same text")
    return specials


def _ranks(entries: list[Any], first_id: int, size: int) -> dict[str, int]:
    if not first_id < size <= first_id + len(entries):
        raise LoadError(
            f"default_vocab_size is {size:,}, but it holds {len(entries):,} tokens and "
            f"{first_id:,} special ones"
        )
    ranks: dict[str, int] = {}
    for rank, entry in enumerate(entries[: size - first_id]):
        token = rank_file.token_of(_field(entry, "token_bytes", str))
        if _field(entry, "rank", int) != rank or token is None or token in ranks:
            raise LoadError(f"entry {rank} of 'vocab' should be a new token of rank {rank}")
        ranks[token] = first_id + rank
    return ranks
