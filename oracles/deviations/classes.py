"""Where a transformers class does something else than the file that it was loaded from."""

import re
from collections.abc import Iterable
from dataclasses import replace

from tokspec.impl.definition import Definition
from tokspec.impl.formats.folders import folder
from tokspec.impl.formats.folders.classes import WHISPER, named_by
from tokspec.impl.formats.folders.settings import Settings
from tokspec.oracles.deviations.table import Change, Predictor
from tokspec.oracles.variation import Wrapper

_TIMESTAMP = re.compile(r"<\|\d+\.\d+\|>")


def own_pipeline(definition: Definition) -> Change | None:
    theirs = folder.in_transformers_5(definition)
    if theirs is None or theirs == definition:
        return None
    return Change(lambda edited: replace(theirs, source=edited.source), replaces=True)


class Whisper(Wrapper):
    """Decodes as transformers' Whisper tokenizer does."""

    def decode(self, ids: Iterable[int], skip_special: bool = False) -> str:
        ids = list(ids)
        prompt, start = map(self.token_to_id, ("<|startofprev|>", "<|startoftranscript|>"))
        if skip_special and ids[:1] == [prompt]:
            ids = ids[ids.index(start) :] if start is not None and start in ids else []
        return _TIMESTAMP.sub("", self.inner.decode(ids, skip_special))


def whisper(definition: Definition) -> Change | None:
    assert definition.source.path
    is_whisper = named_by(Settings.beside(definition.source.path)) is WHISPER
    return Change(wrap=Whisper) if is_whisper else None


PREDICTORS: dict[str, Predictor] = {
    "transformers-own-pipeline": own_pipeline,
    "transformers-whisper-decode": whisper,
}
