"""Apply what both versions of transformers add to a file, and warn of the rest."""

from collections.abc import Iterator
from dataclasses import replace

from tokspec.impl.definition import Definition, Notice
from tokspec.impl.errors import LoadError, brief
from tokspec.impl.formats.folders import classes, differences, pieces
from tokspec.impl.formats.folders.classes import TokenizerClass
from tokspec.impl.formats.folders.settings import Settings
from tokspec.impl.formats.folders.versions import Loaded
from tokspec.impl.formats.hf_json import reader as json_reader
from tokspec.impl.stages.added import AddedToken
from tokspec.spec import implements

FORMATS = ("tokenizer.json", "tokenizer.json 2.0", "SentencePiece")
"""Those that mean one thing alone, and may mean another in their folder."""
_NOT_APPLIED = {
    "split_special_tokens": "by default transformers encodes as parse_special=False does",
    "sanitize_control_tokens": "transformers 5 does not parse special tokens in messages",
    "fix_mistral_regex": "transformers may put Mistral's split pattern in place of the file's",
    "fast_tokenizer_files": "transformers may read one of those in place of tokenizer.json",
    "from_slow": "transformers 4 passes over tokenizer.json",
    **dict.fromkeys(
        ("init_inputs", "gguf_file", "vocab", "merges", "post_processor"),
        "transformers may build another tokenizer from it",
    ),
}
_OF_A_CALL = ("split_special_tokens", "sanitize_control_tokens")
"""These are only defaults, which a caller can set otherwise."""


@implements("DIR-1")
def of_folder(file: Definition) -> Definition:
    """Return what a folder means, given what its tokenizer file means alone."""
    assert file.source.path
    try:
        settings = Settings.beside(file.source.path)
        if not settings.files:
            return file
        kind, problem = _class_for(file, settings)
        if problem and file.source.format == "SentencePiece":  # the class may move every id
            return _warned(file, f"{problem}, so the file is read alone and its ids may be wrong")
        definition = with_settings(file, kind, settings)
    except LoadError as error:
        return _warned(file, f"the settings beside the file were not applied, because {error}")
    if problem:
        definition = _warned(definition, f"{problem}, so only the added tokens were applied")
    source = replace(definition.source, file_alone=file if definition != file else None)
    if definition == file and _inputs(definition) != _inputs(file):
        source = replace(source, file_inputs=file)
    return replace(definition, source=source)


def _inputs(definition: Definition) -> object:
    return definition.trims, definition.pair, definition.template.slots, definition.padder.type_id


def _warned(definition: Definition, text: str) -> Definition:
    notices = (*definition.source.notices, Notice("warning", text))
    return replace(definition, source=replace(definition.source, notices=notices))


@implements("DIR-2")
def _class_for(file: Definition, settings: Settings) -> tuple[TokenizerClass, str]:
    """Return the class to apply, and why it is not the folder's own if it is not."""
    kind, format, model = classes.named_by(settings), file.source.format, file.model.kind
    named = f"the tokenizer class {brief(settings.class_name)}"
    if not settings.class_name:
        named = f"the tokenizer class of the model type {brief(settings.model_type)}"
    if settings.needs_own_code:
        return classes.GENERIC, "auto_map names code of the model's own, which tokspec never runs"
    if kind is None:
        return classes.GENERIC, f"{named} is not reproduced"
    if kind is classes.GENERIC and format == "SentencePiece":
        return kind, "the settings name no tokenizer class that is reproduced on it"
    newer = classes.in_version_5(kind, settings, byte_level=file.byte_level)
    if format == "SentencePiece" and newer.name == classes.GENERIC.name:
        newer = kind
    for one in (one for one in (kind, newer) if one.pipeline):
        if format not in (one.format, "tokenizer.json") or not model.startswith(one.model):
            return classes.GENERIC, f"{one} is not reproduced on a {format} file with {model}"
    return kind, ""


def _versions(file: Definition, kind: TokenizerClass, settings: Settings) -> tuple[Loaded, Loaded]:
    newer = classes.in_version_5(kind, settings, byte_level=file.byte_level)
    if file.source.format == "SentencePiece":
        file = pieces.renumbered(file, kind, settings)
    fits = file.source.format == "tokenizer.json" and file.model.kind.startswith(newer.model)
    if newer.name != kind.name and not fits:
        newer = kind
    return Loaded(4, kind, file, settings), Loaded(5, newer, file, settings)


def _in_version_5(definition: Definition) -> Loaded | None:
    file = definition.source.file_alone or definition
    if not file.source.path or file.source.format not in ("tokenizer.json", "SentencePiece"):
        return None
    try:
        settings = Settings.beside(file.source.path)
        kind, problem = _class_for(file, settings)
    except LoadError:
        return None
    if problem or not (settings.class_name or settings.model_type):
        return None
    if any(settings.config.fields.get(key) for key in _NOT_APPLIED if key not in _OF_A_CALL):
        return None
    if file.source.format == "SentencePiece":
        chosen = classes.in_version_5(kind, settings, byte_level=False)
        if chosen.name != kind.name or pieces.renamed_in_5(kind, settings):
            return None
    return _versions(file, kind, settings)[1]


def is_predicted(definition: Definition) -> bool:
    """Say whether `in_transformers_5` has an answer."""
    return _in_version_5(definition) is not None


def in_transformers_5(definition: Definition) -> Definition | None:
    """Return what AutoTokenizer makes of the folder that holds a file, if that is known."""
    if (loaded := _in_version_5(definition)) is None:
        return None
    if definition.source.format != "SentencePiece":
        return loaded.definition
    return replace(loaded.definition, model=pieces.converted_model(loaded.file))


@implements("DIR-7")
def with_settings(file: Definition, kind: TokenizerClass, settings: Settings) -> Definition:
    """Take each part from transformers where its versions agree, and else from the file."""
    older, newer = _versions(file, kind, settings)
    format = file.source.format
    # A vocabulary file has no stages of its own to keep.
    own = newer.definition if format.startswith("vocab.") else newer.file
    agreed = {
        part: getattr(newer.definition, part)
        for part in differences.PARTS
        if getattr(older.definition, part) == getattr(newer.definition, part)
    }
    if format == "SentencePiece" and kind is not classes.LLAMA:
        # Each version converts the file's normalizer in a way of its own.
        agreed = {part: agreed[part] for part in agreed.keys() & {"template"}}
    if format == "SentencePiece":  # whose own decoder writes no special token
        agreed["decoders"] = newer.pipeline.decoders
    added = tuple(sorted(_added(own, older, newer), key=lambda token: token.id))
    tokens = {**own.tokens, **{token.id: token.content for token in added}}
    definition = replace(own, added=added, tokens=tokens, **agreed)
    json_reader.require_spellings(definition)
    notices = (
        *own.source.notices,
        *differences.notices(file, definition, older, newer),
        *_not_applied(settings),
    )
    named = {f"{role}_token": text for role, text in newer.roles.items()}
    named = {key: text for key, text in named.items() if key in settings.merged.fields}
    source = replace(
        own.source,
        notices=tuple(dict.fromkeys(notices)),
        named_tokens={**own.source.named_tokens, **named},
        settings_files=settings.files,
    )
    definition = json_reader.with_roles(replace(definition, source=source), newer.roles)
    return _with_padding(_with_pair(definition, older, newer), older, newer)


@implements("PREP-7")
def _with_pair(definition: Definition, older: Loaded, newer: Loaded) -> Definition:
    file, source = newer.file, definition.source
    pair, trims = newer.pair, newer.trims if older.trims == newer.trims else file.trims
    if older.pair != newer.pair or definition.template != newer.template:
        is_json = source.format.startswith("tokenizer.json")
        pair = file.pair if is_json and definition.template == file.template else None
        why = f"transformers 4 and 5 do not agree on that of {older.kind}"
        source = replace(source, why_no_pair="" if pair else source.why_no_pair or why)
    return replace(definition, source=source, pair=pair, trims=trims)


@implements("PREP-7")
def _with_padding(definition: Definition, older: Loaded, newer: Loaded) -> Definition:
    padder = definition.padder
    if newer.settings.merged.has("pad_token") and definition.role_id("pad") is not None:
        padder = replace(padder, id=None)  # the settings win over the file's `padding`
    elif older.roles.get("pad") != newer.roles.get("pad"):
        padder = replace(padder, uses_role=False)
    padder = replace(padder, type_id=older.kind.pad_type_id or padder.type_id)
    return replace(definition, padder=padder)


def _added(own: Definition, older: Loaded, newer: Loaded) -> Iterator[AddedToken]:
    kept, old, new = ({t.content: t for t in one.added} for one in (own, older, newer))
    taken = {token.id for token in own.added}
    is_pieces = own.source.format == "SentencePiece"
    for text in kept | new:
        token = kept.get(text)
        if text in old and text in new:
            if old[text] == new[text] and (token is None or token.id == new[text].id):
                token = new[text]
            elif token is None or not token.matched:  # both add it, and the file has no say
                token = replace(new[text], id=old[text].id)
        if token and (text in kept or token.id not in taken):
            taken.add(token.id)
            # SentencePiece's normalizer would put its marker in front of the token.
            yield replace(token, normalized=False) if is_pieces else token


@implements("DIR-8")
def _not_applied(settings: Settings) -> Iterator[Notice]:
    for key, effect in _NOT_APPLIED.items():
        if settings.config.fields.get(key):
            yield Notice("warning", f"{settings.stated(key)}, which is not applied: {effect}")
    if settings.config.fields.get(key := "clean_up_tokenization_spaces"):
        text = f"{key}, a default for transformers' calls: decoding gives the tokens' own text"
        yield Notice("not reproduced", text)
