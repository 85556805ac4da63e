"""Guard the files that `convert` and `repair` write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tokspec.impl.errors import UsageError
from tokspec.impl.formats.whole_files import replacing


def require_free(output: Path, *inputs: Path | None, force: bool) -> None:
    """Refuse, before any work is done, an output that would cost the user a file."""
    if not output.exists():
        return
    if any(path and output.samefile(path) for path in inputs):
        raise UsageError(f"{output} is also an input, which is never changed; name another output")
    if not output.is_file():
        raise UsageError(f"{output} is not a regular file; name the file to write")
    if output.stat().st_size and not force:
        raise UsageError(f"{output} exists; name another output, or replace it with --force")


@contextmanager
def writing(output: Path) -> Iterator[BinaryIO]:
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with replacing(output) as file:
            yield file
    except OSError as error:
        raise UsageError(
            f"cannot write {output}: {error.strerror}; nothing was left there"
        ) from None
