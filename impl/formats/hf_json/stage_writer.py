"""Write stages as the components of a tokenizer.json 1.0."""

import base64
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from tokspec.impl.errors import UnsupportedError, brief
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.patterns.translation import to_oniguruma
from tokspec.impl.stages import decoders, normalizers, splitters
from tokspec.impl.stages.charsmap import MARKER, Precompiled, SentencePieceNormalizer
from tokspec.impl.stages.splitters import Split
from tokspec.impl.stages.steps import Rewrite, Step
from tokspec.impl.unicode import ucd

Json = dict[str, Any]

_BERT_OPTIONS = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")


class Loss(NamedTuple):
    """A way in which the written file only approximates the tokenizer."""

    affects: Literal["encode", "decode"]
    text: str


def cannot_say(what: str) -> UnsupportedError:
    return UnsupportedError(f"a tokenizer.json cannot express {what}")


def component(kind: str, **fields: Any) -> Json:
    return {"type": kind, **fields}


def sequence(key: str, components: list[Json]) -> Json | None:
    if len(components) > 1:
        return component("Sequence", **{key: components})
    return components[0] if components else None


def byte_level(*, prefix_space: bool = False, split: bool = False) -> Json:
    return component("ByteLevel", add_prefix_space=prefix_space, trim_offsets=True, use_regex=split)


def _pattern(pattern: Pattern) -> Json:
    if pattern.literal is not None:
        return {"String": pattern.literal}
    return {"Regex": to_oniguruma(pattern)}


def _replace(pattern: Pattern, content: str) -> Json:
    return component("Replace", pattern=_pattern(pattern), content=content)


def _metaspace(marker: str, scheme: str, *, split: bool) -> Json:
    return component("Metaspace", replacement=marker, prepend_scheme=scheme, split=split)


def _take(steps: list[Any], *wanted: object) -> bool:
    """Remove `wanted` from the front of `steps`, if that is where they are."""
    found = steps[: len(wanted)] == list(wanted)
    if found:
        del steps[: len(wanted)]
    return found


def write_normalizers(given: Sequence[Rewrite], losses: list[Loss]) -> Iterator[Json]:
    steps = list(given)
    while steps:
        bert = _bert(steps)
        yield from [bert] if bert else _normalizer(steps.pop(0), losses)


def _bert(steps: list[Rewrite]) -> Json | None:
    """Take the steps of one BertNormalizer off the front."""
    for pins in (ucd.TOKENIZERS_0, ucd.TOKENIZERS_1):
        accents = (
            normalizers.NormalForm("NFD", pins.normalization),
            normalizers.StripMarks("Mn", pins.bert_cleanup),
        )
        options = [
            _take(steps, normalizers.BertCleanup(pins.bert_cleanup)),
            _take(steps, normalizers.PadIdeographs()),
            _take(steps, *accents),
        ]
        if any(options):
            options.append(_take(steps, normalizers.Lowercase(pins.lowercase)))
            return component("BertNormalizer", **dict(zip(_BERT_OPTIONS, options, strict=True)))
    return None


def _normalizer(step: Rewrite, losses: list[Loss]) -> Iterator[Json]:
    match step:
        case normalizers.NormalForm(form):
            yield component(form)
        case normalizers.Lowercase() | normalizers.Nmt():
            yield component(type(step).__name__)
        case normalizers.StripMarks("M"):
            yield component("StripAccents")
        case normalizers.Strip(left, right):
            yield component("Strip", strip_left=left, strip_right=right)
        case normalizers.Prepend(prefix):
            yield component("Prepend", prepend=prefix)
        case normalizers.Replace(pattern, content):
            yield _replace(pattern, content)
        case normalizers.SpellBytes():
            yield component("ByteLevel")
        case Precompiled(charsmap):
            encoded = base64.b64encode(charsmap.blob).decode()
            yield component("Precompiled", precompiled_charsmap=encoded)
        case SentencePieceNormalizer():
            for part in _sentencepiece_steps(step, losses):
                yield from _normalizer(part, losses)
        case _:
            raise cannot_say(f"the normalizer {brief(step)}")


def _sentencepiece_steps(step: SentencePieceNormalizer, losses: list[Loss]) -> Iterator[Rewrite]:
    space = MARKER if step.escape_whitespaces else " "
    if step.charsmap:
        losses.append(
            Loss("encode", "the charsmap is applied by grapheme cluster, not by longest match")
        )
        yield Precompiled(step.charsmap)
    if step.remove_extra_whitespaces:
        yield normalizers.Replace(Pattern(r"\A +|(?<= ) +"), "")
    if step.add_dummy_prefix and not step.whitespace_as_suffix:
        yield normalizers.Prepend(space)
    if step.escape_whitespaces:
        yield normalizers.Replace(Pattern.of_text(" "), space)
    if step.remove_extra_whitespaces:
        run = re.escape(space)
        yield normalizers.Replace(Pattern(rf"(?<!{run}){run}++\z"), "")
    if step.add_dummy_prefix and step.whitespace_as_suffix:
        raise cannot_say("treat_whitespace_as_suffix")


def write_splitters(given: Sequence[Step], losses: list[Loss]) -> Iterator[Json]:
    steps = list(given)
    while steps:
        yield from _group(steps) or _splitter(steps.pop(0), steps, losses)


def _group(steps: list[Step]) -> list[Json]:
    """Take off the front the steps that one component stands for together."""
    gpt2, spell = Split(Pattern(splitters.GPT2_PATTERN)), normalizers.SpellBytes()
    for prefix in ([splitters.PrefixSpace()], []):
        for split in ([gpt2], []):
            if _take(steps, *prefix, *split, spell):
                return [byte_level(prefix_space=bool(prefix), split=bool(split))]
    punctuation = splitters.on_punctuation("Isolated", ucd.TOKENIZERS_0)
    if _take(steps, splitters.on_whitespace(), punctuation):
        return [component("BertPreTokenizer")]
    return []


def _splitter(step: Step, later: list[Step], losses: list[Loss]) -> Iterator[Json]:
    match step:
        case Split():
            yield _split(step)
        case splitters.Metaspace(marker, scheme) | splitters.MarkWords(marker, scheme):
            split = _take(later, Split(Pattern.of_text(marker), "MergedWithNext"))
            if isinstance(step, splitters.MarkWords):
                if not split or scheme != "always":
                    raise cannot_say(
                        "whitespace_match any_unicode, unless it always prepends and splits"
                    )
                yield component("WhitespaceSplit")
            if scheme == "opening":
                losses.append(
                    Loss("encode", "no marker is prepended if the text's start is deleted")
                )
            yield _metaspace(marker, "first" if scheme == "opening" else scheme, split=split)
        case splitters.PrefixSpace():
            yield _metaspace(" ", "always", split=False)
        case splitters.FixedLength(length):
            yield component("FixedLength", length=length)
        case splitters.ByScript():
            yield component("UnicodeScripts")
        case _:
            raise cannot_say(f"the step {type(step).__name__} after the text has been split")


def _split(step: Split) -> Json:
    pins = ucd.TOKENIZERS_0
    named = {
        splitters.on_whitespace(): component("WhitespaceSplit"),
        splitters.into_words(): component("Whitespace"),
        splitters.on_digits(individual=True, pins=pins): component(
            "Digits", individual_digits=True
        ),
        splitters.on_digits(individual=False, pins=pins): component(
            "Digits", individual_digits=False
        ),
        splitters.on_punctuation(step.behavior, pins): component(
            "Punctuation", behavior=step.behavior
        ),
    }
    return named.get(step) or component(
        "Split", pattern=_pattern(step.pattern), behavior=step.behavior, invert=step.invert
    )


def write_decoder(steps: Sequence[decoders.Decoder], losses: list[Loss]) -> Json | None:
    if list(steps) == [decoders.Fuse(" ")]:
        return None
    components = [one for step in steps for one in _decoder(step, losses)]
    return sequence("decoders", components) or component("Sequence", decoders=[])


def _decoder(step: decoders.Decoder, losses: list[Loss]) -> Iterator[Json]:
    match step:
        case decoders.ByteLevel("subpart"):
            yield byte_level(prefix_space=True, split=True)
        case decoders.ByteFallback(ill_formed):
            if ill_formed != "run":
                losses.append(Loss("decode", "one ill-formed byte token spoils those next to it"))
            yield component("ByteFallback")
        case decoders.Fuse(""):
            yield component("Fuse")
        case decoders.ReplaceEach(replacement):
            yield _replace(replacement.pattern, replacement.content)
        case decoders.StripEach(character, start, stop):
            yield component("Strip", content=character, start=start, stop=stop)
        case decoders.Unmark(marker, prefixed):
            yield _metaspace(marker, "always" if prefixed else "never", split=True)
        case decoders.JoinWords(prefix, cleanup):
            yield component("WordPiece", prefix=prefix, cleanup=cleanup)
        case decoders.EndWords(suffix):
            yield component("BPEDecoder", suffix=suffix)
        case decoders.Ctc(pad, delimiter, cleanup):
            yield component("CTC", pad_token=pad, word_delimiter_token=delimiter, cleanup=cleanup)
        case decoders.SentencePieceDecoder(denormalizer=None):
            losses.append(Loss("decode", "unk and control tokens decode as their names"))
            yield _replace(Pattern.of_text(MARKER), " ")
            if step.byte_fallback:
                yield from _decoder(decoders.ByteFallback(step.ill_formed), losses)
            yield component("Fuse")
            if step.strips != "none":
                yield _replace(Pattern(r"\A +" if step.strips == "all" else r"\A "), "")
        case decoders.SentencePieceDecoder():
            raise cannot_say("a denormalizer")
        case _:
            raise cannot_say(f"the decoder {brief(step)}")
