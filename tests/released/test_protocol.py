"""An adapter that speaks the released protocol is asked, and understood, as it was."""

import json
import shlex
import sys
from pathlib import Path

import jsonschema

HERE = Path(__file__).parent
SUBJECT = "cmd:" + shlex.join([sys.executable, str(HERE / "released_subject.py")])
MODES = [
    {"op": "start", "protocol": 1},
    {"op": "encode", "parse_special": True, "add_special": False},
    {"op": "encode", "parse_special": False, "add_special": False},
    {"op": "encode", "parse_special": True, "add_special": True},
    {"op": "encode", "parse_special": False, "add_special": True},
    {"op": "decode", "skip_special": False},
    {"op": "decode", "skip_special": True},
    {"op": "stream", "skip_special": False},
    {"op": "stream", "skip_special": True},
]


def test_every_message_fits_the_released_schema(tokspec):
    ran = tokspec("check", "tokenizer.json", "--subject", SUBJECT)
    (engine,) = ran.result["engines"]
    assert (ran.status, engine["name"], engine["version"]) == (0, "acme", "0.3")
    messages = list(map(json.loads, Path("messages.jsonl").read_text("ascii").splitlines()))
    schema = json.loads((HERE / "snapshots/protocol.schema.json").read_text())
    for message in messages:
        jsonschema.validate(message, schema)
    assert messages[0]["model"] == str(Path("tokenizer.json").absolute())
    assert [m for m in MODES if not any(m.items() <= one.items() for one in messages)] == []


def test_an_error_item_is_a_fault(tokspec):
    ran = tokspec("check", "tokenizer.json", "--subject", f"{SUBJECT} 'Hello world'")
    assert [one["actual"]["failure"] for one in ran.findings("fault")] == ["error: no good"]


def test_an_unsupported_item_is_no_fault(tokspec):
    source = "def load(path):\n    return lambda text: {'unsupported': 'not yet'}\n"
    Path("declining.py").write_text(source)
    ran = tokspec("check", "tokenizer.json", "--subject", "py:declining:load")
    assert (ran.status, ran.findings("fault")) == (2, [])
    assert ran.result["engines"][0]["unsupported"] > 0
