"""Choose the GGUF settings whose normalizer and split come nearest to a definition's."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from tokspec.impl import reference
from tokspec.impl.definition import Definition, Source
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf.container import Value
from tokspec.impl.formats.gguf.keys import Keys, to_values
from tokspec.impl.formats.gguf.pre_names import PRES
from tokspec.impl.models.bpe import RankBpe
from tokspec.impl.stages.charsmap import MARKER, Precompiled, SentencePieceNormalizer

Settings = dict[str, object]

TELLING_TEXTS = (
    *("a", " a", "a ", "a b", "a  b", "  ", "a   ", "Hello, world!", "it's", "IT'S", "'The"),
    *("we'll", "a 'd", "1", "12", "1234", " 1234567", "a1", "1a", "1234a", "3.14", "a 12 b"),
    *("\n", "\n\n", "a\nb", "a\n\nb", "a \n b", "\n ", "\r\n", ".\n", ".\n\n", ".\n/", "\n\t"),
    *("\ta", "a\t\tb", "    a", " " * 9 + "a", "...", " ...", "a.b", ".a", "(a)", "a_b", "$a"),
    *("a=b", "`a`", "a+b", "//", "!?", "camelCase", "HTTPServer", "eΣ", "Éa", "é", "e\u0301"),
    *("ไทย ที่", "का", "中文", "a中", " 中文。", "中，文"),
    *("かなカナ", "한국어", " 한a", "ㄅa", "٣٤٥٦"),
    *("½", "ﬁ", "Ａ", "😀😀", " 😀a", "€5", "a\u00a0b", "\u3000a", "a\u200cb", "[\u200ca"),
    *("\x01a", "\x01\x02", "<sentinel:1>", "IMGIMGAZ", "a▁b", "a  1"),
)
"""Every two `pre` names that mean different things cut at least one of these differently."""


def pieces(definition: Definition, text: str) -> list[str]:
    """Return what the model is handed for a text that holds no added token."""
    found = reference.fragments(definition, text, parse_special=False)
    return [one.text for one in found if isinstance(one, tuple)]


def fit(definition: Definition, kinds: tuple[str, ...], existing: Keys | None) -> Settings:
    """Return the best settings of one of `kinds`. Among equals, those of `existing` win."""
    bare = replace(definition, added=())
    wanted = [pieces(bare, text) for text in TELLING_TEXTS]
    candidates = [one for kind in kinds for one in _candidates(kind, definition)]
    looks_up = isinstance(definition.model, RankBpe)
    looks_up = getattr(definition.model, "ignore_merges", looks_up)

    def preference(settings: Settings) -> tuple[bool, int]:
        pre = PRES.get(str(settings.get("pre")))
        return bool(pre and pre.ignore_merges != looks_up), -_kept(settings, existing)

    best, fewest = candidates[0], len(wanted) + 1
    tried = set()
    for settings in sorted(candidates, key=preference):
        trial = gguf_reader.define(to_values({**settings, "tokens": ["a"]}), Source("GGUF"))
        if (steps := (trial.normalizers, trial.splitters)) in tried:
            continue
        tried.add(steps)
        misses = sum(
            pieces(trial, t) != want for t, want in zip(TELLING_TEXTS, wanted, strict=True)
        )
        if misses < fewest:
            best, fewest = settings, misses
        if not misses or (definition.byte_level and trial.splitters == definition.splitters):
            break
    return best


def _kept(settings: Settings, existing: Keys | None) -> int:
    held: dict[str, Value] = dict(existing.values) if existing else {}
    return sum(held.get(key) == value for key, value in to_values(settings).items())


def _candidates(kind: str, definition: Definition) -> Iterator[Settings]:
    both = (True, False)
    if kind == "llama":
        yield from ({"model": kind, "add_space_prefix": prefix} for prefix in both)
    elif kind == "bert":
        for lowers, strips in product(both, both):
            yield {
                "model": kind,
                "normalizer.lowercase": lowers,
                "normalizer.strip_accents": strips,
            }
    elif kind == "t5":
        for prefix, squeezes, nfc in product(both, both, (False, True)):
            settings: Settings = {"model": kind, "add_space_prefix": prefix}
            settings |= {"remove_extra_whitespaces": squeezes} | _charsmap(definition)
            yield settings | {"normalizer.nfc": True} if nfc else settings
    elif kind == "whitespace":
        yield from ({"model": kind, "pre": kind, "normalizer.lowercase": on} for on in both)
    else:
        yield from _by_pre(kind, definition)


def _by_pre(kind: str, definition: Definition) -> Iterator[Settings]:
    spelling = (
        "bytes" if definition.byte_level else "markers" if marks_spaces(definition) else "text"
    )
    names = [name for name, pre in PRES.items() if pre.spelling == spelling]
    for name in ["gemma4"] if kind == "gemma4" else names:
        yield {"model": kind, "pre": name}
        if spelling == "markers":
            yield {"model": kind, "pre": name, "metaspace.prepend_scheme": "first"}


def marks_spaces(definition: Definition) -> bool:
    return MARKER in "".join(pieces(replace(definition, added=()), "a b"))


def _charsmap(definition: Definition) -> dict[str, bytes]:
    for step in definition.normalizers:
        if isinstance(step, Precompiled | SentencePieceNormalizer) and step.charsmap:
            return {"precompiled_charsmap": step.charsmap.blob}
    return {}
