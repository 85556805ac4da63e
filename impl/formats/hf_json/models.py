"""Read the model of a tokenizer.json, and the vocabularies and merges of its older siblings."""

import unicodedata
from collections.abc import Mapping, Sequence
from itertools import chain, count
from typing import Any, cast

from tokspec.impl.definition import tokens_by_id
from tokspec.impl.errors import LoadError, UnsupportedError, brief
from tokspec.impl.formats.hf_json.nodes import MAX_ID, Node, is_id, shown
from tokspec.impl.formats.text_io import MAX_MERGES, MAX_TOKENS, require_at_most
from tokspec.impl.models.base import Model
from tokspec.impl.models.bpe import MergeBpe, Pair
from tokspec.impl.models.unigram import UNK_PENALTY, Unigram
from tokspec.impl.models.words import WordLevel, WordPiece
from tokspec.spec import implements

_UNTYPED = {
    "BPE": ("vocab", "merges"),
    "WordPiece": ("vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"),
    "WordLevel": ("vocab", "unk_token"),
    "Unigram": ("vocab",),
}


@implements("JSON-1")
def read_model(node: Node, version: str) -> tuple[Model, dict[int, str]]:
    """Return the model and the text of each of its ids."""
    kind = node.kind(_UNTYPED)
    if kind not in _UNTYPED:
        node.refuse_kind(kind, "one of " + ", ".join(_UNTYPED))
    if kind == "Unigram":
        return _unigram(node)
    ids = vocabulary(node.get("vocab", dict), node.place("vocab"))
    model: Model
    if kind == "BPE":
        model = _bpe(node, ids)
    elif kind == "WordPiece":
        unlimited = version == "2.0" and node.fields.get("max_input_chars_per_word", 0) is None
        limit = None if unlimited else node.count("max_input_chars_per_word")
        prefix = node.get("continuing_subword_prefix", str)
        model = WordPiece(ids, prefix, limit, unk=node.get("unk_token", str))
    else:
        model = WordLevel(ids, unk=node.get("unk_token", str))
    return model, tokens_by_id(ids)


def vocabulary(entries: dict[str, Any], where: str) -> dict[str, int]:
    require_at_most(len(entries), MAX_TOKENS, "tokens")
    ids = entries.values()
    if ids and (set(map(type, ids)) != {int} or min(ids) < 0 or max(ids) > MAX_ID):
        token, id = next((token, id) for token, id in entries.items() if not is_id(id))
        raise LoadError(
            f"{where} gives {brief(token)} the id {shown(id)}; ids are whole numbers from 0 to "
            f"{MAX_ID:,}"
        )
    return entries


def _bpe(node: Node, ids: dict[str, int]) -> MergeBpe:
    dropout = node.fields.get("dropout")
    if dropout is not None and type(dropout) not in (int, float):
        node.wrong("dropout", "a number")
    if dropout:
        raise UnsupportedError(
            f"BPE dropout ({node.place('dropout')} is {brief(dropout)}) makes the ids random; "
            "set it to null"
        )
    prefix = node.get("continuing_subword_prefix", str, "")
    pairs = _pairs(node.get("merges", list), node.place("merges"))
    return MergeBpe(
        ids,
        ranked(pairs, ids, prefix),
        ignore_merges=node.get("ignore_merges", bool, False),
        byte_fallback=node.get("byte_fallback", bool, False),
        fuse_unk=node.get("fuse_unk", bool, False),
        prefix=prefix,
        suffix=node.get("end_of_word_suffix", str, ""),
        unk=node.optional("unk_token", str),
    )


def _pairs(entries: list[Any], where: str) -> list[Pair]:
    kinds = set(map(type, entries))
    if kinds == {str}:
        return split_merges([entry for entry in entries if not entry.startswith("#version")])
    if kinds <= {list} and set(map(len, entries)) <= {2}:
        if set(map(type, chain.from_iterable(entries))) <= {str}:
            return cast(list[Pair], list(map(tuple, entries)))
    raise LoadError(f'{where} must be all strings such as "a b", or all pairs such as ["a", "b"]')


def split_merges(lines: Sequence[str]) -> list[Pair]:
    pairs = [tuple(line.split(" ")) for line in lines]
    if not set(map(len, pairs)) <= {2}:
        at = next(at for at, pair in enumerate(pairs) if len(pair) != 2)
        raise LoadError(
            f"merge {at + 1}, {brief(lines[at])}, is not two tokens with one space between them"
        )
    return cast(list[Pair], pairs)


def ranked(pairs: Sequence[Pair], ids: Mapping[str, int], prefix: str = "") -> dict[Pair, int]:
    """Give each merge its place in the list; of two that are equal, the later counts."""
    require_at_most(len(pairs), MAX_MERGES, "merges")
    skip = len(prefix)
    for left, right in pairs:
        if skip and len(right[:skip].encode()) != len(prefix.encode()):
            raise LoadError(
                f"the merge {brief((left, right))} does not continue with {brief(prefix)}, the "
                "continuing_subword_prefix"
            )
        if left not in ids or right not in ids or left + right[skip:] not in ids:
            absent = next(token for token in (left, right, left + right[skip:]) if token not in ids)
            advice = "take both from the same model"
            if any(unicodedata.normalize(form, absent) in ids for form in ("NFC", "NFD")):
                advice = "something has Unicode-normalized the file, so download it again"
            raise LoadError(
                f"the merge {brief((left, right))} needs the token {brief(absent)}, which is not "
                f"in the vocabulary; {advice}"
            )
    return dict(zip(pairs, count()))


def _unigram(node: Node) -> tuple[Unigram, dict[int, str]]:
    entries = node.get("vocab", list)
    require_at_most(len(entries), MAX_TOKENS, "tokens")
    for entry in entries:
        if not (
            type(entry) is list
            and len(entry) == 2
            and type(entry[0]) is str
            and (type(entry[1]) is float or (type(entry[1]) is int and abs(entry[1]) < 1e308))
        ):
            raise LoadError(f"{node.place('vocab')} holds {shown(entry)}, not [token, score]")
    tokens = [token for token, _ in entries]
    scores = [float(score) for _, score in entries]
    unk_id = node.id("unk_id") if node.has("unk_id") else None
    if unk_id is not None and unk_id >= len(tokens):
        node.wrong("unk_id", f"one of the {len(tokens):,} ids of the vocabulary")
    ids = dict(zip(tokens, count()))
    if unk_id is not None and ids[tokens[unk_id]] != unk_id:
        raise UnsupportedError(
            f"the unk token {brief(tokens[unk_id])} has a second id, {ids[tokens[unk_id]]}; "
            "rename one of the two"
        )
    model = Unigram(
        ids,
        dict(zip(tokens, scores, strict=True)),
        unk_score=min(scores, default=0.0) - UNK_PENALTY,
        byte_fallback=node.get("byte_fallback", bool, False),
        unk=None if unk_id is None else tokens[unk_id],
    )
    return model, dict(enumerate(tokens))
