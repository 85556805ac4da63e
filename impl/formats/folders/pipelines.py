"""The stages that each tokenizer class of transformers 5 builds from its settings."""

from typing import NamedTuple

from tokspec.impl.formats.folders.settings import Settings
from tokspec.impl.formats.gguf.pre_patterns import QWEN35
from tokspec.impl.formats.split_patterns import QWEN2
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages import decoders, normalizers, splitters
from tokspec.impl.stages.decoders import Decoder
from tokspec.impl.stages.normalizers import NormalForm, Replace, SpellBytes
from tokspec.impl.stages.splitters import Metaspace, PrefixSpace, Scheme, Split
from tokspec.impl.stages.steps import Rewrite, Step
from tokspec.impl.unicode.ucd import TOKENIZERS_0 as PINS

MARKER = "▁"
Charsmap = tuple[Rewrite, ...]
"""The step that applies a SentencePiece model's rules, if the file has any."""
_NFC = NormalForm("NFC", PINS.normalization)
_LOWERCASE = normalizers.Lowercase(PINS.lowercase)
MARK_SPACES = Replace(Pattern.of_text(" "), MARKER)
_FROM_MARKERS = (
    decoders.ReplaceEach(Replace(Pattern.of_text(MARKER), " ")),
    decoders.ByteFallback(),
    decoders.Fuse(),
)


class Pipeline(NamedTuple):
    """The stages around a model."""

    normalizers: tuple[Rewrite, ...]
    splitters: tuple[Step, ...]
    decoders: tuple[Decoder, ...]


def _prefix_space(settings: Settings) -> tuple[Step, ...]:
    return (PrefixSpace(),) * settings.flag("add_prefix_space", False)


def gpt2(settings: Settings, charsmap: Charsmap = ()) -> Pipeline:
    steps = (*_prefix_space(settings), Split(Pattern(splitters.GPT2_PATTERN)), SpellBytes())
    return Pipeline((), steps, (decoders.ByteLevel(),))


def gpt_neox(settings: Settings, charsmap: Charsmap) -> Pipeline:
    return gpt2(settings)._replace(normalizers=(_NFC,))


def qwen2(settings: Settings, charsmap: Charsmap, pattern: str = QWEN2) -> Pipeline:
    steps = (Split(Pattern(pattern)), *_prefix_space(settings), SpellBytes())
    return Pipeline((_NFC,), steps, (decoders.ByteLevel(),))


def qwen3_5(settings: Settings, charsmap: Charsmap) -> Pipeline:
    return qwen2(settings, charsmap, QWEN35)


def bert(settings: Settings, charsmap: Charsmap = ()) -> Pipeline:
    lowercase = settings.flag("do_lower_case", True)
    steps = normalizers.bert_normalizer(
        clean=True,
        ideographs=settings.flag("tokenize_chinese_chars", True),
        strip_accents=settings.flag("strip_accents", lowercase),
        lowercase=lowercase,
        pins=PINS,
    )
    words = (splitters.on_whitespace(), splitters.on_punctuation("Isolated", PINS))
    return Pipeline(tuple(steps), words, (decoders.JoinWords("##", cleanup=True),))


def llama(settings: Settings, charsmap: Charsmap = ()) -> Pipeline:
    if not settings.flag("add_prefix_space", True):
        return Pipeline((), (Metaspace(MARKER, "never"),), _FROM_MARKERS)
    scheme: Scheme = "always" if settings.flag("legacy", False) else "first"
    strip = decoders.StripEach(" ", 1, 0)
    return Pipeline((), (Metaspace(MARKER, scheme),), (*_FROM_MARKERS, strip))


def gemma(settings: Settings, charsmap: Charsmap) -> Pipeline:
    split = Split(Pattern.of_text(" "), "MergedWithPrevious")
    return Pipeline((MARK_SPACES,), (split,), _FROM_MARKERS)


def marked_words(scheme: Scheme) -> tuple[Step, ...]:
    return Metaspace(MARKER, scheme), Split(Pattern.of_text(MARKER), "MergedWithNext")


def _unigram(steps: tuple[Rewrite, ...], prefixes: bool = True) -> Pipeline:
    words = (splitters.on_whitespace(), *marked_words("always" if prefixes else "never"))
    return Pipeline(steps, words, (decoders.Unmark(MARKER, prefixed=prefixes),))


def t5(settings: Settings, charsmap: Charsmap) -> Pipeline:
    return _unigram(charsmap)


def xlm_roberta(settings: Settings, charsmap: Charsmap) -> Pipeline:
    return _unigram(charsmap, settings.flag("add_prefix_space", True))


def _folding(*, keep_accents: bool, lowercase: bool) -> tuple[Rewrite, ...]:
    quotes = (Replace(Pattern.of_text(pair), '"') for pair in ("``", "''"))
    accents = (NormalForm("NFKD", PINS.normalization), normalizers.StripMarks("M", PINS.marks))
    return (*quotes, *accents * (not keep_accents), *(_LOWERCASE,) * lowercase)


def before_albert(settings: Settings) -> tuple[Rewrite, ...]:
    keep, lowercase = settings.flag("keep_accents", False), settings.flag("do_lower_case", True)
    return _folding(keep_accents=keep, lowercase=lowercase)


def before_xlnet(settings: Settings) -> tuple[Rewrite, ...]:
    keep, lowercase = settings.flag("keep_accents", False), settings.flag("do_lower_case", False)
    return _folding(keep_accents=keep, lowercase=lowercase)


def albert(settings: Settings, charsmap: Charsmap) -> Pipeline:
    return xlm_roberta(settings, (*before_albert(settings), *charsmap))


def xlnet(settings: Settings, charsmap: Charsmap) -> Pipeline:
    folding = _folding(keep_accents=False, lowercase=settings.flag("do_lower_case", False))
    return _unigram((*folding, *charsmap))


def before_deberta_v2(settings: Settings) -> tuple[Rewrite, ...]:
    return (_LOWERCASE,) * settings.flag("do_lower_case", False)


def deberta_v2(settings: Settings, charsmap: Charsmap) -> Pipeline:
    strip = normalizers.Strip(left=False, right=True)
    spaces = (*charsmap, strip, Replace(Pattern(" {2,}"), " "))
    if not charsmap:
        spaces = (Replace(Pattern(r"\s{2,}|[\n\r\t]"), " "), _NFC, strip)
    marks = (splitters.on_punctuation("Isolated", PINS),) * settings.flag("split_by_punct", False)
    words = marked_words("always" if settings.flag("add_prefix_space", True) else "first")
    steps = (*before_deberta_v2(settings), *spaces)
    return Pipeline(steps, (*marks, *words), (decoders.Unmark(MARKER, prefixed=True),))
