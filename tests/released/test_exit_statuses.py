"""Each command exits with the status that it had in the release."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from support.commands import slow
from tokspec import corpora

STORED = Path(__file__).with_name("stored")
CHECK = "check tokenizer.json --subject py:port:Port"
FUZZ = "fuzz tokenizer.json --subject py:port:Port --for 4s --jobs 1 --seed 0"
STATUSES = [
    ("--help", "", 0),
    ("-h", "", 0),
    ("--version", "", 0),
    ("no-such-command", "", 2),
    (CHECK, "", 0),
    (CHECK, "nul", 1),
    ("check absent.json", "", 2),
    ("check --no-such-flag", "", 2),
    ("check tokenizer.json --subject py:absent:Port", "", 2),
    ("smoke py:port:Port tokenizer.json", "", 0),
    ("smoke py:wrong:load tokenizer.json", "", 1),
    ("smoke py:absent:Port tokenizer.json", "", 2),
    ("vectors tokenizer.json -o new.jsonl", "", 0),
    ("vectors absent.json", "", 2),
    ("replay finding.json --trust", "", 0),
    ("replay finding.json --trust", "nul", 1),
    ("replay finding.json", "nul", 2),
    ("diff tokenizer.json builtin:bytes.gguf", "", 0),
    ("diff tokenizer.json changed.json", "", 1),
    ("diff tokenizer.json absent.json", "", 2),
    ("lint tokenizer.json", "", 0),
    ("lint changed.json", "", 1),
    ("lint absent.json", "", 2),
    ("convert tokenizer.json new.gguf", "", 0),
    ("convert builtin:spm.model new.json", "", 1),
    ("convert tokenizer.json changed.json", "", 2),
    ("convert tokenizer.json changed.json --force", "", 0),
    ("repair model.gguf --from tokenizer.json -o new.gguf", "", 0),
    ("repair model.gguf --from tokenizer.json -o model.gguf", "", 2),
    (FUZZ, "", 0),
    (FUZZ, "nul", 1),
    ("fuzz tokenizer.json", "", 2),
    ("report result.json --baseline baseline.json", "", 0),
    ("report result.json", "", 1),
    ("report absent.json", "", 2),
    ("merge store --store merged", "", 0),
    ("merge absent --store merged", "", 2),
    ("promote finding.json", "", 0),
    ("promote 0000 --store store", "", 2),
    ("encode tokenizer.json Hi", "", 0),
    ("encode absent.json Hi", "", 2),
    ("decode tokenizer.json 1 2", "", 0),
    ("decode tokenizer.json one", "", 2),
    ("explain tokenizer.json Hi", "", 0),
    ("explain absent.json Hi", "", 2),
    ("inspect tokenizer.json", "", 0),
    ("inspect absent.json", "", 2),
]


@pytest.mark.parametrize(("line", "bugs", "status"), STATUSES)
def test_the_exit_status(tokspec, line, bugs, status):
    if line.startswith((FUZZ, "vectors tok", "convert builtin")):
        slow()
    shutil.copytree(STORED, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.toml"))
    shutil.copy(corpora.builtin("bytes.gguf"), "model.gguf")
    document = json.loads(Path("tokenizer.json").read_text(encoding="utf-8"))
    document["model"]["merges"].remove(["e", "r"])
    document["truncation"] = {"max_length": 8, "strategy": "LongestFirst", "stride": 0}
    Path("changed.json").write_text(json.dumps(document))
    Path("wrong.py").write_text("def load(path):\n    return lambda text: 'not ids'\n")
    assert tokspec(*shlex.split(line), bugs=bugs).status == status
