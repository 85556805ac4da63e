"""Read the normalizers, pre-tokenizers and decoders of a tokenizer.json."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from tokspec.impl.errors import LoadError
from tokspec.impl.formats.hf_json.nodes import REQUIRED, Node
from tokspec.impl.patterns.classes import Dialect
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.patterns.translation import with_fancy_classes
from tokspec.impl.stages import decoders, normalizers, splitters
from tokspec.impl.stages.charsmap import Charsmap, Precompiled
from tokspec.impl.stages.splitters import Behavior, Scheme, Split
from tokspec.impl.stages.steps import Rewrite, Step
from tokspec.impl.unicode import forms, ucd
from tokspec.spec import implements

_BEHAVIORS: tuple[Behavior, ...] = get_args(Behavior)
_DIALECTS: tuple[Dialect, ...] = get_args(Dialect)
_SCHEMES: tuple[Scheme, ...] = ("always", "first", "never")
_UNTYPED_NORMALIZERS = {
    "BertNormalizer": ("clean_text", "handle_chinese_chars", "lowercase"),
    "Strip": ("strip_left", "strip_right"),
    "Sequence": ("normalizers",),
    "Precompiled": ("precompiled_charsmap",),
    "Replace": ("pattern", "content"),
    "Prepend": ("prepend",),
}
_UNTYPED_DECODERS = {
    "BPEDecoder": ("suffix",),
    "WordPiece": ("prefix", "cleanup"),
    "CTC": ("pad_token", "word_delimiter_token", "cleanup"),
    "Replace": ("pattern", "content"),
    "Strip": ("content", "start", "stop"),
}


@implements("JSON-3")
@dataclass(frozen=True)
class StageReader:
    """Reads components as the authority for one version of the format does."""

    version: str

    @property
    def pins(self) -> ucd.Pins:
        return ucd.TOKENIZERS_0 if self.version == "1.0" else ucd.TOKENIZERS_1

    def since_2(self, default: Any) -> Any:
        """Return the default of a field that 1.0 requires and 2.0 may leave out."""
        return REQUIRED if self.version == "1.0" else default

    def normalizer(self, node: Node) -> Iterator[Rewrite]:
        match kind := node.kind(_UNTYPED_NORMALIZERS):
            case "Sequence":
                for child in node.children("normalizers", self.since_2([])):
                    yield from self.normalizer(child)
            case "BertNormalizer" | "Bert":
                lowercase = node.get("lowercase", bool)
                yield from normalizers.bert_normalizer(
                    clean=node.get("clean_text", bool),
                    ideographs=node.get("handle_chinese_chars", bool),
                    strip_accents=node.get("strip_accents", bool, lowercase),
                    lowercase=lowercase,
                    pins=self.pins,
                )
            case "NFC" | "NFD" | "NFKC" | "NFKD":
                form = node.choice("type", forms.FORMS)
                yield normalizers.NormalForm(form, self.pins.normalization)
            case "Lowercase":
                yield normalizers.Lowercase(self.pins.lowercase)
            case "StripAccents":
                yield normalizers.StripMarks("M", self.pins.marks)
            case "Strip":
                yield normalizers.Strip(node.get("strip_left", bool), node.get("strip_right", bool))
            case "Prepend":
                yield normalizers.Prepend(node.get("prepend", str))
            case "Replace":
                yield self.replacement(node)
            case "Nmt":
                yield normalizers.Nmt()
            case "ByteLevel":
                yield normalizers.SpellBytes()
            case "Precompiled":
                yield Precompiled(_charsmap(node))
            case _:
                node.refuse_kind(kind, f"a normalizer of tokenizer.json {self.version}")

    def piece_normalizer(self, node: Node) -> Iterator[Step]:
        match kind := node.kind({}):
            case "PrefixSpace":
                yield splitters.PrefixSpace()
            case "Metaspace":
                scheme = node.choice("prepend", _SCHEMES)
                spaces = node.choice("whitespace_match", ("only_space", "any_unicode"))
                step = splitters.Metaspace if spaces == "only_space" else splitters.MarkWords
                yield step(
                    node.character("replacement"), "opening" if scheme == "first" else scheme
                )
            case _:
                node.refuse_kind(kind, "a piece normalizer of tokenizer.json 2.0")

    def pre_tokenizer(self, node: Node) -> Iterator[Step]:
        match kind := node.kind({}):
            case "Sequence":
                for child in node.children("pretokenizers", self.since_2([])):
                    yield from self.pre_tokenizer(child)
            case "Split":
                behavior = node.choice("behavior", _BEHAVIORS, self.since_2("Isolated"))
                invert = node.get("invert", bool, self.since_2(False))
                yield Split(self.pattern(node), behavior, invert)
            case "ByteLevel" if self.version == "1.0":
                yield from _byte_level(node)
            case "Metaspace" if self.version == "1.0":
                marker = node.character("replacement")
                yield splitters.Metaspace(marker, _scheme(node))
                if node.get("split", bool, True):
                    yield Split(Pattern.of_text(marker), "MergedWithNext")
            case "Whitespace":
                yield splitters.into_words()
            case "WhitespaceSplit":
                yield splitters.on_whitespace()
            case "BertPreTokenizer":
                yield splitters.on_whitespace()
                yield splitters.on_punctuation("Isolated", self.pins)
            case "Punctuation":
                behavior = node.choice("behavior", _BEHAVIORS, "Isolated")
                # tokenizers 1.x has newer tables for two behaviours, and kept the old for the rest.
                pins = self.pins if behavior in ("Isolated", "Removed") else ucd.TOKENIZERS_0
                yield splitters.on_punctuation(behavior, pins)
            case "Digits":
                individual = node.get("individual_digits", bool, self.since_2(False))
                yield splitters.on_digits(individual=individual, pins=self.pins)
            case "CharDelimiterSplit":
                yield Split(Pattern.of_text(node.character("delimiter")), "Removed")
            case "FixedLength":
                length = node.count("length", 5) or node.wrong("length", "1 or more")
                yield splitters.FixedLength(length)
            case "UnicodeScripts":
                yield splitters.ByScript()
            case _:
                node.refuse_kind(kind, f"a pre-tokenizer of tokenizer.json {self.version}")

    def decoder(self, node: Node) -> Iterator[decoders.Decoder]:
        match kind := node.kind(_UNTYPED_DECODERS):
            case "Sequence":
                for child in node.children("decoders", self.since_2([])):
                    yield from self.decoder(child)
            case "ByteLevel":
                yield decoders.ByteLevel()
            case "ByteFallback":
                yield decoders.ByteFallback()
            case "Fuse":
                yield decoders.Fuse()
            case "Replace":
                yield decoders.ReplaceEach(self.replacement(node))
            case "Strip":
                character = node.character("content")
                yield decoders.StripEach(character, node.count("start"), node.count("stop"))
            case "Metaspace":
                yield decoders.Unmark(node.character("replacement"), _scheme(node) != "never")
            case "WordPiece":
                yield decoders.JoinWords(node.get("prefix", str), node.get("cleanup", bool))
            case "BPEDecoder":
                yield decoders.EndWords(node.get("suffix", str))
            case "CTC":
                pad, delimiter = node.get("pad_token", str), node.get("word_delimiter_token", str)
                yield decoders.Ctc(pad, delimiter, node.get("cleanup", bool))
            case _:
                node.refuse_kind(kind, f"a decoder of tokenizer.json {self.version}")

    def replacement(self, node: Node) -> normalizers.Replace:
        return normalizers.Replace(self.pattern(node), node.get("content", str))

    def pattern(self, owner: Node) -> Pattern:
        node = owner.child("pattern")
        if node.has("String") == node.has("Regex"):
            owner.wrong("pattern", "an object with either String or Regex")
        if node.has("String"):
            return Pattern.of_text(node.get("String", str))
        if self.version == "1.0":
            return Pattern(node.get("Regex", str))
        regex = node.child("Regex")
        pattern = Pattern(regex.get("pattern", str), regex.choice("syntax", _DIALECTS))
        return with_fancy_classes(pattern)


def _byte_level(node: Node) -> Iterator[Step]:
    if node.get("add_prefix_space", bool):
        yield splitters.PrefixSpace()
    if node.get("use_regex", bool, True):
        yield Split(Pattern(splitters.GPT2_PATTERN))
    yield normalizers.SpellBytes()


def _scheme(node: Node) -> Scheme:
    scheme = node.choice("prepend_scheme", _SCHEMES, "always")
    if not node.get("add_prefix_space", bool, True) and scheme != "never":
        raise LoadError(
            f"{node.where} has add_prefix_space false, which needs prepend_scheme 'never', "
            f"not {scheme!r}; set the one that is meant"
        )
    return scheme


def _charsmap(node: Node) -> Charsmap:
    try:
        blob = base64.b64decode(node.get("precompiled_charsmap", str), validate=True)
    except ValueError:
        node.wrong("precompiled_charsmap", "base64")
    return Charsmap(blob)
