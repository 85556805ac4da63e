"""Split patterns that several formats refer to, as their authors publish them."""

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
NO_WORD = r"[^\r\n\p{L}\p{N}]"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
SYMBOLS = r" ?[^\s\p{L}\p{N}]+[\r\n]*"
SYMBOLS_AND_SLASHES = r" ?[^\s\p{L}\p{N}]+[\r\n/]*"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"


def cased_words(ending: str = "", upper: str = UPPER, lower: str = LOWER) -> str:
    """Return the alternatives with which o200k and its relatives cut where the case changes."""
    return f"{NO_WORD}?{upper}*{lower}+{ending}|{NO_WORD}?{upper}+{lower}*{ending}"


LLAMA3 = rf"{CONTRACTIONS}|{NO_WORD}?\p{{L}}+|\p{{N}}{{1,3}}|{SYMBOLS}|{SPACES}"
QWEN2 = rf"{CONTRACTIONS}|{NO_WORD}?\p{{L}}+|\p{{N}}|{SYMBOLS}|{SPACES}"
TEKKEN = rf"{cased_words()}|\p{{N}}|{SYMBOLS_AND_SLASHES}|{SPACES}"
O200K = rf"{cased_words(CONTRACTIONS + '?')}|\p{{N}}{{1,3}}|{SYMBOLS_AND_SLASHES}|{SPACES}"

# These two are in fancy-regex's syntax, where `{1,3}+` is possessive.
R50K = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
