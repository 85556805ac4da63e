"""Read the tokenizer of a GGUF."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tokspec.impl.definition import Definition, Notice, Source, Template
from tokspec.impl.errors import LoadError, UnsupportedError, brief
from tokspec.impl.formats.gguf import token_types
from tokspec.impl.formats.gguf.container import Value, read_metadata
from tokspec.impl.formats.gguf.keys import (
    NO_ID,
    PREFIX,
    PRODUCED,
    ROLE_KEYS,
    Keys,
    TokenType,
)
from tokspec.impl.formats.gguf.pre_names import ALWAYS_ADD_BOS, PRES, Pre
from tokspec.impl.models.base import Model
from tokspec.impl.models.bpe import MergeBpe, Pair, ScoreBpe
from tokspec.impl.models.unigram import UNK_PENALTY, Unigram, float32
from tokspec.impl.models.words import WordPiece
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages import decoders, normalizers, splitters
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.charsmap import MARKER, Charsmap, SentencePieceNormalizer
from tokspec.impl.stages.steps import Rewrite, Step
from tokspec.impl.unicode import ucd
from tokspec.spec import implements

KINDS = {
    **{kind: kind for kind in ("gpt2", "llama", "bert", "t5", "gemma4", "whitespace")},
    "bpe": "gpt2",
    "sentencepiece": "llama",
    "wordpiece": "bert",
}
BY_MERGES = ("gpt2", "gemma4", "whitespace")
_DEFAULT_ROLES = {
    "gpt2": {"bos": 11, "eos": 11},
    "whitespace": {"bos": 11, "eos": 11},
    "llama": {"bos": 1, "eos": 2, "unk": 0},
    "bert": {"bos": 101, "sep": 102, "unk": 100, "pad": 0, "mask": 103},
    "t5": {"eos": 1, "unk": 2, "pad": 0},
}
_SCHEME = "metaspace.prepend_scheme"


def read(path: Path) -> Definition:
    metadata = read_metadata(path)
    details = {"version": str(metadata.version)}
    details |= {"byte order": "big-endian"} if metadata.order == ">" else {}
    source = Source("GGUF", path.name, path.resolve(), metadata.sha256, details=details)
    return define(metadata.values, source)


@implements("GGUF-1")
def define(values: Mapping[str, Value], source: Source) -> Definition:
    """Return the tokenizer that this metadata describes."""
    keys = Keys(values, source.name)
    reading = _Reading(keys, kind_of(keys))
    by_kind = {"llama": reading.score_bpe, "bert": reading.word_piece, "t5": reading.unigram}
    stages = by_kind.get(reading.kind, reading.merge_bpe)()
    silent, literal = reading.undecodable()
    template = reading.template()
    return Definition(
        stages.model,
        reading.describe(source),
        dict(enumerate(stages.texts or keys.tokens)),
        added=tuple(token_types.added_tokens(keys, reading.types) + literal),
        normalizers=tuple(stages.normalizers),
        splitters=tuple(stages.splitters),
        template=template,
        decoders=tuple(stages.decoders),
        verbatim_added=True,
        silent=silent,
    )


@implements("LOAD-2")
def kind_of(keys: Keys) -> str:
    stated = keys.text("model")
    shard = keys.values.get("split.no")
    if not stated and shard and shard.data:
        raise LoadError(
            f"{keys.name} is a later shard of a split model and holds no tokenizer; "
            "give the first one, whose name ends in -00001-of-..."
        )
    if stated in ("", "none", "no_vocab"):
        why = f"is {stated!r}" if stated else "is missing"
        raise LoadError(
            f"{keys.name} is a GGUF without a tokenizer ({PREFIX}model {why}); if it is an "
            "adapter or a projector, give the language model that it belongs to"
        )
    if stated not in KINDS:
        raise UnsupportedError(
            f"{keys.name}: the tokenizer kind {brief(stated)} ({PREFIX}model) is not reproduced; "
            f"tokspec reads {', '.join(KINDS)}"
        )
    if not keys.tokens:
        raise LoadError(f"{keys.name} has no {PREFIX}tokens; convert the model again")
    return KINDS[stated]


@implements("GGUF-5")
def merges_of(keys: Keys) -> dict[Pair, int]:
    merges: dict[Pair, int] = {}
    for rank, entry in enumerate(keys.texts("merges")):
        if (space := entry.find(" ", 1)) > 0:
            merges.setdefault((entry[:space], entry[space + 1 :]), rank)
    return merges


def marker_decoders(*, strips: bool) -> list[decoders.Decoder]:
    unmark = decoders.ReplaceEach(normalizers.Replace(Pattern.of_text(MARKER), " "))
    steps = [unmark, decoders.ByteFallback("subpart"), decoders.Fuse()]
    return [*steps, decoders.StripEach(" ", 1, 0)] if strips else steps


@dataclass
class _Stages:
    model: Model
    normalizers: list[Rewrite]
    splitters: list[Step]
    decoders: list[decoders.Decoder]
    texts: list[str] = field(default_factory=list)
    """The tokens as the model spells them, where that is not as the file does."""


class _Reading:
    def __init__(self, keys: Keys, kind: str) -> None:
        self.keys, self.kind = keys, kind
        self.notices: list[Notice] = []
        self.ids = {text: id for id, text in enumerate(keys.tokens)}
        if len(self.ids) < len(keys.tokens):
            twice = next(text for id, text in enumerate(keys.tokens) if self.ids[text] != id)
            self.warn(f"the token {brief(twice)} is listed twice, which llama.cpp aborts on")
        self.types = token_types.token_types(keys, self.ids)
        self.pre_name = "gemma4" if kind == "gemma4" else keys.text("pre")
        self.pre = self._pre() if kind in BY_MERGES else None
        self.roles = self._roles()
        self.unk = keys.tokens[self.roles["unk"]] if "unk" in self.roles else None
        self.scheme = keys.text(_SCHEME) or "never"
        if self.scheme not in ("never", "first", "always"):
            raise self.unsupported(f"{PREFIX}{_SCHEME} {brief(self.scheme)}")
        if self.scheme != "never" and self.pre is None:
            self.note(f"{PREFIX}{_SCHEME} has no effect on a {kind!r} tokenizer")

    def warn(self, text: str, *, linted: bool = False) -> None:
        self.notices.append(Notice("warning", text, linted))

    def note(self, text: str) -> None:
        self.notices.append(Notice("note", text))

    def unsupported(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"{self.keys.name}: {what} is not reproduced")

    @implements("GGUF-3")
    def _pre(self) -> Pre:
        if not self.pre_name:
            self.warn(
                f"{PREFIX}pre is missing, so text is split by llama.cpp's generic default and the "
                "ids are probably NOT those the model was trained on; run `tokspec lint` on it",
                linted=True,
            )
        elif self.pre_name not in PRES:
            raise UnsupportedError(
                f"{self.keys.name}: {PREFIX}pre is {brief(self.pre_name)}, a name that tokspec "
                "has no split pattern for; give the original tokenizer.json, or run `tokspec lint`"
            )
        return PRES[self.pre_name or "default"]

    def _roles(self) -> dict[str, int]:
        size = len(self.keys.tokens)
        roles = {role: id for role, id in _DEFAULT_ROLES.get(self.kind, {}).items() if id < size}
        if self.pre and not self.pre.default_bos:
            roles.pop("bos", None)
        for role, id in self.keys.roles.items():
            if 0 <= id < size:
                roles[role] = id
            elif id not in NO_ID:
                self.warn(f"{PREFIX}{ROLE_KEYS[role]} is {id}, beyond the {size:,} tokens")
        return roles

    @implements("GGUF-5")
    def merge_bpe(self) -> _Stages:
        assert self.pre
        pre, ids, merges = self.pre, self.ids, merges_of(self.keys)
        if not merges and self.pre_name != "kimi-k2":
            self.warn(f"{PREFIX}merges is missing or empty, so no two characters are ever joined")
        if broken := [pair for pair in merges if pair[0] + pair[1] not in ids]:
            self.warn(f"{len(broken):,} merges, such as {brief(broken[0])}, make no token")
        rewrites, steps = pre.normalizers(), pre.splitters()
        if self.kind == "whitespace":
            lowers = self.keys.flag("normalizer.lowercase", self.pre_name != "whitespace")
            rewrites += [normalizers.Lowercase()] if lowers else []
            steps.insert(0, splitters.on_whitespace())
        if self.scheme == "first" and pre.spelling == "markers":
            steps.insert(0, splitters.Metaspace(MARKER, "first"))
        elif self.scheme != "never":
            raise self.unsupported(f"{PREFIX}{_SCHEME} {self.scheme!r} with pre {self.pre_name!r}")
        if self.keys.flag("add_space_prefix", False):
            self.note(f"{PREFIX}add_space_prefix adds no space to a {self.kind!r} tokenizer")
        model = MergeBpe(ids, merges, pre.ignore_merges)
        if pre.spelling == "bytes":
            steps.append(normalizers.SpellBytes())
            return _Stages(model, rewrites, steps, [decoders.ByteLevel()])
        if pre.spelling == "markers":
            model = replace(model, byte_fallback=self.has_bytes(), fuse_unk=True, unk=self.unk)
            return _Stages(model, rewrites, steps, marker_decoders(strips=self.scheme == "first"))
        model = replace(model, unk=self.unk if self.pre_name == "soprano" else None)
        return _Stages(model, rewrites, steps, [decoders.Fuse()])

    def has_bytes(self) -> bool:
        return any(f"<0x{byte:02X}>" in self.ids for byte in range(256))

    def scores(self) -> dict[str, float]:
        scores = self.keys.scores or [0.0] * len(self.types)
        return {text: scores[id] for text, id in self.ids.items() if self.types[id] in PRODUCED}

    def score_bpe(self) -> _Stages:
        prefixed = self.keys.flag("add_space_prefix", True)
        rewrites: list[Rewrite] = [normalizers.Prepend(MARKER)] if prefixed else []
        rewrites.append(normalizers.Replace(Pattern.of_text(" "), MARKER))
        model = ScoreBpe(self.ids, self.scores(), self.has_bytes(), unk=self.unk)
        return _Stages(model, rewrites, [], marker_decoders(strips=prefixed))

    def unigram(self) -> _Stages:
        keys, scores = self.keys, self.scores()
        types = {text: self.types[self.ids[text]] for text in scores}
        lowest = min((scores[t] for t in scores if types[t] == TokenType.NORMAL), default=0.0)
        scores |= {text: 0.0 for text in scores if types[text] == TokenType.USER_DEFINED}
        prefixed = keys.flag("add_space_prefix", False)
        rewrites: list[Rewrite] = []
        if keys.flag("normalizer.nfc", False):
            rewrites.append(normalizers.NormalForm("NFC"))
        charsmap = Charsmap(keys.charsmap) if keys.charsmap else None
        squeezes = keys.flag("remove_extra_whitespaces", False)
        rewrites.append(SentencePieceNormalizer(charsmap, prefixed, squeezes))
        model = Unigram(self.ids, scores, float32(lowest - UNK_PENALTY), unk=self.unk)
        return _Stages(model, rewrites, [], marker_decoders(strips=prefixed))

    def word_piece(self) -> _Stages:
        texts = list(map(_word_piece_spelling, self.keys.tokens, self.types))
        lowercase = self.keys.flag("normalizer.lowercase", True)
        rewrites = normalizers.bert_normalizer(
            clean=True,
            ideographs=True,
            strip_accents=self.keys.flag("normalizer.strip_accents", lowercase),
            lowercase=lowercase,
            pins=ucd.TOKENIZERS_0,
        )
        steps: list[Step] = [
            splitters.on_whitespace(),
            splitters.on_punctuation("Isolated", ucd.TOKENIZERS_0),
        ]
        unk = texts[self.roles["unk"]] if "unk" in self.roles else None
        model = WordPiece({text: id for id, text in enumerate(texts)}, unk=unk)
        joiner = decoders.JoinWords("##", cleanup=self.clean_spaces())
        return _Stages(
            model=model, normalizers=rewrites, splitters=steps, decoders=[joiner], texts=texts
        )

    def clean_spaces(self) -> bool:
        default = self.pre.clean_spaces if self.pre else self.kind == "bert"
        return self.keys.flag("clean_spaces", default)

    @implements("GGUF-2")
    def undecodable(self) -> tuple[frozenset[int], list[AddedToken]]:
        """Return the ids that decode to nothing, and byte tokens that decode as their names."""
        silent = {
            id
            for id, type in enumerate(self.types)
            if type != TokenType.NORMAL and type not in token_types.ATOMIC
            if type != TokenType.BYTE or decoders.byte_of(self.keys.tokens[id]) is None
        }
        if self.kind == "bert" or (self.pre and self.pre.spelling != "markers"):
            return frozenset(silent), []
        names = (name for byte in range(256) if (name := f"<0x{byte:02X}>") in self.ids)
        literal = [
            AddedToken(self.ids[name], name, matched=False)
            for name in names
            if self.types[self.ids[name]] == TokenType.NORMAL
        ]
        return frozenset(silent), literal

    @implements("GGUF-6")
    def template(self) -> Template:
        if self.kind == "bert":
            return Template(self.wrapping("bos", True), self.wrapping("sep", True))
        bos = self.keys.flag(
            "add_bos_token", self.pre.add_bos if self.pre else self.kind == "llama"
        )
        bos = bos or (self.pre is not None and self.pre_name in ALWAYS_ADD_BOS)
        eos = self.keys.flag("add_eos_token", self.kind == "t5")
        return Template(self.wrapping("bos", bos), self.wrapping("eos", eos))

    def wrapping(self, role: str, wanted: bool) -> tuple[int, ...]:
        if wanted and role not in self.roles:
            self.warn(
                f"{role.upper()} is to be added, but {PREFIX}{ROLE_KEYS[role]} names no token"
            )
        return (self.roles[role],) if wanted and role in self.roles else ()

    def describe(self, source: Source) -> Source:
        prefixed = self.keys.flag("add_space_prefix", self.kind == "llama")
        details = {
            **source.details,
            "architecture": self.keys.text("general.architecture"),
            "model": self.keys.text("model"),
            "pre": self.pre_name if self.pre else "",
            "retyped from": token_types.retyped(self.keys, self.ids, self.types),
            "clean_spaces": str(self.clean_spaces()).lower(),
            "add_space_prefix": str(prefixed).lower(),
        }
        return replace(
            source.with_chat_templates(self.keys.chat_templates),
            notices=(*source.notices, *self.notices),
            assumed_roles=frozenset(
                r for r, id in self.roles.items() if self.keys.roles.get(r) != id
            ),
            roles=self.roles,
            details={key: value for key, value in details.items() if value},
        )


def _word_piece_spelling(text: str, type: int) -> str:
    """Turn the file's marks on word starts back into WordPiece's marks on continuations."""
    if text.startswith(MARKER) and len(text) > 1:
        return text[1:]
    whole = type in token_types.ATOMIC or (text.startswith("[") and text.endswith("]"))
    return text if whole else "##" + text
