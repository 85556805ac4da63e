"""Faults in qwen, gpt2 and llama2, written by a model that had not seen how inputs are made."""

import re
import struct
import unicodedata
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise
from typing import Any

from plants.port import Port, bpe, by_word, drop_merges, once, plant, repattern, without

Document = dict[str, Any]
Ids = list[int]
Encoder = Callable[[Port, str, bool, bool], Ids]

_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + n): byte for n, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}


def encoder(model: str, stages: str) -> Callable[[Encoder], object]:
    """Plants an `encode`, and gives its two flags the defaults of `Port.encode`."""

    def register(function: Encoder) -> object:
        function.__defaults__ = Port.encode.__defaults__
        return plant(model, stages)(function)

    return register


def markers(port: Port, parse_special: bool = True) -> dict[str, int]:
    added = port.document["added_tokens"]
    return {t["content"]: t["id"] for t in added if parse_special or not t["special"]}


def _token_bytes(port: Port, ids: Sequence[int], skip_special: bool) -> list[bytes]:
    """The bytes of each token of qwen or gpt2."""
    skipped = {t["id"] for t in port.document["added_tokens"] if skip_special and t["special"]}
    tokens = [port.hf.id_to_token(id) or "" for id in ids if id not in skipped]
    return [bytes(_BYTE_OF[char] for char in token) for token in tokens]


# qwen


@plant("qwen", "split", "edit")
def inline_ignore_case_flag_is_removed(self: Port, document: Document) -> None:
    """The regex engine has no inline flags, so only lower-case contractions are split off."""
    repattern(document, "(?i:", "(?:")


@plant("qwen", "split", "edit")
def space_class_has_its_java_meaning(self: Port, document: Document) -> None:
    """The whitespace classes of the pattern know only the six ASCII spaces."""
    repattern(document, r"\s", r"[ \t-\r]")
    repattern(document, r"\S", r"[^ \t-\r]")


@plant("qwen", "split", "edit")
def punctuation_keeps_two_line_breaks(self: Port, document: Document) -> None:
    """The hand-written splitter takes at most two line-break characters after punctuation."""
    repattern(document, r"[\r\n]*", r"[\r\n]{0,2}")


@encoder("qwen", "normalize")
def nfc_waits_for_a_combining_mark(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """A fast path skips NFC unless some character has a combining class above zero."""
    port = self if any(map(unicodedata.combining, text)) else without(self, normalizer=None)
    return port.right(text, parse_special, add_special)


@encoder("qwen", "split")
def regex_is_fed_blocks_of_1024(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """To spare the regex engine's stack, long text is cut into blocks of 1024 characters."""
    return self.apart([text[at : at + 1024] for at in range(0, len(text), 1024)], parse_special)


@encoder("qwen", "added")
def marker_trie_does_not_back_up(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """After a partial marker fails, the scan goes on behind the character that broke it."""
    if "<" not in text:
        return self.right(text, parse_special)
    live, plain = markers(self, parse_special), without(self, added_tokens=[])
    ids, done, start = [], 0, 0
    for end in range(1, len(text) + 1):
        seen = text[start:end]
        if seen in live:
            ids += [*plain.right(text[done:start]), live[seen]]
            done = start = end
        elif not any(marker.startswith(seen) for marker in live):
            start = end
    return ids + plain.right(text[done:])


@plant("qwen", "load added decode", "decode")
def skipping_hides_the_whole_added_range(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """Skipping special tokens also drops the added tokens that are not special."""
    first = min(markers(self).values())
    return self.hf.decode([id for id in ids if not skip_special or id < first], skip_special)


@plant("qwen", "decode", "decode")
def a_character_may_span_only_two_tokens(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """The decoder holds broken UTF-8 back for one token, and then flushes it as it is."""
    text, held = "", b""
    for piece in _token_bytes(self, ids, skip_special):
        part = (held + piece).decode(errors="replace")
        if part.endswith("\ufffd") and not held:
            held = piece
        else:
            text, held = text + part, b""
    return text + held.decode(errors="replace")


# gpt2


@encoder("gpt2", "model")
def last_of_equal_pairs_is_merged(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """The search for the best pair compares with <=, so the rightmost of equal pairs wins."""
    model = self.document["model"]
    ranks = once(self, "ranks", lambda: {tuple(p): n for n, p in enumerate(model["merges"])})

    def encode_word(word: str) -> Ids:
        parts = list(word)
        while found := [(-ranks[p], at) for at, p in enumerate(pairwise(parts)) if p in ranks]:
            at = max(found)[1]
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        return [model["vocab"][part] for part in parts]

    return by_word(self, text, parse_special, encode_word)


@encoder("gpt2", "model")
def word_cache_key_is_cut_to_sixteen_bytes(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """The cache of one call knows a word by its length and its first sixteen bytes."""
    cache: dict[tuple[int, str], Ids] = {}
    return by_word(
        self, text, parse_special, lambda w: cache.setdefault((len(w), w[:16]), bpe(self, w))
    )


@encoder("gpt2", "model")
def byte_table_has_no_gap_at_173(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """The byte table maps 0xAD to itself, which the vocabulary lacks, so that byte is lost."""
    return by_word(self, text, parse_special, lambda w: bpe(self, w.replace("\u0143", "\xad")))


@plant("gpt2", "split", "edit")
def surrogates_are_neither_letters_nor_digits(self: Port, document: Document) -> None:
    """The regex sees UTF-16 units, so letters and digits beyond U+FFFF count as punctuation."""
    for name in (r"\p{L}", r"\p{N}"):
        repattern(document, name, "[" + name + r"&&[^\x{10000}-\x{10FFFF}]]")


@plant("gpt2", "split", "edit")
def lookahead_stand_in_gives_back_only_a_space(self: Port, document: Document) -> None:
    """Without lookahead, a whitespace run gives up its last character only if that is a space."""
    repattern(document, r"\s+(?!\S)", r"\s+(?= \S)")


@plant("gpt2", "split", "edit")
def splitter_takes_u2019_for_an_apostrophe(self: Port, document: Document) -> None:
    """The hand-written splitter takes U+2019 for an apostrophe too."""
    repattern(document, "'", "['\u2019]")


@plant("gpt2", "decode", "decode")
def text_decoder_eats_the_byte_order_mark(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """The platform's UTF-8 decoder drops U+FEFF from the start of the text."""
    return Port.decode(self, ids, skip_special).removeprefix("\ufeff")


@plant("gpt2", "decode", "decode")
def unset_pad_id_is_zero_and_skipped(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """The missing pad id defaults to 0, so skipping special tokens drops that ordinary token."""
    return Port.decode(self, [id for id in ids if id or not skip_special], skip_special)


# llama2


@encoder("llama2", "model")
def fallback_spells_each_surrogate(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """Byte fallback gets modified UTF-8 from JNI: six bytes for a character beyond U+FFFF."""

    def respell(match: re.Match[bytes]) -> bytes:
        halves = struct.unpack("<2H", match[0].decode().encode("utf-16-le"))
        return "".join(map(chr, halves)).encode(errors="surrogatepass")

    ids: Ids = []
    right = self.right(text, parse_special, add_special)
    for is_byte, run in groupby(right, lambda id: 3 <= id < 259):
        if is_byte:
            spelled = re.sub(rb"(?s)[\xf0-\xf4]...", respell, bytes(id - 3 for id in run))
            ids += [byte + 3 for byte in spelled]
        else:
            ids += run
    return ids


@plant("llama2", "load model", "edit")
def merges_are_read_with_their_carriage_return(self: Port, document: Document) -> None:
    """The line reader takes a final CR for part of the line end, so merges ending in CR go."""
    drop_merges(document, lambda left, right: right.endswith("\r"))


@encoder("llama2", "load model")
def equivalent_pieces_share_a_key(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """Swift strings compare by canonical equivalence, so the last of equivalent pieces wins."""

    def winners() -> dict[int, int]:
        vocab = self.document["model"]["vocab"]
        keys = {id: unicodedata.normalize("NFC", piece) for piece, id in vocab.items()}
        last = {keys[id]: id for id in sorted(keys)}
        return {id: last[key] for id, key in keys.items()}

    table = once(self, "winners", winners)
    return [table.get(id, id) for id in self.right(text, parse_special, add_special)]


@plant("llama2", "split", "edit")
def words_are_merged_one_at_a_time(self: Port, document: Document) -> None:
    """For speed the text is cut before each word's space, so that space cannot join a run."""
    pattern = {"Regex": "▁[^▁]+"}
    step = {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}
    document["pre_tokenizer"] = step


@encoder("llama2", "added")
def blank_text_between_markers_is_dropped(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """The parts left by the split at markers are filtered with isBlank instead of isEmpty."""
    parts = re.split("(<unk>|<s>|</s>)", text)
    if parse_special and len(parts) > 1:
        text = "".join(part for part in parts if part.strip(" \t\r\n"))
    return self.right(text, parse_special, add_special)


@encoder("llama2", "template")
def bos_is_added_only_if_absent_anywhere(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """A guard against a double BOS leaves it out when the ids hold one at any place."""
    ids = self.right(text, parse_special)
    return [1, *ids] if add_special and 1 not in ids else ids


@plant("llama2", "decode", "decode")
def first_piece_loses_all_its_spaces(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """The dummy prefix is removed by trimming the first piece, which may hold several spaces."""
    first = (self.hf.id_to_token(ids[0]) or "") if len(ids) else ""
    return Port.decode(self, ids, skip_special)[max(first.count("▁") - 1, 0) :]


@plant("llama2", "decode", "decode")
def byte_pieces_become_c_strings(self: Port, ids: Sequence[int], skip_special: bool = False) -> str:
    """A byte piece is appended as a C string, so the zero byte decodes to nothing."""
    return Port.decode(self, ids, skip_special).replace("\0", "")
