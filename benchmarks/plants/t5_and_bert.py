"""Faults in t5 and bert, written by a model that had not seen how inputs are made."""

import re
from collections.abc import Sequence

from plants.bpe_models import Document, Ids, encoder, markers
from plants.port import Port, bpe, plant, variant


def _frame(port: Port, ids: Ids, add_special: bool) -> Ids:
    """Applies the template of t5 or bert."""
    if not add_special:
        return ids
    *before, end = port.right("", add_special=True)
    return [*before, *ids, end]


def _then_replace(document: Document, regex: str, content: str) -> None:
    step = {"type": "Replace", "pattern": {"Regex": regex}, "content": content}
    document["normalizer"] = {"type": "Sequence", "normalizers": [document["normalizer"], step]}


# t5


@encoder("t5", "model")
def unknowns_are_fused_across_words(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """The step that fuses unknown tokens also swallows the bare space piece between two."""
    ids: Ids = []
    for id in self.right(text, parse_special, add_special):
        if id == 2 and ids[-2:] == [2, 3]:
            ids.pop()
        else:
            ids.append(id)
    return ids


@plant("t5", "load model", "edit")
def lattice_window_counts_bytes(self: Port, document: Document) -> None:
    """The longest piece is measured in characters, but the lattice looks that many bytes ahead."""
    vocab = document["model"]["vocab"]
    window = max(len(piece) for piece, _ in vocab)
    for entry in vocab:
        if len(entry[0].encode()) > window:
            entry[1] = -1000.0


@plant("t5", "load model", "edit")
def scores_are_read_as_integers(self: Port, document: Document) -> None:
    """The JSON reader truncates the score of each piece to an integer."""
    for entry in document["model"]["vocab"]:
        entry[1] = float(int(entry[1]))


@plant("t5", "normalize", "edit")
def platform_nfkc_stands_in_for_the_charsmap(self: Port, document: Document) -> None:
    """Plain NFKC replaces the precompiled map, which also cleans controls and invisible marks."""
    document["normalizer"] = {"type": "NFKC"}


@encoder("t5", "added")
def sentinel_number_is_parsed_not_looked_up(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """A sentinel's id is worked out from its digits, with no check that such a sentinel exists."""
    if not parse_special:
        return self.right(text, parse_special, add_special)
    ids: Ids = []
    for n, part in enumerate(re.split("<extra_id_([0-9]{1,4})>", text)):
        ids += [32099 - int(part)] if n % 2 else self.right(part)
    return _frame(self, ids, add_special)


@encoder("t5", "template")
def early_return_on_no_tokens_skips_eos(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """Text that yields no tokens returns before the end marker is added."""
    ids = self.right(text, parse_special)
    return ids and _frame(self, ids, add_special)


@encoder("t5", "load template")
def model_max_length_truncates_unasked(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """The model's maximum length of 512 tokens is applied though nobody asked for truncation."""
    return _frame(self, self.right(text, parse_special)[: 512 - add_special], add_special)


@plant("t5", "decode", "decode")
def decode_stops_at_the_first_eos(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """When it skips special tokens, the decoder breaks at the end marker instead of going on."""
    ids = list(ids)
    return Port.decode(
        self, ids[: ids.index(1)] if skip_special and 1 in ids else ids, skip_special
    )


# bert


@encoder("bert", "model")
def pieces_before_a_dead_end_are_kept(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """A word that fails halfway keeps the pieces found so far in front of its unknown token."""
    self.hf.encode_special_tokens = not parse_special
    encoding = self.hf.encode(text, add_special_tokens=add_special)
    ids: Ids = []
    for id, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
        word = self.hf.normalizer.normalize_str(text[start:end]).strip() if id == 100 else ""
        if len(word) <= 100:
            stems = (bpe(self, word[:size]) for size in range(len(word) - 1, 0, -1))
            ids += next((stem for stem in stems if stem != [100]), [])
        ids.append(id)
    return ids


@plant("bert", "model", "edit")
def word_of_exactly_the_limit_is_unknown(self: Port, document: Document) -> None:
    """The length of a word is compared with its limit by >= instead of >."""
    document["model"]["max_input_chars_per_word"] -= 1


@encoder("bert", "normalize")
def lower_casing_knows_the_final_sigma(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """The whole string is lower-cased at once, so a capital sigma that ends a word is final."""
    text = re.sub(r"\w+", lambda word: word[0].lower() if "Σ" in word[0] else word[0], text)
    return self.right(text, parse_special, add_special)


@plant("bert", "normalize", "edit")
def spacing_marks_are_stripped_as_accents(self: Port, document: Document) -> None:
    """Accent stripping removes every kind of mark, not only the non-spacing ones."""
    _then_replace(document, r"\p{M}", "")


@plant("bert", "normalize", "edit")
def kana_are_padded_like_ideographs(self: Port, document: Document) -> None:
    """The test for Chinese characters takes in hiragana and katakana as well."""
    _then_replace(document, r"(?<=[\x{3040}-\x{30FF}])|(?=[\x{3040}-\x{30FF}])", " ")


@plant("bert", "split", "edit")
def currency_and_math_signs_are_punctuation(self: Port, document: Document) -> None:
    """To cover the ASCII symbols, the port counts all of Sc, Sm and Sk as punctuation."""
    pattern = {"Regex": r"[\p{Sc}\p{Sm}\p{Sk}]"}
    step = {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}
    steps = [document["pre_tokenizer"], step]
    document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}


@encoder("bert", "added")
def markers_count_only_between_spaces(
    self: Port, text: str, parse_special: bool, add_special: bool
) -> Ids:
    """Markers are looked up among whitespace-split words, so one that touches text is missed."""
    live = markers(self, parse_special)
    alone = r"(?<![^ \t\r\n])(" + "|".join(map(re.escape, live)) + r")(?![^ \t\r\n])"
    ids: Ids = []
    for n, part in enumerate(re.split(alone, text) if live else [text]):
        ids += [live[part]] if n % 2 else self.right(part, parse_special=False)
    return _frame(self, ids, add_special)


@plant("bert", "decode", "decode")
def clean_up_runs_on_the_joined_text(
    self: Port, ids: Sequence[int], skip_special: bool = False
) -> str:
    """Clean-up runs on the joined text, not on each token, so it closes up around apostrophes."""
    port = variant(self, lambda document: document["decoder"].update(cleanup=False))
    text = port.decode(ids, skip_special)
    for gap in (" .", " ?", " !", " ,", " ' "):
        text = text.replace(gap, gap.strip())
    return text
