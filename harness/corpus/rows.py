"""Take the texts and the chat out of a record, and keep count of what is left."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tokspec.impl.chat.record import Chat, Json
from tokspec.impl.errors import UsageError
from tokspec.impl.formats import chat_files
from tokspec.impl.formats.text_io import SURROGATE
from tokspec.oracles.operations.chat_form import is_well_formed

TEXT = "text"
"""The column that is taken if none is named."""
_MOST_NAMES = 200


@dataclass(frozen=True)
class Row:
    """One record of a file. An object's keys are its columns."""

    path: Path
    place: str
    value: Json
    strict: bool = True
    """Whether a number in place of the text is a mistake. In any JSON at all, it need not be."""

    def __str__(self) -> str:
        return f"{self.path}, {self.place}"


@dataclass
class Count:
    """How many rows had some problem, and the first of them."""

    rows: int = 0
    first: str = ""

    def add(self, first: object, rows: int = 1) -> None:
        self.rows, self.first = self.rows + rows, self.first or str(first)


@dataclass
class Summary:
    """What reading some files gave, and what it left."""

    documents: int = 0
    chats: int = 0
    without_text: Count = field(default_factory=Count)
    invalid_chats: Count = field(default_factory=Count)
    present: dict[str, None] = field(default_factory=dict)
    """The columns."""
    taken: dict[str, None] = field(default_factory=dict)
    """The columns whose strings were taken because there was no `text`."""

    def add(self, other: "Summary") -> None:
        self.documents += other.documents
        self.chats += other.chats
        self.without_text.add(other.without_text.first, other.without_text.rows)
        self.invalid_chats.add(other.invalid_chats.first, other.invalid_chats.rows)
        _remember(self.present, other.present)
        _remember(self.taken, other.taken)


def _remember(names: dict[str, None], more: Iterable[str]) -> None:
    if len(names) < _MOST_NAMES:  # keys may be data, and then there is no end of them
        names.update(dict.fromkeys(more))


def strings(value: Json) -> Iterator[str]:
    """Yield an object's `text`, or, where there is none, every string inside it."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            value = value.get(TEXT) if isinstance(value.get(TEXT), str) else [*value.values()]
        if isinstance(value, list):
            waiting += reversed(value)
        elif isinstance(value, str):
            yield value


def inputs_of(row: Row, columns: Sequence[str], summary: Summary) -> list[str | Chat]:
    """Return the texts in `columns`, or in the default ones, and then the row's chats."""
    texts = _texts(row, columns, summary)
    for text in texts:
        if found := SURROGATE.search(text):
            point = f"\\u{ord(found[0]):04x}"
            raise UsageError(f"{row}: {point} is half a character; mend or remove it")
    chats = [*_chats(row, columns, summary)]
    if not texts and not chats:
        summary.without_text.add(row)
    return [*texts, *chats]


def _texts(row: Row, columns: Sequence[str], summary: Summary) -> list[str]:
    record = row.value
    if not isinstance(record, dict):
        return [*strings(record)]
    chosen = [name for name in columns or [TEXT] if name in record]
    _remember(summary.present, record)
    summary.present.update(dict.fromkeys(chosen))
    for name in chosen:
        if not isinstance(record[name], (str | list | dict if columns else str | list) | None):
            if row.strict or columns:
                shown = json.dumps(record[name], default=repr)[:40]
                raise UsageError(f'{row}: "{name}" is {shown}, not text')
            chosen = []
    found = {name: [*strings(record[name])] for name in (chosen if chosen or columns else record)}
    if not chosen:
        _remember(summary.taken, (name for name in found if found[name]))
    return [text for texts in found.values() for text in texts]


def _chats(row: Row, columns: Sequence[str], summary: Summary) -> Iterator[Chat]:
    for record in chat_files.chat_records(row.value, columns):
        try:
            chat = chat_files.from_record(record)
            if not is_well_formed(chat.data):
                raise UsageError("its messages or tools are not in transformers' or OpenAI's form")
        except UsageError as error:
            summary.invalid_chats.add(f"{row}: {error}")
        else:
            yield chat
