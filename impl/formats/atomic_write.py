"""Write a file so that it appears whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that becomes `path` if the block ends well, and otherwise leaves no trace.

    Where the system allows it, the file has no name until it is complete, so that not even a
    kill leaves anything behind. Elsewhere a kill leaves a hidden `.partial` file.

    A named temporary file alone would be simpler, but `repair` copies whole models, and a hidden
    file of many gigabytes would fill a disk unnoticed.
    """
    partial = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.partial")
    nameless = _open_nameless(path.parent)
    try:
        with partial.open("xb") if nameless is None else open(nameless, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                _give_name(nameless, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _open_nameless(folder: Path) -> int | None:
    if (flag := getattr(os, "O_TMPFILE", None)) and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, flag | os.O_WRONLY, 0o666)
    return None


def _give_name(descriptor: int, path: Path) -> None:
    # Only given a folder's descriptor does `os.link` follow the link in /proc.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.link(f"/proc/self/fd/{descriptor}", path.name, dst_dir_fd=folder)
    finally:
        os.close(folder)
