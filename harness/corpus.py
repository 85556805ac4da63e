"""Read a user's own text, in bounded memory: plain text, JSON Lines, folders and `.inp` files."""

import gzip
import io
import json
import os
import re
import shutil
import tempfile
import warnings
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from tokspec import outputs
from tokspec.impl.errors import TokspecWarning, UsageError, brief

if TYPE_CHECKING:
    from tokspec.runner.job import FixedInputs

Paths = Iterable[str | os.PathLike[str]]

SOURCE = "corpus"
"""What a finding's `found_by` is when a corpus showed it."""
INP_MARKER = "__ggml_vocab_test__"
LONGEST_BLOCK = 65_536
"""Longer plain text is cut into blocks of about this many characters, between lines."""
LONGEST_RECORD = 32 << 20
_BATCH_CHARACTERS = 200_000
_BATCH_TEXTS = 2000
_HEAD_BYTES = 8192
_SURROGATE = re.compile("[\ud800-\udfff]")
_RECORD_START = re.compile(r'\s*\{[ \t]*(?=")(?P<text>[^\n]*?"text"\s*:)?')
_INP_LINE = re.compile(f"[\r\n]{INP_MARKER}[ \t]*[\r\n]")
_BINARY_STARTS = (b"%PDF", b"PK\x03\x04", b"PAR1", b"GGUF", b"\x89PNG", b"\x28\xb5\x2f\xfd")


class _NotText(UsageError):
    """A file is binary. In a folder that is no mistake."""


class _File:
    def __init__(self, path: Path, *, named: bool = True) -> None:
        self.path, self._named = path, named
        self._copy: IO[bytes] | None = None
        if path.exists() and not path.is_file():
            # A pipe can be read only once, and a corpus is read twice.
            self._copy = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._copy.close)
            with self._reading(), path.open("rb") as pipe:
                shutil.copyfileobj(pipe, self._copy)
        with self._bytes() as data:
            head = data.read(_HEAD_BYTES)
        self._encoding = json.detect_encoding(head)
        # Unlike JSON, a test text may hold NULs, so without a BOM four characters must agree.
        later = {json.detect_encoding(head[at:]) for at in (2, 4, 6)}
        if self._encoding.endswith(("-le", "-be")) and later != {self._encoding}:
            self._encoding = "utf-8"
        self._head = head.decode(self._encoding, "replace")
        signs = ("\0" in self._head, "\ufffd" in self._head[:-1], head.startswith(_BINARY_STARTS))
        if sum(signs) > 1:  # any one alone may be just what a tokenizer is to be tried on
            raise _NotText(f"{path} is not text; export it as UTF-8 text or JSON Lines")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise UsageError(f"there is no corpus {self.path}; name a file or a folder") from None
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise UsageError(f"cannot read the corpus {self.path}: {reason}") from None

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with self._reading(), ExitStack() as stack:
            data = self._copy or stack.enter_context(self.path.open("rb"))
            data.seek(0)
            zipped = data.read(2) == b"\x1f\x8b"
            data.seek(0)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=data, mode="rb")) if zipped else data

    def _lines(self, longest: int) -> Iterator[tuple[int, str]]:
        """Yield numbered lines with their ends. A line over `longest` comes in parts."""
        name = self._encoding.removesuffix("-sig").upper()
        errors = "surrogateescape" if name == "UTF-8" else "surrogatepass"
        number = 1
        with self._bytes() as data:
            text = io.TextIOWrapper(data, self._encoding, errors, newline="")
            try:
                for line in iter(partial(text.readline, longest), ""):
                    if not line.isascii() and _SURROGATE.search(line):
                        raise self._bad(number, f"it is not {name}; save the file as UTF-8")
                    yield number, line
                    number += line.endswith(("\n", "\r"))
            except UnicodeDecodeError:
                raise self._bad(number, f"it is not {name}, or is cut short") from None
            finally:
                with suppress(ValueError):
                    text.detach()

    def _bad(self, number: int, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {number}: {problem}")

    def texts(self, *, lines: bool = False) -> Iterator[str]:
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        in_lines = suffix in (".jsonl", ".ndjson")
        if suffix == ".inp" or (not in_lines and _INP_LINE.search(self._head)):
            return self._separated()
        first = _RECORD_START.match(self._head)
        if suffix == ".json" or (in_lines and self._head.lstrip().startswith("[")):
            # Other programs' JSON in a folder, with comments perhaps, is still text.
            strict = self._named and not in_lines and not first
            if (whole := self._whole_json(strict=strict)) is not None:
                return self._of_records([(1, whole)])
        # A log may start with an object too, so other names take the key "text" to be records.
        if in_lines or (first and self._named and (suffix in ("", ".json") or first["text"])):
            return self._of_records(self.records())
        return self._blocks(lines)

    def records(self) -> Iterator[tuple[int, Any]]:
        for number, line in self._lines(LONGEST_RECORD):
            if len(line) >= LONGEST_RECORD:
                raise self._bad(number, f"it has over {LONGEST_RECORD:,} characters; split it")
            if line := line.strip("\ufeff\x1a \t\r\n"):  # files that were joined keep their BOMs
                yield number, self._parsed(number, line)

    def _parsed(self, number: int, text: str) -> Any:
        try:
            return json.loads(text, strict=False)
        except json.JSONDecodeError as error:
            problem = f"{error.msg.removesuffix(' at')}, column {error.colno}"
        except (ValueError, RecursionError):
            problem = "it is too deep, or a number is too long"
        raise self._bad(number, f'it is not JSON ({problem}); write one {{"text": ...}} a line')

    def _whole_json(self, *, strict: bool) -> Any:
        size, parts = 0, []
        for _, line in self._lines(LONGEST_RECORD):
            if (size := size + len(line)) >= LONGEST_RECORD:
                if strict:
                    raise UsageError(f"{self.path} is too large for one value; make it JSON Lines")
                return None
            parts.append(line)
        try:
            value = json.loads("".join(parts), strict=False)
        except (ValueError, RecursionError) as error:
            if strict and parts:
                problem = f"it is not JSON ({getattr(error, 'msg', 'too deep')}); mend it"
                raise self._bad(getattr(error, "lineno", 1), problem) from None
            return None
        return value if any(True for _ in _strings(value)) else None

    def _of_records(self, records: Iterable[tuple[int, Any]]) -> Iterator[str]:
        for number, record in records:
            if isinstance(record, dict) and not isinstance(record.get("text", ""), str | list):
                raise self._bad(number, f'"text" is {json.dumps(record["text"])[:40]}, not text')
            texts = list(_strings(record))
            if not texts:
                raise self._bad(number, f'{brief(record)} holds no text; write {{"text": ...}}')
            for text in texts:
                if found := _SURROGATE.search(text):
                    point = f"\\u{ord(found[0]):04x}"
                    raise self._bad(number, f"{point} is half a character; mend or remove it")
                yield text

    def _separated(self) -> Iterator[str]:
        parts: list[str] = []
        for _, line in self._lines(LONGEST_RECORD):
            if line.rstrip() != INP_MARKER:
                parts.append(line)
                continue
            # The line end before the marker belongs to it, and is of the same kind as its own.
            yield "".join(parts).removesuffix(line[len(INP_MARKER) :].strip(" \t") or "\n")
            parts = []
        if parts:
            yield "".join(parts)

    def _blocks(self, lines: bool) -> Iterator[str]:
        parts = (line for _, line in self._lines(LONGEST_BLOCK))
        for block in _bounded(parts, LONGEST_BLOCK, LONGEST_BLOCK):
            whole = "".join(block)
            yield whole
            if lines:
                alone = dict.fromkeys(line.rstrip("\r\n") for line in block)
                yield from (line for line in alone if line and line != whole)


def _strings(value: Any) -> Iterator[str]:
    """Yield an object's `text`, or, where there is none, every string inside it."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            value = value.get("text") if isinstance(value.get("text"), str) else [*value.values()]
        if isinstance(value, list):
            waiting += reversed(value)
        elif isinstance(value, str):
            yield value


def _bounded(texts: Iterable[str], characters: int, most: int) -> Iterator[list[str]]:
    group: list[str] = []
    size = 0
    for text in texts:
        if group and (size + len(text) > characters or len(group) >= most):
            yield group
            group, size = [], 0
        group.append(text)
        size += len(text)
    if group:
        yield group


def _files(path: Path) -> list[_File]:
    if not path.is_dir():
        return [_File(path)]

    def refuse(error: OSError) -> None:
        raise UsageError(f"cannot read the corpus {error.filename}: {error.strerror}")

    found, binary = [], []
    for folder, folders, names in os.walk(path, onerror=refuse):
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n != "tokspec-out")
        for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            try:
                if file.is_file():
                    text = _File(file, named=False)
                    found += [] if outputs.is_report(file) else [text]
            except _NotText:
                binary.append(file)
    if binary:
        others = f" and {len(binary) - 1:,} more" * (len(binary) > 1)
        warnings.warn(f"left out as not text: {binary[0]}{others}", TokspecWarning, stacklevel=2)
    return found


class Corpus:
    """Files that have been read through once, so that a bad line is refused before a long run."""

    def __init__(self, paths: Paths) -> None:
        self._files: list[_File] = []
        self.size = 0
        """How many documents there are."""
        for path in dict.fromkeys(map(Path, paths)):
            files = _files(path)
            count = sum(1 for file in files for _ in file.texts())
            if not count:
                raise UsageError(f"the corpus {path} holds no text; add some, or leave it out")
            self._files += files
            self.size += count

    def documents(self, *, lines: bool = False) -> Iterator[str]:
        """Yield each document; with `lines`, each line of plain text by itself as well."""
        return chain.from_iterable(file.texts(lines=lines) for file in self._files)

    def units(self, *, as_chats: bool = False) -> Iterator["FixedInputs"]:
        """Yield the text in bounded batches, for `check_run.run(more=...)`.

        With `as_chats`, each text is also sent as a user's message.
        """
        from tokspec.oracles.operations import CHAT_MODES, DECODE, ENCODE, PLAIN
        from tokspec.properties.inputs.sweeps.base import EVERY_MODE, Batch, distinct
        from tokspec.runner.job import FixedInputs

        batches = _bounded(self.documents(lines=True), _BATCH_CHARACTERS, _BATCH_TEXTS)
        for at, texts in enumerate(batches):
            # The other modes add a template or cut a stream up, which more text tests no better.
            modes = (ENCODE, PLAIN, DECODE) if at else EVERY_MODE
            modes += CHAT_MODES * as_chats
            yield FixedInputs(SOURCE, [Batch(distinct(texts), modes)])


def documents(paths: Paths) -> Iterator[str]:
    """Yield the documents in files and folders. What is wrong with one is raised by this call."""
    return Corpus(paths).documents()


def records(path: str | os.PathLike[str]) -> Iterator[tuple[int, Any]]:
    """Yield the number and the value of each line of a JSON Lines file."""
    return _File(Path(path)).records()
