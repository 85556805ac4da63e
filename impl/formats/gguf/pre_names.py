"""What each value of `tokenizer.ggml.pre` stands for.

A GGUF holds a name where the original tokenizer holds its split patterns. The patterns here are
the originals. `pre_llama` has the approximations that llama.cpp runs in their place.
"""

from dataclasses import dataclass, replace
from typing import Literal

from tokspec.impl.formats.gguf import pre_patterns as p
from tokspec.impl.formats.split_patterns import LLAMA3, O200K, QWEN2, TEKKEN
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages import splitters
from tokspec.impl.stages.charsmap import MARKER
from tokspec.impl.stages.normalizers import Lowercase, Replace
from tokspec.impl.stages.splitters import GPT2_PATTERN, PUNCTUATION, Split
from tokspec.impl.stages.steps import Rewrite, Step
from tokspec.impl.unicode import ucd
from tokspec.spec import implements

DIGITS = r"[\p{N}]"
"""One digit, where the original has a Digits step, whose Unicode version is its own."""


@dataclass(frozen=True)
class Pre:
    """The split patterns and options that one `tokenizer.ggml.pre` name stands for."""

    patterns: tuple[str, ...]
    """Applied in turn, each keeping its matches and the text between them as pieces."""
    spelling: Literal["bytes", "markers", "text"] = "bytes"
    """How tokens are written: by the byte table, with U+2581 for a space, or as they are."""
    ignore_merges: bool = False
    add_bos: bool = False
    clean_spaces: bool = False
    """Whether llama.cpp tidies spaces on decode unless the file says otherwise."""
    default_bos: bool = True
    lowercase: bool = False
    replacements: tuple[tuple[str, str], ...] = ()
    """Patterns, and what the normalizer writes for them."""
    marks_words: bool = False
    """Whether each line gets a marker in front and is cut before every marker."""

    def normalizers(self) -> list[Rewrite]:
        steps: list[Rewrite] = [Lowercase()] if self.lowercase else []
        steps += [Replace(Pattern.of_text(" "), MARKER)] if self.spelling == "markers" else []
        return steps + [Replace(Pattern(source), content) for source, content in self.replacements]

    @implements("GGUF-3")
    def splitters(self) -> list[Step]:
        digits = splitters.on_digits(individual=True, pins=ucd.TOKENIZERS_0)
        steps: list[Step] = [
            digits if source == DIGITS else Split(Pattern(source)) for source in self.patterns
        ]
        if self.marks_words:
            steps.append(Replace(Pattern(rf"\A(?=[^\n{MARKER}])"), MARKER))
            steps.append(Split(Pattern.of_text(MARKER), "MergedWithNext"))
        return steps


def _tidy(pre: Pre) -> Pre:
    return replace(pre, clean_spaces=True)


def _whole(pre: Pre, *, add_bos: bool = False) -> Pre:
    return replace(pre, ignore_merges=True, add_bos=add_bos)


_GPT2 = Pre((GPT2_PATTERN,))
_DIGITS_GPT2 = Pre((DIGITS, GPT2_PATTERN))
_LLAMA3 = Pre((LLAMA3,))
_QWEN2 = Pre((QWEN2,))
_O200K = Pre((O200K,))
_TEKKEN = _whole(Pre((TEKKEN,)), add_bos=True)
_MARKERS = Pre((), "markers")
_THREE_DIGITS = "[0-9][0-9][0-9]"

# Of names that mean the same, the best known comes first: it is the one that gets written.
_GROUPS: dict[str, Pre] = {
    "gpt-2 phi-2 jina-es jina-de gigachat jina-v2-es jina-v2-de a.x-4.0 mellum modern-bert "
    "jina-v1-en jina-v2-code roberta-bpe mpt olmo jais": _tidy(_GPT2),
    "exaone4 trillion granite-docling": _GPT2,
    "smollm command-r mellum2": _DIGITS_GPT2,
    "starcoder refact codeshell exaone minerva-7b": _tidy(_DIGITS_GPT2),
    "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 jina-v5-nano": _tidy(
        _whole(_LLAMA3, add_bos=True)
    ),
    "lfm2": _whole(_LLAMA3, add_bos=True),
    "dbrx": _LLAMA3,
    "smaug-bpe": _tidy(_LLAMA3),
    "chatglm-bpe": replace(_LLAMA3, default_bos=False),
    "glm4 glm5": replace(_whole(_LLAMA3), default_bos=False),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 domyn-edge hunyuan solar-open grok-2": _QWEN2,
    "stablelm2 megrez": _tidy(_QWEN2),
    "qwen35": Pre((p.QWEN35,)),
    "gpt-4o llama4 kanana2 talkie minimax-m2": _O200K,
    "granite-embed-multi-97m": _whole(_O200K),
    "inkling2": replace(_whole(_O200K), default_bos=False),
    "tekken pixtral": _TEKKEN,
    "tekken-num3": replace(_TEKKEN, patterns=(p.TEKKEN_NUM3,)),
    "nemotron-3.5-embed": _tidy(replace(_TEKKEN, replacements=((r"(?<=[\[<])\u200C", ""),))),
    "deepseek-llm": Pre(
        (r"[\r\n]", p.DEEPSEEK_LETTERS, p.DEEPSEEK_SIGNS, r"\s+$", p.DEEPSEEK_SCRIPTS, r"\p{N}+")
    ),
    "deepseek-coder": Pre((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", p.DEEPSEEK_SCRIPTS, DIGITS)),
    "deepseek-v3 hunyuan-dense joyai-llm hy_v4": Pre(
        (p.UP_TO_3_DIGITS, p.HAN_AND_KANA, p.DEEPSEEK3)
    ),
    "spark2_5": Pre((p.UP_TO_3_DIGITS, p.HAN_AND_KANA, p.SPARK, r"\p{N}")),
    "flint": Pre((p.UP_TO_3_DIGITS, p.HAN_AND_KANA, p.FLINT)),
    "youtu": _whole(Pre((p.YOUTU_SCRIPTS, p.YOUTU))),
    "falcon": _tidy(Pre((r"[\p{P}$+<=>^~|`]+", GPT2_PATTERN, _THREE_DIGITS))),
    "bloom gpt3-finnish": _tidy(Pre((p.BLOOM,))),
    "poro-chat": Pre((p.BLOOM,)),
    "viking": Pre((p.BLOOM, DIGITS)),
    "jais-2": _tidy(Pre((p.JAIS2,))),
    "chameleon": Pre((*p.CHAMELEON, DIGITS, PUNCTUATION, GPT2_PATTERN), add_bos=True),
    "tiny_aya cohere2moe": Pre((p.AYA_DIGITS, O200K)),
    "kimi-k2": Pre((p.KIMI,)),
    "superbpe": Pre((r"\p{N}+", p.SUPERBPE_DIGITS)),
    "bailingmoe bailingmoe2 llada-moe": Pre((p.BAILING,)),
    "seed-coder": Pre((p.SEED_CODER,)),
    "ufakzeka": Pre((p.UFAKZEKA,)),
    "afmoe": Pre((p.AFMOE_DIGITS, p.AFMOE_SCRIPTS, p.DEEPSEEK3)),
    "laguna": Pre((p.LINES, QWEN2)),
    "exaone-moe": _tidy(Pre((p.EXAONE_MOE,))),
    "minicpm5": _whole(Pre((p.UP_TO_3_DIGITS, p.MINICPM5))),
    "k2-horizon": Pre((p.K2_HORIZON,)),
    "zonos3": Pre((p.ZONOS3,)),
    "sarvam-moe": _MARKERS,
    "gemma4 granite-embed-multi-311m": replace(_MARKERS, add_bos=True),
    "domyn-small": _tidy(_MARKERS),
    "mmbert": _tidy(Pre((p.LINES,), "markers", marks_words=True)),
    "soprano": _tidy(
        Pre((r"\p{N}", p.SOPRANO), "text", lowercase=True, replacements=((r"\s+", " "),))
    ),
    "whitespace": _tidy(Pre((r"\S+",), "text")),
    "default": _tidy(Pre((r"[\p{P}$+<=>^~|]+", GPT2_PATTERN, r"\p{N}+", _THREE_DIGITS))),
}

PRES: dict[str, Pre] = {name: pre for names, pre in _GROUPS.items() for name in names.split()}
ALWAYS_ADD_BOS = ("gemma4", "granite-embed-multi-311m")
"""Names under which BOS is added even if the file says not to."""
