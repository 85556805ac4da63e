"""Read the records of JSON Lines and of JSON."""

import json
from collections.abc import Iterator

from tokspec.corpus.files import LONGEST_RECORD, CorpusFile
from tokspec.corpus.rows import Row, strings
from tokspec.impl.chat.record import Json
from tokspec.impl.errors import UsageError, brief
from tokspec.impl.formats.chat_files import is_message


def values(file: CorpusFile) -> Iterator[tuple[int, Json]]:
    """Yield the number and the value of each line."""
    for number, line in file.lines():
        if line := line.strip("\ufeff\x1a \t\r\n"):  # files that were joined keep their BOMs
            yield number, _parsed(file, number, line)


def _parsed(file: CorpusFile, number: int, text: str) -> Json:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')}, column {error.colno}"
    except (ValueError, RecursionError):
        problem = "it is too deep, or a number is too long"
    raise file.bad(number, f'it is not JSON ({problem}); write one {{"text": ...}} a line')


def rows_of_lines(file: CorpusFile) -> Iterator[Row]:
    for number, value in values(file):
        if not isinstance(value, dict | None) and next(strings(value), None) is None:
            raise file.bad(number, f'{brief(value)} holds no text; write {{"text": ...}}')
        yield Row(file.path, f"line {number}", value)


def whole_value(file: CorpusFile, *, strict: bool) -> Json:
    """Return the file's one value, or None if it holds no string or, unless `strict`, is none."""
    size, parts = 0, []
    for _, line in file.line_parts(LONGEST_RECORD):
        if (size := size + len(line)) >= LONGEST_RECORD:
            if strict:
                raise UsageError(f"{file.path} is too large for one value; make it JSON Lines")
            return None
        parts.append(line)
    try:
        value = json.loads("".join(parts), strict=False)
    except (ValueError, RecursionError) as error:
        if strict and parts:
            problem = f"it is not JSON ({getattr(error, 'msg', 'too deep')}); mend it"
            raise file.bad(getattr(error, "lineno", 1), problem) from None
        return None
    return None if next(strings(value), None) is None else value


def rows_of_value(file: CorpusFile, value: Json) -> Iterator[Row]:
    """Yield each item of a list as a row. Anything else is one row, and so is a chat."""
    if not isinstance(value, list) or is_message(value[0]):
        yield Row(file.path, "line 1", value)
        return
    for number, item in enumerate(value, 1):
        yield Row(file.path, f"item {number}", item, strict=False)
