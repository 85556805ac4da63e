"""Faults in Llama-2, T5 and BERT, written by a model that had not seen the sweeps or catalogue."""

import re

from plants.port import (
    Port,
    drop_merges,
    plant,
    replace_first,
    sequence,
    split_step,
    variant,
    without,
)

# llama2, ordinary


@plant("llama2", "normalize split")
def no_prefix_if_the_text_starts_with_a_space(self, text, parse_special=True, add_special=False):
    ids = self.right(text, parse_special, add_special)
    if text == " " or (parse_special and re.match(" (</?s>|<unk>)", text)):
        return [*ids[:add_special], 29871, *ids[add_special + 1 :]]  # one space mark, not two
    return self.right(text[1:], parse_special, add_special) if text[:1] == " " else ids


@plant("llama2", "split model", "edit")
def words_are_split_at_every_space(self, document):
    document["pre_tokenizer"] = split_step("▁", "MergedWithNext")


@plant("llama2", "model load", "edit")
def byte_fallback_flag_is_not_read(self, document):
    document["model"]["byte_fallback"] = False


@plant("llama2", "template")
def bos_is_not_added_before_a_bos(self, text, parse_special=True, add_special=False):
    ids = self.right(text, parse_special, add_special)
    return ids[1:] if add_special and ids[:2] == [1, 1] else ids


@plant("llama2", "decode", "decode")
def decode_strips_every_leading_space(self, ids, skip_special=False):
    return Port.decode(self, ids, skip_special).lstrip(" ")


@plant("llama2", "load model", "edit")
def merge_lines_lose_their_carriage_return(self, document):
    drop_merges(document, lambda left, right: right.endswith("\r"))


# llama2, quiet


@plant("llama2", "model added")
def spelled_byte_token_becomes_the_byte(self, text, parse_special=True, add_special=False):
    def edit(document):
        document["pre_tokenizer"] = split_step("<0x[0-9A-F]{2}>")
        document["model"]["ignore_merges"] = True

    port = variant(self, edit) if re.search("<0x[0-9A-F]{2}>", text) else self
    return port.right(text, parse_special, add_special)


@plant("llama2", "added template input")
def add_special_turns_on_parse_special(self, text, parse_special=True, add_special=False):
    return self.right(text, parse_special or add_special, add_special)


@plant("llama2", "template input")
def bos_is_inserted_into_the_cached_list(self, text, parse_special=True, add_special=False):
    if self.memory.get("key") != (text, parse_special):
        self.memory.update(key=(text, parse_special), ids=self.right(text, parse_special))
    self.memory["ids"][:0] = [1] * add_special
    return list(self.memory["ids"])


@plant("llama2", "added normalize")
def lone_space_between_markers_is_skipped(self, text, parse_special=True, add_special=False):
    if parse_special:
        text = re.sub("(</?s>|<unk>) (?=</?s>|<unk>)", r"\1", text)
    return self.right(text, parse_special, add_special)


@plant("llama2", "decode", "decode")
def space_mark_is_replaced_after_byte_fallback(self, ids, skip_special=False):
    return Port.decode(self, ids, skip_special).replace("▁", " ")


@plant("llama2", "model load", "edit")
def longest_piece_is_taken_as_47_bytes(self, document):
    """A buffer of 16 three-byte characters has no room for the terminator."""
    drop_merges(document, lambda left, right: len((left + right).encode()) >= 48)


# t5, ordinary


@plant("t5", "normalize load", "edit")
def nfkc_stands_in_for_the_charsmap(self, document):
    document["normalizer"] = {"type": "NFKC"}


@plant("t5", "model load", "edit")
def viterbi_counts_pieces_and_not_scores(self, document):
    for entry in document["model"]["vocab"]:
        entry[1] -= 1000


@plant("t5", "split normalize load", "edit")
def runs_of_spaces_are_not_collapsed(self, document):
    document["pre_tokenizer"] = document["pre_tokenizer"]["pretokenizers"][1]


@plant("t5", "load added", "edit")
def sentinels_are_numbered_upwards(self, document):
    pieces = document["model"]["vocab"]
    pieces[32_000:] = pieces[32_000:][::-1]
    for token in document["added_tokens"]:
        token["content"] = pieces[token["id"]][0]


@plant("t5", "decode", "decode")
def skip_special_keeps_the_sentinels(self, ids, skip_special=False):
    return Port.decode(self, [id for id in ids if id > 2 or not skip_special])


# t5, quiet


@plant("t5", "normalize")
def ascii_text_skips_the_charsmap(self, text, parse_special=True, add_special=False):
    port = without(self, normalizer=None) if text.isascii() else self
    return port.right(text, parse_special, add_special)


@plant("t5", "template input")
def blank_text_returns_before_the_template(self, text, parse_special=True, add_special=False):
    blank = text and not text.strip(" \t\r\n")
    return [] if blank else self.right(text, parse_special, add_special)


@plant("t5", "added")
def sentinel_number_may_have_a_leading_zero(self, text, parse_special=True, add_special=False):
    if parse_special:
        text = re.sub("<extra_id_0([0-9])>", r"<extra_id_\1>", text)
    return self.right(text, parse_special, add_special)


@plant("t5", "model load", "edit")
def longest_piece_is_counted_in_characters(self, document):
    """The lattice looks ahead that many bytes, so the longest pieces are out of reach."""
    pieces = document["model"]["vocab"][:32_000]
    longest = max(len(piece) for piece, _ in pieces)
    for entry in pieces:
        if len(entry[0].encode()) > longest:
            entry[1] = -1000.0


@plant("t5", "model added")
def unknown_is_fused_with_the_unk_marker(self, text, parse_special=True, add_special=False):
    """Runs of unknowns are fused over the whole output, markers included."""
    ids = self.right(text, parse_special, add_special)
    return [id for at, id in enumerate(ids) if id != 2 or not at or ids[at - 1] != 2]


@plant("t5", "normalize split", "edit")
def non_joiner_is_deleted_and_not_spaced(self, document):
    replace_first(document, r"\x{200C}", "")


# bert, ordinary


@plant("bert", "split", "edit")
def ascii_symbols_are_not_punctuation(self, document):
    document["pre_tokenizer"] = sequence({"type": "WhitespaceSplit"}, split_step(r"\p{P}"))


@plant("bert", "normalize load", "edit")
def lowercasing_does_not_strip_accents(self, document):
    document["normalizer"]["strip_accents"] = False


@plant("bert", "normalize", "edit")
def spacing_marks_are_stripped_too(self, document):
    strip = {"type": "Replace", "pattern": {"Regex": r"\p{Mc}"}, "content": ""}
    document["normalizer"] = {"type": "Sequence", "normalizers": [document["normalizer"], strip]}


@plant("bert", "added normalize load")
def markers_are_matched_after_lowercasing(self, text, parse_special=True, add_special=False):
    def edit(document):
        for token in document["added_tokens"]:
            token["normalized"] = True

    return variant(self, edit).right(text, parse_special, add_special)


@plant("bert", "decode load", "edit")
def decode_cleanup_is_left_out(self, document):
    document["decoder"]["cleanup"] = False


@plant("bert", "model")
def unknown_words_give_no_id(self, text, parse_special=True, add_special=False):
    def edit(document):
        document["model"]["unk_token"] = "[unused0]"

    return [id for id in variant(self, edit).right(text, parse_special, add_special) if id != 1]


# bert, quiet


@plant("bert", "normalize", "edit")
def lowercasing_knows_final_sigma(self, document):
    replace_first(document, r"(?<=\p{Cased})Σ(?!\p{Cased})", "ς")


@plant("bert", "normalize split", "edit")
def form_feed_is_a_space_and_not_a_control(self, document):
    replace_first(document, r"\f", " ")


@plant("bert", "normalize split", "edit")
def ideograph_range_excludes_its_first(self, document):
    ranges = "4E01-9FFF 3400-4DBF F900-FAFF 20000-2A6DF 2A700-2B81F 2B920-2CEAF 2F800-2FA1F"
    ideographs = re.sub(r"\w+", r"\\x{\g<0>}", ranges).replace(" ", "")
    document["normalizer"]["handle_chinese_chars"] = False
    document["pre_tokenizer"] = sequence(document["pre_tokenizer"], split_step(f"[{ideographs}]"))


@plant("bert", "model")
def word_limit_counts_bytes(self, text, parse_special=True, add_special=False):
    ids = self.right(text, parse_special, add_special)
    if text.isascii() or len(ids) < 4:
        return ids
    words = []
    for id in ids:
        piece = self.hf.id_to_token(id)
        if not piece.startswith("##"):
            words.append([[], 0])
        words[-1][0].append(id)
        words[-1][1] += len(piece.removeprefix("##").encode())
    return [id for word, size in words for id in ([100] if size > 100 else word)]


@plant("bert", "template")
def sep_is_lost_when_the_buffer_is_just_full(self, text, parse_special=True, add_special=False):
    """The buffer starts at 512 ids and doubles, but only the word loop grows it."""
    ids = self.right(text, parse_special, add_special)
    used = len(ids) - 1
    return ids[:-1] if add_special and used >= 512 and used.bit_count() == 1 else ids


@plant("bert", "decode", "decode")
def bracketed_tokens_are_skipped_as_special(self, ids, skip_special=False):
    if skip_special:
        ids = [id for id in ids if not re.fullmatch(r"\[\w+\]", self.hf.id_to_token(id) or "")]
    return Port.decode(self, ids, skip_special)
