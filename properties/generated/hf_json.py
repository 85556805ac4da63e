"""Draw a tokenizer.json, of version 1.0 or 2.0."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from tokspec.impl.formats.hf_json.reader import FLAGS
from tokspec.impl.formats.hf_json.stage_writer import Json, byte_level, component, sequence
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.charsmap import MARKER
from tokspec.impl.stages.splitters import Behavior
from tokspec.properties.generated.parts import BYTE_TOKENS, REAL_PATTERNS, Sketch

_UNK = "<unk>"
_SCHEMES = ("always", "first", "never")


def version_1(sketch: Sketch) -> bytes:
    return json.dumps(
        _Drawing(sketch, "1.0", sketch.one("text", "markers", "bytes")).document()
    ).encode()


def version_2(sketch: Sketch) -> bytes:
    return json.dumps(
        _Drawing(sketch, "2.0", sketch.one("text", "markers", "bytes")).document()
    ).encode()


@dataclass
class _Drawing:
    s: Sketch
    version: str
    spelling: str

    @property
    def is_new(self) -> bool:
        return self.version == "2.0"

    def document(self) -> Json:
        s = self.s
        model = self.model()
        size = len(model["vocab"])
        normalizers, splitters = s.several(self.normalizer, 2), s.several(self.splitter, 2)
        extra: Json = {}
        if self.is_new:
            extra["piece_normalizer"] = self.piece_normalizer()
        if self.spelling == "markers" and s.flag():
            mark = component("Replace", pattern={"String": " "}, content=MARKER)
            normalizers += [*s.some([component("Prepend", prepend=MARKER)], 1), mark]
        elif self.spelling != "text" and not self.is_new:
            spell = byte_level(prefix_space=s.flag(), split=s.flag())
            at = s.rng.randint(0, len(splitters)) if s.one_in(3) else len(splitters)
            splitters.insert(at, spell if self.spelling == "bytes" else self.metaspace())
        return {
            "version": self.version,
            "added_tokens": [
                self.added(text, size + n) for n, text in enumerate(s.added_contents())
            ],
            "normalizer": sequence("normalizers", normalizers),
            **extra,
            "pre_tokenizer": sequence("pretokenizers", splitters),
            "post_processor": self.post_processor(size) if s.flag() else None,
            "decoder": sequence("decoders", self.decoders()),
            "model": model,
        }

    def added(self, content: str, id: int) -> Json:
        flags = {flag: self.s.one_in(2 if flag == "special" else 4) for flag in FLAGS}
        return {
            "id": id,
            "content": content,
            **flags,
            **({"control": False} if self.is_new else {}),
        }

    def pattern(self) -> Json:
        s = self.s
        if not s.flag():
            return {"String": s.word(2)}
        source = s.one(*REAL_PATTERNS) if s.one_in(4) else s.regex()
        if self.is_new:
            return {"Regex": {"pattern": source, "syntax": s.one("oniguruma", "fancy_regex")}}
        return {"Regex": source}

    def replace(self) -> Json:
        return component("Replace", pattern=self.pattern(), content=self.s.word(2, 0))

    def metaspace(self) -> Json:
        scheme, split = self.s.one(*_SCHEMES), self.s.flag()
        return component("Metaspace", replacement=MARKER, prepend_scheme=scheme, split=split)

    def any_of(self, plain: str, *makers: Callable[[], Json]) -> Json:
        """Return one of the components without options that `plain` names, or a made one."""
        options: list[str | Callable[[], Json]] = [*plain.split(), *makers]
        chosen = self.s.rng.choice(options)
        return component(chosen) if isinstance(chosen, str) else chosen()

    def normalizer(self) -> Json:
        s = self.s
        return self.any_of(
            "Lowercase NFC NFD NFKC NFKD StripAccents Nmt ByteLevel",
            self.replace,
            self.replace,
            lambda: component("Strip", strip_left=s.flag(), strip_right=s.flag()),
            lambda: component("Prepend", prepend=s.word(2)),
            lambda: component(
                "Precompiled", precompiled_charsmap=base64.b64encode(s.charsmap()).decode()
            ),
            lambda: component(
                "BertNormalizer",
                clean_text=s.flag(),
                handle_chinese_chars=s.flag(),
                strip_accents=s.one(None, False, True),
                lowercase=s.flag(),
            ),
        )

    def piece_normalizer(self) -> Json | None:
        if self.spelling != "markers":
            return self.s.one(None, component("PrefixSpace"))
        prepend, spaces = self.s.one(*_SCHEMES), self.s.one("only_space", "any_unicode")
        return component("Metaspace", replacement=MARKER, prepend=prepend, whitespace_match=spaces)

    def splitter(self) -> Json:
        s = self.s
        behavior = s.one(*get_args(Behavior))

        def split() -> Json:
            if self.is_new and s.one_in(4):
                return component("Split", pattern=self.pattern())
            return component("Split", pattern=self.pattern(), behavior=behavior, invert=s.one_in(3))

        return self.any_of(
            "WhitespaceSplit Whitespace BertPreTokenizer UnicodeScripts",
            *[split] * 4,
            lambda: component("Punctuation", behavior=behavior),
            lambda: component("Digits", individual_digits=s.flag()),
            lambda: component("CharDelimiterSplit", delimiter=s.word(1)),
            lambda: component("FixedLength", length=s.rng.randint(1, 4)),
        )

    def decoders(self) -> list[Json]:
        s = self.s
        strip = component("Strip", content=" ", start=1, stop=0)
        if self.spelling == "bytes" and not s.one_in(4):
            return [byte_level()]
        if self.spelling == "markers" and s.flag():
            unmark = component("Replace", pattern={"String": MARKER}, content=" ")
            return [unmark, component("ByteFallback"), component("Fuse"), strip]
        return s.several(
            lambda: self.any_of(
                "Fuse ByteFallback",
                byte_level,
                self.metaspace,
                self.replace,
                lambda: (
                    strip | {"content": s.word(1), "start": s.one(0, 1, 2), "stop": s.one(0, 1)}
                ),
                lambda: component("WordPiece", prefix=s.one("##", "a"), cleanup=s.flag()),
                lambda: component("BPEDecoder", suffix=s.one("</w>", "b")),
                lambda: component(
                    "CTC", pad_token=s.word(1), word_delimiter_token=s.word(1), cleanup=s.flag()
                ),
            ),
            3,
        )

    def post_processor(self, size: int) -> Json | None:
        s = self.s
        before, after = (s.some(range(size), 2) for _ in range(2))
        if self.is_new:
            single: list[Json] = [{"ids": before}, {"seq": "A"}, {"ids": after}]
            return component("TemplateProcessing", single=single, pair=[*single, {"seq": "B"}])
        runs = {"x": before, "y": after}
        x, a, y, b = (
            {"SpecialToken" if name in runs else "Sequence": {"id": name, "type_id": 0}}
            for name in "xAyB"
        )
        table = {n: {"id": n, "ids": ids, "tokens": [n] * len(ids)} for n, ids in runs.items()}
        template = component(
            "TemplateProcessing", single=[x, a, y], pair=[a, b], special_tokens=table
        )
        bert = component("BertProcessing", cls=["x", size - 1], sep=["y", 0])
        roberta = bert | {
            "type": "RobertaProcessing",
            "trim_offsets": False,
            "add_prefix_space": True,
        }
        return sequence(
            "processors", s.some([bert, roberta, byte_level()], 2) + s.some([template], 1)
        )

    def model(self) -> Json:
        s = self.s
        symbols = [symbol for symbol in s.alphabet(self.spelling) if not s.one_in(12)] or ["a"]
        byte_level_bpe = self.spelling == "bytes" and (self.is_new or not s.one_in(4))
        if byte_level_bpe or s.one_in(2):
            return self.bpe(symbols)
        words = list(dict.fromkeys([*symbols, *map("".join, s.merges(symbols))]))
        s.mention(words, self.spelling)
        return s.one(self.unigram, self.word_piece, self.unigram, self.word_level)(words)

    def numbered(self, tokens: list[str]) -> dict[str, int]:
        distinct = list(dict.fromkeys(self.s.disordered(tokens)))
        gap = self.s.rng.randrange(len(distinct)) if self.s.one_in(10) else len(distinct)
        return {token: id + 2 * (id >= gap) for id, token in enumerate(distinct)}

    def fallback(self) -> list[str]:
        partial = not self.is_new and self.s.one_in(4)
        return BYTE_TOKENS[: 0xC8 if partial else 256] if self.s.one_in(3) else []

    def bpe(self, symbols: list[str]) -> Json:
        s, is_bytes = self.s, self.spelling == "bytes"
        prefix, suffix = ("##" * s.one_in(6), "</w>" * s.one_in(6))
        symbols = symbols + [prefix + symbol for symbol in symbols if prefix]
        symbols += [symbol + suffix for symbol in symbols if suffix]
        merges = s.merges(symbols, prefix)
        made = [left + right[len(prefix) :] for left, right in merges]
        unreachable = ["".join(pair) for pair in s.merges(symbols)[:2]]
        s.mention(made + unreachable, self.spelling)
        fallback, unk = self.fallback(), s.one(None, _UNK, _UNK, "a")
        alphabet = [*byte_table.ALPHABET] if is_bytes and (self.is_new or s.flag()) else []
        merges = s.disordered(merges)
        spaced = not self.is_new and " " not in "".join(symbols) and s.flag()
        return component(
            "BPE",
            unk_token=unk,
            continuing_subword_prefix=prefix or None,
            end_of_word_suffix=suffix or None,
            fuse_unk=s.flag(),
            byte_fallback=bool(fallback),
            ignore_merges=s.one_in(4),
            **({"byte_level": is_bytes} if self.is_new else {}),
            vocab=self.numbered([unk or "a", *symbols, *made, *unreachable, *fallback, *alphabet]),
            merges=list(map(" ".join, merges)) if spaced else merges,
        )

    def unigram(self, words: list[str]) -> Json:
        s = self.s
        fallback = self.fallback()
        tokens = [_UNK, *s.disordered(words)]
        s.atoms.append(_UNK)
        vocab: list[Any] = [*zip(tokens, s.scores(len(tokens)), strict=True)]
        vocab += [(token, 0.0) for token in fallback]
        unk_id = None if s.one_in(10) else 0
        return component("Unigram", unk_id=unk_id, vocab=vocab, byte_fallback=bool(fallback))

    def word_piece(self, words: list[str]) -> Json:
        s = self.s
        prefix = s.one("##", "##", "", "a")
        return component(
            "WordPiece",
            unk_token=_UNK,
            continuing_subword_prefix=prefix,
            max_input_chars_per_word=s.one(100, 4, None if self.is_new else 0),
            vocab=self.numbered([_UNK, *words, *(prefix + w for w in words if not s.one_in(4))]),
        )

    def word_level(self, words: list[str]) -> Json:
        return component("WordLevel", unk_token=_UNK, vocab=self.numbered([_UNK, *words]))
