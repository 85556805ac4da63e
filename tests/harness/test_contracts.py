"""What an engine may declare of itself, and what a user may require of it."""

import shutil
from pathlib import Path

import pytest

from support import commands
from tokspec import corpora

SUBJECT = """
from tokenizers import Tokenizer

class Port:
    name = "port"
    {declared}

    def __init__(self, path):
        self.hf, self.fixed = Tokenizer.from_file(path), {fixed}
        self.hf.encode_special_tokens = not self.fixed.get("parse_special", True)

    def encode(self, text):
        text = text.replace("Hello", {hello!r})
        return self.hf.encode(text, add_special_tokens="add_special" in self.fixed).ids

    def decode(self, ids):
        return self.hf.decode(ids, skip_special_tokens="skip_special" in self.fixed)
"""
HABITS = [{"parse_special": False}, {"add_special": True}, {"skip_special": True}]


@pytest.fixture
def subject(tokspec, monkeypatch):
    shutil.copy(corpora.builtin("wordpiece.json"), "tokenizer.json")
    monkeypatch.setattr(commands, "TEXTS", ["Hello world", "a [SEP] b"])

    def write(fixed, always=None, hello="Hello"):
        declared = f"always = {always}" * bool(always)
        Path("habit.py").write_text(SUBJECT.format(fixed=fixed, declared=declared, hello=hello))
        return "tokenizer.json", "--subject", "py:habit.py:Port"

    return write


@pytest.mark.parametrize("habit", HABITS, ids=str)
def test_a_habit_is_a_fault_that_says_how_to_declare_it(tokspec, subject, habit):
    (finding,) = tokspec("check", *subject(habit)).findings("fault")
    assert f"always = {habit}" in finding["summary"]


@pytest.mark.parametrize("habit", HABITS, ids=str)
def test_a_declared_habit_passes_and_is_listed_as_not_checked(tokspec, subject, habit):
    ran = tokspec("check", *subject(habit, habit))
    assert ran.status == 0
    assert any(f"port with {min(habit)}" in one for one in ran.result["not_checked"])
    assert tokspec("smoke", "py:habit.py:Port", "tokenizer.json").status == 0


@pytest.mark.parametrize("habit", HABITS, ids=str)
def test_a_declaration_excuses_nothing_else(tokspec, subject, habit):
    assert tokspec("check", *subject({}, habit)).status == 1
    (finding,) = tokspec("check", *subject(habit, habit, "Hullo")).findings("fault")
    assert finding["text"] == "Hello"
    assert (finding["cause"] or {}).get("stage") not in ("template", "added")


def test_smoke_names_a_declaration_that_means_nothing(tokspec, subject):
    subject({}, {"add_bos": True})
    ran = tokspec("smoke", "py:habit.py:Port", "tokenizer.json")
    assert ran.status == 1
    assert "add_bos" in ran.out


# U+1C89 is a letter from Unicode 16, which tokenizers 0.23 has.
@pytest.mark.parametrize(("version", "status"), [("16", 0), ("16.0", 0), ("15.1", 1)])
def test_a_pinned_unicode_version_is_required_of_a_subject(tokspec, monkeypatch, version, status):
    monkeypatch.setattr(commands, "TEXTS", ["\u1c89's", "a"])
    ran = tokspec("check", "tokenizer.json", "--subject", "hf", "--unicode-version", version)
    assert ran.status == status
    for finding in ran.findings("fault"):
        assert finding["clause"] == "UNI-2"
        assert tokspec("replay", finding["id"]).status == 1


def test_an_oracle_is_not_held_to_the_pin(tokspec, monkeypatch):
    monkeypatch.setattr(commands, "TEXTS", ["\u1c89's", "a"])
    ran = tokspec("check", "tokenizer.json", "--oracle", "hf", "--unicode-version", "15.1")
    assert (ran.status, [one["clause"] for one in ran.findings("note")]) == (0, ["UNI-2"])


def test_an_unknown_unicode_version_is_refused(tokspec):
    ran = tokspec("check", "tokenizer.json", "--unicode-version", "4")
    assert ran.status == 2
    assert "16.0" in ran.err
