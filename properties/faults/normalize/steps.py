"""Faults in normalization: steps left out, steps added, and steps done nearly right."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tokspec.impl.definition import Definition
from tokspec.impl.stages import normalizers
from tokspec.impl.stages.charsmap import Precompiled, SentencePieceNormalizer
from tokspec.impl.stages.normalizers import BertCleanup, Lowercase, NormalForm, StripMarks
from tokspec.impl.stages.steps import Rewrite
from tokspec.impl.unicode import forms
from tokspec.properties.faults.edits import Custom
from tokspec.properties.faults.input_text import AT_ENDS
from tokspec.properties.faults.parameters import sets
from tokspec.properties.faults.registry import FaultRegistry, Params, each, fixed
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.inputs.sweeps.characters import sequences
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("normalize")


def probes(context: ModelContext, *_: object) -> list[str]:
    compatible = "ﬁ²½Ａ①™…\xa0\u2126\u212b\uf900\u0958ǆ"
    added = [
        text for t in context.typical_added[:2] for text in hard_strings.near_spellings(t.content)
    ]
    return [*spread(sequences(), 400), *sequences()[-40:], *compatible, *added]


def swapped(definition: Definition, change: Callable[[Rewrite], Rewrite | None]) -> Definition:
    """Replace each normalizer for which `change` returns a step."""
    return replace(definition, normalizers=tuple(change(s) or s for s in definition.normalizers))


def appended(definition: Definition, function: Callable[[str], str], first: bool) -> Definition:
    steps, step = definition.normalizers, Custom(function)
    return replace(definition, normalizers=(step, *steps) if first else (*steps, step))


_STEP_WORDS = {
    "NormalForm": "the Unicode normal form",
    "StripMarks": "the stripping of accents",
    "BertCleanup": "BERT's cleaning of text",
    "PadIdeographs": "the spacing of Chinese characters",
}
"""For the steps whose classes have no name that a tokenizer.json uses."""


def _skippable(context: ModelContext) -> list[Params]:
    kinds = (Precompiled, NormalForm, Lowercase, StripMarks, BertCleanup, normalizers.PadIdeographs)
    kinds += (normalizers.Nmt, normalizers.Strip, normalizers.Replace)  # type: ignore[assignment]
    found = [type(step).__name__ for step in context.definition.normalizers if type(step) in kinds]
    accents = [("NormalForm", "StripMarks")] if "StripMarks" in found else []
    return [*each(*dict.fromkeys(found)), *accents, *([tuple(found)] if len(found) > 1 else [])]


@fault.edit(
    "normalizer-skipped",
    "IN-2",
    "The model's normalizer is not run",
    "Run every normalizer that the file declares, in order, on the text between added tokens.",
    guess=lambda found: _skippable(found.context),
    plant=_skippable,
    probes=probes,
    detail=lambda *names: " and ".join(_STEP_WORDS.get(name, name) for name in names),
)
def normalizer_skipped(definition: Definition, *names: str) -> Definition:
    return swapped(definition, lambda step: Custom(str) if type(step).__name__ in names else None)


@fault.edit(
    "charsmap-skipped",
    "NORM-10",
    "The model's rewrite rules are not applied",
    "Apply the precompiled charsmap, and squeeze spaces if the model asks for it.",
    variants=each("charsmap", "remove_extra_whitespaces"),
    probes=probes,
    detail="{0} is ignored",
)
def charsmap_skipped(definition: Definition, field: str) -> Definition:
    def change(step: Rewrite) -> Rewrite | None:
        if not isinstance(step, SentencePieceNormalizer):
            return None
        if field == "charsmap":
            return replace(step, charsmap=None)
        return replace(step, remove_extra_whitespaces=False)

    return swapped(definition, change)


@fault.edit(
    "original-nfc-applied",
    "GGUF-3",
    "Applies NFC, as the original tokenizer does and a GGUF cannot say",
    "",
    probes=probes,
    allowed=True,
)
def original_nfc_applied(definition: Definition) -> Definition:
    pre = definition.source.details.get("pre", "")
    if definition.source.format != "GGUF" or not re.search("qwen|olmo|mpt|neox", pre):
        return definition
    return replace(definition, normalizers=(NormalForm("NFC"), *definition.normalizers))


@fault.edit(
    "qwen-nfc-applied",
    "RANK-1",
    "Applies NFC, as Qwen's own code does and its rank file cannot say",
    "",
    probes=probes,
    allowed=True,
)
def qwen_nfc_applied(definition: Definition) -> Definition:
    if definition.source.details.get("encoding") != "qwen":
        return definition
    return replace(definition, normalizers=(NormalForm("NFC"), *definition.normalizers))


def _form(form: forms.Form, version: str) -> Callable[[str], str]:
    return NormalForm(form, version).apply


_VERSIONS = ("9.0", "14.0", "15.1", "16.0", "17.0")


@fault.edit(
    "wrong-normal-form",
    "NORM-1",
    "Text is put in a Unicode normal form that the model does not ask for",
    "Normalize only as the file says: NFC and NFKC are different, and many models use neither.",
    variants=[(form, version) for version in _VERSIONS for form in forms.FORMS],
    plant=lambda context: [(form, "9.0") for form in forms.FORMS[1:]],
    probes=probes,
    detail="{0}",
)
def wrong_normal_form(definition: Definition, form: forms.Form, version: str) -> Definition:
    if any(isinstance(step, NormalForm) for step in definition.normalizers):
        new = NormalForm(form, version)
        return swapped(definition, lambda step: new if isinstance(step, NormalForm) else None)
    return appended(definition, _form(form, version), first=True)


_LOWERCASINGS: dict[str, Callable[[str], str]] = {
    "a sigma at the end of a word becomes ς": str.lower,
    "only ASCII letters are lowercased": lambda text: text.encode().lower().decode(),
    "case folding is used": str.casefold,
    "I becomes a dotless ı, as in Turkish": lambda text: Lowercase().apply(text.replace("I", "ı")),
}


@fault.edit(
    "wrong-lowercasing",
    "NORM-2",
    "Lowercasing follows other rules",
    "Lowercase each character on its own, without regard to locale or context.",
    variants=each(*_LOWERCASINGS),
    probes=probes,
    detail="{0}",
)
def wrong_lowercasing(definition: Definition, kind: str) -> Definition:
    def lowercase(step: Lowercase, text: str) -> str:
        if "sigma" in kind:  # the interpreter's tables must not decide anything but the sigma
            lowered = zip(text, text.replace("İ", "I").lower(), strict=True)
            return step.apply("".join(low if c == "Σ" else c for c, low in lowered))
        return _LOWERCASINGS[kind](text)

    return swapped(
        definition, lambda s: Custom(partial(lowercase, s)) if isinstance(s, Lowercase) else None
    )


@fault.edit(
    "wrong-marks-stripped",
    "NORM-3",
    "Accent stripping removes the wrong marks",
    "BERT strips category Mn after NFD; StripAccents strips all of M.",
    variants=each("M", "Mn", "Mn Me"),
    probes=lambda context, _: sets.probes(context, "category M"),
    detail="it strips {0}",
)
def wrong_marks_stripped(definition: Definition, categories: str) -> Definition:
    return swapped(
        definition,
        lambda s: replace(s, categories=categories) if isinstance(s, StripMarks) else None,
    )


@fault.edit(
    "decomposition-keeps-first",
    "NORM-1",
    "Only the first character of a decomposition is kept",
    "Use full NFD: Hangul syllables and some vowel signs decompose into several letters.",
    probes=probes,
)
def decomposition_keeps_first(definition: Definition) -> Definition:
    def firsts(step: NormalForm, text: str) -> str:
        return "".join(step.apply(character)[0] for character in text)

    return swapped(
        definition,
        lambda s: (
            Custom(partial(firsts, s)) if isinstance(s, NormalForm) and "D" in s.form else None
        ),
    )


@fault.edit(
    "whitespace-controls-deleted",
    "NORM-7",
    "Tab, CR and LF are deleted as control characters",
    "In BERT's clean-up these three are whitespace and become spaces.",
    probes=fixed(*AT_ENDS),
)
def whitespace_controls_deleted(definition: Definition) -> Definition:
    def clean(step: Rewrite, text: str) -> str:
        return step.apply(re.sub("[\t\n\r]", "", text))

    return swapped(
        definition, lambda s: Custom(partial(clean, s)) if isinstance(s, BertCleanup) else None
    )


@fault.edit(
    "charsmap-applied-otherwise",
    "NORM-9",
    "The charsmap's rules are applied in another way",
    "tokenizer.json takes the shortest rule for each grapheme (NORM-9); SentencePiece, the longest "
    "at each place (NORM-10). Neither is NFKC.",
    variants=each("by the longest rule", "by grapheme", "character by character", "as NFKC"),
    probes=probes,
    detail="{0}",
)
def charsmap_applied_otherwise(definition: Definition, way: str) -> Definition:
    def change(step: Rewrite) -> Rewrite | None:
        if not isinstance(step, Precompiled | SentencePieceNormalizer) or not step.charsmap:
            return None
        graphemes = Precompiled(step.charsmap).apply
        longest = SentencePieceNormalizer(
            step.charsmap,
            add_dummy_prefix=False,
            remove_extra_whitespaces=False,
            escape_whitespaces=False,
        ).apply
        by_character = lambda text: "".join(map(graphemes, text))  # noqa: E731
        rules = {
            "by the longest rule": longest,
            "by grapheme": graphemes,
            "as NFKC": _form("NFKC", "14.0"),
        }
        apply = rules.get(way, by_character)
        rest = (
            replace(step, charsmap=None).apply if isinstance(step, SentencePieceNormalizer) else str
        )
        return Custom(lambda text: rest(apply(text)))

    return swapped(definition, change)


def _steps_by_character(context: ModelContext) -> list[Params]:
    kinds = (Precompiled, NormalForm, Lowercase, StripMarks, BertCleanup, normalizers.PadIdeographs)
    return each(*{type(s).__name__: s for s in context.definition.normalizers if type(s) in kinds})


@fault.edit(
    "characters-not-normalized",
    "IN-2",
    "A normalizer passes over some characters",
    "Compare the normalizer's table or ranges with the spec's.",
    guess=lambda e: sets.guesses(e, "characters-not-normalized", _steps_by_character(e.context)),
    plant=lambda t: [("0410-042F 0300-0302 20000-200FF", *s) for s in _steps_by_character(t)],
    probes=lambda context, name, _: [
        *sets.probes(context, name),
        *(base + c for c in sets.sample(sets.members(name), 10) for base in "aeou"),
    ],
    detail=lambda name, step: f"{_STEP_WORDS.get(step, step)} leaves {sets.describe(name)}",
    narrow=True,
)
def characters_not_normalized(definition: Definition, name: str, kind: str) -> Definition:
    spared = re.compile(f"({sets.finder(name).pattern})")

    def around(step: Rewrite, text: str) -> str:
        parts = spared.split(text)
        parts[::2] = map(step.apply, parts[::2])
        return "".join(parts)

    return swapped(
        definition, lambda s: Custom(partial(around, s)) if type(s).__name__ == kind else None
    )


def _without_marks(form: forms.Form, categories: str, text: str) -> str:
    return StripMarks(categories, "14.0").apply(forms.normalize(form, text, "14.0"))


_EXTRAS: dict[str, Callable[[str], str]] = {
    **{form: _form(form, "14.0") for form in forms.FORMS},
    "lowercasing": Lowercase().apply,
    "lowercasing with a final sigma": str.lower,
    "case folding": str.casefold,
    "accent stripping": partial(_without_marks, "NFD", "Mn"),
    "mark stripping": partial(_without_marks, "NFD", "M"),
    "NFKD and accent stripping": partial(_without_marks, "NFKD", "Mn"),
    "squeezing runs of spaces": partial(re.compile("  +").sub, " "),
    "squeezing runs of spaces and tabs": partial(re.compile("[ \t]+").sub, " "),
    "squeezing runs of whitespace": partial(re.compile(r"\s+").sub, " "),
    "squeezing and trimming spaces": lambda text: " ".join(filter(None, text.split(" "))),
    "squeezing and trimming whitespace": lambda text: " ".join(text.split()),
    "squeezing runs of line ends": partial(re.compile("\n\n+").sub, "\n"),
    "squeezing runs of blank lines": partial(re.compile("\n\n\n+").sub, "\n\n"),
    "trimming the ends of lines": partial(re.compile("(?<![ \t])[ \t]+\n").sub, "\n"),
    "expanding tabs": str.expandtabs,
    "BERT's clean-up": BertCleanup().apply,
    "spacing out ideographs": normalizers.PadIdeographs().apply,
}


@fault.edit(
    "extra-normalizer",
    "IN-2",
    "Text is normalized in a way that the model does not ask for",
    "Run the normalizers that the file declares and no others.",
    variants=each(*list(_EXTRAS)[4:]),
    plant=lambda context: each("lowercasing", "accent stripping", "squeezing runs of spaces"),
    probes=lambda context, _: [*probes(context), *AT_ENDS],
    detail="{0}",
)
def extra_normalizer(definition: Definition, kind: str) -> Definition:
    return appended(definition, _EXTRAS[kind], first=True)


@fault.text(
    "normalized-before-added",
    "IN-2",
    "The whole text is normalized before added tokens are cut out",
    "Cut added tokens out of the raw text, then run only the normalizers that the file declares.",
    variants=each(*_EXTRAS),
    plant=lambda context: each("NFKC") if context.definition.cutters[0].tokens else [],
    probes=lambda context, _: [
        *probes(context),
        *(token.content + "\u0338" for token in context.typical_added),
    ],
    detail="{0}",
)
def normalized_before_added(text: str, kind: str) -> str:
    return _EXTRAS[kind](text)
