"""Records to JSON and back. The records' own annotations are the schema."""

import json
import math
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from tokspec.reports import upgrading
from tokspec.reports.records import SCHEMA, Result
from tokspec.reports.visible import inert

_Record = TypeVar("_Record")
_KINDS = {
    bool: "true or false",
    dict: "an object",
    float: "a number",
    int: "a whole number",
    list: "an array",
    str: "a string",
}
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
    """Return any record as the dicts, lists and scalars of JSON."""
    return {field.name: _plain(getattr(record, field.name)) for field in fields(record)}


def parse(cls: type[_Record], data: object) -> _Record:
    """Undo `dump`. Unknown fields are passed over, so that a schema can grow."""
    return cast(_Record, _read(cls, data, cls.__name__.lower()))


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


def _plain(value: object) -> object:
    if is_dataclass(value):
        return dump(value)
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value


def _read(kind: Any, value: Any, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (present,) = (argument for argument in arguments if argument is not NoneType)
        return None if value is None else _read(present, value, where)
    if origin is Literal:
        if value not in arguments:
            raise _wrong(where, "one of " + ", ".join(map(repr, arguments)), value)
        return value
    if origin is tuple:
        items = enumerate(_expect(list, value, where))
        return tuple(_read(arguments[0], item, f"{where}[{at}]") for at, item in items)
    if origin is dict:
        entries = _expect(dict, value, where).items()
        return {key: _read(arguments[1], item, f"{where}.{key}") for key, item in entries}
    if is_dataclass(kind):
        return _read_record(kind, _expect(dict, value, where), where)
    return _expect(kind, value, where)


def _read_record(cls: Any, data: dict[str, Any], where: str) -> Any:
    values = {}
    for name, kind, required in _layout(cls):
        if name in data:
            values[name] = _read(kind, data[name], f"{where}.{name}")
        elif required:
            raise ResultError(f"{inert(where)} has no field {name!r}")
    try:
        return cls(**values)
    except ValueError as error:
        raise ResultError(f"{inert(where)}: {error}") from None


@cache
def _layout(cls: Any) -> list[tuple[str, Any, bool]]:
    hints = get_type_hints(cls)
    return [
        (field.name, hints[field.name], field.default is field.default_factory is MISSING)
        for field in fields(cls)
    ]


def _expect(kind: type, value: Any, where: str) -> Any:
    if kind is float and type(value) is int and value.bit_length() < 64:
        return value
    if type(value) is not kind or (isinstance(value, float) and not math.isfinite(value)):
        raise _wrong(where, _KINDS[kind], value)
    return value


def _wrong(where: str, expected: str, value: object) -> ResultError:
    return ResultError(f"{inert(where)} should be {expected}, not {ascii(value)[:60]}")
