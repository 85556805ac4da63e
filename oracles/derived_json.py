"""The tokenizer.json that tokenizers is given when the model is in a format it cannot read."""

import json
from collections.abc import Callable
from functools import cached_property, wraps
from typing import TypeVar

from tokspec.impl.definition import Definition, Source
from tokspec.impl.formats import text_io
from tokspec.impl.formats.hf_json import reader as json_reader
from tokspec.impl.formats.hf_json import writer as json_writer

_T = TypeVar("_T")


def remembering_last(make: Callable[[Definition], _T]) -> Callable[[Definition], _T]:
    """Deriving from a large vocabulary takes seconds, and a `Definition` has no hash."""
    last: list[tuple[Definition, _T]] = []

    @wraps(make)
    def remembered(definition: Definition) -> _T:
        if not last or last[0][0] is not definition:
            last[:] = [(definition, make(definition))]
        return last[0][1]

    return remembered


class DerivedFile:
    """A tokenizer.json written from a definition, with what it could not express."""

    def __init__(self, definition: Definition) -> None:
        document, self.losses = json_writer.write(definition)
        self.text = json.dumps(document, ensure_ascii=False)

    def loses(self, affects: str) -> list[str]:
        """Return what the writer says that the file cannot keep, of `encode` or of `decode`."""
        return [loss.text for loss in self.losses if loss.affects == affects]

    @cached_property
    def meaning(self) -> Definition:
        """What the written file defines."""
        return json_reader.read(text_io.parse_json(self.text), Source("tokenizer.json"))


@remembering_last
def written(definition: Definition) -> DerivedFile:
    return DerivedFile(definition)
