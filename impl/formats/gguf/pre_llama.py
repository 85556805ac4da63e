"""How llama.cpp really splits text under each `pre` name, where `pre_names` has the originals.

Its regex engine has no Unicode classes and no case folding. It sees each non-ASCII character as
its general category alone, and any non-ASCII space as a vertical tab. The patterns below say the
same in Oniguruma's syntax.
"""

from dataclasses import replace

from tokspec.impl.formats import split_patterns as original
from tokspec.impl.formats.gguf import pre_patterns as p
from tokspec.impl.formats.gguf.pre_names import DIGITS, PRES
from tokspec.impl.formats.split_patterns import CONTRACTIONS, LOWER, NO_WORD, SPACES, SYMBOLS, UPPER
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages.splitters import Split
from tokspec.impl.stages.steps import Step

UNICODE = "15.1"

_ASCII_CONTRACTIONS = r"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
_KEEP_ASCII_CASE = (original.O200K, original.TEKKEN, p.TEKKEN_NUM3)
_HAN = r"\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2EBEF}"
_HAN += r"\x{2F800}-\x{2FA1F}"
# Whatever precedes a number stays attached to its first group of digits.
_GROUPED_DIGITS = r"\P{N}*\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"
_INSTEAD = {
    DIGITS: r"\p{N}",
    p.AFMOE_DIGITS: _GROUPED_DIGITS,
    p.AYA_DIGITS: _GROUPED_DIGITS,
    p.AFMOE_SCRIPTS: p.AFMOE_SCRIPTS.replace("F900", "8C48"),
    p.BAILING: original.QWEN2,
    p.DEEPSEEK_SCRIPTS: p.DEEPSEEK_SCRIPTS.replace("]", r"&&\S]"),
    p.DEEPSEEK_SIGNS: p.DEEPSEEK_SIGNS.replace("3000", "3001"),
    p.SUPERBPE_DIGITS: p.SUPERBPE_DIGITS.replace(r"\d", "[0-9]"),
    p.KIMI: rf"[{_HAN}]+|{NO_WORD}?[\p{{L}}&&[^{_HAN}]]+{CONTRACTIONS}?|\p{{N}}{{1,3}}"
    f"|{SYMBOLS}|{SPACES}",
}


def patterns(name: str) -> tuple[str, ...]:
    pre = PRES[name]
    if pre.spelling == "markers":
        return (p.LINES,)
    keeps_case = name not in ("tiny_aya", "cohere2moe")
    return tuple(_approximate(source, keeps_case=keeps_case) for source in pre.patterns)


def _approximate(source: str, *, keeps_case: bool) -> str:
    if keeps_case and source in _KEEP_ASCII_CASE:
        upper, lower = r"[\p{L}\p{M}&&[^a-z]]", r"[\p{L}\p{M}&&[^A-Z]]"
    else:
        upper = lower = r"[\p{L}\p{M}]"
    source = _INSTEAD.get(source, source).replace(UPPER, upper).replace(LOWER, lower)
    return source.replace(CONTRACTIONS, _ASCII_CONTRACTIONS)


def splitters(name: str, unicode: str = UNICODE) -> list[Step]:
    """Return llama.cpp's version of `PRES[name].splitters()`."""
    steps: list[Step] = [Split(Pattern(source, unicode=unicode)) for source in patterns(name)]
    return steps + replace(PRES[name], patterns=()).splitters()
