"""Engines and small models for the tests of oracles/."""

import json
import shlex
import sys
from importlib.resources import files
from pathlib import Path

import jsonschema

from tokspec.impl.definition import Definition, Source
from tokspec.impl.models.words import WordLevel

FAKE = Path(__file__).with_name("fake_subject.py")
ANY_MODEL = Definition(WordLevel({"a": 0}), Source("vocab.txt", "any", FAKE), {0: "a"})
"""For subjects that never open their model."""


def command(*words):
    return "cmd:" + shlex.join(map(str, words))


def fake(how, *arguments):
    return command(sys.executable, "-I", "-S", FAKE, how, *arguments)


def conforms(message, part):
    """Say whether a message is a `request` or a `reply`, by the protocol's schema."""
    schema = json.loads(files("tokspec.oracles").joinpath("protocol.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(
        {"$defs": schema["$defs"], "$ref": f"#/$defs/{part}"}
    )
    return validator.is_valid(message)
