"""The ways in which two tokenizers can differ. The ids are stable."""

from dataclasses import dataclass

from tokspec.spec.causes import Cause

_MODEL = ("model", "tokens")
_ADDED = ("added", "cutter")
FRONT = ("normalizers", "splitters")


@dataclass(frozen=True, kw_only=True)
class Difference(Cause):
    """A way in which two tokenizers can differ, and where each format states it."""

    parts: tuple[str, ...]
    """The fields of a `Definition` that it lies in."""
    gguf_keys: tuple[str, ...]
    json_field: str
    excuse: str = ""
    """If set, the difference is a note whatever the formats."""


_TYPES = ("token_type",)
_ALL = (
    Difference("model-kind", "model", "The two are different kinds of tokenizer", clause="LOAD-1",
        parts=(*_MODEL, *FRONT, "decoders"), gguf_keys=("model",), json_field="model.type"),
    Difference("token-differs", "model", "An id stands for another token, or for none",
        clause="LOAD-1", parts=(*_MODEL, *_ADDED), gguf_keys=("tokens",), json_field="model.vocab"),
    Difference("added-token-differs", "added", "An added token is missing or has another id",
        clause="ADD-1", parts=(*_MODEL, *_ADDED), gguf_keys=("tokens",), json_field="added_tokens"),
    Difference("added-token-extra", "added", "An added token is not in the source", clause="ADD-1",
        parts=(*_MODEL, *_ADDED), gguf_keys=("tokens",), json_field="added_tokens"),
    Difference("padding-matches-text", "added", "Padding entries are matched in text",
        clause="GGUF-2", parts=(*_MODEL, *_ADDED), gguf_keys=_TYPES, json_field="added_tokens",
        excuse="only text that spells a padding entry's name is affected"),
    Difference("token-not-atomic", "added", "An added token is not kept whole", clause="ADD-1",
        parts=_ADDED, gguf_keys=_TYPES, json_field="added_tokens"),
    Difference("token-made-atomic", "added", "A token is cut out of text that should not be",
        clause="ADD-1", parts=_ADDED, gguf_keys=_TYPES, json_field="added_tokens"),
    Difference("token-special", "added", "A token is a control token on one side only",
        clause="ADD-3", parts=_ADDED, gguf_keys=_TYPES, json_field="added_tokens[].special"),
    Difference("token-flags", "added", "An added token is matched by other rules", clause="ADD-4",
        parts=_ADDED, gguf_keys=(), json_field="added_tokens"),
    Difference("token-decoding", "decode", "A token decodes to other text", clause="DEC-3",
        parts=(*_ADDED, "silent", "verbatim_added", "skips_by_flag",
                   "prefers_vocabulary", "decoders"),
        gguf_keys=_TYPES, json_field="added_tokens"),
    Difference("token-reach", "model", "The model can produce a token on one side only",
        clause="LOAD-1", parts=_MODEL, gguf_keys=_TYPES, json_field="model.vocab"),
    Difference("merges-missing", "model", "Merges are missing", clause="BPE-2", parts=_MODEL,
        gguf_keys=("merges",), json_field="model.merges"),
    Difference("merges-extra", "model", "There are merges that the source does not have",
        clause="BPE-2", parts=_MODEL, gguf_keys=("merges",), json_field="model.merges"),
    Difference("merge-order", "model", "Merges are made in another order", clause="BPE-2",
        parts=_MODEL, gguf_keys=("merges", "scores"), json_field="model.merges"),
    Difference("whole-piece-lookup", "model", "Whole pieces are looked up on one side only",
        clause="BPE-3", parts=_MODEL, gguf_keys=("pre",), json_field="model.ignore_merges"),
    Difference("score-differs", "model", "A token has another score", clause="UNIGRAM-1",
        parts=_MODEL, gguf_keys=("scores",), json_field="model.vocab"),
    Difference("score-precision", "model", "Scores are rounded differently", clause="UNIGRAM-3",
        parts=_MODEL, gguf_keys=("scores",), json_field="model.vocab"),
    Difference("model-option", "model", "The model treats unknown or long words differently",
        clause="BPE-4", parts=_MODEL, gguf_keys=("unknown_token_id",), json_field="model"),
    Difference("normalizer", "normalize", "Text is normalized differently", clause="NORM-1",
        parts=FRONT,
        gguf_keys=("normalizer.lowercase", "normalizer.strip_accents", "normalizer.nfc",
                   "precompiled_charsmap", "pre"),
        json_field="normalizer"),
    Difference("spaces", "normalize", "Spaces are added or dropped differently", clause="SPLIT-6",
        parts=FRONT,
        gguf_keys=("add_space_prefix", "remove_extra_whitespaces", "metaspace.prepend_scheme",
                   "precompiled_charsmap", "pre"),
        json_field="normalizer and pre_tokenizer"),
    Difference("split", "split", "Text is split differently", clause="SPLIT-1", parts=FRONT,
        gguf_keys=("pre",), json_field="pre_tokenizer"),
    Difference("pre-missing", "split", "tokenizer.ggml.pre is missing", clause="GGUF-3",
        parts=FRONT, gguf_keys=("pre",), json_field="pre_tokenizer"),
    Difference("unicode-version", "split", "The two follow different Unicode versions",
        clause="UNI-2", parts=FRONT, gguf_keys=(), json_field="version",
        excuse="the spec allows any real Unicode version"),
    Difference("template", "template", "Other ids are put around the text", clause="TPL-1",
        parts=("template",),
        gguf_keys=("add_bos_token", "bos_token_id", "add_eos_token",
                   "eos_token_id", "seperator_token_id"),
        json_field="post_processor"),
    Difference("decoder", "decode", "Ids are decoded differently", clause="DEC-1",
        parts=("decoders",),
        gguf_keys=("add_space_prefix", "clean_spaces", "metaspace.prepend_scheme"),
        json_field="decoder"),
    *(Difference(id, "chat", title, clause=clause, parts=(), gguf_keys=(), json_field="")
      for id, title, clause in (
        ("chat-template-missing", "The chat template is missing", "CHAT-1"),
        ("chat-template-differs", "The chat template renders another prompt", "CHAT-1"),
        ("bos-differs", "BOS is another token", "CHAT-2"),
        ("eos-differs", "EOS is another token", "CHAT-12"),
        ("stop-token-missing", "A stop token is not declared", "CHAT-12"),
        ("stop-token-extra", "A token ends an answer that does not in the source", "CHAT-12"),
    )),
    *(Difference(id, "prepare", title, clause=clause, parts=(), gguf_keys=(), json_field=field)
      for id, title, clause, field in (
        ("pair-template", "Pairs or type ids are laid out differently", "PREP-2", "post_processor"),
        ("truncation", "Long texts are cut differently", "PREP-6", "truncation"),
        ("padding", "Short texts are padded differently", "PREP-6", "padding"),
        ("length-setting", "The settings give another limit or side", "PREP-6", ""),
    )),
    Difference("unexplained", "model", "The two differ where their definitions seem not to",
        clause="PROP-4", parts=(), gguf_keys=(), json_field=""),
)  # fmt: skip
KINDS = {kind.id: kind for kind in _ALL}
