"""Read a tokenizer.json, version 1.0 or 2.0."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from tokspec.impl.definition import Definition, Notice, Source
from tokspec.impl.errors import UnsupportedError, brief
from tokspec.impl.formats.hf_json import limits as json_limits
from tokspec.impl.formats.hf_json import templates as json_templates
from tokspec.impl.formats.hf_json.models import read_model
from tokspec.impl.formats.hf_json.nodes import Node
from tokspec.impl.formats.hf_json.stage_reader import StageReader
from tokspec.impl.formats.hf_json.templates import Policy
from tokspec.impl.formats.text_io import MAX_STEPS, MAX_TOKENS, require_at_most
from tokspec.impl.models.bpe import MergeBpe
from tokspec.impl.stages import decoders
from tokspec.impl.stages.added import AddedToken, Cutter
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.spec import implements

_T = TypeVar("_T")

FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
SPECIAL_AT_FIRST = "special by an earlier entry"
UNDECLARED = -1
"""The id of an added token for which its file gives none."""
_COMMON = {
    *("version", "truncation", "padding", "added_tokens", "normalizer", "pre_tokenizer"),
    *("post_processor", "decoder", "model"),
}
_SECTIONS = {"1.0": _COMMON, "2.0": _COMMON | {"piece_normalizer", "role_to_token"}}


def read(document: dict[str, Any], source: Source, *, policy: Policy = "full") -> Definition:
    root = Node(document)
    version = _version(root)
    stages = StageReader(version)
    model, tokens = read_model(root.child("model"), version)
    if policy == "template-only":
        json_templates.require_template_only(root, version, model.kind)
    notices = [*source.notices]
    limits, padder = json_limits.read(root, notices)
    added = number_added(_declared(root, version), model.ids, len(tokens), notices)
    if clash := next((t for t in added if tokens.get(t.id, t.content) != t.content), None):
        both = f"{brief(tokens[clash.id])} and the added token {brief(clash.content)}"
        notices.append(Notice("warning", f"the vocabulary has gaps, so {both} share id {clash.id}"))
    tokens |= {token.id: token.content for token in added}
    post = json_templates.PostProcessor()
    if root.has("post_processor"):
        post = json_templates.read(root.child("post_processor"), version)
    if post.why_no_pair:
        notices.append(Notice("not reproduced", f"the pair template, because {post.why_no_pair}"))
    template = post.template
    if absent := [id for id in template.prefix + template.suffix if id not in tokens]:
        notices.append(
            Notice("warning", f"the post-processor adds id {absent[0]}, which no token has")
        )
    definition = Definition(
        model=model,
        source=replace(
            source,
            format="tokenizer.json" if version == "1.0" else "tokenizer.json 2.0",
            notices=tuple(notices),
            details={**source.details, **_special_at_first(root, added)},
            why_no_pair=post.why_no_pair,
        ),
        tokens=tokens,
        added=added,
        normalizers=_steps(root, "normalizer", stages.normalizer),
        splitters=_steps(root, "piece_normalizer", stages.piece_normalizer)
        + _steps(root, "pre_tokenizer", stages.pre_tokenizer),
        template=template,
        decoders=_steps(root, "decoder", stages.decoder)
        if root.has("decoder")
        else (decoders.Fuse(" "),),
        trims=post.trims,
        pair=post.pair,
        padder=padder,
        limits=limits,
    )
    if version == "2.0":
        definition = _as_version_2(definition, root)
    require_spellings(definition)
    return with_roles(definition, _roles(root, definition))


def _version(root: Node) -> str:
    version = root.get("version", str, "1.0")
    if version not in _SECTIONS:
        raise UnsupportedError(
            f"tokenizer.json version {brief(version)} is not reproduced; 1.0 and 2.0 are"
        )
    if unknown := sorted(root.fields.keys() - _SECTIONS[version]):
        raise UnsupportedError(
            f"the section {brief(unknown[0])} is not part of tokenizer.json {version}; remove it"
        )
    return version


def _steps(root: Node, key: str, reader: Callable[[Node], Iterator[_T]]) -> tuple[_T, ...]:
    steps = tuple(islice(reader(root.child(key)), MAX_STEPS + 1)) if root.has(key) else ()
    require_at_most(len(steps), MAX_STEPS, f"or more steps in its {key}")
    return steps


def _declared(root: Node, version: str) -> list[AddedToken]:
    require_at_most(len(root.get("added_tokens", list, [])), MAX_TOKENS, "added tokens")
    declared: list[AddedToken] = []
    earlier: dict[str, AddedToken] = {}
    for node in root.children("added_tokens", []):
        flags = {flag: node.get(flag, bool) for flag in FLAGS}
        token = AddedToken(node.id("id"), node.get("content", str), **flags)
        if version == "1.0" and (duplicate := earlier.get(token.content)):
            if duplicate.normalized and not token.normalized and root.has("normalizer"):
                # tokenizers would match it as it is written and decode it as it is normalized.
                raise UnsupportedError(
                    f"the added token {brief(token.content)} is listed twice, first as normalized "
                    "and then not; keep one entry"
                )
            token = replace(token, special=token.special or duplicate.special)
        earlier[token.content] = token
        declared.append(token)
    return declared


def _special_at_first(root: Node, added: tuple[AddedToken, ...]) -> dict[str, str]:
    """Name the tokens that are special only through an earlier entry for the same content."""
    entries = root.children("added_tokens", [])
    last = {node.get("content", str): node.get("special", bool) for node in entries}
    ids = [str(token.id) for token in added if token.special and not last[token.content]]
    return {SPECIAL_AT_FIRST: " ".join(ids)} if ids else {}


@implements("JSON-2")
def number_added(
    declared: Iterable[AddedToken], ids: Mapping[str, int], size: int, notices: list[Notice]
) -> tuple[AddedToken, ...]:
    """Give added tokens the ids that tokenizers does, whatever ids they declare."""
    given: dict[str, int] = {}
    added: dict[int, AddedToken] = {}
    moved = []
    for token in declared:
        if not token.content:
            continue
        id = given.get(token.content, ids.get(token.content))
        if id is None:
            id, size = size, size + 1
        given[token.content] = id
        added[id] = token if id == token.id else replace(token, id=id)
        if token.id not in (id, UNDECLARED):
            moved.append(f"{brief(token.content)} declares id {token.id} and gets {id}")
    if moved:
        others = f" (and {len(moved) - 1:,} more)" if len(moved) > 1 else ""
        reason = "tokenizers numbers added tokens in list order, from the vocabulary's size"
        notices.append(Notice("warning", f"the added token {moved[0]}{others}: {reason}"))
    return tuple(added[id] for id in sorted(added))


@implements("LOAD-2")
def require_spellings(definition: Definition) -> None:
    for token in definition.added:
        if token.normalized and not definition.spelling(token):
            # tokenizers then finds it between any two bytes, and panics inside a character.
            raise UnsupportedError(
                f"the normalizer deletes all of the added token {brief(token.content)}; set its "
                "`normalized` to false"
            )


def _as_version_2(definition: Definition, root: Node) -> Definition:
    definition = replace(definition, cutter=Cutter({}, rescans=True), skips_by_flag=True)
    if isinstance(definition.model, MergeBpe) and root.child("model").get("byte_level", bool):
        return replace(
            definition,
            model=replace(definition.model, byte_fallback=False),
            splitters=(*definition.splitters, SpellBytes()),
            decoders=(decoders.ByteLevel(by_letter=True),),
            verbatim_added=True,
            prefers_vocabulary=True,
        )
    return definition


def _roles(root: Node, definition: Definition) -> dict[str, str]:
    roles = {} if definition.model.unk is None else {"unk": definition.model.unk}
    if root.has("padding"):
        roles["pad"] = root.child("padding").get("pad_token", str)
    if root.has("role_to_token"):
        table = root.child("role_to_token")
        roles |= {role.removesuffix("_token"): table.get(role, str) for role in table.fields}
    return roles


def with_roles(definition: Definition, named: Mapping[str, str]) -> Definition:
    """Record the id of each token that is named for a role. No token is ever invented for one."""
    added = {token.content: token.id for token in definition.added}
    found = {role: added.get(text, definition.model.ids.get(text)) for role, text in named.items()}
    roles = {role: id for role, id in found.items() if id is not None}
    source = replace(definition.source, roles={**roles, **definition.source.roles})
    return replace(definition, source=source)
