"""Faults in byte-level BPE (gpt2, qwen), written by a model that had seen neither the catalogue
nor the diagnosis."""

import heapq
import re
from collections.abc import Callable, Sequence
from typing import Any

from tokenizers import Regex, pre_tokenizers

from plants.port import Port, bpe, by_word, once, plant, repattern, sequence, split_step, without

Document = dict[str, Any]
Merge = tuple[int, int]  # The rank of a merge and the id of its result.

QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
SHIFTED = [byte for byte in range(0x100) if byte not in PRINTABLE]
LETTER_OF = {byte: chr(byte) for byte in PRINTABLE} | {
    byte: chr(0x100 + place) for place, byte in enumerate(SHIFTED)
}
BYTE_OF = {letter: byte for byte, letter in LETTER_OF.items()}


def marker_ids(port: Port, parse_special: bool) -> dict[str, int]:
    """The added tokens that are to be found in the text."""
    tokens = port.document["added_tokens"]
    return {t["content"]: t["id"] for t in tokens if parse_special or not t["special"]}


def any_of(markers: dict[str, int]) -> str:
    return "|".join(map(re.escape, markers)) or "(?!)"


def around_markers(
    port: Port, text: str, parse_special: bool, encode_part: Callable[[str, int], list[int]]
) -> list[int]:
    """Gives `encode_part` each stretch between markers, and the number of markers before it."""
    markers = marker_ids(port, parse_special)
    ids = []
    for place, part in enumerate(re.split(f"({any_of(markers)})", text)):
        if place % 2:
            ids.append(markers[part])
        elif part:
            ids += encode_part(part, place // 2)
    return ids


def words_in(port: Port, part: str) -> list[str]:
    normal = port.hf.normalizer.normalize_str(part)
    return [word for word, _ in port.hf.pre_tokenizer.pre_tokenize_str(normal)]


def byte_level_step(use_regex: bool) -> Document:
    flags = {"add_prefix_space": False, "trim_offsets": False, "use_regex": use_regex}
    return {"type": "ByteLevel", **flags}


def gpt2_bytes(port: Port, ids: Sequence[int], skip_special: bool) -> bytes:
    tokens = (port.hf.id_to_token(id) or "" for id in ids if not (skip_special and id == 50256))
    return bytes(BYTE_OF[letter] for letter in "".join(tokens))


def merge_with_queue(
    port: Port, word: str, key: Callable[[int, int], object], lowest_left: int = 0
) -> list[int]:
    """BPE on a linked list and a heap. Correct if `key` is one-to-one and `lowest_left` is 0."""
    vocab = port.document["model"]["vocab"]

    def load() -> dict[object, Merge]:
        pairs = enumerate(port.document["model"]["merges"])
        return {key(vocab[a], vocab[b]): (rank, vocab[a + b]) for rank, (a, b) in pairs}

    merges = once(port, "merges", load)
    ids = [vocab[letter] for letter in word]
    before, after = list(range(-1, len(ids))), list(range(1, len(ids) + 1))
    queue: list[tuple[int, int, int]] = []

    def merge_at(left: int) -> Merge | None:
        if ids[left] is None or after[left] == len(ids):
            return None
        return merges.get(key(ids[left], ids[after[left]]))

    def offer(left: int) -> None:
        if merge := merge_at(left):
            heapq.heappush(queue, (merge[0], left, merge[1]))

    for left in range(len(ids)):
        offer(left)
    while queue:
        rank, left, merged = heapq.heappop(queue)
        if merge_at(left) != (rank, merged):
            continue
        right = after[left]
        ids[left], ids[right] = merged, None
        after[left], before[after[right]] = after[right], left
        offer(left)
        if before[left] >= lowest_left:
            offer(before[left])
    return [id for id in ids if id is not None]


@plant("gpt2", "load model", "edit")
def first_merge_is_skipped_as_a_header(self: Port, document: Document) -> None:
    """The loader always skips one line as the version header, so the merge of rank 0 is lost.

    https://github.com/pytorch/text/issues/1632
    """
    del document["model"]["merges"][0]


@plant("gpt2", "added split")
def marker_goes_into_a_regex_unescaped(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """The bars of <|endoftext|> are read as alternation, so the marker is never found and the
    text is cut at every "<", "endoftext" and ">" instead."""
    return self.apart(re.split("(<|endoftext|>)", text) if parse_special else [text], False)


@plant("gpt2", "split", "edit")
def underscore_matches_no_branch(self: Port, document: Document) -> None:
    """Punctuation is written as neither space nor word character. The underscore is a word
    character but no letter, so no branch of the pattern matches it and it is dropped."""
    repattern(document, r"[^\s\p{L}\p{N}]", r"[^\s\p{L}\p{N}_]")
    document["pre_tokenizer"]["pretokenizers"].insert(1, split_step("_", "Removed"))


@plant("gpt2", "model")
def whole_word_shortcut_skips_the_byte_table(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """A word is looked up in the vocabulary before its bytes are mapped, so a word such as "é"
    gets the id of the token that is merely spelled that way."""

    def encode_word(word: str) -> list[int]:
        id = self.hf.model.token_to_id(bytes(BYTE_OF[letter] for letter in word).decode())
        return bpe(self, word) if id is None else [id]

    return by_word(self, text, parse_special, encode_word)


@plant("gpt2", "model")
def first_symbol_is_not_queued_again(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """After a merge, the new pair on its left is queued only if its index is > 0, not >= 0, so
    the first symbol of a word is not offered a neighbour that has just grown."""

    def encode_word(word: str) -> list[int]:
        return merge_with_queue(self, word, lambda left, right: (left, right), lowest_left=1)

    return by_word(self, text, parse_special, encode_word)


@plant("gpt2", "decode", "decode")
def decode_raises_on_broken_utf8(self: Port, ids: Sequence[int], skip_special: bool = False) -> str:
    """The bytes are decoded strictly, so ids that do not spell valid UTF-8 raise an exception.

    https://github.com/Blaizzy/mlx-vlm/pull/1705
    """
    return gpt2_bytes(self, ids, skip_special).decode()


@plant("gpt2", "decode", "decode")
def each_byte_of_a_cut_character_is_replaced(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """As in a Go loop over runes, an unfinished character gives one U+FFFD for each of its
    bytes, not one for all of them."""
    text = gpt2_bytes(self, ids, skip_special).decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", "\ufffd", text)


@plant("gpt2", "decode", "decode")
def decoded_text_is_trimmed(self: Port, ids: Sequence[int], skip_special: bool = False) -> str:
    """The decoder trims ASCII whitespace from both ends of its result."""
    return Port.decode(self, ids, skip_special).strip(" \t\n\r\f\v")


@plant("qwen", "load added", "edit")
def only_the_three_oldest_markers_are_loaded(self: Port, document: Document) -> None:
    """The added tokens are a fixed list from the previous generation: <|endoftext|>,
    <|im_start|> and <|im_end|>. All later ones are unknown to the port."""
    document["added_tokens"] = [t for t in document["added_tokens"] if t["id"] <= 151645]


@plant("qwen", "added")
def marker_offsets_are_in_utf16_units(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """Markers are located in UTF-16 units but the text is sliced by character, so each character
    beyond U+FFFF moves the cuts around all later markers one place to the right.

    https://github.com/huggingface/swift-transformers/issues/210
    """
    markers = marker_ids(self, parse_special)
    plain = without(self, added_tokens=[])
    ids, start, seen, shift = [], 0, 0, 0
    for match in re.finditer(any_of(markers), text):
        shift += sum(character > "\uffff" for character in text[seen : match.start()])
        ids += [*plain.right(text[start : match.start() + shift]), markers[match[0]]]
        start, seen = match.end() + shift, match.end()
    return ids + plain.right(text[start:])


@plant("qwen", "added split")
def markers_are_a_branch_of_the_split_pattern(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """Markers are the first branch of the split pattern, not cut out beforehand, so a space or
    punctuation just before one takes its "<" and the marker is missed."""
    markers = marker_ids(self, parse_special)
    pattern = f"{any_of(markers)}|{QWEN_PATTERN}"
    splitter = once(self, pattern, lambda: pre_tokenizers.Split(Regex(pattern), "isolated"))
    parts = re.split(f"({any_of(markers)})", text)
    ids = []
    for word, _ in splitter.pre_tokenize_str("".join(map(self.hf.normalizer.normalize_str, parts))):
        if word in markers:
            ids.append(markers[word])
        else:
            ids += bpe(self, "".join(LETTER_OF[byte] for byte in word.encode()))
    return ids


@plant("qwen", "normalize added")
def text_after_the_last_marker_skips_nfc(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """The loop over markers normalizes the text before each, but the remainder after the last
    one is encoded as it is. Text without markers takes another path and is normalized."""
    matches = list(re.finditer(any_of(marker_ids(self, parse_special)), text))
    cut = matches[-1].end() if matches else len(text)
    words = self.hf.pre_tokenizer.pre_tokenize_str(text[cut:])
    return self.right(text[:cut], parse_special) + [id for w, _ in words for id in bpe(self, w)]


@plant("qwen", "load split", "edit")
def byte_level_step_splits_a_second_time(self: Port, document: Document) -> None:
    """The use_regex flag of the byte-level step is not read, so each word is split again by the
    pattern of GPT-2."""
    document["pre_tokenizer"] = sequence(split_step(QWEN_PATTERN), byte_level_step(True))


@plant("qwen", "split", "edit")
def punctuation_is_taken_one_sign_at_a_time(self: Port, document: Document) -> None:
    """The splitter does not keep runs of punctuation together, so "->" is two words.

    https://github.com/kekzl/imp/pull/660
    """
    pattern = QWEN_PATTERN.replace(r"[^\s\p{L}\p{N}]+", r"[^\s\p{L}\p{N}]")
    document["pre_tokenizer"] = sequence(split_step(pattern), byte_level_step(False))


@plant("qwen", "split")
def long_match_overflows_the_regex_stack(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """The regex engine recurses once for each character of a match, and raises an exception on
    a word of more than 4096 characters.

    https://github.com/ggml-org/llama.cpp/pull/21257
    """
    if len(text) > 4096:
        for part in re.split(any_of(marker_ids(self, parse_special)), text):
            words = self.hf.pre_tokenizer.pre_tokenize_str(part)
            if any(end - start > 4096 for _, (start, end) in words):
                raise RecursionError("regex ran out of stack")
    return self.right(text, parse_special, add_special)


@plant("qwen", "load model")
def pair_of_ids_is_packed_into_32_bits(
    self: Port, text: str, parse_special: bool = True, add_special: bool = False
) -> list[int]:
    """The merge table is keyed by left << 16 | right in 32 bits, so a pair with an id above
    65535 shares its key with other pairs, and the last merge loaded serves them all."""

    def key(left: int, right: int) -> int:
        return (left << 16 | right) & 0xFFFFFFFF

    def encode_part(part: str, _: int) -> list[int]:
        return [id for word in words_in(self, part) for id in merge_with_queue(self, word, key)]

    return around_markers(self, text, parse_special, encode_part)


@plant("qwen", "decode", "decode")
def four_byte_characters_come_back_garbled(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """The result is handed to JNI as modified UTF-8, which has no four-byte form, so a character
    beyond U+FFFF comes back as four Latin-1 characters.

    https://github.com/trevornk/ramblr/issues/75
    """
    text = Port.decode(self, ids, skip_special)
    return "".join(c.encode().decode("latin-1") if c > "\uffff" else c for c in text)
