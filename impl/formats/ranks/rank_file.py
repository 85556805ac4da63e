"""tiktoken's rank files: on each line, a token in base64 and its id."""

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace

from tokspec.impl.definition import Definition, Notice, Source, tokens_by_id
from tokspec.impl.errors import LoadError, UnsupportedError, UsageError, brief
from tokspec.impl.formats.folders.settings import Settings
from tokspec.impl.formats.ranks.known_encodings import ENCODINGS, Encoding
from tokspec.impl.models.bpe import RankBpe
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.decoders import ByteLevel
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.impl.stages.splitters import Split
from tokspec.spec import implements

MAX_ID = 16_000_000
_ASSUMED = "as the file states none, and no fault rests on them; --special-tokens FILE states them"
_OPENING = re.compile(r"\s*(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}[ \t]+[0-9]+\s*$")


def looks_like(text: str) -> bool:
    lines = text[:4096].lstrip("\ufeff \r\n").splitlines()
    return bool(lines) and all(map(_OPENING.match, filter(None, lines[:-1][:3] or lines)))


@implements("RANK-1")
def read(
    text: str,
    source: Source,
    *,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Definition:
    """Read a rank file. One that is not known by its content needs its `pattern` given."""
    ranks, digest = _ranks(text, source.name)
    assumed: dict[str, int] = {}
    if known := _recognise(digest, source.name):
        source = replace(source, details={**source.details, "encoding": known.name})
        pattern = pattern or known.pattern
        if special_tokens is None and known.name == source.name:  # the user named the encoding
            special_tokens = known.special_tokens()
        assumed = known.special_tokens() if special_tokens is None else {}
    if special_tokens is None:
        special_tokens, source = _stated_beside(source, ranks)
    source = replace(source, states_special_tokens=special_tokens is not None)
    stated, taken = special_tokens or {}, {*(special_tokens or {}).values()}
    assumed = {name: id for name, id in assumed.items() if name not in stated and id not in taken}
    notes = [known.note] if known and known.note else []
    notes += [f"{len(assumed):,} special token(s) are assumed, {_ASSUMED}"] * bool(assumed)
    notices = (*source.notices, *(Notice("note", text) for text in notes))
    source = replace(source, notices=notices, assumed_ids=frozenset(assumed.values()))
    if not pattern:
        raise UsageError(
            f"{source.name} is a rank file that tokspec does not know, and rank files do not hold "
            "their split pattern; give it with --pattern (in Python, pattern=...)"
        )
    return define(ranks, pattern, {**assumed, **stated}, source)


@implements("RANK-2")
def _stated_beside(
    source: Source, ranks: Mapping[str, int]
) -> tuple[dict[str, int] | None, Source]:
    """Return the special tokens to which the settings beside the file give ids, if they do."""
    if source.path is None:
        return None, source
    try:
        settings = Settings.beside(source.path)
        listed = {token.content: token.id for token in settings.decoder_tokens()}
    except LoadError as error:
        notice = Notice("warning", f"no special tokens were read, because {error}")
        return None, replace(source, notices=(*source.notices, notice))
    ordinary = {*ranks.values()}
    listed = {
        n: id for n, id in (listed or settings.added_tokens).items() if n and id not in ordinary
    }
    return (listed, replace(source, settings_files=settings.files)) if listed else (None, source)


def _recognise(digest: str, name: str) -> Encoding | None:
    """Several encodings may share a file: the one asked for by name wins, else the first."""
    found = [encoding for encoding in ENCODINGS.values() if encoding.sha256 == digest]
    return min(found, key=lambda encoding: encoding.name != name, default=None)


def is_variant(encoding: str) -> bool:
    """Say whether an encoding's file, read without that name, is taken for another one."""
    return encoding in ENCODINGS and ENCODINGS[encoding] != _recognise(
        ENCODINGS[encoding].sha256, ""
    )


def token_of(encoded: str) -> str | None:
    """Return the token that is written like this in base64, in the byte table's spelling."""
    try:
        return byte_table.spell(base64.b64decode(encoded, validate=True)) or None
    except ValueError:
        return None


def _ranks(text: str, name: str) -> tuple[dict[str, int], str]:
    """Return the ranks, and a hash that line endings and the order of lines do not change."""
    ranks: dict[str, int] = {}
    lines: dict[int, str] = {}
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        if not (fields := line.split()):
            continue
        token = token_of(fields[0])
        if token is None or len(fields) != 2 or not re.fullmatch("[0-9]{1,9}", fields[1]):
            raise LoadError(
                f"{name}:{number}: expected a token in base64 and its rank, found {brief(line)}; "
                "the file is truncated or damaged, so download it again"
            )
        rank = int(fields[1])
        if token in ranks or rank in lines:
            what = f"rank {rank}" if rank in lines else f"the token {brief(token)}"
            raise LoadError(f"{name}:{number}: {what} is listed twice; keep one of the two lines")
        ranks[token], lines[rank] = rank, f"{fields[0]} {rank}\n"
    if not ranks:
        raise LoadError(f"{name} holds no tokens; download it again")
    in_order = "".join(lines[rank] for rank in sorted(lines))
    return ranks, hashlib.sha256(in_order.encode()).hexdigest()


@implements("RANK-1")
def define(
    ranks: Mapping[str, int], pattern: str, special_tokens: Mapping[str, int], source: Source
) -> Definition:
    """Return the tokenizer that tiktoken makes of these three."""
    tokens = tokens_by_id(ranks)
    added = tuple(AddedToken(id, text, special=True) for text, id in special_tokens.items())
    for token in added:
        if not token.content or token.id < 0 or token.id in tokens:
            raise UsageError(
                f"{source.name}: the special token {brief(token.content)} cannot have the id "
                f"{token.id}; each needs some text, and an id that no ordinary token has"
            )
    tokens |= {token.id: token.content for token in added}
    if max(tokens) > MAX_ID:
        raise LoadError(f"{source.name}: the id {max(tokens):,} is beyond the limit of {MAX_ID:,}")
    # tiktoken drops whatever its pattern does not match.
    split = Split(Pattern(pattern, "fancy_regex"), "Removed", invert=True)
    if split.pattern.parsed.nullable:
        raise UnsupportedError(
            f"{source.name}: the pattern {brief(pattern)} can match nothing, on which tiktoken "
            "fails; make each alternative take at least one character"
        )
    return Definition(
        RankBpe(ranks),
        source,
        tokens,
        added=added,
        splitters=(split, SpellBytes()),
        decoders=(ByteLevel(),),
        verbatim_added=True,
    )


def to_text(definition: Definition) -> str:
    """Return the ordinary tokens as a rank file, which has no place for anything else."""
    if not definition.byte_level:
        raise UnsupportedError(
            f"a rank file holds only byte-level BPE, and {definition.source.name} is "
            f"{definition.model.kind} over characters; write a tokenizer.json or a GGUF"
        )
    left_out = definition.silent | {token.id for token in definition.added}
    by_id = sorted(definition.model.ids.items(), key=lambda entry: entry[1])
    return lines_for({token: id for token, id in by_id if id not in left_out})


def lines_for(ranks: Mapping[str, int]) -> str:
    """Return a line for each token that spells some bytes."""
    return "".join(
        f"{base64.b64encode(data).decode()} {id}\n"
        for token, id in ranks.items()
        if (data := byte_table.read(token))
    )
