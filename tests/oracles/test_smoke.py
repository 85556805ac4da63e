"""`tokspec smoke` tells the slips of an adapter from the bugs of a tokenizer."""

import subprocess
import sys

import pytest

from support import ROOT
from support.engines import command, fake
from tokspec import corpora
from tokspec.impl.formats.detect import load_definition
from tokspec.oracles.registry import open_engine
from tokspec.oracles.smoke import Smoke

pytestmark = pytest.mark.slow

GOOD = (ROOT / "examples/python/tokenizers_adapter.py").read_text()
TEXT = "tokenizer.encode(text,"


def verdicts(tmp_path, old, new, model="spm.json"):
    assert old in GOOD
    (tmp_path / "adapter.py").write_text(GOOD.replace(old, new))
    definition = load_definition(corpora.builtin(model))
    with open_engine(command(sys.executable, tmp_path / "adapter.py"), definition) as engine:
        return [v for v in Smoke(engine, definition).run() if v.status not in ("ok", "skip")]


def test_a_right_adapter_has_nothing_to_fix(tmp_path):
    assert verdicts(tmp_path, "", "") == []


@pytest.mark.parametrize(
    ("old", "new", "check", "advice"),
    [
        ('request["add_special"]', "True", "plain words", "as if add_special were true"),
        ('request["add_special"]', "False", "add_special", 'take add_special out of "can"'),
        ('not request["parse_special"]', "False", "plain", 'take plain out of "can"'),
        ('not request["parse_special"]', "True", "control tokens", "parse_special were false"),
        ('request["skip_special"]', "True", "decode", "as if skip_special were true"),
        (TEXT, "tokenizer.encode(text.strip(),", "spaces at the ends", "is trimmed"),
        (TEXT, 'tokenizer.encode(text.split("\\0")[0],', "NUL", "ends at a NUL"),
        (TEXT, 'tokenizer.encode(text.encode().decode("latin-1"),', "non-ASCII text", "Latin-1"),
        (TEXT, "tokenizer.encode(text[::-1],", "plain words", "No plain word is right"),
        ("no_truncation()", "enable_truncation(512)", "long request", "stops after 512 ids"),
        ("no_padding()", "enable_padding(length=64)", "plain words", "turn padding"),
        ('request["texts"]', 'sorted(request["texts"])', "batches", "in order"),
        ('request["texts"]', 'request["texts"][:1]', "batches", "one item for each input"),
        ("json.loads(line)", "json.loads(line[:65536])", "long request", "a line of any length"),
        ('"skip_special"]\n', '"skip"]\n', "start", "The names are encode, plain"),
    ],
)
def test_a_slip_is_named(old, new, check, advice, tmp_path):
    first = verdicts(tmp_path, old, new)[0]
    assert (first.check, first.status) == (check, "fix")
    assert advice in first.advice


def test_a_bug_of_the_tokenizer_is_not_laid_on_the_adapter(tmp_path):
    (only,) = verdicts(tmp_path, TEXT, 'tokenizer.encode(text.replace("\\U0001f600", "x"),')
    assert (only.check, only.status) == ("surrogate pairs", "look")


def test_logging_to_stdout_is_pointed_out(tmp_path):
    (only,) = verdicts(tmp_path, "    print(json", '    print("done")\n    print(json')
    assert (only.status, only.observed) == ("look", "it printed 'done'")


@pytest.mark.parametrize(
    ("engine", "status", "words"),
    [
        ("hf", 0, "Next: tokspec check builtin:bytes.json --subject hf"),
        (fake("well"), 1, "1 to fix in the adapter"),
        (fake("cannot-start"), 2, "RuntimeError: no such vocabulary"),
    ],
    ids=["works", "is wrong", "cannot start"],
)
def test_the_command_exits_with_the_verdict(engine, status, words):
    line = [sys.executable, "-m", "tokspec", "smoke", engine, "builtin:bytes.json"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == status
    assert words in (done.stdout + done.stderr).splitlines()[-1]
