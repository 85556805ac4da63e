"""The ways in which two tokenizers can differ. The ids are stable."""

from dataclasses import dataclass

_MODEL = ("model", "tokens")
_ADDED = ("added", "cutter")
FRONT = ("normalizers", "splitters")


@dataclass(frozen=True)
class Kind:
    id: str
    stage: str
    clause: str
    title: str
    parts: tuple[str, ...]
    """The fields of a `Definition` that it lies in."""
    gguf_keys: tuple[str, ...]
    json_field: str
    excuse: str = ""
    """If set, the difference is a note whatever the formats."""


_TYPES = ("token_type",)
_ALL = (
    Kind("model-kind", "model", "LOAD-1", "The two are different kinds of tokenizer",
         (*_MODEL, *FRONT, "decoders"), ("model",), "model.type"),
    Kind("token-differs", "model", "LOAD-1", "An id stands for another token, or for none",
         (*_MODEL, *_ADDED), ("tokens",), "model.vocab"),
    Kind("added-token-differs", "added", "ADD-1", "An added token is missing or has another id",
         (*_MODEL, *_ADDED), ("tokens",), "added_tokens"),
    Kind("added-token-extra", "added", "ADD-1", "An added token is not in the source",
         (*_MODEL, *_ADDED), ("tokens",), "added_tokens"),
    Kind("padding-matches-text", "added", "GGUF-2", "Padding entries are matched in text",
         (*_MODEL, *_ADDED), _TYPES, "added_tokens",
         "only text that spells a padding entry's name is affected"),
    Kind("token-not-atomic", "added", "ADD-1", "An added token is not kept whole",
         _ADDED, _TYPES, "added_tokens"),
    Kind("token-made-atomic", "added", "ADD-1", "A token is cut out of text that should not be",
         _ADDED, _TYPES, "added_tokens"),
    Kind("token-special", "added", "ADD-3", "A token is a control token on one side only",
         _ADDED, _TYPES, "added_tokens[].special"),
    Kind("token-flags", "added", "ADD-4", "An added token is matched by other rules",
         _ADDED, (), "added_tokens"),
    Kind("token-decoding", "decode", "DEC-3", "A token decodes to other text",
         (*_ADDED, "silent", "verbatim_added", "skips_by_flag", "prefers_vocabulary", "decoders"),
         _TYPES, "added_tokens"),
    Kind("token-reach", "model", "LOAD-1", "The model can produce a token on one side only",
         _MODEL, _TYPES, "model.vocab"),
    Kind("merges-missing", "model", "BPE-2", "Merges are missing",
         _MODEL, ("merges",), "model.merges"),
    Kind("merges-extra", "model", "BPE-2", "There are merges that the source does not have",
         _MODEL, ("merges",), "model.merges"),
    Kind("merge-order", "model", "BPE-2", "Merges are made in another order",
         _MODEL, ("merges", "scores"), "model.merges"),
    Kind("whole-piece-lookup", "model", "BPE-3", "Whole pieces are looked up on one side only",
         _MODEL, ("pre",), "model.ignore_merges"),
    Kind("score-differs", "model", "UNIGRAM-1", "A token has another score",
         _MODEL, ("scores",), "model.vocab"),
    Kind("score-precision", "model", "UNIGRAM-3", "Scores are rounded differently",
         _MODEL, ("scores",), "model.vocab"),
    Kind("model-option", "model", "BPE-4", "The model treats unknown or long words differently",
         _MODEL, ("unknown_token_id",), "model"),
    Kind("normalizer", "normalize", "NORM-1", "Text is normalized differently", FRONT,
         ("normalizer.lowercase", "normalizer.strip_accents", "normalizer.nfc",
          "precompiled_charsmap", "pre"), "normalizer"),
    Kind("spaces", "normalize", "SPLIT-6", "Spaces are added or dropped differently", FRONT,
         ("add_space_prefix", "remove_extra_whitespaces", "metaspace.prepend_scheme",
          "precompiled_charsmap", "pre"), "normalizer and pre_tokenizer"),
    Kind("split", "split", "SPLIT-1", "Text is split differently",
         FRONT, ("pre",), "pre_tokenizer"),
    Kind("pre-missing", "split", "GGUF-3", "tokenizer.ggml.pre is missing",
         FRONT, ("pre",), "pre_tokenizer"),
    Kind("unicode-version", "split", "UNI-2", "The two follow different Unicode versions",
         FRONT, (), "version", "the spec allows any real Unicode version"),
    Kind("template", "template", "TPL-1", "Other ids are put around the text", ("template",),
         ("add_bos_token", "bos_token_id", "add_eos_token", "eos_token_id", "seperator_token_id"),
         "post_processor"),
    Kind("decoder", "decode", "DEC-1", "Ids are decoded differently", ("decoders",),
         ("add_space_prefix", "clean_spaces", "metaspace.prepend_scheme"), "decoder"),
    Kind("unexplained", "model", "PROP-4", "The two differ where their definitions seem not to",
         (), (), ""),
)  # fmt: skip
KINDS = {kind.id: kind for kind in _ALL}
