"""Faults in how a model looks tokens up outside the merge loop, as in Unigram and WordPiece."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress, groupby

from tokspec.impl.definition import Definition
from tokspec.impl.models.base import Model
from tokspec.impl.models.bpe import ScoreBpe
from tokspec.impl.models.merging import Merge
from tokspec.impl.models.unigram import Unigram
from tokspec.impl.models.words import WordPiece
from tokspec.properties.faults.edits import core, with_model
from tokspec.properties.faults.model.bytes_and_unknowns import UNKNOWNS
from tokspec.properties.faults.parameters import lengths
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each, fixed
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("model")


def _longest_first(model: Model, piece: str) -> Iterator[str]:
    at, known = 0, getattr(model, "scores", model.ids)
    while at < len(piece):
        ends = range(min(at + 128, len(piece)), at, -1)
        end = next((end for end in ends if piece[at:end] in known), at + 1)
        yield piece[at:end]
        at = end


@fault.piece(
    "longest-match-instead",
    "LOAD-1",
    "The longest token is taken at each place, and merges or scores are ignored",
    "Run the algorithm of the tokenizer's kind: merges by rank for BPE, the best sum for Unigram.",
)
def longest_match_instead(model: Model, piece: str, merge: Merge) -> list[int]:
    real, ids = core(model), []
    if isinstance(real, WordPiece):
        return model.encode(piece, merge)
    for known, run in groupby(_longest_first(real, piece), key=real.ids.__contains__):
        ids += [real.ids[token] for token in run] if known else model.encode("".join(run), merge)
    return ids


@fault.edit(
    "wrong-algorithm",
    "LOAD-1",
    "A BPE model is run as Unigram, or a Unigram model as BPE",
    "Pick the algorithm from the model's type, not from a class name or the file format.",
)
def wrong_algorithm(definition: Definition) -> Definition:
    model = definition.model
    if isinstance(model, ScoreBpe):
        floor = min(model.scores.values(), default=0) - 10
        unigram = Unigram(model.ids, model.scores, floor, model.byte_fallback, unk=model.unk)
        return replace(definition, model=unigram)
    if isinstance(model, Unigram):
        bpe = ScoreBpe(model.ids, model.scores, model.byte_fallback, unk=model.unk)
        return replace(definition, model=bpe)
    return definition


def _ties(context: ModelContext, *_: object) -> list[str]:
    batches = (
        Unit("ties", "quick").batches(context) if context.definition.model.kind == "Unigram" else ()
    )
    return [text for batch in batches for text in batch.texts]


@fault.edit(
    "unigram-float-width",
    "UNIGRAM-3",
    "Unigram scores are summed in floats of another width",
    "Sum as the format's authority does: 64 bits for tokenizer.json, 32 for a SentencePiece model.",
    probes=_ties,
)
def unigram_float_width(definition: Definition) -> Definition:
    bits = getattr(core(definition.model), "float_bits", 0)
    return with_model(definition, float_bits=96 - bits)


@dataclass(frozen=True)
class _LastWins(Unigram):
    def beats(self, challenger: float, holder: float) -> bool:
        return challenger >= holder


@fault.edit(
    "unigram-tie-order",
    "UNIGRAM-1",
    "Of two Unigram paths with one score, the other is taken",
    "Replace the best path to a position only by one that scores strictly higher.",
    probes=_ties,
)
def unigram_tie_order(definition: Definition) -> Definition:
    return with_model(definition, _LastWins)


def _word_limits(evidence: Evidence) -> list[Params]:
    size = len(evidence.text)
    return each(None, 200, 256, 512, 1000, size, size - 1) if size > 8 else []


@fault.edit(
    "wordpiece-limit",
    "WORD-2",
    "The limit on the length of a word is wrong",
    "A word of more than max_input_chars_per_word code points is one unk.",
    variants=each(None, 99, 200),
    guess=_word_limits,
    probes=lambda context, _: [
        c * n for c in "aж" for n in (50, 99, 100, 101, 102, 200, 201, 300, 600, 1100)
    ],
    detail=lambda limit: f"it is {limit}" if limit else "there is none",
)
def wordpiece_limit(definition: Definition, limit: int | None) -> Definition:
    return with_model(definition, max_characters=limit)


@fault.piece(
    "wordpiece-limit-unit",
    "WORD-2",
    "The length of a word is not counted in code points",
    "Count code points against max_input_chars_per_word.",
    variants=each("bytes", "UTF-16 units"),
    probes=fixed(*(letter * n for letter in "aжက" for n in (33, 34, 50, 51, 60, 100))),
    detail="but in {0}",
)
def wordpiece_limit_unit(model: Model, piece: str, merge: Merge, unit: str) -> list[int]:
    limit = getattr(core(model), "max_characters", None)
    too_long = limit is not None and lengths.measure(piece, unit) > limit
    return [model.unk_id(piece)] if too_long else model.encode(piece, merge)


@fault.piece(
    "wordpiece-partial-unknown",
    "WORD-1",
    "Only the unknown part of a word becomes unk",
    "If any part of a word has no token, the whole word is one unk.",
    variants=each(True, False),
    probes=UNKNOWNS,
)
def wordpiece_partial_unknown(model: Model, piece: str, merge: Merge, goes_on: bool) -> list[int]:
    real = core(model)
    if not isinstance(real, WordPiece) or len(piece) > (real.max_characters or len(piece)):
        return model.encode(piece, merge)
    ids, at = [], 0
    while at < len(piece):
        token, at = real.longest_match(piece, at) or ("", at + 1 if goes_on else len(piece))
        ids.append(real.ids[token] if token else real.unk_id(piece))
    return ids


@fault.edit(
    "continuation-prefix-ignored",
    "WORD-1",
    "Later parts of a word are looked up without their prefix",
    "Look up every part but the first with the continuing prefix, usually ##.",
)
def continuation_prefix_ignored(definition: Definition) -> Definition:
    return with_model(definition, prefix="")


_INHERITED = hard_strings.RESERVED[:11]


def _lost_names(evidence: Evidence) -> list[Params]:
    if not any(name in evidence.text for name in _INHERITED):
        return []
    verdicts = evidence.test("host-dictionary-key", tuple(_INHERITED), _INHERITED)
    return [tuple(compress(_INHERITED, verdicts))]


@fault.piece(
    "host-dictionary-key",
    "LOAD-1",
    "A piece that names a built-in property of the host's dictionaries is lost",
    "Keep the vocabulary and caches in a real map: in JavaScript a `Map`, not an object.",
    variants=[tuple(_INHERITED)],
    guess=_lost_names,
    probes=fixed(*_INHERITED, *(f"a\n{word}" for word in _INHERITED)),
    detail=lambda *names: ", ".join(names),
)
def host_dictionary_key(model: Model, piece: str, merge: Merge, *names: str) -> list[int]:
    return [] if piece in names else model.encode(piece, merge)
