"""Faults in llama2, t5 and bert, written by a model that had seen neither the catalogue nor the
diagnosis."""

import operator
from collections.abc import Callable, Sequence
from itertools import groupby

from tokenizers import Regex, pre_tokenizers

from plants.gpt2_and_qwen import Document, around_markers, marker_ids, words_in
from plants.port import (
    Port,
    bpe,
    drop_merges,
    once,
    plant,
    replace_first,
    sequence,
    split_step,
    without,
)

LLAMA_BOS, LLAMA_BYTES = 1, range(3, 259)
T5_EOS, T5_UNKNOWN, T5_LONGEST = 1, 2, 20
CLUSTERS = pre_tokenizers.Split(Regex(r"\X"), "isolated")


def clusters_of(text: str) -> list[str]:
    return [cluster for cluster, _ in CLUSTERS.pre_tokenize_str(text)]


def visible_ids(port: Port, ids: Sequence[int], skip_special: bool) -> list[int]:
    """The ids that reach the decoder, for a model whose added tokens are all special."""
    hidden = set(marker_ids(port, skip_special).values())
    return [id for id in ids if id not in hidden and port.hf.id_to_token(id) is not None]


def best_path(port: Port, units: Sequence[str], wins: Callable[[float, float], bool]) -> list[int]:
    """Viterbi for t5. Correct if `units` are code points and `wins` is >."""
    vocab = port.document["model"]["vocab"]
    pieces = once(port, "pieces", lambda: {p: (id, score) for id, (p, score) in enumerate(vocab)})
    unknown = once(port, "unknown", lambda: (T5_UNKNOWN, min(score for _, score in vocab) - 10))
    best = {0: (0.0, 0, 0)}
    for start in range(len(units)):
        for end in range(start + 1, min(start + T5_LONGEST, len(units)) + 1):
            if found := pieces.get("".join(units[start:end]), end == start + 1 and unknown):
                score = best[start][0] + found[1]
                if end not in best or wins(score, best[end][0]):
                    best[end] = score, start, found[0]
    ids, end = [], len(units)
    while end:
        _, end, id = best[end]
        if id != T5_UNKNOWN or ids[-1:] != [T5_UNKNOWN]:
            ids.append(id)
    return ids[::-1]


def t5_by_word(
    port: Port, text: str, parse_special: bool, encode_word: Callable[[str], list[int]]
) -> list[int]:
    def encode_part(part: str, _: int) -> list[int]:
        return [id for word in words_in(port, part) for id in encode_word(word)]

    return around_markers(port, text, parse_special, encode_part)


def strip_accents_by(document: Document, regex: str, decompose: bool) -> None:
    """Replaces the normalizer of bert by one that strips what `regex` matches."""
    flags = {"handle_chinese_chars": True, "strip_accents": False, "lowercase": False}
    steps = [
        {"type": "BertNormalizer", "clean_text": True, **flags},
        *([{"type": "NFD"}] if decompose else []),
        {"type": "Replace", "pattern": {"Regex": regex}, "content": ""},
        {"type": "Lowercase"},
    ]
    document["normalizer"] = {"type": "Sequence", "normalizers": steps}


@plant("llama2", "load model", "edit")
def json_reader_strips_a_byte_order_mark_from_keys(self: Port, document: Document) -> None:
    """The JSON reader drops U+FEFF from the start of each string, so the piece for that
    character is lost and it is encoded as three bytes.

    https://github.com/ml-explore/mlx-swift-examples/issues/50
    """
    vocab = document["model"]["vocab"]
    document["model"]["vocab"] = {piece.removeprefix("\ufeff"): id for piece, id in vocab.items()}
    drop_merges(document, lambda left, right: "\ufeff" in left + right)


@plant("llama2", "load model", "edit")
def merges_are_ranked_by_id_and_not_by_score(self: Port, document: Document) -> None:
    """The id of a piece stands in for its score. Runs of spaces have low ids but the worst
    score, so they merge first instead of last."""
    vocab = document["model"]["vocab"]
    document["model"]["merges"].sort(key=lambda pair: vocab["".join(pair)])


@plant("llama2", "normalize added")
def no_dummy_prefix_after_a_marker(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """Only the start of the input gets the dummy prefix; text that follows a marker gets none.

    https://github.com/ggml-org/llama.cpp/issues/4772
    """

    def encode_part(part: str, markers_before: int) -> list[int]:
        return bpe(self, ("" if markers_before else "▁") + part.replace(" ", "▁"))

    return [LLAMA_BOS] * add_special + around_markers(self, text, parse_special, encode_part)


@plant("llama2", "normalize")
def empty_text_gets_a_dummy_prefix(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """The dummy prefix is added without a check for empty input, which so gives a space token."""
    return self.right(text, parse_special, add_special) + ([] if text else bpe(self, "▁"))


@plant("llama2", "model")
def merging_starts_from_grapheme_clusters(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """The first symbols are grapheme clusters, not code points, so a cluster that is no piece
    falls back to bytes even where its code points are pieces.

    https://github.com/huggingface/swift-transformers/pull/355
    """
    vocab = self.document["model"]["vocab"]

    def encode_part(part: str, _: int) -> list[int]:
        ids = []
        for known, run in groupby(clusters_of("▁" + part.replace(" ", "▁")), vocab.__contains__):
            word = "".join(run)
            ids += bpe(self, word) if known else [LLAMA_BYTES[byte] for byte in word.encode()]
        return ids

    return [LLAMA_BOS] * add_special + around_markers(self, text, parse_special, encode_part)


@plant("llama2", "model")
def byte_token_name_lacks_its_leading_zero(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """Byte fallback formats names with %X instead of %02X, so the lookup raises an exception for
    a byte below 0x10, such as a tab or a newline."""
    ids = self.right(text, parse_special, add_special)
    for id in ids:
        if id in LLAMA_BYTES[:0x10]:
            raise KeyError(f"<0x{LLAMA_BYTES.index(id):X}>")
    return ids


@plant("llama2", "template added")
def bos_is_prepended_as_text(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """The template puts the string "<s>" before the text instead of an id before the ids, so it
    is spelled out when special tokens are not parsed."""
    return self.right("<s>" * add_special + text, parse_special)


@plant("llama2", "decode", "decode")
def byte_tokens_at_the_end_are_not_flushed(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """Byte tokens are written out only when another kind of token follows, so a final run of
    them is lost even if it is valid UTF-8.

    https://github.com/huggingface/swift-transformers/pull/358
    """
    kept = visible_ids(self, ids, skip_special)
    while kept and kept[-1] in LLAMA_BYTES:
        kept.pop()
    return Port.decode(self, kept, skip_special)


@plant("llama2", "decode", "decode")
def first_character_after_bos_is_taken_for_the_prefix(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """After a leading BOS that it skips, the decoder cuts one character as the dummy prefix
    without checking that it is a space.

    https://github.com/abetlen/llama-cpp-python/pull/1375
    """
    if not (skip_special and ids and ids[0] == LLAMA_BOS):
        return Port.decode(self, ids, skip_special)
    steps = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
    ]
    return without(self, decoder={"type": "Sequence", "decoders": steps}).decode(ids, True)[1:]


@plant("t5", "load model", "edit")
def unknown_id_is_left_at_zero(self: Port, document: Document) -> None:
    """The loader does not read unk_id, so unknown characters get id 0, which is padding."""
    document["model"]["unk_id"] = 0


@plant("t5", "normalize")
def charsmap_writes_one_character_for_one(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """The map is stored from character to character, so only the first character of a longer
    replacement is kept: the ligature "ﬁ" becomes "f"."""
    mapped = {c: self.hf.normalizer.normalize_str(c) for c in set(text)}
    table = {ord(c): normal[0] for c, normal in mapped.items() if len(normal) > 1}
    return self.right(text.translate(table), parse_special, add_special)


@plant("t5", "normalize", "edit")
def charsmap_misses_characters_beyond_the_first_plane(self: Port, document: Document) -> None:
    """Characters beyond U+FFFF arrive as two encoded surrogates, which the map does not know,
    so mathematical letters and digits are unknown instead of being folded to ASCII.

    https://github.com/levyfan/sentencepiece-jni/issues/33
    """
    replace_first(document, r"[\x{10000}-\x{10FFFF}]", "\ue000")


@plant("t5", "load split", "edit")
def whitespace_split_is_mistaken_for_whitespace(self: Port, document: Document) -> None:
    """WhitespaceSplit is loaded as the Whitespace pre-tokenizer, which also cuts between word
    characters and punctuation, so each side gets a space mark of its own."""
    mark = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    document["pre_tokenizer"] = sequence({"type": "Whitespace"}, mark)


@plant("t5", "model")
def lattice_steps_by_grapheme_cluster(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """The lattice has one place for each grapheme cluster, so a known character is swallowed
    by the unknown token when a mark or a selector follows it.

    https://github.com/huggingface/swift-transformers/pull/356
    """

    def encode_word(word: str) -> list[int]:
        return best_path(self, clusters_of(word), operator.gt)

    return t5_by_word(self, text, parse_special, encode_word) + [T5_EOS] * add_special


@plant("t5", "model")
def later_path_wins_a_tie(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """Viterbi compares with >= instead of >, so where the same pieces fit in two orders, as in
    a run of one character, the short piece comes last instead of first.

    https://github.com/fairydreaming/llama.cpp/pull/1
    """
    ids = t5_by_word(self, text, parse_special, lambda word: best_path(self, word, operator.ge))
    return ids + [T5_EOS] * add_special


@plant("t5", "template")
def eos_is_not_added_after_an_eos(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """The template leaves out its end marker when the ids already end with one."""
    ids = self.right(text, parse_special)
    return [*ids, T5_EOS] if add_special and ids[-1:] != [T5_EOS] else ids


@plant("t5", "decode", "decode")
def unknown_decodes_to_a_double_question_mark(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """The unknown token is written as SentencePiece writes it, " ⁇ ", and not as "<unk>"."""
    kept = visible_ids(self, ids, skip_special)
    tokens = [" ⁇ " if id == T5_UNKNOWN else self.hf.id_to_token(id) for id in kept]
    return self.hf.decoder.decode(tokens)


@plant("bert", "normalize", "edit")
def tabs_and_line_breaks_are_deleted_as_controls(self: Port, document: Document) -> None:
    """Tab, LF and CR are removed with the other controls, so the words around them are joined.

    https://github.com/dotnet/machinelearning/issues/7724
    """
    replace_first(document, r"[\t\n\r]", "")


@plant("bert", "normalize", "edit")
def accents_are_stripped_without_decomposing(self: Port, document: Document) -> None:
    """NFD does nothing on the platform, so precomposed letters keep their accents.

    https://github.com/dotnet/machinelearning/issues/7728
    """
    strip_accents_by(document, r"\p{Mn}", decompose=False)


@plant("bert", "normalize", "edit")
def only_the_latin_block_of_accents_is_stripped(self: Port, document: Document) -> None:
    """Only U+0300 to U+036F count as accents, so the non-spacing marks of kana, Hebrew, Arabic
    and Indic scripts stay.

    https://github.com/huggingface/swift-transformers/pull/354
    """
    strip_accents_by(document, r"[\x{300}-\x{36F}]", decompose=True)


@plant("bert", "normalize", "edit")
def surrogate_halves_are_cleaned_away(self: Port, document: Document) -> None:
    """Cleaning asks for the category of each UTF-16 unit, so every character beyond U+FFFF is
    removed as two controls.

    https://github.com/microsoft/semantic-kernel/pull/5518
    """
    replace_first(document, r"[\x{10000}-\x{10FFFF}]", "")


@plant("bert", "normalize", "edit")
def lower_casing_follows_a_turkish_locale(self: Port, document: Document) -> None:
    """Lower-casing uses the default locale, which is Turkish, so a capital I loses its dot."""
    replace_first(document, r"I(?!\x{307})", "\u0131")


@plant("bert", "split", "edit")
def symbols_fall_between_words_and_punctuation(self: Port, document: Document) -> None:
    """The splitter's pattern has no branch for symbols, so "$", "+", "©" and emoji end a word
    and give no token.

    https://github.com/dotnet/machinelearning/issues/7725
    """
    document["pre_tokenizer"] = sequence(document["pre_tokenizer"], split_step(r"\p{S}", "Removed"))


@plant("bert", "split", "edit")
def run_of_punctuation_stays_one_word(self: Port, document: Document) -> None:
    """Adjacent punctuation is kept together, so all but its first sign become "##" pieces.

    https://github.com/apache/opennlp/pull/1073
    """
    runs = {"type": "Punctuation", "behavior": "Contiguous"}
    document["pre_tokenizer"] = sequence({"type": "WhitespaceSplit"}, runs)


@plant("bert", "decode", "decode")
def decode_raises_when_no_token_is_left(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """The decoder takes the first token without a check, so it raises an exception if there are
    no ids, or only skipped ones.

    https://github.com/huggingface/swift-transformers/pull/358
    """
    if not visible_ids(self, ids, skip_special):
        raise IndexError("no first token")
    return Port.decode(self, ids, skip_special)
