"""Texts of our own, and small tokenizers that were trained on them."""

from pathlib import Path

BUILTINS = (
    *("bytes.json", "bytes.gguf"),
    *("spm.json", "spm.gguf", "spm.model"),
    *("unigram.json", "unigram.gguf", "unigram.model"),
    *("wordpiece.json", "wordpiece.gguf"),
)
"""Files with the same stem hold the same tokenizer, except that in a `.model`, as in any
SentencePiece model, control tokens are not looked for in text and no EOS is added."""

_HERE = Path(__file__).resolve().parent


def builtin(name: str) -> Path:
    """Return the path of one of `BUILTINS`; any other name is a `ValueError`."""
    if name not in BUILTINS:
        raise ValueError(f"there is no built-in tokenizer {name!r}; use {', '.join(BUILTINS)}")
    return _HERE / "models" / name


def texts() -> dict[str, str]:
    """Return a few pages each of `english`, `code` and `multilingual` text."""
    names = ("english", "code", "multilingual")
    return {name: (_HERE / "pages" / f"{name}.txt").read_text(encoding="utf-8") for name in names}
