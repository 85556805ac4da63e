"""The released functions, commands, flags and ids are all still there. Additions pass."""

import json
from ast import literal_eval
from pathlib import Path

import pytest

from support import interface
from tokspec import load

SNAPSHOTS = Path(__file__).with_name("snapshots")


def snapshot(name):
    return json.loads((SNAPSHOTS / name).read_text())


@pytest.mark.parametrize(("name", "released"), snapshot("api.json").items())
def test_a_released_call_still_works(name, released):
    now = interface.describe(name)
    assert set(released.get("bases", ())) <= set(now.get("bases", ()))
    for kind in released.keys() & {"fields", "parameters"}:
        by_position = [one for one in released[kind] if not one.startswith("*")]
        assert now[kind][: len(by_position)] == by_position
        assert set(released[kind]) <= set(now[kind])
    added = set(now.get("parameters", ())) - set(released.get("parameters", ()))
    assert [one for one in added if "=" not in one] == []


def test_a_streaming_decoder_keeps_its_methods():
    tokenizer = load("builtin:bytes.json")
    stream = tokenizer.decode_stream()
    assert "".join(stream.step(id=id) for id in tokenizer.encode("né")) + stream.finish() == "né"


@pytest.mark.parametrize(("name", "released"), snapshot("commands.json").items())
def test_a_released_command_line_still_works(name, released):
    now = interface.commands()[name]
    old, new = (
        {**dict(enumerate(command["arguments"])), **command["flags"]} for command in (released, now)
    )
    assert [key for key, uses in old.items() if not set(uses) <= set(new.get(key, ()))] == []
    assert [key for key in new.keys() - old.keys() if "optional" not in new[key]] == []


@pytest.mark.parametrize(("kind", "released"), snapshot("ids.json").items())
def test_no_id_is_removed(kind, released):
    assert set(released) - set(interface.ids()[kind]) == set()


def test_a_baseline_in_the_released_wording_accepts_each_instance():
    rows = map(json.loads, (SNAPSHOTS / "cause-details.jsonl").read_text().splitlines())
    rejected = [
        (id, detail)
        for id, params, detail in rows
        if not interface.is_accepted(id, literal_eval(params), detail.split("; "))
    ]
    assert rejected == []
