"""Read vocab.json with merges.txt, and vocab.txt.

These hold no pipeline. It comes from the transformers class that the files beside them name, so
each is rewritten as the tokenizer.json that the class builds.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tokspec.impl.definition import Definition, Notice, Source, Template
from tokspec.impl.errors import LoadError, UnsupportedError, brief
from tokspec.impl.formats import companions, text_io
from tokspec.impl.formats.companions import CONFIG, ROLES
from tokspec.impl.formats.hf_json import models as json_models
from tokspec.impl.formats.hf_json import reader as json_reader
from tokspec.impl.formats.hf_json.nodes import Node
from tokspec.impl.formats.split_patterns import QWEN2
from tokspec.impl.stages.added import AddedToken
from tokspec.spec import implements

_END = "<|endoftext|>"


@dataclass(frozen=True)
class _Family:
    file: str
    classes: str
    """Without `Tokenizer`; in lower case, these are also the model types of config.json."""
    roles: dict[str, str]


_GPT2 = _Family("vocab.json", "GPT2", {"bos": _END, "eos": _END, "unk": _END})
_QWEN2 = _Family("vocab.json", "Qwen2", {"eos": _END, "unk": _END, "pad": _END})
_ROBERTA = _Family(
    "vocab.json",
    "Roberta Bart Longformer",
    dict(zip(ROLES, "<s> </s> <unk> </s> <pad> <s> <mask>".split(), strict=True)),
)
_BERT = _Family(
    "vocab.txt",
    "Bert DistilBert Electra MobileBert SqueezeBert ConvBert",
    {role: f"[{role.upper()}]" for role in ROLES[2:]},
)
FAMILIES = {name: f for f in (_GPT2, _QWEN2, _ROBERTA, _BERT) for name in f.classes.split()}


def lines_of(text: str) -> list[str]:
    """Split at line ends only: a token may hold any other character that `splitlines` cuts at.

    No token of these formats ends in a space or a tab, so those are an editor's.
    """
    lines = [line.rstrip(" \t") for line in re.split(r"\r\n?|\n", text)]
    while lines and not lines[-1]:
        lines.pop()
    return lines


@implements("JSON-1")
def read_bpe(vocabulary: dict[str, Any], source: Source, folder: Path) -> Definition:
    """Read a vocab.json with the merges.txt and the settings in `folder`."""
    json_models.vocabulary(vocabulary, "it")
    if not (folder / "merges.txt").is_file():
        raise LoadError("a vocab.json is half of a tokenizer; put its merges.txt beside it")
    config = _config(folder)
    family = _family(config, folder, "vocab.json")
    with companions.about("merges.txt"):
        text = text_io.read_text(folder / "merges.txt")
        companions.refuse_stand_in(text)
        lines = [line for line in lines_of(text) if line]
        # Only the first line can be a header: Qwen has merges that begin with `#`.
        merges = lines[1:] if lines[0].startswith("#version") else lines
        pairs = list(map(list, json_models.split_merges(merges)))
    spell = {"type": "ByteLevel", "add_prefix_space": config.get("add_prefix_space", bool, False)}
    document: dict[str, Any] = {
        "model": {"type": "BPE", "vocab": vocabulary, "merges": pairs},
        "pre_tokenizer": spell,
        "decoder": {"type": "ByteLevel"},
    }
    if family is _QWEN2:
        split = {"type": "Split", "pattern": {"Regex": QWEN2}, "behavior": "Isolated"}
        steps = [split | {"invert": False}, spell | {"use_regex": False}]
        document["normalizer"] = {"type": "NFC"}
        document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    return _define(document, source, config, family, folder)


@implements("JSON-1")
def read_word_piece(text: str, source: Source, folder: Path) -> Definition:
    """Read a vocab.txt, in which a token's id is the number of its line."""
    config = _config(folder)
    family = _family(config, folder, "vocab.txt")
    for key, usual in (("do_basic_tokenize", True), ("never_split", None)):
        if (config.fields.get(key, usual) or None) != usual:
            raise UnsupportedError(
                f"{config.place(key)} is {brief(config.fields[key])}, which only transformers' "
                "older Python tokenizer obeys; give a tokenizer.json"
            )
    lines = lines_of(text)
    ids = {token: id for id, token in enumerate(lines)}
    if odd := next((n for n, line in enumerate(lines, 1) if not line or ids[line] != n - 1), 0):
        what = "repeated further down" if lines[odd - 1] else "blank"
        notice = Notice("warning", f"line {odd} is {what}, and still takes up an id")
        source = replace(source, notices=(notice,))
    model = {
        "type": "WordPiece",
        "vocab": ids,
        "unk_token": _named(config, family).get("unk"),
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": config.get("tokenize_chinese_chars", bool, True),
        "strip_accents": config.optional("strip_accents", bool),
        "lowercase": config.get("do_lower_case", bool, True),
    }
    document = {
        "model": model,
        "normalizer": normalizer,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
    }
    return _define(document, source, config, family, folder)


def _config(folder: Path) -> Node:
    fields = companions.read_object(folder / CONFIG)
    if "added_tokens_decoder" not in fields:
        fields |= companions.read_object(folder / "special_tokens_map.json")
    return Node(fields, CONFIG)


@implements("LOAD-2")
def _family(config: Node, folder: Path, file: str) -> _Family:
    known = {name: family for name, family in FAMILIES.items() if family.file == file}
    if config.has("auto_map"):
        raise UnsupportedError(
            f"{config.place('auto_map')} names code of the model's own, which tokspec never runs; "
            "give the model's tokenizer.json"
        )
    stated = config.optional("tokenizer_class", str)
    if not stated:
        model = Node(companions.read_object(folder / "config.json"), "config.json")
        stated = model.optional("tokenizer_class", str) or model.optional("model_type", str)
    if not stated and file == "vocab.txt" and config.has("do_lower_case"):
        return _BERT  # BERT's own repositories say no more than this
    classes = ", ".join(f"{name}Tokenizer" for name in known)
    if not stated:
        example = ', "do_lower_case": true' if file == "vocab.txt" else ""
        raise LoadError(
            f"a {file} does not say how text is normalized and split; put its {CONFIG} beside it, "
            f'such as {{"tokenizer_class": "{next(iter(known))}Tokenizer"{example}}}'
        )
    name = stated.removesuffix("Fast").removesuffix("Tokenizer").lower()
    if family := next((f for known_name, f in known.items() if known_name.lower() == name), None):
        return family
    raise UnsupportedError(
        f"the tokenizer class {brief(stated)} is not reproduced from a {file} ({classes} are); "
        "give the model's tokenizer.json"
    )


def _named(config: Node, family: _Family) -> dict[str, str]:
    values = {role: config.fields.get(f"{role}_token", family.roles.get(role)) for role in ROLES}
    return {role: text for role, value in values.items() if (text := companions.content_of(value))}


def _define(
    document: dict[str, Any], source: Source, config: Node, family: _Family, folder: Path
) -> Definition:
    definition = json_reader.read(document, source)
    ids, named = definition.model.ids, _named(config, family)
    notices = list(source.notices)
    declared = _added(config, family, folder)
    added = json_reader.number_added(declared, ids, len(ids), notices)
    undeclared = (token.content for token in declared if token.id == json_reader.UNDECLARED)
    if new := [brief(text) for text in undeclared if text not in ids]:
        text = f"no file gives an id to {', '.join(new[:8])}; as in transformers, new ids are used"
        notices.append(Notice("warning", text))
    definition = replace(
        definition,
        source=replace(source, notices=(*notices, *_not_reproduced(config))),
        added=added,
        tokens={**definition.tokens, **{token.id: token.content for token in added}},
    )
    json_reader.require_spellings(definition)
    definition = json_reader.with_roles(definition, named)
    roles = definition.source.roles
    if family in (_BERT, _ROBERTA):
        if absent := [role for role in ("cls", "sep") if role not in roles]:
            config.wrong(f"{absent[0]}_token", "a token")
        return replace(definition, template=Template((roles["cls"],), (roles["sep"],)))
    prefix, suffix = (
        (roles[role],) if config.get(f"add_{role}_token", bool, False) and role in roles else ()
        for role in ("bos", "eos")
    )
    return replace(definition, template=Template(prefix, suffix))


@implements("JSON-2")
def _added(config: Node, family: _Family, folder: Path) -> list[AddedToken]:
    """Return the listed tokens by id, then those that only a role or a list of specials names."""
    named = _named(config, family)
    extra = config.fields.get("extra_special_tokens") or []
    others = list(extra.values()) if isinstance(extra, dict) else extra
    if not others or isinstance(extra, dict):
        others = [*others, *config.get("additional_special_tokens", list, [])]
    if not isinstance(others, list):
        config.wrong("extra_special_tokens", "a list")
    values = [config.fields.get(f"{role}_token", text) for role, text in named.items()] + others
    specials = {text: value for value in values[::-1] if (text := companions.content_of(value))}
    listed = sorted(_listed(config, set(specials), folder), key=lambda token: token.id)
    added = {
        token.content: replace(token, special=token.special or token.content in named.values())
        for token in listed
    }
    for text in filter(None, map(companions.content_of, values)):
        if text not in added:
            fields = specials[text] if isinstance(specials[text], dict) else {"content": text}
            added[text] = _token(json_reader.UNDECLARED, Node(fields | {"special": True}, CONFIG))
    if family is _QWEN2:  # its class registers them once more, without their flags
        added |= {text: AddedToken(added[text].id, text, special=True) for text in specials}
    return list(added.values())


def _listed(config: Node, specials: set[str], folder: Path) -> Iterator[AddedToken]:
    if config.has("added_tokens_decoder"):
        table = config.child("added_tokens_decoder")
        for key in table.fields:
            if not (key.isascii() and key.isdigit() and len(key) < 10):
                raise LoadError(f"{table.where} has the key {brief(key)}, which is not an id")
            yield _token(int(key), table.child(key))
        return
    legacy = companions.read_object(folder / "added_tokens.json")
    for text, id in json_models.vocabulary(legacy, "added_tokens.json").items():
        yield AddedToken(id, text, special=text in specials, normalized=text not in specials)


def _token(id: int, node: Node) -> AddedToken:
    special = node.get("special", bool, False)
    defaults = dict.fromkeys(json_reader.FLAGS, False) | {"normalized": not special}
    flags = {flag: node.get(flag, bool, default) for flag, default in defaults.items()}
    return AddedToken(id, node.get("content", str), **flags)


def _not_reproduced(config: Node) -> Iterator[Notice]:
    for key, instead in (
        ("clean_up_tokenization_spaces", "decoding gives the tokens' own text"),
        ("split_special_tokens", "that is what parse_special=False is for"),
    ):
        if config.get(key, bool, False):
            yield Notice("not reproduced", f"{key}, a default for transformers' calls: {instead}")
