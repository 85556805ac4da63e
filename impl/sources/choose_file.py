"""Choose the tokenizer among the files of a folder or of a Hub repository."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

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
# An image projector, an importance matrix and the later shards of a model hold no tokenizer.
_WITHOUT_TOKENIZER = re.compile(
    r"^\.|mmproj|(^|[._-])imatrix\.gguf$|^imatrix|-(?!00001)\d{5}-of-\d{5}\.gguf$", re.IGNORECASE
)
_DRAFT_MODEL = re.compile(r"(^|/)(mtp|eagle3|dflash|dspark)-[^/]*$")
_DEFAULT_TAGS = ("Q4_K_M", "Q8_0")
"""What llama.cpp's `-hf` looks for when it is given no tag."""


class ModelFile(NamedTuple):
    """The local file that a MODEL argument names."""

    path: Path
    name: str
    notices: tuple[Notice, ...] = ()
    is_folder: bool = False
    """Whether a folder or a repository was named, so that its settings count too (DIR-1)."""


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


def with_tag(found: list[str], tag: str, place: str) -> list[str]:
    """Return the GGUF that a quantization tag names; for `latest`, all, with the default first."""
    models = [name for name in found if name.lower().endswith(".gguf")]
    models = [name for name in models if not _DRAFT_MODEL.search(name)] or models
    if not models:
        raise LoadError(f"{place} holds no GGUF for :{tag} to choose from; leave the tag out")

    def matching(wanted: str, end: str = r"[.-]") -> list[str]:
        pattern = re.compile(rf"(?<![a-z0-9]){re.escape(wanted)}{end}", re.IGNORECASE)
        return [name for name in models if pattern.search(name)]

    if tag.lower() == "latest":
        return list(dict.fromkeys([*(n for one in _DEFAULT_TAGS for n in matching(one)), *models]))
    chosen = matching(tag) or matching(tag, end="")
    if len(chosen) == 1:
        return chosen
    problem = f"{len(chosen)} GGUFs" if chosen else "no GGUF"
    raise LoadError(
        f"{place} holds {problem} with the tag {tag}; give another tag, or name one of these as "
        f"{place}/FILE: {', '.join(chosen or models)}"
    )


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
