"""The one value that every file format is read into."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from tokspec.impl.errors import LoadError, brief
from tokspec.impl.limits import Limits
from tokspec.impl.models.base import Model
from tokspec.impl.models.unigram import Unigram
from tokspec.impl.stages.added import AddedToken, Cutter
from tokspec.impl.stages.decoders import Decoder, Verbatim
from tokspec.impl.stages.lengths import Padder, Truncator
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.impl.stages.span_rules import SpanRules, Trim
from tokspec.impl.stages.steps import Rewrite, Step
from tokspec.impl.stages.templates import Slots
from tokspec.impl.stages.templates import Template as Template
from tokspec.spec import implements

Format = Literal[
    "tokenizer.json",
    "tokenizer.json 2.0",
    "GGUF",
    "vocab.json",
    "vocab.txt",
    "rank file",
    "tekken.json",
    "SentencePiece",
]


@dataclass(frozen=True)
class Notice:
    """Something that the reader of a file has to say about it."""

    kind: Literal["warning", "not reproduced", "note"]
    text: str
    linted: bool = False
    """Whether `tokspec lint` reports it as a finding."""


@dataclass(frozen=True)
class Source:
    """Where a definition came from. It has no bearing on the ids of a text."""

    format: Format
    name: str = ""
    path: Path | None = None
    sha256: str = ""
    """Of the file; for a GGUF, of its metadata, so that the weights are never read."""
    notices: tuple[Notice, ...] = ()
    chat_template: str | None = field(default=None, repr=False)
    """The default one."""
    named_chat_templates: Mapping[str, str] = field(default_factory=dict, repr=False)
    given_template: str | None = field(default=None, compare=False, repr=False)
    """The file or the source that a user gave in place of the model's own templates."""
    unicode_version: str | None = field(default=None, compare=False, repr=False)
    """The version that the user pinned every Unicode table to."""
    given_tokens: str | None = field(default=None, compare=False, repr=False)
    """The file or the JSON in which a user gave the special tokens of a rank file."""
    roles: Mapping[str, int] = field(default_factory=dict)
    """The ids that the file names as `bos`, `eos`, `unk`, `pad` and so on."""
    assumed_roles: frozenset[str] = frozenset()
    """Those of `roles` that a GGUF leaves to llama.cpp's defaults."""
    named_tokens: Mapping[str, str | None] = field(default_factory=dict)
    """What the settings beside the file say of `bos_token` and its like. None unsets one."""
    stop_ids: tuple[int, ...] | None = None
    """The ids at which generation_config.json ends an answer, if it names any."""
    details: Mapping[str, str] = field(default_factory=dict)
    """Facts of one format, such as a GGUF's `pre`."""
    settings_files: tuple[str, ...] = ()
    """The files beside it that were read for what they say of the ids."""
    settings_sha256: str = ""
    """Of all else that decides the ids of a text, if anything does: settings, or merges.txt."""
    file_alone: Definition | None = field(default=None, compare=False, repr=False)
    """What the file means without its folder's settings, if they change anything (DIR-1)."""
    file_inputs: Definition | None = field(default=None, compare=False, repr=False)
    """The same, if they change only its spans or its prepared inputs."""
    assumed_ids: frozenset[int] = field(default=frozenset(), repr=False)
    """The special tokens of a rank file that neither a file nor the user states (RANK-2)."""
    states_special_tokens: bool = True
    """False for a rank file that came with no list of them."""
    why_no_pair: str = ""
    """Why there is no pair template, in a format that can state one."""
    argument: str = field(default="", compare=False)
    """The MODEL argument that loads it again, with `pattern` if that was needed."""
    pattern: str | None = field(default=None, compare=False)

    @cached_property
    def identity(self) -> str:
        """A digest of the whole model, chat templates included. For a file alone, its `sha256`."""
        # A GGUF holds its own templates and tokens.
        is_gguf = self.format == "GGUF"
        templates = {} if is_gguf and not self.given_template else self.chat_templates
        tokens = ({}, None) if is_gguf else (dict(self.named_tokens), self.stop_ids)
        if not any(rest := [self.settings_sha256, templates, *tokens]):
            return self.sha256
        return hashlib.sha256(json.dumps([self.sha256, *rest], sort_keys=True).encode()).hexdigest()

    @property
    def files(self) -> tuple[str, ...]:
        """The names of the files that were read for the ids of a text."""
        merges = ["merges.txt"] * (self.format == "vocab.json")
        return (self.path.name, *merges, *self.settings_files) if self.path else ()

    @property
    def chat_templates(self) -> dict[str, str]:
        """Every chat template by name."""
        default = {"default": self.chat_template} if self.chat_template else {}
        return {**default, **self.named_chat_templates}

    def with_chat_templates(self, templates: Mapping[str, str]) -> Source:
        named = {name: text for name, text in templates.items() if text and name != "default"}
        default = templates.get("default") or None
        return replace(self, chat_template=default, named_chat_templates=named)


@implements("LOAD-1")
@dataclass(frozen=True)
class Definition:
    """A tokenizer, as its stages. Equality covers only what bears on `encode` and `decode`."""

    model: Model
    source: Source = field(compare=False)
    tokens: Mapping[int, str] = field(repr=False)
    """The text of every id, added tokens included."""
    added: tuple[AddedToken, ...] = field(default=(), repr=False)
    normalizers: tuple[Rewrite, ...] = ()
    splitters: tuple[Step, ...] = ()
    template: Template = field(default=Template())
    decoders: tuple[Decoder, ...] = ()
    verbatim_added: bool = False
    """Whether added tokens decode as their own text, whatever it spells (DEC-3)."""
    silent: frozenset[int] = field(default=frozenset(), repr=False)
    """Ids that decode to nothing."""
    cutter: Cutter = field(default=Cutter({}), repr=False)
    """How added tokens are cut out; `cutters` fills in which."""
    skips_by_flag: bool = field(default=False, repr=False)
    """Whether `skip_special` drops a special token whatever it decodes from (DEC-1)."""
    prefers_vocabulary: bool = field(default=False, repr=False)
    """Whether an added token that the model has too decodes as the model's token (DEC-3)."""
    # The rest has no bearing on `encode` or `decode`, and so none on equality.
    trims: tuple[Trim, ...] = field(default=(), compare=False, repr=False)
    span_rules: SpanRules = field(default=SpanRules(), compare=False, repr=False)
    pair: Slots | None = field(default=None, compare=False, repr=False)
    """The template for two texts, if the model states one."""
    truncator: Truncator = field(default=Truncator(), compare=False, repr=False)
    padder: Padder = field(default=Padder(), compare=False, repr=False)
    limits: Limits = field(default=Limits(), compare=False, repr=False)

    @property
    def byte_level(self) -> bool:
        return any(isinstance(step, SpellBytes) for step in self.normalizers + self.splitters)

    @property
    def vocabulary_size(self) -> int:
        return max(self.tokens, default=-1) + 1

    @cached_property
    def special_ids(self) -> frozenset[int]:
        return frozenset(token.id for token in self.added if token.special)

    @property
    def unk_id(self) -> int | None:
        return None if self.model.unk is None else self.model.ids.get(self.model.unk)

    def role_id(self, role: str) -> int | None:
        """Return the id of `bos`, `eos` and so on. Settings beside a file have the last word."""
        if (name := f"{role}_token") not in self.source.named_tokens:
            return self.source.roles.get(role)
        text = self.source.named_tokens[name] or ""
        added = (token.id for token in self.added if token.content == text)
        return next(added, self.model.ids.get(text))

    @property
    @implements("PREP-5")
    def pad_id(self) -> int | None:
        """The id to pad with, if the model states one."""
        if self.padder.id is not None or not self.padder.uses_role:
            return self.padder.id
        return None if "pad" in self.source.assumed_roles else self.role_id("pad")

    def normalize(self, text: str) -> str:
        for step in self.normalizers:
            text = text and step.apply(text)
        return text

    @implements("ADD-6")
    def spelling(self, token: AddedToken) -> str:
        """Return the text that `token` matches and decodes from."""
        return self.normalize(token.content) if token.normalized else token.content

    @cached_property
    @implements("ADD-6", "ADD-7")
    def cutters(self) -> tuple[Cutter, Cutter]:
        """Return the pass over raw text and the pass over normalized text."""
        passes: tuple[dict[str, AddedToken], ...] = ({}, {})
        for token in self.added:
            if token.matched:
                passes[token.normalized].setdefault(self.spelling(token), token)
        return self.cutter.over(passes[0]), self.cutter.over(passes[1])

    @cached_property
    def added_surfaces(self) -> dict[int, str]:
        """Return what the decoder is handed for each added token."""
        wrap = Verbatim if self.verbatim_added else str
        surfaces: dict[int, str] = {token.id: wrap(self.spelling(token)) for token in self.added}
        if self.prefers_vocabulary:
            surfaces |= {id: text for text, id in self.model.ids.items() if id in surfaces}
        return surfaces

    @cached_property
    def skippable(self) -> frozenset[int]:
        """Return the ids that `skip_special` drops: those that decode from a special's content."""
        if self.skips_by_flag:
            return self.special_ids
        contents = {token.content for token in self.added if token.special}
        surfaces = self.added_surfaces
        if isinstance(self.model, Unigram):  # its list may hold a token twice
            surfaces = {**self.tokens, **surfaces}
        return frozenset(id for id, text in surfaces.items() if text in contents)


def tokens_by_id(ids: Mapping[str, int], added: tuple[AddedToken, ...] = ()) -> dict[int, str]:
    """Invert a vocabulary, refusing one in which an id has two texts."""
    tokens = {id: token for token, id in ids.items()}
    if len(tokens) < len(ids):
        token, id = next((token, id) for token, id in ids.items() if tokens[id] != token)
        raise LoadError(
            f"id {id} belongs to both {brief(token)} and {brief(tokens[id])}; give each its own"
        )
    return tokens | {token.id: token.content for token in added}
