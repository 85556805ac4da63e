"""Write the GGUF that comes nearest to a definition. `tokspec diff` says what is lost."""

from collections.abc import Mapping

from tokspec.impl.definition import Definition
from tokspec.impl.errors import UnsupportedError, brief
from tokspec.impl.formats.gguf import fitting as gguf_fitting
from tokspec.impl.formats.gguf.container import Value, pack_file
from tokspec.impl.formats.gguf.keys import (
    ROLE_KEYS,
    Keys,
    TokenType,
    chat_template_values,
    to_values,
)
from tokspec.impl.formats.gguf.reader import BY_MERGES, KINDS
from tokspec.impl.formats.reachable_merges import live_merges
from tokspec.impl.models.bpe import MergeBpe, RankBpe, ScoreBpe
from tokspec.impl.models.unigram import Unigram, float32
from tokspec.impl.models.words import WordPiece
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.charsmap import MARKER
from tokspec.impl.stages.decoders import JoinWords, byte_of

MAX_PADDING = 1_000_000
_NEVER = -1e9
_LARGEST_SCORE = 3.4e38


def to_bytes(definition: Definition) -> bytes:
    """Return a GGUF without tensors."""
    return pack_file(file_values(definition))


def file_values(definition: Definition) -> dict[str, Value]:
    # llama.cpp wants an architecture that it knows, and takes any for a vocabulary alone.
    return to_values({"general.architecture": "llama"}) | tokenizer_values(definition)


def tokenizer_values(definition: Definition, existing: Keys | None = None) -> dict[str, Value]:
    """Return the `tokenizer.*` keys. The kind and size of `existing` are kept if they can be."""
    settings = gguf_fitting.fit(definition, _kinds(definition, existing), existing)
    kind = str(settings["model"])
    size = max(definition.vocabulary_size, len(existing.tokens) if existing else 0)
    if size - len(definition.tokens) > MAX_PADDING:
        raise _cannot(definition, f"ids as far apart as 0 and {size - 1:,}")
    added = {token.id: token for token in definition.added}
    entries = [_entry(definition, id, added.get(id)) for id in range(size)]
    fields: dict[str, object] = {**settings, "tokens": [text for text, _ in entries]}
    fields["token_type"] = [int(type) for _, type in entries]
    if kind in BY_MERGES:
        fields["merges"] = _merges(definition)
    elif kind != "bert":
        scores = _scores(definition)
        fields["scores"] = [
            scores.get(definition.tokens[id], 0.0) if id in definition.tokens else _NEVER
            for id in range(size)
        ]
    tidies = any(isinstance(step, JoinWords) and step.cleanup for step in definition.decoders)
    fields |= {"clean_spaces": tidies, **_special_ids(definition, kind)}
    return to_values(fields) | chat_template_values(definition.source.chat_templates)


def _cannot(definition: Definition, what: str) -> UnsupportedError:
    return UnsupportedError(f"a GGUF cannot hold {what}, as {definition.source.name} has")


def _kinds(definition: Definition, existing: Keys | None) -> tuple[str, ...]:
    model = definition.model
    if isinstance(model, MergeBpe) and (model.prefix or model.suffix):
        raise _cannot(definition, f"BPE with the word affix {brief(model.prefix or model.suffix)}")
    if definition.byte_level and isinstance(model, MergeBpe | RankBpe):
        return ("gpt2",)
    if definition.byte_level or not isinstance(model, MergeBpe | ScoreBpe | Unigram | WordPiece):
        raise _cannot(definition, f"a {'byte-level ' * definition.byte_level}{model.kind} model")
    if not isinstance(model, MergeBpe):
        return ({ScoreBpe: "llama", Unigram: "t5", WordPiece: "bert"}[type(model)],)
    if not gguf_fitting.marks_spaces(definition):
        return "gpt2", "whitespace"
    kept = KINDS.get(existing.text("model")) if existing else None
    return (kept,) if kept in ("llama", "gpt2", "gemma4") else ("gpt2", "llama")


def _entry(definition: Definition, id: int, added: AddedToken | None) -> tuple[str, TokenType]:
    model, text = definition.model, definition.tokens.get(id)
    if text is None:
        return f"[PAD{id}]", TokenType.UNUSED
    if added and added.special:
        is_unk = id == definition.unk_id and not isinstance(model, WordPiece)
        return text, TokenType.UNKNOWN if is_unk else TokenType.CONTROL
    if added and added.matched:
        return text, TokenType.USER_DEFINED
    if added and byte_of(text) is None:
        # SentencePiece looks for these once spaces are markers, and a GGUF's reader before.
        return text.replace(MARKER, " "), TokenType.USER_DEFINED
    if isinstance(model, WordPiece):
        text = _marking_word_starts(text, model.prefix)
    elif id == definition.unk_id and definition.source.format == "SentencePiece":
        return text, TokenType.UNKNOWN
    if id in definition.silent or text in getattr(model, "unused", ()):
        return text, TokenType.UNUSED
    is_byte = not added and not definition.byte_level and byte_of(text) is not None
    return text, TokenType.BYTE if is_byte else TokenType.NORMAL


def _marking_word_starts(text: str, prefix: str) -> str:
    if text.startswith("[") and text.endswith("]"):
        return text
    return text[len(prefix) :] if text.startswith(prefix) and text != prefix else MARKER + text


def _merges(definition: Definition) -> list[str]:
    model = definition.model
    assert isinstance(model, MergeBpe | RankBpe)
    ranks = model.merges if isinstance(model, MergeBpe) else live_merges(model)
    pairs = sorted(ranks, key=ranks.__getitem__)
    if spaced := next((pair for pair in pairs if " " in pair[0][1:]), None):
        raise _cannot(definition, f"a merge with a space in its first part, {brief(spaced)}")
    # llama.cpp takes an empty list for a missing one, and an entry without a space for no merge.
    return [f"{left} {right}" for left, right in pairs] or [""]


def _scores(definition: Definition) -> Mapping[str, float]:
    model = definition.model
    if isinstance(model, ScoreBpe | Unigram):
        limit = _LARGEST_SCORE
        return {text: float32(max(-limit, min(s, limit))) for text, s in model.scores.items()}
    assert isinstance(model, MergeBpe)
    places = {left + right: -float(place) for place, (left, right) in enumerate(live_merges(model))}
    return {text: places.get(text, _NEVER if len(text) > 1 else 0.0) for text in model.ids}


def _special_ids(definition: Definition, kind: str) -> dict[str, object]:
    roles, template = dict(definition.source.roles), definition.template
    named = ((role, definition.role_id(role)) for role in ("bos", "eos"))
    roles |= {role: id for role, id in named if id is not None}
    if definition.unk_id is not None:
        roles["unk"] = definition.unk_id
    if template.prefix:
        roles["bos"] = template.prefix[0]
    if template.suffix:
        roles["sep" if kind == "bert" else "eos"] = template.suffix[-1]
    fields: dict[str, object] = {ROLE_KEYS[r]: id for r, id in roles.items() if r in ROLE_KEYS}
    if kind == "bert":
        return fields
    return fields | {"add_bos_token": bool(template.prefix), "add_eos_token": bool(template.suffix)}
