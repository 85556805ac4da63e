"""Faults of every stage, written with the sweeps in view."""

import re
import unicodedata
import zlib

from plants.port import Port, plant


def _split(document):
    return document["pre_tokenizer"]["pretokenizers"][0]["pattern"]


@plant("qwen", "split", "edit")
def crlf_not_kept_after_punctuation(self, document):
    _split(document)["Regex"] = _split(document)["Regex"].replace(r"+[\r\n]*", r"+[\n]*")


@plant("qwen", "split", "edit")
def contraction_ve_forgotten(self, document):
    _split(document)["Regex"] = _split(document)["Regex"].replace("|'ve", "")


@plant("qwen", "split", "edit")
def one_script_is_not_letters(self, document):
    _split(document)["Regex"] = _split(document)["Regex"].replace(
        r"\p{L}", r"[\p{L}&&\P{Tifinagh}]"
    )


@plant("qwen", "split", "edit")
def one_letter_is_not_a_letter(self, document):
    _split(document)["Regex"] = _split(document)["Regex"].replace(
        r"\p{L}", r"[\p{L}&&[^\x{1E947}\x{10437}]]"
    )


@plant("qwen", "split", "edit")
def words_stop_at_forty_letters(self, document):
    _split(document)["Regex"] = _split(document)["Regex"].replace(r"?\p{L}+", r"?\p{L}{1,40}")


@plant("qwen", "load model", "edit")
def a_late_merge_is_lost(self, document):
    del document["model"]["merges"][131_071]


@plant("qwen", "load model", "edit")
def merges_past_sixteen_bits_are_lost(self, document):
    del document["model"]["merges"][65_536:]


@plant("qwen", "load model", "edit")
def a_merge_is_moved_to_the_end(self, document):
    document["model"]["merges"].append(document["model"]["merges"].pop(700))


@plant("gpt2", "load model", "edit")
def ranks_are_rounded_to_blocks_of_eight(self, document):
    merges = document["model"]["merges"]
    merges[:] = [merge for at in range(0, len(merges), 8) for merge in merges[at : at + 8][::-1]]


@plant("gpt2", "load model", "edit")
def two_ids_are_swapped(self, document):
    vocabulary = document["model"]["vocab"]
    one, other = "Ġmartyr", "Ġwhistleblower"
    vocabulary[one], vocabulary[other] = vocabulary[other], vocabulary[one]


@plant("qwen", "added load", "edit")
def one_marker_swallows_the_next_space(self, document):
    document["added_tokens"][12]["rstrip"] = True


@plant("qwen", "added")
def marker_missed_after_backslash(self, text, parse_special=True, add_special=False):
    return self.apart(re.split(r"(?<=\\<)(?=\|\w+\|>)", text), parse_special)


@plant("qwen", "added")
def marker_tolerates_inner_space(self, text, parse_special=True, add_special=False):
    return self.right(
        re.sub(r"<\| (im_start|im_end)\|>|<\|(im_start|im_end) \|>", r"<|\1\2|>", text),
        parse_special,
    )


@plant("qwen", "added normalize input")
def newline_after_end_marker_is_dropped(self, text, parse_special=True, add_special=False):
    return self.right(text.replace("<|im_end|>\n\n", "<|im_end|>\n"), parse_special)


@plant("qwen", "input normalize")
def line_separator_becomes_newline(self, text, parse_special=True, add_special=False):
    return self.right(re.sub("[\u2028\u2029]", "\n", text), parse_special)


@plant("gpt2", "input normalize")
def tag_characters_are_stripped(self, text, parse_special=True, add_special=False):
    return self.right(re.sub("[\U000e0000-\U000e007f]", "", text), parse_special)


@plant("gpt2", "input normalize")
def ansi_colours_are_stripped(self, text, parse_special=True, add_special=False):
    return self.right(re.sub(r"\x1b\[[0-9;]*m", "", text), parse_special)


@plant("gpt2", "input")
def the_word_null_is_no_text(self, text, parse_special=True, add_special=False):
    return [] if text == "null" else self.right(text, parse_special)


@plant("qwen", "input")
def cut_every_50_000_utf16_units(self, text, parse_special=True, add_special=False):
    data = text.encode("utf-16-le")
    parts = (data[at : at + 100_000] for at in range(0, len(data), 100_000))
    return self.apart([part.decode("utf-16-le", "replace") for part in parts], parse_special)


@plant("gpt2", "input split")
def long_text_is_cut_at_paragraphs(self, text, parse_special=True, add_special=False):
    return self.apart(
        re.split(r"(?<=\n\n)", text) if len(text) > 200_000 else [text], parse_special
    )


@plant("gpt2", "input split model")
def a_run_of_256_wraps_to_none(self, text, parse_special=True, add_special=False):
    return self.right(re.sub(r"(?<! ) {256}(?! )", "", text), parse_special)


@plant("gpt2", "input model")
def cache_is_keyed_by_the_first_64_characters(self, text, parse_special=True, add_special=False):
    return self.memory.setdefault((text[:64], parse_special), self.right(text, parse_special))


@plant("qwen", "input added")
def cache_forgets_the_options(self, text, parse_special=True, add_special=False):
    return self.memory.setdefault(text, self.right(text, parse_special))


@plant("gpt2", "input model")
def cache_is_keyed_by_a_short_hash(self, text, parse_special=True, add_special=False):
    key = zlib.crc32(text.encode()) & 0xFFFFFF, parse_special
    return self.memory.setdefault(key, self.right(text, parse_special))


@plant("gpt2", "input model")
def buffer_keeps_the_tail_of_a_long_call(self, text, parse_special=True, add_special=False):
    stale, self.memory["tail"] = self.memory.get("tail", ""), text[-1:] * (len(text) > 4096)
    return self.right(stale + text, parse_special)


@plant("qwen", "normalize")
def hangul_is_not_composed(self, text, parse_special=True, add_special=False):
    parts = re.split("(?=[\u11a8-\u11c2])", unicodedata.normalize("NFD", text))
    return (
        self.apart(parts, parse_special)
        if re.search("[\u11a8-\u11c2]", text)
        else self.right(text, parse_special)
    )


@plant("llama2", "normalize split")
def no_prefix_before_a_newline(self, text, parse_special=True, add_special=False):
    ids = self.right(text, parse_special, add_special)
    return ids[:add_special] + ids[add_special + text.startswith("\n") :]


@plant("llama2", "model")
def four_byte_fallback_is_reversed(self, text, parse_special=True, add_special=False):
    ids = self.right(text, parse_special, add_special)
    for at in [at for at, id in enumerate(ids) if id == 3 + 0xF3]:
        ids[at : at + 4] = ids[at : at + 4][::-1]
    return ids


@plant("llama2", "template")
def eos_is_added_to_empty_text(self, text, parse_special=True, add_special=False):
    return self.right(text, parse_special, add_special) + [2] * (add_special and not text)


@plant("t5", "load model", "edit")
def scores_are_kept_in_half_precision(self, document):
    for entry in document["model"]["vocab"]:
        entry[1] = round(entry[1] * 128) / 128


@plant("t5", "load model", "edit")
def one_score_is_lost(self, document):
    document["model"]["vocab"][21_000][1] = 0.0


@plant("bert", "normalize split")
def katakana_is_spaced_like_ideographs(self, text, parse_special=True, add_special=False):
    return self.right(re.sub("[\u30a1-\u30fa]", r" \g<0> ", text), parse_special, add_special)


@plant("bert", "model", "edit")
def word_limit_is_off_by_one(self, document):
    document["model"]["max_input_chars_per_word"] += 1


@plant("gpt2", "decode", "decode")
def decode_goes_in_blocks_of_1024(self, ids, skip_special=False):
    blocks = (ids[at : at + 1024] for at in range(0, len(ids), 1024))
    return "".join(Port.decode(self, block, skip_special) for block in blocks)


@plant("qwen", "decode", "decode")
def decode_stops_at_end_of_text(self, ids, skip_special=False):
    ids = list(ids)
    return Port.decode(self, ids[: ids.index(151643) + 1] if 151643 in ids else ids, skip_special)


@plant("gpt2", "decode", "decode")
def decode_skips_id_zero(self, ids, skip_special=False):
    return Port.decode(self, [id for id in ids if id], skip_special)
