"""Faults in the split stage."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import get_args

from tokspec.impl.definition import Definition
from tokspec.impl.errors import LoadError
from tokspec.impl.formats.gguf import pre_llama
from tokspec.impl.formats.gguf.pre_names import PRES
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.impl.stages.splitters import DIGIT, GPT2_PATTERN, Behavior, Cutting, Split
from tokspec.impl.stages.steps import Step
from tokspec.properties.faults.parameters import sets
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each
from tokspec.properties.faults.split import mutants
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.model_context import ClassSubstitution, ModelContext, space_marker

fault = FaultRegistry("split")

_CL100K = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _ENDING = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_O200K = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_ENDING}|{_LEAD}{_UPPER}+{_LOWER}*{_ENDING}|\p{{N}}{{1,3}}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_BEFORE_SPACES = "a cut before each space"
_OTHERS = {
    "GPT-2's pattern": [GPT2_PATTERN],
    "the pattern of cl100k and Llama 3": [_CL100K],
    "Qwen's pattern": [_CL100K.replace("{1,3}", "")],
    "o200k's pattern": [_O200K],
    "Tekken's pattern": [_O200K.replace(_ENDING, "").replace("{1,3}", "")],
    "llama.cpp's default, for a GGUF without `pre`": [
        *(r"[\p{P}\$\+<=>\^~\|]+", GPT2_PATTERN.removesuffix(r"|\s+"), r"\p{N}+", "[0-9][0-9][0-9]")
    ],
    _BEFORE_SPACES: [" ?[^ ]+| "],
    "a cut around each run of whitespace": [r"\s+"],
}


def of_pre(pre: str) -> str | None:
    """Return the parameter of `wrong-split-pattern` for a value of tokenizer.ggml.pre."""
    is_known = pre in PRES and PRES[pre].spelling == "bytes"
    return f"llama.cpp's pattern for pre = `{pre}`" if is_known else None


@cache
def _pres() -> list[str]:
    first = {tuple(pre_llama.patterns(pre)): of_pre(pre) for pre in reversed(PRES) if of_pre(pre)}
    return [*filter(None, reversed(first.values()))]


@cache
def _swept(context: ModelContext) -> list[str]:
    units = (Unit(name, "quick") for name in ("class strings", "neighbours", "atom pairs"))
    batches = (batch for unit in units for batch in unit.batches(context))
    return [text for batch in batches for text in spread(batch.texts, 700)]


def probes(context: ModelContext, *_: object) -> list[str]:
    numbers = [before + "1234567890"[:n] for n in range(1, 11) for before in ("", " ", "a", "٣")]
    endings = [
        start + c + end
        for c in hard_strings.CONTRACTIONS
        for start in ("", "it")
        for end in ("", "ing", "art", "ad", "he")
    ]
    return [*_swept(context), *numbers, *endings]


def _in_place_of_cuts(definition: Definition, steps: Iterable[Step]) -> Definition:
    old = definition.splitters
    at = next(
        (at for at, step in enumerate(old) if isinstance(step, Cutting | SpellBytes)), len(old)
    )
    rest = (step for step in old[at:] if not isinstance(step, Cutting))
    return replace(definition, splitters=(*old[:at], *steps, *rest))


def _each_split(definition: Definition, change: Callable[[Split], Step]) -> Definition:
    def changed(step: Step) -> Step:
        if isinstance(step, ClassSubstitution):
            return replace(step, step=changed(step.step))  # type: ignore[arg-type]
        try:
            return change(step) if isinstance(step, Split) else step
        except LoadError:  # the edit left something that is not a pattern
            return step

    return replace(definition, splitters=tuple(map(changed, definition.splitters)))


def respelled(definition: Definition, change: Callable[[str], str]) -> Definition:
    """Edit the source of each split pattern."""

    def edit(split: Split) -> Split:
        source = change(split.pattern.source)
        if source == split.pattern.source:
            return split
        return replace(split, pattern=replace(split.pattern, source=source, literal=None))

    return _each_split(definition, edit)


@fault.edit(
    "no-split",
    "SPLIT-1",
    "The text is not split before the model runs",
    "Cut the text with the model's split pattern, and encode each piece on its own.",
    probes=probes,
)
def no_split(definition: Definition) -> Definition:
    return _in_place_of_cuts(definition, [])


@fault.edit(
    "wrong-split-pattern",
    "SPLIT-1",
    "The text is split as for another model",
    "Take the pattern from the model: its pre_tokenizer, or a GGUF's tokenizer.ggml.pre.",
    variants=each(*_OTHERS),
    guess=lambda evidence: each(*_OTHERS, *(_pres() if evidence.runs_gguf else ())),
    plant=lambda context: (
        each("o200k's pattern", "GPT-2's pattern")
        if context.byte_level
        else each(_BEFORE_SPACES) * (not context.splits)
    ),
    probes=probes,
    detail="{0}",
)
def wrong_split_pattern(definition: Definition, name: str) -> Definition:
    if name not in _OTHERS:
        return _in_place_of_cuts(definition, pre_llama.splitters(name.split("`")[1]))
    steps = [Split(Pattern(source)) for source in _OTHERS[name]]
    if name == _BEFORE_SPACES and (marker := space_marker(definition)):
        kept = (step for step in definition.splitters if not isinstance(step, Cutting))
        return replace(
            definition, splitters=(*kept, Split(Pattern.of_text(marker), "MergedWithNext"))
        )
    return _in_place_of_cuts(definition, steps)


def _steps_to_drop(context: ModelContext) -> list[Params]:
    cuts = tuple(at for at, s in enumerate(context.definition.splitters) if isinstance(s, Cutting))
    return list(dict.fromkeys([*each(*cuts), cuts[:-1], cuts[1:]])) if len(cuts) > 1 else []


@fault.edit(
    "split-step-skipped",
    "SPLIT-2",
    "Not every step of a chain of splits is applied",
    "Run each step on the pieces that the one before it left.",
    guess=lambda found: _steps_to_drop(found.context),
    plant=lambda context: _steps_to_drop(context)[:2],
    probes=probes,
    detail=lambda *places: "without step " + ", ".join(str(at + 1) for at in places),
)
def split_step_skipped(definition: Definition, *places: int) -> Definition:
    steps = (step for at, step in enumerate(definition.splitters) if at not in places)
    return replace(definition, splitters=tuple(steps))


@fault.edit(
    "wrong-split-behavior",
    "SPLIT-2",
    "A split keeps, joins or drops its matches in the wrong way",
    "Follow each step's `behavior`, and `individual_digits`.",
    guess=lambda e: [(s.pattern.source, b) for s in e.context.splits for b in get_args(Behavior)],
    plant=lambda t: [(s.pattern.source, "Contiguous") for s in t.splits[-1:] if len(t.splits) > 1],
    probes=probes,
    detail="{1} is used for {0}",
)
def wrong_split_behavior(definition: Definition, source: str, behavior: Behavior) -> Definition:
    return _each_split(
        definition, lambda s: replace(s, behavior=behavior) if s.pattern.source == source else s
    )


@fault.edit(
    "split-after-byte-mapping",
    "BYTE-1",
    "The split pattern runs on bytes already spelled as characters",
    "Split the text first, then map the bytes of each piece.",
)
def split_after_byte_mapping(definition: Definition) -> Definition:
    steps = sorted(definition.splitters, key=lambda step: isinstance(step, Cutting))
    return replace(definition, splitters=tuple(steps)) if definition.byte_level else definition


@fault.edit(
    "no-lookahead",
    "PAT-1",
    "A run of whitespace keeps the space that belongs to the next word",
    r"Implement `\s+(?!\S)`: without look-ahead, give back the run's last character by hand.",
    probes=probes,
)
def no_lookahead(definition: Definition) -> Definition:
    return respelled(definition, lambda source: source.replace(r"(?!\S)", ""))


_DIGITS = re.compile(r"(?<=[|?])\\p\{N\}(?:\{1,\d\}\+?|\+\+?)?(?=\|)")


@fault.edit(
    "wrong-digit-groups",
    "PAT-4",
    "Digits are grouped by another model's rule",
    "Use this model's count. `{1,3}+` is possessive in tiktoken and a repeat in Oniguruma.",
    variants=each("", "+", "{1,2}", "{1,3}", "{1,4}", r"{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"),
    plant=lambda context: each("", "{1,3}"),
    probes=probes,
    detail=r"as by \p{{N}}{0}",
)
def wrong_digit_groups(definition: Definition, count: str) -> Definition:
    return respelled(definition, lambda source: _DIGITS.sub(lambda _: r"\p{N}" + count, source))


@fault.edit(
    "contraction-case",
    "PAT-3",
    "Contractions are matched with the wrong regard to case",
    "Keep `(?i:...)` exactly where the model's pattern has it.",
    probes=probes,
)
def contraction_case(definition: Definition) -> Definition:
    endings = GPT2_PATTERN.partition("| ")[0]
    return respelled(
        definition,
        lambda s: (
            s.replace("(?i:", "(?:") if "(?i:" in s else s.replace(endings, f"(?i:{endings})")
        ),
    )


_CLASSES = {
    r"\s is Python's, with U+001C to U+001F": {r"\s": r"[\s\x1c-\x1f]", r"\S": r"[^\s\x1c-\x1f]"},
    r"\s is JavaScript's, with U+FEFF and without U+0085": {
        r"\s": r"[[\s&&[^\x{85}]]\x{FEFF}]",
        r"\S": r"[[\S&&[^\x{FEFF}]]\x{85}]",
    },
    r"\s is ASCII only": {r"\s": r"[\t-\r ]", r"\S": r"[^\t-\r ]"},
    r"\s is RE2's, without VT": {r"\s": r"[\t\n\f\r ]", r"\S": r"[^\t\n\f\r ]"},
    r"\p{L} is ASCII only": {r"\p{L}": "[A-Za-z]"},
    r"\p{N} is ASCII only": {r"\p{N}": "[0-9]"},
    r"\p{L} and \p{N} are ASCII only": {r"\p{L}": "[A-Za-z]", r"\p{N}": "[0-9]"},
    r"\p{N} is \d, without Nl and No": {r"\p{N}": r"\p{Nd}"},
    r"\p{L} is Alphabetic": {r"\p{L}": r"\p{Alphabetic}"},
    r"\p{L} is [^\W\d_] and \p{N} is \d": {r"\p{L}": r"[\p{L}\p{Nl}\p{No}]", r"\p{N}": r"\p{Nd}"},
    r"\p{L} takes in combining marks": {r"\p{L}": r"[\p{L}\p{M}]"},
    "combining marks are left out of letters": {r"\p{M}": ""},
}


@fault.edit(
    "digits-step-too-narrow",
    "SPLIT-3",
    "The Digits pre-tokenizer does not know every digit",
    "Digits cuts at all of category N, in any script; `\\d` is narrower, in JavaScript only 0-9.",
    variants=each("[0-9]", r"\p{Nd}"),
    probes=lambda context, _: sets.probes(context, "category N"),
    detail="it cuts at {0}",
)
def digits_step_too_narrow(definition: Definition, digits: str) -> Definition:
    return respelled(definition, lambda source: digits if source == DIGIT else source)


@fault.edit(
    "wrong-regex-class",
    "PAT-2",
    "A class in the split pattern has another meaning",
    "Spell the class out from Unicode's tables instead of relying on the regex engine's shorthand.",
    variants=each(*_CLASSES),
    probes=lambda context, _: [
        *(
            text
            for name in ("whitespace", "category M", "category N")
            for text in sets.probes(context, name)
        ),
        *sets.probes(context, "1C-1F FEFF 24B6"),
        *probes(context),
    ],
    detail="{0}",
)
def wrong_regex_class(definition: Definition, name: str) -> Definition:
    table = _CLASSES[name]
    found = re.compile("|".join(map(re.escape, table)))
    return respelled(definition, lambda source: found.sub(lambda old: table[old[0]], source))


def _mutants(evidence: Evidence) -> Iterator[Params]:
    for split in evidence.context.splits:
        yield from ((split.pattern.source, *one) for one in mutants.of(split.pattern.source))


@fault.edit(
    "split-pattern-miscopied",
    "PAT-1",
    "The split pattern differs in one place",
    "Compare your pattern, or the code that stands for it, with the model's at this place.",
    guess=_mutants,
    plant=lambda context: [
        (split.pattern.source, *mutant)
        for split in context.splits[-1:]
        for mutant in spread(mutants.of(split.pattern.source), 4)
    ],
    probes=probes,
    detail="{2}",
    narrow=True,
)
def split_pattern_miscopied(definition: Definition, old: str, new: str, what: str) -> Definition:
    return respelled(definition, lambda source: new if source == old else source)
