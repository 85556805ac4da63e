"""Rules on a tokenizer.json as it is written, and on the config beside it."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokspec.diffing.describing import and_more
from tokspec.impl.definition import Definition
from tokspec.impl.errors import LoadError, brief
from tokspec.impl.formats import companions, text_io
from tokspec.linting.rules import Problem, folded
from tokspec.oracles.operations import WRAPPED

Json = dict[str, Any]
_FLAGS = ("special", "lstrip", "rstrip", "single_word", "normalized")


class _Object(dict[str, Any]):
    """A JSON object that remembers the keys that it was given more than once."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated = _repeated([key for key, _ in pairs]) if len(self) < len(pairs) else []


def _repeated(items: list[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]


def read_document(path: Path) -> Json:
    """Return the file's JSON object, or an empty one if it does not hold any."""
    try:
        text = text_io.read_text(path)
        text_io.parse_json(text)  # for its limits
        document = json.loads(text, object_pairs_hook=_Object)
    except (LoadError, OSError, ValueError):
        return {}
    return document if isinstance(document, dict) else {}


def check_vocabulary(document: Json) -> Iterator[Problem]:
    """The rules that also hold for a file that does not load, and of which nothing is assumed."""
    model = document.get("model")
    model = model if isinstance(model, dict) else {"vocab": document}  # a vocab.json
    vocabulary = model.get("vocab")
    if isinstance(vocabulary, list):
        texts = [entry[0] for entry in vocabulary if isinstance(entry, list) and entry]
        twice = _repeated([text for text in texts if isinstance(text, str)])
    elif isinstance(vocabulary, _Object):
        twice = vocabulary.repeated
        if shared := _repeated([id for id in vocabulary.values() if type(id) is int]):
            one, other, *_ = (text for text, id in vocabulary.items() if id == shared[0])
            detail = (
                f"Id {shared[0]} is both {brief(one)} and {brief(other)}{and_more(len(shared))}."
            )
            yield Problem("duplicate-token", detail)
        yield from _absent_tokens(model, vocabulary)
    else:
        return
    if twice:
        detail = f"{brief(twice[0])} is listed twice{and_more(len(twice))}; the last entry counts."
        yield Problem("duplicate-token", detail)


def _absent_tokens(model: Json, vocabulary: Json) -> Iterator[Problem]:
    merges, prefix = model.get("merges"), model.get("continuing_subword_prefix")
    skipped, broken = len(prefix) if isinstance(prefix, str) else 0, []
    for entry in merges if isinstance(merges, list) else ():
        pair = (
            entry.split(" ")
            if isinstance(entry, str) and not entry.startswith("#version")
            else entry
        )
        if isinstance(pair, list) and len(pair) == 2 and all(isinstance(p, str) for p in pair):
            needed = (*pair, pair[0] + pair[1][skipped:])
            broken += [(pair, text) for text in needed if text not in vocabulary][:1]
    if broken:
        detail = (
            f"The merge {brief(broken[0][0])} needs {brief(broken[0][1])}{and_more(len(broken))}."
        )
        yield Problem("merges-absent-token", detail + " tokenizers refuses such a file.")


def check(document: Json, definition: Definition) -> Iterator[Problem]:
    """The rules for a tokenizer.json that loaded."""
    given = {token.content: token.id for token in definition.added}
    declared = [(one["content"], one["id"]) for one in document.get("added_tokens") or ()]
    if moved := [(text, id) for text, id in declared if given.get(text, id) != id]:
        text, id = moved[0]
        detail = f"{brief(text)} declares id {id} and gets {given[text]}{and_more(len(moved))}."
        yield Problem("added-id-ignored", detail, text, expected=[id])
    if truncation := document.get("truncation"):
        most = truncation["max_length"]
        detail = f"tokenizers silently drops every id after the first {most:,}."
        yield Problem("truncation-on", detail, "a " * (most + 1) if most < 100_000 else None)
    if (padding := document.get("padding")) and padding.get("strategy") != "BatchLongest":
        detail = f"tokenizers fills every text up with id {padding['pad_id']}."
        yield Problem("padding-on", detail, "a")
    elif padding:
        detail = f"tokenizers fills the shorter texts of a batch up with id {padding['pad_id']}."
        yield Problem("padding-on", detail, excuse="a single text is not affected")
    yield from _conflicts(definition)


def _conflicts(definition: Definition) -> Iterator[Problem]:
    try:
        config = companions.config_beside(definition.source.path)
    except LoadError as error:
        yield Problem("config-conflict", f"{error}.")
        return
    listed = config.get("added_tokens_decoder")
    if isinstance(listed, dict):
        yield from folded(list(_added_conflicts(definition, listed)))
    known = {token.content for token in definition.added} | definition.model.ids.keys()
    for role in companions.ROLES:
        if (text := companions.content_of(config.get(f"{role}_token"))) and text not in known:
            detail = f"The config's {role}_token, {brief(text)}, is not in tokenizer.json."
            yield Problem("config-conflict", detail, text)
    yield from _template_conflicts(definition, config)


def _added_conflicts(definition: Definition, listed: Json) -> Iterator[Problem]:
    added = {token.content: token for token in definition.added}
    for key, entry in listed.items():
        text = companions.content_of(entry)
        if not text or not key.isascii() or not key.isdigit() or len(key) > 9:
            continue
        token, id = added.get(text), int(key)
        if token is None or token.id != id:
            there = f"has it as id {token.id}" if token else "has no such added token"
            detail = f"The config has {brief(text)} as id {id}, and tokenizer.json {there}"
            yield Problem("config-conflict", detail, text, expected=[id])
            continue
        for flag in _FLAGS:
            stated = entry.get(flag) if isinstance(entry, dict) else None
            if isinstance(stated, bool) and stated != getattr(token, flag):
                detail = f"For {brief(text)}, {flag} is {str(stated).lower()} in the config only"
                idle = flag == "normalized" and not definition.normalizers
                yield Problem("config-conflict", detail, excuse="there is no normalizer" * idle)


def _template_conflicts(definition: Definition, config: Json) -> Iterator[Problem]:
    template, roles = definition.template, definition.source.roles
    for role, ids in (("bos", template.prefix), ("eos", template.suffix)):
        stated = config.get(f"add_{role}_token")
        adds = roles[role] in ids if role in roles else bool(ids)
        if isinstance(stated, bool) and stated != adds:
            detail = (
                f"The config has add_{role}_token {str(stated).lower()}, and the post-processor "
                f"{'adds' if adds else 'does not add'} {role.upper()}."
            )
            yield Problem("config-conflict", detail, "a", WRAPPED)
