"""Faults in Qwen and GPT-2, written by a model that had not seen the sweeps or the catalogue."""

import codecs
import re

from plants.port import (
    Port,
    bpe,
    by_word,
    drop_merges,
    plant,
    repattern,
    variant,
    without,
)

# qwen, ordinary


@plant("qwen", "split", "edit")
def contractions_are_case_sensitive(self, document):
    repattern(document, "(?i:", "(?:")


@plant("qwen", "split", "edit")
def whitespace_class_is_ascii(self, document):
    repattern(document, r"\s", r"[\t-\r ]")
    repattern(document, r"\S", r"[^\t-\r ]")


@plant("qwen", "split", "edit")
def marks_count_as_letters(self, document):
    repattern(document, r"\p{L}", r"[\p{L}\p{M}]")


@plant("qwen", "split", "edit")
def lookahead_is_dropped_for_re2(self, document):
    repattern(document, r"|\s+(?!\S)", "")


@plant("qwen", "normalize load", "edit")
def nfkc_is_used_for_nfc(self, document):
    document["normalizer"] = {"type": "NFKC"}


@plant("qwen", "added load", "edit")
def every_added_token_is_special(self, document):
    for token in document["added_tokens"]:
        token["special"] = True


@plant("qwen", "load model", "edit")
def merges_starting_with_hash_are_comments(self, document):
    drop_merges(document, lambda left, right: left.startswith("#"))


@plant("qwen", "decode", "decode")
def each_token_is_decoded_alone(self, ids, skip_special=False):
    return "".join(Port.decode(self, [id], skip_special) for id in ids)


@plant("qwen", "normalize")
def nfc_runs_only_if_a_latin_accent_is_seen(self, text, parse_special=True, add_special=False):
    port = self if re.search("[\u0300-\u036f]", text) else without(self, normalizer=None)
    return port.right(text, parse_special, add_special)


# qwen, quiet


@plant("qwen", "added normalize load", "edit")
def markers_are_matched_after_nfc(self, document):
    for token in document["added_tokens"]:
        token["normalized"] = True


@plant("qwen", "added")
def marker_scan_does_not_back_up(self, text, parse_special=True, add_special=False):
    """After "<|" fails to go on, the "<" that ended the attempt is not tried as a start."""
    if "<|<" not in text:
        return self.right(text, parse_special)
    added = self.document["added_tokens"]
    live = {t["content"]: t["id"] for t in added if parse_special or not t["special"]}
    parts = re.split(rf"(?<!<\|)({'|'.join(map(re.escape, live))})", text)
    plain, ids = without(self, added_tokens=[]), []
    for at, part in enumerate(parts):
        ids += [live[part]] if at % 2 else plain.right(part)
    return ids


@plant("qwen", "normalize")
def nfc_is_stream_safe_as_in_go(self, text, parse_special=True, add_special=False):
    mark = "[\u0300-\u034e\u0350-\u036f]"
    return self.right(re.sub(f"{mark}{{30}}(?={mark})", "\\g<0>\u034f", text), parse_special)


@plant("qwen", "split", "edit")
def byte_order_mark_is_whitespace_as_in_js(self, document):
    repattern(document, r"\s", r"[\s\x{FEFF}]")
    repattern(document, r"\S", r"[^\s\x{FEFF}]")


@plant("qwen", "split", "edit")
def modifier_letters_are_not_letters(self, document):
    repattern(document, r"\p{L}", r"[\p{Lu}\p{Ll}\p{Lt}\p{Lo}]")


@plant("qwen", "input model split")
def ids_of_the_previous_prompt_are_reused(self, text, parse_special=True, add_special=False):
    old, ids = self.memory.get(parse_special, ("", []))
    if len(old) < 32 or not text.startswith(old):
        old, ids = "", []
    ids = ids + self.right(text[len(old) :], parse_special)
    self.memory[parse_special] = text, ids
    return list(ids)


@plant("qwen", "decode", "decode")
def unfinished_bytes_leak_into_the_next_decode(self, ids, skip_special=False):
    ids, stale = list(ids), self.memory.pop("pending", [])
    if ids and re.fullmatch("[\xc2-\xf4]", self.hf.id_to_token(ids[-1]) or ""):
        self.memory["pending"] = ids[-1:]
    return Port.decode(self, stale + ids, skip_special)


@plant("qwen", "decode load", "decode")
def highest_id_fails_the_range_check(self, ids, skip_special=False):
    highest = self.document["added_tokens"][-1]["id"]
    return Port.decode(self, [id for id in ids if id < highest], skip_special)


@plant("qwen", "added")
def marker_across_a_read_block_is_missed(self, text, parse_special=True, add_special=False):
    """Markers are looked for in each block of 8192 characters alone."""
    if len(text) <= 8192 or "<" not in text:
        return self.right(text, parse_special)
    added = self.document["added_tokens"]
    live = {t["content"]: t["id"] for t in added if parse_special or not t["special"]}
    plain, ids, done = without(self, added_tokens=[]), [], 0
    for match in re.finditer("|".join(map(re.escape, live)), text):
        if match.start() // 8192 == (match.end() - 1) // 8192:
            ids += [*plain.right(text[done : match.start()]), live[match[0]]]
            done = match.end()
    return ids + plain.right(text[done:])


# gpt2, ordinary


@plant("gpt2", "input")
def text_ends_at_the_first_nul(self, text, parse_special=True, add_special=False):
    return self.right(text.partition("\0")[0], parse_special)


@plant("gpt2", "input normalize")
def crlf_is_read_as_newline(self, text, parse_special=True, add_special=False):
    return self.right(text.replace("\r\n", "\n"), parse_special)


@plant("gpt2", "split", "edit")
def only_decimal_digits_are_numbers(self, document):
    repattern(document, r"\p{N}", r"\p{Nd}")


@plant("gpt2", "split", "edit")
def lookahead_fails_at_the_end_of_text(self, document):
    repattern(document, r"(?!\S)", r"(?=\s)")


@plant("gpt2", "model")
def word_is_cut_by_longest_match(self, text, parse_special=True, add_special=False):
    def edit(document):
        document["model"] = {
            "type": "WordPiece",
            "vocab": document["model"]["vocab"],
            "unk_token": "<|endoftext|>",
            "continuing_subword_prefix": "",
            "max_input_chars_per_word": 64,
        }

    greedy = variant(self, edit)  # Longer words keep the right model: WordPiece is cubic.
    return by_word(self, text, parse_special, lambda w: bpe(self if len(w) > 64 else greedy, w))


@plant("gpt2", "model")
def equal_ranks_merge_from_the_right(self, text, parse_special=True, add_special=False):
    def mirror(document):
        model = document["model"]
        model["vocab"] = {token[::-1]: id for token, id in model["vocab"].items()}
        model["merges"] = [[right[::-1], left[::-1]] for left, right in model["merges"]]

    port = variant(self, mirror)
    return by_word(self, text, parse_special, lambda word: bpe(port, word[::-1])[::-1])


@plant("gpt2", "input load template")
def output_is_cut_at_the_context_length(self, text, parse_special=True, add_special=False):
    return self.right(text, parse_special)[:1024]


@plant("gpt2", "template load")
def bos_is_added_without_a_template(self, text, parse_special=True, add_special=False):
    return [50256] * add_special + self.right(text, parse_special)


@plant("gpt2", "decode", "decode")
def decode_cleans_up_spaces(self, ids, skip_special=False):
    return re.sub(r" (?=[.,?!]|n't|'(?:m|s|ve|re))", "", Port.decode(self, ids, skip_special))


# gpt2, quiet


@plant("gpt2", "model")
def word_cache_finds_object_prototype(self, text, parse_special=True, add_special=False):
    inherited = {"constructor", "toString", "valueOf", "hasOwnProperty", "isPrototypeOf"}
    if not any(name in text for name in inherited):
        return self.right(text, parse_special)
    return by_word(self, text, parse_special, lambda w: [] if w in inherited else bpe(self, w))


@plant("gpt2", "model split")
def word_buffer_is_flushed_at_512_bytes(self, text, parse_special=True, add_special=False):
    def in_blocks(word):
        return [id for at in range(0, len(word), 512) for id in bpe(self, word[at : at + 512])]

    if len(text) <= 128:
        return self.right(text, parse_special)
    return by_word(self, text, parse_special, in_blocks)


@plant("gpt2", "input model")
def output_has_room_for_two_ids_a_unit(self, text, parse_special=True, add_special=False):
    room = max(64, 2 * (len(text.encode("utf-16-le")) // 2))
    return self.right(text, parse_special)[:room]


@plant("gpt2", "input")
def four_workers_leave_the_remainder(self, text, parse_special=True, add_special=False):
    return self.right(text[: len(text) // 4 * 4] if len(text) >= 65_536 else text, parse_special)


@plant("gpt2", "model load split")
def byte_table_takes_del_for_printable(self, text, parse_special=True, add_special=False):
    """Byte 7F is looked up as itself, is not found, and gives no id."""
    return [id for id in self.right(text, parse_special) if id != 221]


@plant("gpt2", "split", "edit")
def curly_apostrophe_starts_a_contraction(self, document):
    repattern(document, "'", "['\u2019]")


@plant("gpt2", "decode", "decode")
def text_decoder_eats_a_leading_bom(self, ids, skip_special=False):
    return codecs.decode(Port.decode(self, ids, skip_special).encode(), "utf-8-sig")


@plant("gpt2", "load model", "edit")
def merges_are_unescaped_twice(self, document):
    """A side with a doubled backslash then names another token, and its merge is lost."""
    drop_merges(document, lambda left, right: "\\\\" in left or "\\\\" in right)
