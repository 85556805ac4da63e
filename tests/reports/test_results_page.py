"""docs/results.md is true of the records."""

import re
import shutil
from dataclasses import is_dataclass
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from support import ROOT
from tokspec.reports import records

PAGE = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
WORDS = {int: "integer", float: "number", str: "string", bool: "boolean", NoneType: "null"}
WORDS[Any] = "any value"


def in_words(kind):
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is None:
        return WORDS.get(kind, kind.__name__)
    if origin is Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin in (tuple, dict):
        return (
            f"list of {in_words(arguments[0])}"
            if origin is tuple
            else f"map of {in_words(arguments[1])}"
        )
    return " or ".join(map(in_words, arguments))


def test_every_field_of_every_record_is_listed_with_its_type():
    listed = {
        section.partition("\n")[0]: dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", section, re.M))
        for section in PAGE.split("\n### ")[1:]
    }
    assert listed == {
        name: {field: in_words(kind) for field, kind in get_type_hints(record).items()}
        for name, record in vars(records).items()
        if is_dataclass(record)
    }
    assert f"The version of this format: {records.SCHEMA} " in PAGE


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    shutil.copy(Path(__file__).with_name("schema-1.json"), tmp_path / "result.json")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], {})
    assert capsys.readouterr().out.startswith("fault BPE-2 rightmost-tie\nfault PROP-6 None\n")
