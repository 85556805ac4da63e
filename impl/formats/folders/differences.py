"""Say what the settings changed, and where transformers differs from the result."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from tokspec.impl.definition import Definition, Notice, Template
from tokspec.impl.errors import brief
from tokspec.impl.formats.companions import content_of
from tokspec.impl.formats.folders import classes, pieces
from tokspec.impl.formats.folders.versions import Loaded
from tokspec.impl.formats.hf_json.reader import FLAGS
from tokspec.impl.models.base import Model
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.splitters import Metaspace, Split
from tokspec.spec import implements

_NORMALIZING = ("do_lower_case", "strip_accents", "keep_accents", "tokenize_chinese_chars")
_SPLITTING = ("add_prefix_space", "legacy", "split_by_punct")
_ADDING = ("add_bos_token", "add_eos_token", "language", "task", "predict_timestamps")
PARTS = {
    "normalizers": ("normalizer", (*_NORMALIZING, "legacy")),
    "splitters": ("pre-tokenizer", _SPLITTING),
    "model": ("model", ()),
    "template": ("template", _ADDING),
    "decoders": ("decoder", ()),
}
"""For each field of a definition: what it is called, and the settings that may bear on it."""
_MODEL_OPTIONS = ("unk", "ignore_merges", "byte_fallback", "prefix", "suffix", "max_characters")
_TOKENS_SHOWN = 3


@implements("DIR-7")
def notices(file: Definition, used: Definition, older: Loaded, newer: Loaded) -> Iterator[Notice]:
    format, parts = file.source.format, [*PARTS]
    if format == "SentencePiece":
        parts = ["normalizers", "splitters"] * (older.kind is classes.LLAMA) + ["template"]
        yield _converted(older)
        if renamed := pieces.renamed_in_5(newer.kind, newer.settings):
            yield _unlike(newer, f"puts {renamed} in place of the vocabulary's own entry")
    elif format == "tokenizer.json":
        yield from _on_spellings(file, used, older)
    for part in parts:
        yield from _on_part(part, used, older, newer)
    yield from _ignored_flags(used, older, newer)
    yield from _on_tokens(used, older, newer)
    yield from _on_mistaken_role(file, older)
    yield from newer.notices
    new = {token.content for token in used.added} - {token.content for token in file.added}
    listed = {token.content for token in newer.settings.decoder_tokens()}
    new -= used.model.ids.keys() | listed | newer.settings.added_tokens.keys()
    if unnumbered := [brief(token.content) for token in used.added if token.content in new]:
        text = f"no file gives an id to {', '.join(unnumbered[:8])}"
        yield Notice("warning", f"{text}; as in transformers, new ids are used")
    if not format.startswith("vocab.") and (changed := _changed(file, used)):
        yield Notice("note", f"the settings change the file's {', '.join(changed)}")


def _converted(loaded: Loaded) -> Notice:
    stated = loaded.settings.stated(*_SPLITTING, "keep_accents", "remove_space")
    return Notice(
        "warning",
        f"{loaded.kind} converts a SentencePiece model to stages of its own, which differ between "
        "transformers 4 and 5 and can give other ids, most often for runs of whitespace"
        f"{f' ({stated})' if stated else ''}; the file's own algorithm is used",
    )


def _changed(file: Definition, used: Definition) -> list[str]:
    names = {part: name for part, (name, _) in PARTS.items()} | {"model": "ids"}
    names["added"] = "added tokens"
    return [name for part, name in names.items() if getattr(file, part) != getattr(used, part)]


def _on_part(part: str, used: Definition, *versions: Loaded) -> Iterator[Notice]:
    name, keys = PARTS[part]
    stated = versions[0].settings.stated(*keys)
    for one in versions:
        if (theirs := getattr(one.definition, part)) != getattr(used, part):
            how = _compared(theirs, getattr(used, part), {**used.tokens, **one.definition.tokens})
            yield _unlike(one, f"has another {name}: {how}" + f" ({stated})" * bool(stated))


def _unlike(loaded: Loaded, what: str) -> Notice:
    return Notice(
        "warning", f"unlike tokspec, transformers {loaded.version}'s {loaded.kind} {what}"
    )


def _ignored_flags(used: Definition, *versions: Loaded) -> Iterator[Notice]:
    if any(one.template != used.template for one in versions):
        return
    settings = versions[0].settings
    for role, ids in (("bos", used.template.prefix), ("eos", used.template.suffix)):
        key, is_added = f"add_{role}_token", used.role_id(role) in ids
        if settings.flag(key, is_added) != is_added:
            text = f"{settings.stated(key)}, which {versions[0].kind} passes over too"
            yield Notice("not reproduced", text)


def _compared(theirs: Any, ours: Any, tokens: Mapping[int, str]) -> str:
    def around(template: Template) -> str:
        before, after = (
            [brief(tokens.get(id, id)) for id in ids] for ids in (template.prefix, template.suffix)
        )
        return " ".join([*before, "TEXT", *after])

    if isinstance(theirs, Template):
        return f"{around(theirs)} in place of {around(ours)}"
    if isinstance(theirs, Model):
        keys = (k for k in _MODEL_OPTIONS if getattr(theirs, k, 0) != getattr(ours, k, 0))
        return ", ".join(f"{key}={brief(getattr(theirs, key))}" for key in keys)
    changes = [f"with {_step(step)}" for step in theirs if step not in ours]
    changes += [f"without {_step(step)}" for step in ours if step not in theirs]
    return ", ".join(changes) or "the same steps in another order"


def _step(step: object) -> str:
    if isinstance(step, Split):
        return f"Split({brief(step.pattern.literal or step.pattern.source, 40)})"
    return f"Metaspace({step.scheme})" if isinstance(step, Metaspace) else type(step).__name__


def _on_spellings(file: Definition, used: Definition, older: Loaded) -> Iterator[Notice]:
    """transformers 4 changes the normalizer after it has normalized the added tokens."""
    if odd := next((one for one in used.added if file.spelling(one) != used.spelling(one)), None):
        yield _unlike(older, f"matches {brief(odd.content)} as the file's own normalizer spells it")


def _on_mistaken_role(file: Definition, older: Loaded) -> Iterator[Notice]:
    """transformers 4 files the last entry of added_tokens.json under another token's text."""
    settings, key = older.settings, "additional_special_tokens"
    listed = settings.merged.fields.get(key)
    if settings.added_tokens and isinstance(listed, list) and listed:
        mistaken, last = content_of(listed[-1]), [*settings.added_tokens][-1]
        is_overwritten = any(token.content == mistaken for token in file.added)
        for role, text in older.roles.items():
            if text == mistaken != last and not is_overwritten:
                yield _unlike(older, f"can take {brief(last)} for the {role} token, {brief(text)}")


def _on_tokens(used: Definition, *versions: Loaded) -> Iterator[Notice]:
    def by_text(definition: Definition) -> dict[str, AddedToken]:
        # Without a normalizer, `normalized` only orders tokens that overlap.
        matters = bool(used.normalizers) and used.source.format != "SentencePiece"
        matched = (token for token in definition.added if token.matched)
        return {t.content: replace(t, normalized=t.normalized and matters) for t in matched}

    ours = by_text(used)
    for one in versions:
        theirs = by_text(one.definition)
        if texts := [text for text in ours | theirs if ours.get(text) != theirs.get(text)]:
            shown = [
                _token(text, theirs.get(text), ours.get(text)) for text in texts[:_TOKENS_SHOWN]
            ]
            shown += [f"and so for {len(texts) - len(shown):,} more"] * (len(texts) > len(shown))
            yield _unlike(one, "; ".join(shown))


def _token(text: str, theirs: AddedToken | None, ours: AddedToken | None) -> str:
    if not (theirs and ours):
        return f"{'has' if theirs else 'lacks'} the added token {brief(text)}"
    keys = [key for key in ("id", *FLAGS) if getattr(theirs, key) != getattr(ours, key)]
    values = ", ".join(f"{key}={str(getattr(theirs, key)).lower()}" for key in keys)
    return f"gives {brief(text)} {values}"
