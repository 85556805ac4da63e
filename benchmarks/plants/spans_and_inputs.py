"""Faults in offsets and prepared inputs, written by a model that had not seen the sweeps."""

import os
import unicodedata
from collections.abc import Callable
from typing import Any

import tokenizers

BERT = "google-bert/bert-base-uncased"
ROBERTA = "FacebookAI/roberta-base"
T5 = "google-t5/t5-small"
XLMR = "FacebookAI/xlm-roberta-base"

Spans = dict[str, list[Any]]
Inputs = dict[str, list[int]]
Fault = Callable[..., Any]


class SpanPort:
    """A correct port, on tokenizers 0.23."""

    def __init__(self, path: str | os.PathLike[str], pad_token: str | None) -> None:
        self.hf = tokenizers.Tokenizer.from_file(os.fspath(path))
        self.pad_token = pad_token
        self.pad_id = None if pad_token is None else self.hf.token_to_id(pad_token)

    def reset(self, parse_special: bool = True) -> tokenizers.Tokenizer:
        self.hf.no_truncation()
        self.hf.no_padding()
        self.hf.encode_special_tokens = not parse_special
        return self.hf

    def encode(self, text: str, parse_special: bool = True, add_special: bool = False) -> list[int]:
        return self.reset(parse_special).encode(text, add_special_tokens=add_special).ids

    def offsets(self, text: str, add_special: bool = False) -> Spans:
        encoding = self.reset().encode(text, add_special_tokens=add_special)
        return {"ids": encoding.ids, "offsets": [list(span) for span in encoding.offsets]}

    def prepare(
        self,
        text: str,
        second: str | None = None,
        *,
        max_length: int | None = None,
        truncation: str = "longest_first",
        truncation_side: str = "right",
        pad_to: int | None = None,
        padding_side: str = "right",
    ) -> Inputs:
        hf = self.reset()
        if max_length is not None:
            hf.enable_truncation(max_length, strategy=truncation, direction=truncation_side)
        return self.padded(hf.encode(text, second), pad_to, padding_side)

    def padded(self, encoding: tokenizers.Encoding, pad_to: int | None, side: str) -> Inputs:
        if pad_to is not None:
            if self.pad_id is None:
                raise ValueError("padding needs a pad token that is in the vocabulary")
            encoding.pad(pad_to, direction=side, pad_id=self.pad_id, pad_token=self.pad_token)
        return {
            "ids": encoding.ids,
            "type_ids": encoding.type_ids,
            "attention_mask": encoding.attention_mask,
        }


SPAN_PLANTS: dict[str, tuple[str, type[SpanPort]]] = {}


def plant(model: str, method: str) -> Callable[[Fault], Fault]:
    def register(function: Fault) -> Fault:
        members = {method: function, "__doc__": function.__doc__}
        SPAN_PLANTS[function.__name__] = model, type(function.__name__, (SpanPort,), members)
        return function

    return register


def moved(result: Spans, move: Callable[[int], int]) -> Spans:
    return {**result, "offsets": [[move(start), move(end)] for start, end in result["offsets"]]}


def kept(port: SpanPort, text: str, second: str | None, options: dict[str, Any]) -> list[int]:
    """How many tokens of each text a correct truncation keeps."""
    SpanPort.prepare(port, text, second, **options)  # Sets the truncation of `port.hf`.
    encoding = port.hf.encode(text, second)
    return [encoding.sequence_ids.count(index) for index in range(1 if second is None else 2)]


def assemble(
    port: SpanPort,
    texts: tuple[str, str | None],
    lengths: list[int],
    options: dict[str, Any],
    sides: list[str] | None = None,
) -> Inputs:
    """Cuts each text to its own length, then adds special tokens and padding correctly."""
    hf = port.reset()
    sides = sides or [options.get("truncation_side", "right")] * 2
    parts = [hf.encode(text, add_special_tokens=False) for text in texts if text is not None]
    for part, length, side in zip(parts, lengths, sides, strict=False):
        part.truncate(length, direction=side)
    whole = hf.post_process(*parts)
    return port.padded(whole, options.get("pad_to"), options.get("padding_side", "right"))


@plant(XLMR, "offsets")
def utf16_units(self: SpanPort, text: str, add_special: bool = False) -> Spans:
    """Offsets count UTF-16 units, so each character above U+FFFF counts as two."""
    result = SpanPort.offsets(self, text, add_special)
    return moved(result, lambda at: at + sum(ord(char) > 0xFFFF for char in text[:at]))


@plant(BERT, "offsets")
def format_characters_uncounted(self: SpanPort, text: str, add_special: bool = False) -> Spans:
    """Offsets do not count the format characters (category Cf) that the normalizer removes."""
    gone = [at for at, char in enumerate(text) if unicodedata.category(char) == "Cf"]
    result = SpanPort.offsets(self, text, add_special)
    return moved(result, lambda at: at - sum(place < at for place in gone))


@plant(BERT, "offsets")
def stripped_accent_in_span(self: SpanPort, text: str, add_special: bool = False) -> Spans:
    """A token's span also covers the stripped combining marks (Mn) that follow its last letter."""
    result = SpanPort.offsets(self, text, add_special)
    for span in result["offsets"]:
        while span[0] < span[1] < len(text) and unicodedata.category(text[span[1]]) == "Mn":
            span[1] += 1
    return result


@plant(BERT, "offsets")
def long_word_span_capped(self: SpanPort, text: str, add_special: bool = False) -> Spans:
    """The [UNK] for a word of over 100 characters spans only the first 100 of them."""
    result = SpanPort.offsets(self, text, add_special)
    for token, span in zip(result["ids"], result["offsets"], strict=True):
        if token == self.hf.token_to_id("[UNK]"):
            span[1] = min(span[1], span[0] + 100)
    return result


# After https://github.com/huggingface/transformers/issues/3796
@plant(ROBERTA, "offsets")
def shifted_after_mask(self: SpanPort, text: str, add_special: bool = False) -> Spans:
    """The whitespace that <mask> swallows on its left is not counted for the tokens after it."""
    result = SpanPort.offsets(self, text, add_special)
    lost = last_end = 0
    for token, span in zip(result["ids"], result["offsets"], strict=True):
        start, end = span
        if end:
            span[:] = start - lost, end - lost
            if token == self.hf.token_to_id("<mask>"):
                lost += start - last_end
            last_end = end
    return result


@plant(ROBERTA, "offsets")
def first_space_untrimmed(self: SpanPort, text: str, add_special: bool = False) -> Spans:
    """A space that opens the text is taken for an added prefix and stays in the first span."""
    result = SpanPort.offsets(self, text, add_special)
    if text.startswith(" ") and result["offsets"][int(add_special)][0] == 1:
        result["offsets"][int(add_special)][0] = 0
    return result


@plant(ROBERTA, "offsets")
def split_character_claimed_once(self: SpanPort, text: str, add_special: bool = False) -> Spans:
    """A character whose bytes fall in several tokens is in the span of only the first of them."""
    result = SpanPort.offsets(self, text, add_special)
    reached = 0
    for span in result["offsets"]:
        if span[0] < span[1]:
            span[0], reached = max(span[0], reached), span[1]
    return result


@plant(T5, "offsets")
def fused_unknown_not_extended(self: SpanPort, text: str, add_special: bool = False) -> Spans:
    """An <unk> fused from a run of unknown characters spans only the first of them."""
    result = SpanPort.offsets(self, text, add_special)
    for token, span in zip(result["ids"], result["offsets"], strict=True):
        if token == self.hf.token_to_id("<unk>") and text[span[0] : span[1]] != "<unk>":
            span[1] = min(span[1], span[0] + 1)
    return result


@plant(T5, "offsets")
def expansion_counted_in_full(self: SpanPort, text: str, add_special: bool = False) -> Spans:
    """A character that normalizes to several, such as a ligature, counts as that many."""
    extra = {char: max(len(self.hf.normalizer.normalize_str(char)) - 1, 0) for char in set(text)}
    result = SpanPort.offsets(self, text, add_special)
    return moved(result, lambda at: at + sum(extra[char] for char in text[:at]))


@plant(XLMR, "offsets")
def closing_token_at_text_end(self: SpanPort, text: str, add_special: bool = False) -> Spans:
    """The added </s> gets an empty span at the end of the text instead of (0, 0)."""
    result = SpanPort.offsets(self, text, add_special)
    if add_special:
        result["offsets"][-1] = [len(text), len(text)]
    return result


# After https://github.com/huggingface/transformers/pull/37537
@plant(XLMR, "prepare")
def empty_second_is_absent(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """An empty second text is taken for no second text, so the pair's separators are missing."""
    return SpanPort.prepare(self, text, second or None, **options)


@plant(BERT, "prepare")
def odd_token_goes_to_first(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """When longest_first splits an odd budget in halves, the first text always gets the spare."""
    lengths = kept(self, text, second, options)
    longest = options.get("truncation", "longest_first") == "longest_first"
    if longest and lengths[1:] == [lengths[0] + 1] and lengths[0] < len(self.encode(text)):
        lengths.reverse()
    return assemble(self, (text, second), lengths, options)


# After https://github.com/facebookresearch/mmf/pull/383
@plant(ROBERTA, "prepare")
def pair_reserves_three(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """Truncation reserves three special tokens for a pair, not four, so it ends one too long."""
    if second is not None and options.get("max_length") is not None:
        options["max_length"] += 1
    return SpanPort.prepare(self, text, second, **options)


@plant(XLMR, "prepare")
def second_always_cut_right(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """The truncation side reaches only the first text, and the second always loses its end."""
    sides = [options.get("truncation_side", "right"), "right"]
    return assemble(self, (text, second), kept(self, text, second, options), options, sides)


@plant(T5, "prepare")
def left_cut_to_zero_keeps_all(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """A text that left truncation should empty is kept whole, as by the slice ids[-0:]."""
    lengths = kept(self, text, second, options)
    if options.get("truncation_side") == "left":
        texts = zip(lengths, (text, second or ""), strict=False)
        lengths = [length or len(self.encode(part)) for length, part in texts]
    return assemble(self, (text, second), lengths, options)


@plant(ROBERTA, "prepare")
def cut_avoids_split_character(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """Right truncation that falls among the bytes of one character backs off to before it."""
    lengths = kept(self, text, second, options)
    if options.get("truncation_side", "right") == "right":
        for index, part in enumerate((text, second or "")[: len(lengths)]):
            spans, at = self.offsets(part)["offsets"], lengths[index]
            while 0 < at < len(spans) and spans[at][0] < spans[at - 1][1]:
                at -= 1
            lengths[index] = at
    return assemble(self, (text, second), lengths, options)


@plant(BERT, "prepare")
def text_clipped_before_encoding(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """To save time, a lone text is first clipped to eight characters per token of max_length."""
    if second is None and options.get("max_length"):
        room = 8 * options["max_length"]
        text = text[-room:] if options.get("truncation_side") == "left" else text[:room]
    return SpanPort.prepare(self, text, second, **options)


@plant(T5, "prepare")
def eos_not_repeated(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """A lone text whose kept tokens already end in </s> does not get the added </s>."""
    result = SpanPort.prepare(self, text, second, **options)
    real = [at for at, seen in enumerate(result["attention_mask"]) if seen]
    eos = self.hf.token_to_id("</s>")
    if second is not None or len(real) < 2 or result["ids"][real[-2]] != eos:
        return result
    shorter = self.reset().encode(text, add_special_tokens=False)
    shorter.truncate(len(real) - 1, direction=options.get("truncation_side", "right"))
    return self.padded(shorter, options.get("pad_to"), options.get("padding_side", "right"))


@plant(BERT, "prepare")
def types_switch_at_first_sep(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """A pair's type ids turn to 1 after the first [SEP], even one written in the first text."""
    result = SpanPort.prepare(self, text, second, **options)
    if second is not None:
        after = result["ids"].index(self.hf.token_to_id("[SEP]")) + 1
        result["type_ids"][after:] = result["attention_mask"][after:]
    return result


@plant(BERT, "prepare")
def types_always_padded_right(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """Type ids are padded on the right even when the ids and the mask are padded on the left."""
    result = SpanPort.prepare(self, text, second, **options)
    pads = result["attention_mask"].index(1)
    result["type_ids"] = result["type_ids"][pads:] + [0] * pads
    return result


@plant(BERT, "prepare")
def padding_continues_type(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """Right padding repeats the last token's type id, so after a pair it has type 1, not 0."""
    result = SpanPort.prepare(self, text, second, **options)
    types = result["type_ids"]
    for at, seen in enumerate(result["attention_mask"]):
        if at and not seen:
            types[at] = types[at - 1]
    return result


@plant(ROBERTA, "prepare")
def mask_from_pad_id(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """The attention mask is 0 wherever the id is the pad id, even for a <pad> in the text."""
    result = SpanPort.prepare(self, text, second, **options)
    return {**result, "attention_mask": [int(token != self.pad_id) for token in result["ids"]]}


@plant(T5, "prepare")
def padding_also_cuts(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """Padding resizes to pad_to, so an input that is already longer loses its end."""
    result = SpanPort.prepare(self, text, second, **options)
    return {key: values[: options.get("pad_to")] for key, values in result.items()}


@plant(XLMR, "prepare")
def padding_stops_at_max_length(
    self: SpanPort, text: str, second: str | None = None, **options: Any
) -> Inputs:
    """When pad_to is above max_length, padding stops at max_length."""
    if options.get("pad_to") is not None and options.get("max_length") is not None:
        options["pad_to"] = min(options["pad_to"], options["max_length"])
    return SpanPort.prepare(self, text, second, **options)
