"""Read vocab.json with merges.txt, and vocab.txt.

These hold no pipeline. It comes from the transformers class that the files beside them name.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokspec.impl.definition import Definition, Format, Notice, Source
from tokspec.impl.errors import LoadError, UnsupportedError, brief
from tokspec.impl.formats import companions, text_io
from tokspec.impl.formats.companions import CONFIG, MERGES
from tokspec.impl.formats.folders import classes
from tokspec.impl.formats.folders.classes import TokenizerClass
from tokspec.impl.formats.folders.folder import with_settings
from tokspec.impl.formats.folders.settings import Settings
from tokspec.impl.formats.hf_json import models as json_models
from tokspec.impl.formats.hf_json import reader as json_reader
from tokspec.spec import implements


def lines_of(text: str) -> list[str]:
    """Split at line ends only: a token may hold any other character that `splitlines` cuts at.

    No token of these formats ends in a space or a tab, so those are an editor's.
    """
    lines = [line.rstrip(" \t") for line in re.split(r"\r\n?|\n", text)]
    while lines and not lines[-1]:
        lines.pop()
    return lines


@implements("JSON-1")
def read_bpe(vocabulary: dict[str, Any], source: Source, path: Path) -> Definition:
    """Read a vocab.json with the merges.txt and the settings beside it."""
    json_models.vocabulary(vocabulary, "it")
    if not path.with_name(MERGES).is_file():
        raise LoadError("a vocab.json is half of a tokenizer; put its merges.txt beside it")
    settings = Settings.beside(path)
    kind = _class_for(settings, "vocab.json")
    with companions.about(MERGES):
        text = text_io.read_text(path.with_name(MERGES))
        companions.refuse_stand_in(text)
        lines = [line for line in lines_of(text) if line]
        # Only the first line can be a header: Qwen has merges that begin with `#`.
        merges = lines[1:] if lines[0].startswith("#version") else lines
        pairs = list(map(list, json_models.split_merges(merges)))
    return _define({"type": "BPE", "vocab": vocabulary, "merges": pairs}, source, kind, settings)


@implements("JSON-1")
def read_word_piece(text: str, source: Source, path: Path) -> Definition:
    """Read a vocab.txt, in which a token's id is the number of its line."""
    settings = Settings.beside(path)
    kind, config = _class_for(settings, "vocab.txt"), settings.config
    for key, usual in (("do_basic_tokenize", True), ("never_split", None)):
        if (config.fields.get(key, usual) or None) != usual:
            raise UnsupportedError(
                f"{config.place(key)} is {brief(config.fields[key])}, which only transformers' "
                "older Python tokenizer obeys; give a tokenizer.json"
            )
    lines = lines_of(text)
    ids = {token: id for id, token in enumerate(lines)}
    if odd := next((n for n, line in enumerate(lines, 1) if not line or ids[line] != n - 1), 0):
        what = "repeated further down" if lines[odd - 1] else "blank"
        notice = Notice("warning", f"line {odd} is {what}, and still takes up an id")
        source = replace(source, notices=(notice,))
    model = {
        "type": "WordPiece",
        "vocab": ids,
        "unk_token": companions.content_of(settings.named(kind.roles).get("unk")),
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }
    return _define(model, source, kind, settings)


@implements("LOAD-2", "DIR-2")
def _class_for(settings: Settings, file: Format) -> TokenizerClass:
    if settings.needs_own_code:
        raise UnsupportedError(
            f"{settings.config.place('auto_map')} names code of the model's own, which tokspec "
            "never runs; give the model's tokenizer.json"
        )
    stated = settings.class_name or settings.model_type
    if not stated and file == "vocab.txt" and settings.config.has("do_lower_case"):
        return classes.BERT  # BERT's own repositories say no more than this
    known = [f"{name}Tokenizer" for name, one in classes.BY_NAME.items() if one.format == file]
    if not stated:
        example = ', "do_lower_case": true' if file == "vocab.txt" else ""
        raise LoadError(
            f"a {file} does not say how text is normalized and split; put its {CONFIG} beside it, "
            f'such as {{"tokenizer_class": "{known[0]}"{example}}}'
        )
    if (kind := classes.named_by(settings)) and kind.format == file:
        return kind
    raise UnsupportedError(
        f"the tokenizer class {brief(stated)} is not reproduced from a {file} "
        f"({', '.join(known)} are); give the model's tokenizer.json"
    )


def _define(
    model: dict[str, Any], source: Source, kind: TokenizerClass, settings: Settings
) -> Definition:
    named = settings.named(kind.roles)
    for role in (role for side in kind.template or () for role in side if role not in named):
        settings.merged.wrong(f"{role}_token", "a token")
    bare = json_reader.read({"model": model}, source)
    bare = replace(bare, source=replace(bare.source, format=source.format))
    return with_settings(bare, kind, settings)
