"""One file of a corpus, as decompressed bytes or as numbered lines."""

import bz2
import gzip
import io
import json
import lzma
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from tokspec.impl.errors import UsageError
from tokspec.impl.formats.text_io import SURROGATE

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LONGEST_RECORD = 32 << 20
_HEAD_BYTES = 8192
_BINARY_STARTS = (b"%PDF", b"PK\x03\x04", b"PAR1", b"GGUF", b"\x89PNG", b"\x28\xb5\x2f\xfd")


def _open_zstd(data: IO[bytes]) -> zstd.ZstdFile:
    # Large dumps are made with `zstd --long=31`, which the default limit refuses.
    window = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdFile(data, options={window: window.bounds()[1]})


DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
    ".zstd": _open_zstd,
}
"""By extension. Gzip is known by its first bytes, so that it can come through a pipe."""


class NotText(UsageError):
    """A file is binary. In a folder that is no mistake."""


def extensions(path: Path) -> tuple[str, str]:
    """Return the extension of a file's format, and that of its compression or an empty one."""
    last = path.suffix.lower()
    if last in (".gz", ".gzip", *DECOMPRESSORS):
        return Path(path.stem).suffix.lower(), last
    return last, ""


class CorpusFile:
    """A file that can be read any number of times. `named` is false for one found in a folder."""

    def __init__(self, path: Path, *, named: bool = True) -> None:
        self.path, self.named = path, named
        self.suffix, self._compression = extensions(path)
        self._copy: IO[bytes] | None = None
        if path.exists() and not path.is_file():
            # A pipe can be read only once, and a corpus is read twice.
            self._copy = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._copy.close)
            with self._reading(), path.open("rb") as pipe:
                shutil.copyfileobj(pipe, self._copy)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise UsageError(f"there is no corpus {self.path}; name a file or a folder") from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            reason = getattr(error, "strerror", None) or error
            raise UsageError(f"cannot read the corpus {self.path}: {reason}") from None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._reading(), ExitStack() as stack:
            data = self._copy or stack.enter_context(self.path.open("rb"))
            data.seek(0)
            is_gzip = data.read(2) == b"\x1f\x8b"
            data.seek(0)
            decompress: Any = gzip.open if is_gzip else DECOMPRESSORS.get(self._compression)
            yield stack.enter_context(decompress(data)) if decompress else data

    def _first_bytes(self) -> bytes:
        with self.open() as data:
            return data.read(_HEAD_BYTES)

    @cached_property
    def _encoding(self) -> str:
        head = self._first_bytes()
        encoding = json.detect_encoding(head)
        # Unlike JSON, a test text may hold NULs, so without a BOM four characters must agree.
        later = {json.detect_encoding(head[at:]) for at in (2, 4, 6)}
        if encoding.endswith(("-le", "-be")) and later != {encoding}:
            encoding = "utf-8"
        text = head.decode(encoding, "replace")
        signs = ("\0" in text, "\ufffd" in text[:-1], head.startswith(_BINARY_STARTS))
        if sum(signs) > 1:  # any one alone may be just what a tokenizer is to be tried on
            raise NotText(
                f"{self.path} is not text; give it the extension of its format, such as .parquet "
                "or .jsonl.zst, or export it as UTF-8 text, CSV or JSON Lines"
            )
        return encoding

    def head(self) -> str:
        """Return the first few thousand characters, or raise `NotText`."""
        return self._first_bytes().decode(self._encoding, "replace")

    def line_parts(self, longest: int) -> Iterator[tuple[int, str]]:
        """Yield numbered lines with their ends. A line over `longest` comes in parts."""
        name = self._encoding.removesuffix("-sig").upper()
        errors = "surrogateescape" if name == "UTF-8" else "surrogatepass"
        number = 1
        with self.open() as data:
            text = io.TextIOWrapper(data, self._encoding, errors, newline="")
            try:
                for line in iter(partial(text.readline, longest), ""):
                    if not line.isascii() and SURROGATE.search(line):
                        raise self.bad(number, f"it is not {name}; save the file as UTF-8")
                    yield number, line
                    number += line.endswith(("\n", "\r"))
            except UnicodeDecodeError:
                raise self.bad(number, f"it is not {name}, or is cut short") from None
            finally:
                with suppress(ValueError):
                    text.detach()

    def lines(self) -> Generator[tuple[int, str], None, None]:
        """Yield numbered lines with their ends, and refuse one that is too long for a record."""
        for number, line in self.line_parts(LONGEST_RECORD):
            if len(line) >= LONGEST_RECORD:
                raise self.bad(number, f"it has over {LONGEST_RECORD:,} characters; split it")
            yield number, line

    def bad(self, line: int, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {line}: {problem}")
