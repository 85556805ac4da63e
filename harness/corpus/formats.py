"""Choose how a file is read: by its extension, and else by how it starts.

Users' files often have no extension or a wrong one, and a corpus must go on being read as the
same documents: campaigns store positions in it, and baselines the wrong answers on it. So the
guesses here, in `files.py` (encoding, binary data) and in `delimited.py` (delimiter, header) are
part of the documented format. The extensions .jsonl and .inp override the guess made here.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tokspec.corpus import arrow, delimited, json_files, plain_text
from tokspec.corpus.files import CorpusFile
from tokspec.corpus.rows import TEXT, Row

TABLE_SUFFIXES = (*delimited.DELIMITERS, *arrow.SUFFIXES)
_RECORD_START = re.compile(r'\s*\{[ \t]*(?=")(?P<text>[^\n]*?"text"\s*:)?')


@dataclass(frozen=True)
class Reader:
    """Reads one file, as often as it is asked."""

    read: Callable[[bool], Iterator[str | Row]]
    """Takes whether each line of plain text is wanted by itself as well."""
    gaps: Sequence[str] = ()
    """Sentences on what it passes over."""


def reader_for(file: CorpusFile, columns: Sequence[str]) -> Reader:
    if file.suffix in arrow.SUFFIXES:
        return Reader(lambda lines: arrow.rows(file, columns or [TEXT]))
    if file.suffix in delimited.DELIMITERS:
        table = delimited.Table(file, [TEXT, "messages", *columns])
        return Reader(lambda lines: table.rows(), [*table.gaps()])
    return Reader(lambda lines: _json_or_text(file, lines))


def _json_or_text(file: CorpusFile, lines: bool) -> Iterator[str | Row]:
    head, suffix = file.head(), file.suffix
    in_lines = suffix in (".jsonl", ".ndjson")
    if suffix == ".inp" or (not in_lines and plain_text.INP_LINE.search(head)):
        return plain_text.inp_texts(file)
    first = _RECORD_START.match(head)
    if suffix == ".json" or (in_lines and head.lstrip().startswith("[")):
        # Other programs' JSON in a folder, with comments perhaps, is still text.
        strict = file.named and not in_lines and not first
        if (whole := json_files.whole_value(file, strict=strict)) is not None:
            return json_files.rows_of_value(file, whole)
    # A log may start with an object too, so other names take the key "text" to be records.
    has_text = bool(first and first["text"])
    is_named = first and file.named and (has_text or suffix in ("", ".json"))
    if in_lines or is_named or (has_text and suffix == ".json"):
        return json_files.rows_of_lines(file)
    return plain_text.blocks(file, lines=lines)
