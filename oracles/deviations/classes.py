"""Where a transformers class does something else than the file that it was loaded from."""

import re
from collections.abc import Iterable
from dataclasses import replace

from tokspec.impl.definition import Definition
from tokspec.impl.formats import companions
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.impl.stages.splitters import GPT2_PATTERN, PrefixSpace, Split
from tokspec.impl.stages.steps import Step
from tokspec.oracles.deviations.table import Change, Predictor
from tokspec.oracles.variation import Wrapper

_TIMESTAMP = re.compile(r"<\|\d+\.\d+\|>")


def _setting(definition: Definition, key: str) -> object:
    assert definition.source.path
    return companions.read_object(definition.source.path.with_name(companions.CONFIG)).get(key)


def _has_class(definition: Definition, name: str) -> bool:
    return _setting(definition, "tokenizer_class") in (name, name + "Fast")


def own_pipeline(definition: Definition) -> Change | None:
    if not _has_class(definition, "GPT2Tokenizer"):
        return None
    steps: tuple[Step, ...] = (Split(Pattern(GPT2_PATTERN)), SpellBytes())
    if _setting(definition, "add_prefix_space"):
        steps = (PrefixSpace(), *steps)
    if (definition.normalizers, definition.splitters) == ((), steps):
        return None
    return Change(lambda edited: replace(edited, normalizers=(), splitters=steps))


class Whisper(Wrapper):
    """Decodes as transformers' Whisper tokenizer does."""

    def decode(self, ids: Iterable[int], skip_special: bool = False) -> str:
        ids = list(ids)
        prompt, start = map(self.token_to_id, ("<|startofprev|>", "<|startoftranscript|>"))
        if skip_special and ids[:1] == [prompt]:
            ids = ids[ids.index(start) :] if start is not None and start in ids else []
        return _TIMESTAMP.sub("", self.inner.decode(ids, skip_special))


def whisper(definition: Definition) -> Change | None:
    return Change(wrap=Whisper) if _has_class(definition, "WhisperTokenizer") else None


PREDICTORS: dict[str, Predictor] = {
    "transformers-own-pipeline": own_pipeline,
    "transformers-whisper-decode": whisper,
}
