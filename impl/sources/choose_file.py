"""Choose the tokenizer among the files of a folder or of a Hub repository."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from tokspec.impl.definition import Notice
from tokspec.impl.errors import LoadError

EXPECTED = (
    "tokenizer.json, tekken.json, a SentencePiece .model, a .tiktoken rank file, vocab.json with "
    "merges.txt, vocab.txt or a .gguf"
)
_PREFERENCE = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"tokenizer\.json",
        r"tekken.*\.json",
        r"(tokenizer|spiece|sentencepiece(\.bpe)?)\.model",
        r"vocab\.json",
        r"vocab\.txt",
        r".*\.gguf",
        r".*\.tiktoken",
        r".*\.model(\.v\d\w*)?",
    )
]
# A projector for images and the later shards of a split model hold no tokenizer.
_WITHOUT_TOKENIZER = re.compile(r"^\.|mmproj|-(?!00001)\d{5}-of-\d{5}\.gguf$", re.IGNORECASE)


def candidates(names: Iterable[str]) -> list[str]:
    """Return the names that suggest a tokenizer, the most complete format first."""
    ranked = [
        (name.count("/"), rank, name)
        for name in names
        for rank, pattern in enumerate(_PREFERENCE)
        if pattern.fullmatch(base := PurePosixPath(name).name)
        and not _WITHOUT_TOKENIZER.search(base)
    ]
    return list(dict.fromkeys(name for _, _, name in sorted(ranked)))


def choose(found: list[str], place: str) -> tuple[str, tuple[Notice, ...]]:
    """Return the first of the candidates, and a notice if there were others."""
    if not found:
        raise LoadError(f"{place} holds no tokenizer ({EXPECTED}); name the file or its folder")
    first, *others = found
    if not others:
        return first, ()
    listed = ", ".join(others[:4]) + (f" and {len(others) - 4} more" if len(others) > 4 else "")
    text = f"using {first}; {place} also holds {listed} (name a file to use that one)"
    return first, (Notice("note", text),)
