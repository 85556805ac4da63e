"""Write any `Definition` as a tokenizer.json 1.0."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, product
from typing import Any

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.errors import brief
from tokspec.impl.formats.hf_json import limits as json_limits
from tokspec.impl.formats.hf_json import stage_writer as stages
from tokspec.impl.formats.hf_json.reader import FLAGS
from tokspec.impl.formats.hf_json.stage_writer import Json, Loss, cannot_say, component
from tokspec.impl.formats.hf_json.templates import PostProcessor
from tokspec.impl.formats.text_io import serde_float
from tokspec.impl.models.bpe import MergeBpe, Pair, RankBpe, ScoreBpe
from tokspec.impl.models.unigram import UNK_PENALTY, Unigram
from tokspec.impl.models.words import WordLevel, WordPiece
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.decoders import ByteLevel, byte_of
from tokspec.impl.stages.steps import Piece
from tokspec.impl.stages.templates import Slot, Slots, Template, Text, ids_in

_NO_LIMIT = 2**32 - 1


def to_document(definition: Definition) -> dict[str, Any]:
    """Return the tokenizer.json of `definition`, with the same ids and the same size.

    Raises `UnsupportedError` for a stage that the format has no words for. Where it has the
    customary approximation, that is written, and `write` says so.
    """
    return write(definition)[0]


def write(definition: Definition) -> tuple[dict[str, Any], list[Loss]]:
    """Return the document, and each way in which it may behave differently from `definition`."""
    losses: list[Loss] = []
    normalizers = list(stages.write_normalizers(definition.normalizers, losses))
    splitters = list(stages.write_splitters(definition.splitters, losses))
    # A byte token that a GGUF merely spells out is marked as added for decoding alone.
    added = [t for t in definition.added if t.matched or byte_of(t.content) is None]
    ids = _vocabulary(definition, added)
    document = {
        "version": "1.0",
        **json_limits.write(definition),
        "added_tokens": [
            {"id": t.id, "content": t.content, **{flag: getattr(t, flag) for flag in FLAGS}}
            for t in sorted(added, key=lambda token: token.id)
        ],
        "normalizer": stages.sequence("normalizers", normalizers),
        "pre_tokenizer": stages.sequence("pretokenizers", splitters),
        "post_processor": _post_processor(definition),
        "decoder": stages.write_decoder(definition.decoders, losses),
        "model": _model(definition, ids, losses),
    }
    return document, list(dict.fromkeys([*losses, *_token_losses(definition, added, ids)]))


def _vocabulary(definition: Definition, added: list[AddedToken]) -> dict[str, int]:
    """Return the model's ids, with the added tokens that would not be numbered right outside."""
    ids = dict(definition.model.ids)
    outside = sorted((t for t in added if ids.get(t.content) != t.id), key=lambda token: token.id)
    if clash := next((token for token in outside if token.content in ids), None):
        raise cannot_say(f"two ids for {brief(clash.content)}, {ids[clash.content]} and {clash.id}")
    size = max(ids.values(), default=-1) + 1 if isinstance(definition.model, Unigram) else len(ids)
    in_order = [token.id for token in outside] == list(range(size, size + len(outside)))
    taken = set(ids.values())
    for token in outside:
        # Only a tokenizer.json with gaps shares ids of itself, and it comes out the same again.
        as_read = in_order and definition.tokens[token.id] == token.content
        if token.id in taken and not as_read:
            raise cannot_say(f"that {brief(token.content)} shares its id with another token")
    if not in_order:
        ids |= {token.content: token.id for token in outside}
    return dict(sorted(ids.items(), key=lambda entry: entry[1]))


def _token_losses(
    definition: Definition, added: list[AddedToken], ids: dict[str, int]
) -> Iterator[Loss]:
    if unmatched := [token.content for token in added if not token.matched]:
        yield Loss("encode", f"tokens such as {brief(unmatched[0])} are cut out of the raw text")
    if definition.cutter.rescans and any(t.single_word or t.rstrip for t in added):
        yield Loss("encode", "added tokens that overlap are searched for by the rules of 1.0")
    if definition.source.format == "tokenizer.json 2.0":
        yield Loss("encode", "recent characters are classed by older Unicode tables")
    if definition.silent:
        example = definition.tokens[min(definition.silent)]
        yield Loss("decode", f"unused tokens such as {brief(example)} decode as their names")
    yield from islice(_decoded_otherwise(definition), 1)
    yield from islice(_reachable(definition, added, ids), 1)


def _decoded_otherwise(definition: Definition) -> Iterator[Loss]:
    """Find tokens that decode by a rule which tokenizer.json 1.0 does not have."""
    suspects = [token.id for token in definition.added]
    steps = definition.decoders
    if steps == (ByteLevel(by_letter=True),):
        steps = (ByteLevel(),)
        suspects += [id for id, text in definition.tokens.items() if not byte_table.read(text)]
    written = replace(
        definition,
        decoders=steps,
        verbatim_added=False,
        skips_by_flag=False,
        prefers_vocabulary=False,
    )
    for id, skip in product(suspects, (False, True)):
        before, after = (
            reference.decode(d, [id], skip_special=skip) for d in (definition, written)
        )
        if before != after:
            yield Loss("decode", f"id {id} decodes as {brief(after)}, not as {brief(before)}")


def _reachable(
    definition: Definition, added: list[AddedToken], ids: dict[str, int]
) -> Iterator[Loss]:
    """Find special tokens that were put in the vocabulary, and that can be a piece of their own."""
    for token in added:
        if token.content in ids and token.content not in definition.model.ids:
            for text in (f"{side}{token.content}{side}" for side in ("", "a", " ")):
                pieces = reference.fragments(definition, text, parse_special=False)
                if Piece(token.content) in pieces:
                    yield Loss("encode", f"plain text can produce {brief(token.content)}")


def _post_processor(definition: Definition) -> Json | None:
    """Trimming is written before the template, which loses only `Trim.after_prefix`."""
    steps = [
        stages.byte_level(prefix_space=trim.add_prefix_space, split=True)
        for trim in definition.trims
    ]
    single, pair = definition.template.slots, definition.pair or _usual_pair(definition)
    if (single, pair) != (Template().slots, PostProcessor().pair):
        names = {id: definition.tokens.get(id, f"id {id}") for id in ids_in(single + pair)}

        def written(slots: Slots) -> list[Json]:
            return [
                {"SpecialToken": {"id": names[content], "type_id": type_id}}
                if isinstance(content, int)
                else {"Sequence": {"id": content, "type_id": type_id}}
                for content, type_id in slots
            ]

        table = {name: {"id": name, "ids": [id], "tokens": [name]} for id, name in names.items()}
        templates = {"single": written(single), "pair": written(pair)}
        steps.append(component("TemplateProcessing", **templates, special_tokens=table))
    return stages.sequence("processors", steps)


def _usual_pair(definition: Definition) -> Slots:
    """The format must have one. BERT's has no second [CLS]; the others repeat the template."""
    template = definition.template
    prefix = () if isinstance(definition.model, WordPiece) else template.prefix
    second: list[int | Text] = [*prefix, "B", *template.suffix]
    return (*template.slots, *(Slot(content, 1) for content in second))


def _model(definition: Definition, ids: dict[str, int], losses: list[Loss]) -> Json:
    match model := definition.model:
        case MergeBpe():
            return _bpe(model, ids, _listed_merges(model, losses))
        case RankBpe():
            merges = _splits(sorted(model.ids, key=model.ids.__getitem__), model.ids)
            if sum(len(token) == 1 for token in model.ids) < 256:
                losses.append(Loss("encode", "a byte that has no token is dropped, not an error"))
            return _bpe(MergeBpe(ids, merges={}, ignore_merges=True), ids, merges)
        case ScoreBpe():
            options = MergeBpe(
                ids,
                merges={},
                ignore_merges=False,
                byte_fallback=model.byte_fallback,
                fuse_unk=True,
                unk=model.unk,
            )
            return _bpe(options, ids, _scored_merges(model, losses))
        case Unigram():
            return _unigram(model, definition.tokens, ids, losses)
        case WordPiece() | WordLevel() if model.unk is None:
            raise cannot_say(f"{model.kind} without an unk token")
        case WordPiece():
            limit = _NO_LIMIT if model.max_characters is None else model.max_characters
            return component(
                "WordPiece",
                unk_token=model.unk,
                continuing_subword_prefix=model.prefix,
                max_input_chars_per_word=limit,
                vocab=ids,
            )
        case WordLevel():
            return component("WordLevel", vocab=ids, unk_token=model.unk)
        case _:
            raise cannot_say(f"the model {model.kind}")


def _bpe(options: MergeBpe, ids: dict[str, int], merges: Iterable[Pair]) -> Json:
    return component(
        "BPE",
        dropout=None,
        unk_token=options.unk,
        continuing_subword_prefix=options.prefix or None,
        end_of_word_suffix=options.suffix or None,
        fuse_unk=options.fuse_unk,
        byte_fallback=options.byte_fallback,
        ignore_merges=options.ignore_merges,
        vocab=ids,
        merges=list(map(list, merges)),
    )


def _listed_merges(model: MergeBpe, losses: list[Loss]) -> list[Pair]:
    ids = model.ids
    merges = sorted(model.merges, key=model.merges.__getitem__)
    kept = [(a, b) for a, b in merges if a in ids and b in ids and model.join(a, b) in ids]
    if len(kept) < len(merges):
        count = len(merges) - len(kept)
        losses.append(Loss("encode", f"{count:,} merges that name absent tokens are left out"))
    return kept


def _splits(tokens: Iterable[str], parts: Mapping[str, object]) -> list[Pair]:
    """Return every way to make each token of two others.

    Merging reaches a token by only one of them, so their order among themselves does not matter.
    """
    return [
        (token[:at], token[at:])
        for token in tokens
        for at in range(1, len(token))
        if token[:at] in parts and token[at:] in parts
    ]


def _scored_merges(model: ScoreBpe, losses: list[Loss]) -> list[Pair]:
    scores = model.scores
    made = [token for token in scores if len(token) > 1 and token not in model.user_defined]
    # Tied scores go leftmost first. For runs of one character, longest first comes to the same.
    made.sort(key=lambda token: (-scores[token], -len(token), model.ids[token]))
    merges = _splits(made, scores)
    tied: dict[float, set[str]] = defaultdict(set)
    for left, right in merges:
        tied[scores[left + right]].add(left + right)
    if any(len(group) > 1 and len(set("".join(group))) > 1 for group in tied.values()):
        losses.append(Loss("encode", "tokens with equal scores are merged in a fixed order"))
    if any(len(token) == 2 and not scores.keys() >= set(token) for token in made) or any(
        (token[0] not in scores and token[1:] in scores)
        or (token[-1] not in scores and token[:-1] in scores)
        for token in made
    ):
        losses.append(Loss("encode", "a character that is not a token takes part in no merge"))
    if model.unused or any(len(token) == 1 and token not in scores for token in model.ids):
        losses.append(Loss("encode", "text can produce unused or control tokens"))
    return merges


def _unigram(
    model: Unigram, tokens: Mapping[int, str], ids: dict[str, int], losses: list[Loss]
) -> Json:
    size = max(ids.values(), default=-1) + 1
    if gap := [id for id in range(size) if id not in tokens]:
        raise cannot_say(f"a Unigram vocabulary in which no token has the id {gap[0]}")
    if unscored := [token for token in ids if token not in model.scores]:
        losses.append(Loss("encode", f"plain text can produce tokens such as {brief(unscored[0])}"))
    if model.float_bits == 32:
        losses.append(Loss("encode", "scores are summed in 64 bits, which settles some ties"))
    lowest = model.unk_score + UNK_PENALTY  # the unk score is derived from the lowest one
    scores = [
        model.scores.get(tokens[id], lowest) if ids.get(tokens[id]) == id else lowest
        for id in range(size)
    ]
    written = list(map(_as_read_back, scores))
    if any(serde_float(repr(new)) != old for new, old in zip(written, scores, strict=True)):
        losses.append(Loss("encode", "some scores are read back one bit off, which settles ties"))
    return component(
        "Unigram",
        unk_id=None if model.unk is None else ids.get(model.unk),
        vocab=[[tokens[id], score] for id, score in enumerate(written)],
        byte_fallback=model.byte_fallback,
    )


def _as_read_back(score: float) -> float:
    """Return a float whose shortest spelling tokenizers reads as `score`, if there is one."""
    if not math.isfinite(score):
        raise cannot_say(f"the score {score}")
    near = (score, math.nextafter(score, math.inf), math.nextafter(score, -math.inf))
    return next((value for value in near if serde_float(repr(value)) == score), score)
