"""Records to JSON and back. The records' own annotations are the schema."""

import json
from dataclasses import asdict
from typing import Any, TypeVar

import msgspec

from tokspec.reports import upgrading
from tokspec.reports.records import SCHEMA, Result
from tokspec.reports.visible import inert

_Record = TypeVar("_Record")
_NEXT_STEP = "give a file that tokspec wrote with --json"


class ResultError(ValueError):
    """The data is not a record that this version of tokspec can read."""


def to_json(result: Result) -> str:
    """Return the text of a result file. It is pure ASCII, whatever the tokens hold."""
    return json.dumps({"schema": result.schema} | dump(result), indent=1, allow_nan=False) + "\n"


def from_json(text: str) -> Result:
    """Read the text of a result file, or raise `ResultError` saying what is wrong with it."""
    data = _decode(text.removeprefix("\ufeff"))
    if not isinstance(data, dict) or type(data.get("schema")) is not int or data["schema"] < 1:
        raise ResultError(f"not a tokspec result, as it has no schema number; {_NEXT_STEP}")
    if data["schema"] > SCHEMA:
        raise ResultError(
            f"the result has schema {data['schema']}, and this tokspec reads up to {SCHEMA}; "
            "upgrade tokspec"
        )
    try:
        result = parse(Result, {"command": "check"} | data)
    except ResultError as error:
        raise ResultError(f"not a sound tokspec result: {error}; {_NEXT_STEP}") from None
    return result if "complete" in data else upgrading.with_completeness(result)


def dump(record: Any) -> dict[str, Any]:
    """Return any record as dicts, tuples and scalars, which `json` can write."""
    return asdict(record)


def parse(cls: type[_Record], data: object) -> _Record:
    """Undo `dump`. Unknown fields are passed over, so that a schema can grow."""
    try:
        return msgspec.convert(data, cls)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ResultError(inert(str(error))[:300]) from None


def _decode(text: str) -> object:
    if not text.strip():
        raise ResultError(f"the file is empty; {_NEXT_STEP}")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        if "".join(text[:40].split()).startswith('{"schema"'):
            raise ResultError(
                f"the result is cut short or damaged ({error}); run the command that wrote it again"
            ) from None
        raise ResultError(f"not a tokspec result, as it is not JSON; {_NEXT_STEP}") from None
