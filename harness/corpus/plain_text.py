"""Read files without records: plain text, and llama.cpp's `.inp`."""

import re
from collections.abc import Iterator

from tokspec.corpus.files import LONGEST_RECORD, CorpusFile

INP_MARKER = "__ggml_vocab_test__"
INP_LINE = re.compile(f"[\r\n]{INP_MARKER}[ \t]*[\r\n]")
LONGEST_BLOCK = 65_536
"""Longer plain text is cut into blocks of about this many characters, between lines."""


def inp_texts(file: CorpusFile) -> Iterator[str]:
    parts: list[str] = []
    for _, line in file.line_parts(LONGEST_RECORD):
        if line.rstrip() != INP_MARKER:
            parts.append(line)
            continue
        # The line end before the marker belongs to it, and is of the same kind as its own.
        yield "".join(parts).removesuffix(line[len(INP_MARKER) :].strip(" \t") or "\n")
        parts = []
    if parts:
        yield "".join(parts)


def blocks(file: CorpusFile, *, lines: bool) -> Iterator[str]:
    """Yield the text in blocks; with `lines`, each is followed by its lines, one by one."""
    for block in _lines_of_blocks(file):
        whole = "".join(block)
        yield whole
        if lines:
            alone = dict.fromkeys(line.rstrip("\r\n") for line in block)
            yield from (line for line in alone if line and line != whole)


def _lines_of_blocks(file: CorpusFile) -> Iterator[list[str]]:
    block: list[str] = []
    size = 0
    for _, line in file.line_parts(LONGEST_BLOCK):
        if size + len(line) > LONGEST_BLOCK:
            yield block
            block, size = [], 0
        block.append(line)
        size += len(line)
    if block:
        yield block
