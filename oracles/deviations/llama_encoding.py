"""How llama.cpp's ids differ from what a GGUF means."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokspec.impl.definition import Definition
from tokspec.impl.formats.gguf import pre_llama as gguf_pre_llama
from tokspec.impl.formats.gguf.container import read_metadata
from tokspec.impl.formats.gguf.keys import Keys
from tokspec.impl.formats.gguf.pre_names import PRES
from tokspec.impl.formats.gguf.writer import file_values
from tokspec.impl.models.bpe import MergeBpe, ScoreBpe
from tokspec.impl.models.unigram import Unigram
from tokspec.impl.models.words import WordPiece
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.charsmap import SentencePieceNormalizer
from tokspec.impl.stages.normalizers import BertCleanup, Lowercase, NormalForm, StripMarks
from tokspec.impl.stages.splitters import Split
from tokspec.impl.stages.steps import Step
from tokspec.impl.unicode.ucd import PATTERN_VERSION
from tokspec.oracles import unicode_versions
from tokspec.oracles.deviations import llama_stages as stages
from tokspec.oracles.deviations.table import Change, Predictor, each_step, recast

_WHOLE_NEWLINES = ("gemma4", "granite-embed-multi-311m", "mmbert")


def pre_of(definition: Definition) -> str:
    return definition.source.details.get("pre", "default")


def keys_of(definition: Definition) -> Keys:
    """Return the file's own keys, for what llama.cpp uses and a `Definition` has no place for."""
    if not definition.source.path:  # it was converted in memory
        return Keys(file_values(definition), definition.source.name)
    return _keys(definition.source.path, definition.source.sha256)


@lru_cache(maxsize=2)
def _keys(path: Path, sha256: str) -> Keys:
    return Keys(read_metadata(path).values, path.name)


def _model(change: Callable[[Any], Any]) -> Change:
    return Change(lambda definition: replace(definition, model=change(definition.model)))


def _cutter(**flag: bool) -> Change:
    return Change(lambda d: replace(d, cutter=recast(d.cutter, stages.LlamaCutter, **flag)))


def _swapping(old: type, new: type[Step], definition: Definition, **flag: object) -> Change | None:
    return each_step(definition, lambda s: recast(s, new, **flag) if isinstance(s, old) else s)


def longest_first(definition: Definition) -> Change | None:
    return _cutter(longest_first=True) if len(definition.added) > 1 else None


def ascii_strip(definition: Definition) -> Change | None:
    strips = any(token.lstrip or token.rstrip for token in definition.added)
    return _cutter(ascii_spaces=True) if strips else None


def patterns(definition: Definition) -> Change | None:
    if not isinstance(definition.model, MergeBpe):
        return None
    pre = pre_of(definition)
    original = tuple(PRES[pre].splitters())
    # The Unicode version is a deviation of its own, so a step that differs only in that is kept.
    kept = {_source(step): step for step in original}
    run = tuple(kept.get(_source(s), s) for s in gguf_pre_llama.splitters(pre, PATTERN_VERSION))

    def edit(edited: Definition) -> Definition:
        steps, end = edited.splitters, len(edited.splitters) - edited.byte_level
        return replace(edited, splitters=steps[: end - len(original)] + run + steps[end:])

    return Change(edit) if run != original else None


def _source(step: Step) -> object:
    return step.pattern.source if isinstance(step, Split) else step


def late_fallback(definition: Definition) -> Change | None:
    model, spells = definition.model, definition.byte_level
    if not isinstance(model, MergeBpe):
        return None
    if spells and all(map(model.ids.__contains__, byte_table.ALPHABET)):
        if all(left + right in model.ids for left, right in model.merges):
            return None
    return _model(lambda model: recast(model, stages.LateFallbackBpe, spells_bytes=spells))


def whole_newlines(definition: Definition) -> Change | None:
    if pre_of(definition) not in _WHOLE_NEWLINES:
        return None
    return _model(
        lambda model: recast(model, stages.LateFallbackBpe, spells_bytes=False, whole_newlines=True)
    )


def merges_reach_control(definition: Definition) -> Change | None:
    model = definition.model
    if not isinstance(model, ScoreBpe):
        return None

    def is_part(text: str) -> bool:
        return len(text) <= 1 or text in model.ids

    reachable = [
        token
        for token in model.ids.keys() - model.scores.keys()
        if any(is_part(token[:at]) and is_part(token[at:]) for at in range(1, len(token)))
        or len(token) == 1
    ]
    if not reachable:
        return None
    scores = keys_of(definition).scores
    more = {token: scores[model.ids[token]] if scores else 0.0 for token in reachable}
    return _model(lambda model: replace(model, scores={**model.scores, **more}))


def marked_words(definition: Definition) -> Change | None:
    if not isinstance(definition.model, WordPiece):
        return None
    spelled = {text: id for id, text in enumerate(keys_of(definition).tokens)}
    return _model(lambda model: recast(model, stages.MarkedWordPiece, spelled=spelled))


def no_word_limit(definition: Definition) -> Change | None:
    limited = isinstance(definition.model, WordPiece)
    return _model(lambda model: replace(model, max_characters=None)) if limited else None


def first_of_decomposition(definition: Definition) -> Change | None:
    words = isinstance(definition.model, WordPiece)
    return _swapping(NormalForm, stages.FirstOfDecomposition, definition) if words else None


def all_marks(definition: Definition) -> Change | None:
    return _swapping(StripMarks, StripMarks, definition, categories="M")


def simple_lowercase(definition: Definition) -> Change | None:
    special_cased = pre_of(definition) == "soprano"
    return None if special_cased else _swapping(Lowercase, stages.SimpleLowercase, definition)


def unigram_spaces(definition: Definition) -> Change | None:
    return _swapping(SentencePieceNormalizer, stages.UnigramNormalizer, definition, own_spaces=True)


def unigram_shields(definition: Definition) -> Change | None:
    shields = frozenset(t.content for t in definition.added if t.matched and not t.special)
    if not shields or not isinstance(definition.model, Unigram):
        return None
    return _swapping(SentencePieceNormalizer, stages.UnigramNormalizer, definition, shields=shields)


def unicode_15(definition: Definition) -> Change | None:
    return (
        Change(unicode_versions.unicode_version("15.1").edit)
        if unicode_versions.tables_used(definition)
        else None
    )


PREDICTORS: dict[str, Predictor] = {
    "llama-longest-added-first": longest_first,
    "llama-strips-ascii-space": ascii_strip,
    "llama-approximate-pattern": patterns,
    "llama-late-fallback": late_fallback,
    "llama-whole-newlines": whole_newlines,
    "llama-merges-reach-control": merges_reach_control,
    "llama-marked-words": marked_words,
    "llama-no-word-limit": no_word_limit,
    "llama-first-of-decomposition": first_of_decomposition,
    "llama-strips-all-marks": all_marks,
    "llama-control-spaces": lambda d: _swapping(BertCleanup, stages.SpacesBeforeCleanup, d),
    "llama-simple-lowercase": simple_lowercase,
    "llama-unigram-spaces": unigram_spaces,
    "llama-unigram-shields": unigram_shields,
    "llama-unicode-15": unicode_15,
}
