"""Engines and small models for the tests of oracles/."""

import shlex
import sys
from pathlib import Path

from tokspec.impl.definition import Definition, Source
from tokspec.impl.models.words import WordLevel

FAKE = Path(__file__).with_name("fake_subject.py")
ANY_MODEL = Definition(WordLevel({"a": 0}), Source("vocab.txt", "any", FAKE), {0: "a"})
"""For subjects that never open their model."""


def command(*words):
    return "cmd:" + shlex.join(map(str, words))


def fake(how, *arguments):
    return command(sys.executable, "-I", "-S", FAKE, how, *arguments)
