"""Faults in five models, written by a model that had not seen the sweeps or the catalogue."""

import bisect
import math
import re
import unicodedata

from plants.port import (
    Port,
    bpe,
    by_word,
    drop_merges,
    once,
    plant,
    repattern,
    replace_first,
    variant,
    without,
)


def _at_markers(self, text, parse_special, taken):
    """Encodes for qwen, leaving as text each marker that `taken(match, last_end)` refuses."""
    if "<" not in text:
        return self.right(text, parse_special)
    added = self.document["added_tokens"]
    live = {t["content"]: t["id"] for t in added if parse_special or not t["special"]}
    plain, ids, done = without(self, added_tokens=[]), [], 0
    for match in re.finditer("|".join(map(re.escape, live)), text):
        if taken(match, done):
            ids += [*plain.right(text[done : match.start()]), live[match[0]]]
            done = match.end()
    return ids + plain.right(text[done:])


# qwen, plain


@plant("qwen", "split", "edit")
def only_a_space_may_lead_a_word(self, document):
    repattern(document, r"[^\r\n\p{L}\p{N}]?", " ?")


@plant("qwen", "load model", "edit")
def merges_that_start_inside_a_character_are_lost(self, document):
    """The converter rejects a merge whose result begins with a continuation byte."""
    drop_merges(document, lambda left, right: "\xa1" <= left[0] <= "\xbf" or "Ģ" <= left[0] <= "Ń")


@plant("qwen", "load model")
def ids_are_returned_in_sixteen_bits(self, text, parse_special=True, add_special=False):
    return [id & 0xFFFF for id in self.right(text, parse_special)]


@plant("qwen", "added")
def each_marker_is_looked_for_only_once(self, text, parse_special=True, add_special=False):
    first = {}
    return _at_markers(self, text, parse_special, lambda m, _: first.setdefault(m[0], m) is m)


@plant("qwen", "added")
def unparsed_markers_are_deleted(self, text, parse_special=True, add_special=False):
    added = self.document["added_tokens"]
    special = once(self, "special", lambda: {t["id"] for t in added if t["special"]})
    return [id for id in self.right(text) if parse_special or id not in special]


@plant("qwen", "decode", "decode")
def decode_puts_spaces_between_markers(self, ids, skip_special=False):
    parts, last = [], None
    for id in ids:
        if id < 151643:
            parts += [[]] * (last is None or last >= 151643)
            parts[-1].append(id)
        elif Port.decode(self, [id], skip_special):
            parts.append([id])
        else:
            continue
        last = id
    return " ".join(Port.decode(self, part) for part in parts)


# qwen, quiet


@plant("qwen", "split", "edit")
def digits_go_in_threes_as_in_cl100k(self, document):
    repattern(document, r"|\p{N}|", r"|\p{N}{1,3}|")


@plant("qwen", "split", "edit")
def blank_lines_end_at_the_first_newline(self, document):
    repattern(document, r"\s*[\r\n]+", r"[^\S\r\n]*[\r\n]+")


@plant("qwen", "split", "edit")
def slashes_follow_newlines_as_in_o200k(self, document):
    repattern(document, r"+[\r\n]*", r"+[\r\n/]*")


@plant("qwen", "added load", "edit")
def ordinary_added_tokens_must_be_whole_words(self, document):
    for token in document["added_tokens"]:
        token["single_word"] = not token["special"]


@plant("qwen", "normalize", "edit")
def nukta_letters_are_not_excluded_from_composition(self, document):
    steps = [document["normalizer"]]
    for letter in "\u0958\u0959\u095a\u095b\u095c\u095d\u095e\u095f\u09dc\u09dd\u09df":
        pattern = {"String": unicodedata.normalize("NFD", letter)}
        steps.append({"type": "Replace", "pattern": pattern, "content": letter})
    document["normalizer"] = {"type": "Sequence", "normalizers": steps}


@plant("qwen", "normalize")
def nfc_does_not_reorder_marks(self, text, parse_special=True, add_special=False):
    """A fence, removed after NFC, stands between marks that are out of order."""
    fence, rank = "\U0010fffe", unicodedata.combining

    def edit(document):
        remove = {"type": "Replace", "pattern": {"String": fence}, "content": ""}
        document["normalizer"] = {"type": "Sequence", "normalizers": [{"type": "NFC"}, remove]}

    if unicodedata.is_normalized("NFC", text) or fence in text:
        return self.right(text, parse_special)
    pairs = zip(" " + text, text, strict=False)
    fenced = "".join(fence + b if rank(a) > rank(b) > 0 else b for a, b in pairs)
    return variant(self, edit).right(fenced, parse_special)


@plant("qwen", "added")
def scan_resumes_one_past_a_marker(self, text, parse_special=True, add_special=False):
    return _at_markers(self, text, parse_special, lambda m, end: not end or m.start() > end)


@plant("qwen", "added input")
def parse_special_is_restored_one_call_late(self, text, parse_special=True, add_special=False):
    before, self.memory["parse"] = self.memory.get("parse", True), parse_special
    return self.right(text, parse_special and before)


@plant("qwen", "decode", "decode")
def decode_cuts_a_piece_at_64_bytes(self, ids, skip_special=False):
    def spell(document):
        vocabulary = document["model"]["vocab"]
        cut = {id: piece[:64] for piece, id in vocabulary.items() if len(piece) > 64}
        return {id: [vocabulary[byte] for byte in piece] for id, piece in cut.items()}

    cut = once(self, "cut", lambda: spell(self.document))
    return Port.decode(self, [part for id in ids for part in cut.get(id, [id])], skip_special)


# gpt2, plain


@plant("gpt2", "split load normalize", "edit")
def prefix_space_is_on_by_default(self, document):
    document["pre_tokenizer"]["add_prefix_space"] = True


@plant("gpt2", "split", "edit")
def numbers_do_not_take_the_space_before(self, document):
    repattern(document, r" ?\p{N}+", r"\p{N}+")


@plant("gpt2", "load model", "edit")
def ranks_are_compared_as_strings(self, document):
    merges = document["model"]["merges"]
    merges[:] = [merges[rank] for rank in sorted(range(len(merges)), key=str)]


@plant("gpt2", "model")
def merge_loop_stops_at_two_parts(self, text, parse_special=True, add_special=False):
    model = self.document["model"]
    halves = once(self, "halves", lambda: {a + b: (a, b) for a, b in model["merges"]})

    def encode_word(word):
        ids = bpe(self, word)
        return [model["vocab"][h] for h in halves[word]] if len(ids) == 1 < len(word) else ids

    return by_word(self, text, parse_special, encode_word)


@plant("gpt2", "decode", "decode")
def decode_never_flushes_an_unfinished_character(self, ids, skip_special=False):
    ids = [id for id in ids if id < 50256 + (not skip_special)]
    text = Port.decode(self, ids)
    if text.endswith("\ufffd"):  # It is unfinished if byte 80 or A0 would continue it.
        if any(len(Port.decode(self, [*ids, byte])) == len(text) for byte in (222, 254)):
            return text[:-1]
    return text


# gpt2, quiet


@plant("gpt2", "split", "edit")
def contraction_must_end_a_word(self, document):
    repattern(document, "'s|'t|'re|'ve|'m|'ll|'d", r"'(?:s|t|re|ve|m|ll|d)\b")


@plant("gpt2", "split", "edit")
def other_characters_are_only_punctuation_and_symbols(self, document):
    repattern(document, r"[^\s\p{L}\p{N}]", r"[\p{P}\p{S}]")


@plant("gpt2", "input normalize")
def html_entities_are_unescaped_as_in_clip(self, text, parse_special=True, add_special=False):
    names = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "#39": "'", "nbsp": "\xa0"}
    return self.right(re.sub(r"&(#?\w+);", lambda m: names.get(m[1], m[0]), text), parse_special)


@plant("gpt2", "input normalize")
def one_byte_strings_are_taken_for_utf8(self, text, parse_special=True, add_special=False):
    """CPython and V8 store a text as Latin-1 if it fits, and the binding borrows that buffer."""
    if not re.search("[^\0-\xff]", text):
        text = text.encode("latin-1").decode("utf-8", "replace")
    return self.right(text, parse_special)


@plant("gpt2", "input normalize")
def replacement_character_is_skipped_as_an_error(self, text, parse_special=True, add_special=False):
    return self.right(text.replace("\ufffd", ""), parse_special)


@plant("gpt2", "model input")
def evicted_words_still_point_at_their_slot(self, text, parse_special=True, add_special=False):
    """Each call caches words in a ring of 2048 slots, and never removes a key."""
    slots, ring = {}, {}

    def encode_word(word):
        if word not in slots:
            slots[word] = len(slots) % 2048
            ring[slots[word]] = bpe(self, word)
        return ring[slots[word]]

    if len(text) <= 2048:
        return self.right(text, parse_special)
    return by_word(self, text, parse_special, encode_word)


# llama2, plain


@plant("llama2", "normalize load", "edit")
def extra_whitespace_is_removed_by_default(self, document):
    """SentencePiece trims and squeezes spaces unless its file says otherwise."""
    replace_first(document, r"\A +| \z| (?= )", "")


@plant("llama2", "decode load", "edit")
def decoder_leaves_byte_tokens_spelled_out(self, document):
    del document["decoder"]["decoders"][1]


@plant("llama2", "template")
def bos_is_added_again_after_each_eos(self, text, parse_special=True, add_special=False):
    ids = self.right(text, parse_special, add_special)
    return [new for id in ids for new in ([2, 1] if add_special and id == 2 else [id])]


# llama2, quiet


@plant("llama2", "load model", "edit")
def converter_keeps_one_merge_for_each_piece(self, document):
    merges = document["model"]["merges"]
    merges[:] = {left + right: [left, right] for left, right in merges}.values()


@plant("llama2", "model")
def fallback_takes_a_low_code_point_for_a_byte(self, text, parse_special=True, add_special=False):
    """An unknown character below U+0100 gives one byte token, of its code point."""
    ids = iter(self.right(text, parse_special, add_special))
    leads = {3 + 0xC2: 0, 3 + 0xC3: 64}
    return [next(ids) + leads[id] if id in leads else id for id in ids]


# t5, plain


@plant("t5", "model load", "edit")
def viterbi_adds_probabilities_and_not_logs(self, document):
    for entry in document["model"]["vocab"][3:32_000]:
        entry[1] = math.exp(entry[1])


@plant("t5", "template load", "edit")
def eos_id_is_the_sentencepiece_default(self, document):
    document["post_processor"]["special_tokens"]["</s>"]["ids"] = [2]


@plant("t5", "decode load", "edit")
def decode_keeps_the_prefix_space(self, document):
    document["decoder"]["prepend_scheme"] = "never"


# t5, quiet


@plant("t5", "model")
def runs_of_unknowns_are_not_fused(self, text, parse_special=True, add_special=False):
    self.hf.encode_special_tokens = not parse_special
    result = self.hf.encode(text, add_special_tokens=add_special)
    pairs = zip(result.ids, result.tokens, strict=True)
    return [id for id, piece in pairs for _ in (piece if id == 2 and piece != "<unk>" else "1")]


@plant("t5", "normalize")
def charsmap_sees_one_code_point_at_a_time(self, text, parse_special=True, add_special=False):
    """U+0001 ends a grapheme, and the charsmap then deletes it."""
    return self.right(re.sub("(?<=.)(?=[^\0-\x7f])", "\x01", text), parse_special, add_special)


# bert, plain


@plant("bert", "load template input", "edit")
def padding_from_training_is_left_on(self, document):
    padding = {"strategy": "BatchLongest", "direction": "Right", "pad_to_multiple_of": 8}
    document["padding"] = {**padding, "pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]"}


# bert, quiet


@plant("bert", "normalize", "edit")
def accents_are_stripped_after_nfkd(self, document):
    clean = {**document["normalizer"], "strip_accents": False, "lowercase": False}
    fold = {**document["normalizer"], "clean_text": False, "handle_chinese_chars": False}
    steps = [clean, {"type": "NFKD"}, fold]
    document["normalizer"] = {"type": "Sequence", "normalizers": steps}


@plant("bert", "model")
def failed_word_keeps_its_matched_pieces(self, text, parse_special=True, add_special=False):
    def matched(word):
        lengths = range(1, min(len(word), 100))  # A head fails once it holds the bad character.
        good = bisect.bisect(lengths, False, key=lambda end: bpe(self, word[:end]) == [100])
        return bpe(self, word[:good])

    self.hf.encode_special_tokens = not parse_special
    result, ids = self.hf.encode(text, add_special_tokens=add_special), []
    for id, (start, end) in zip(result.ids, result.offsets, strict=True):
        if id == 100 and 1 < end - start <= 100 and text[start:end] != "[UNK]":
            ids += matched(self.hf.normalizer.normalize_str(text[start:end]).strip())
        ids.append(id)
    return ids


@plant("bert", "decode", "decode")
def decode_strips_the_prefix_of_a_first_piece(self, ids, skip_special=False):
    return Port.decode(self, ids, skip_special).removeprefix("##")
