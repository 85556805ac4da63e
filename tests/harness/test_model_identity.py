"""Models that share a tokenizer file are told apart, and a file alone is known by its hash."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.campaigns import night, rows, statuses
from support.chats import CHATML, model_folder
from support.commands import PORT
from tokspec import corpora
from tokspec.impl.formats.ranks import rank_file
from tokspec.loading import GivenTemplates, read_model
from tokspec.oracles.operations import RENDER
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.sweeps.base import Batch, Sweep
from tokspec.runner.job import FixedInputs, Job

OTHER = CHATML + "!"
SUBJECT = """
import os, tokspec
class Renderer:
    name = "renderer"
    def __init__(self, path):
        self.render_chat = tokspec.load(os.environ["RENDERS_AS"]).render_chat
def cutting(path):
    inner, is_wrong = tokspec.load(path), os.path.exists(os.path.dirname(path) + "/wrong")
    return lambda text: inner.encode(text.partition("\\0")[0] if is_wrong else text)
"""
RENDERER, CUTTING = "py:mine:Renderer", "py:mine:cutting"


@pytest.fixture
def models(tokspec, monkeypatch):
    model_folder("m1"), model_folder("m2", OTHER), model_folder("m3", CHATML + "?")
    Path("mine.py").write_text(SUBJECT)
    monkeypatch.setenv("RENDERS_AS", "m1")


def identity(model, **options):
    return read_model(str(model), **options).source.identity


def on_both(subject, **plan):
    return night(targets=[Job.of(name, [subject]) for name in ("./m1", "./m2")], **plan)


@pytest.mark.parametrize("name", ["bytes.json", "bytes.gguf"])
def test_a_file_alone_is_known_by_its_hash(name, tmp_path):
    source = read_model(alone := str(shutil.copy(corpora.builtin(name), tmp_path))).source
    assert source.identity == source.sha256
    assert identity(alone, templates=GivenTemplates.of(OTHER)) != source.sha256


def test_templates_and_settings_are_part_of_the_identity_and_names_are_not(tmp_path):
    folders = [
        model_folder(tmp_path / "a"),
        model_folder(tmp_path / "b", OTHER),
        model_folder(tmp_path / "c", stops=[1]),
        model_folder(tmp_path / "d", additional_special_tokens=["<new>"]),
    ]
    assert len({*map(identity, folders), identity("builtin:bytes.json")}) == 5
    assert identity(model_folder(tmp_path / "copy")) == identity(folders[0])


def test_merges_are_part_of_the_identity(tmp_path):
    vocabulary = json.loads(corpora.builtin("bytes.json").read_text("utf-8"))["model"]["vocab"]
    (file := tmp_path / "vocab.json").write_text(json.dumps(vocabulary))
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    found = set()
    for merges in ("", "i n\n"):
        (tmp_path / "merges.txt").write_text(f"#version: 0.2\n{merges}")
        found.add(identity(file))
    assert len(found) == 2


def test_of_encodings_that_share_a_file_only_the_first_is_that_file():
    assert [*map(rank_file.is_variant, ("o200k_base", "o200k_harmony"))] == [False, True]


def test_fuzz_checks_a_model_that_differs_only_in_its_template(models):
    def chats(as_chats):
        return [FixedInputs("corpus", [Batch(["Hi"], (RENDER,))])]

    result = on_both(RENDERER, corpus=chats)
    assert result.verdict == "fail"
    assert {one.model for one in result.findings if one.engine} == {result.models[1].name}


@pytest.mark.slow
def test_a_stored_fault_is_open_while_it_fails_on_any_model_that_shares_it(models):
    Path("m1/wrong").touch(), Path("m2/wrong").touch()
    assert statuses(on_both(CUTTING)) == {"\0": "new"}
    for mended, other in (("m2", "m1"), ("m1", "m2")):
        Path(mended, "wrong").unlink(), Path(other, "wrong").touch()
        assert statuses(on_both(CUTTING)) == {"\0": "still failing"}
    Path("m2/wrong").unlink()
    assert statuses(on_both(CUTTING)) == {"\0": "fixed"}


@pytest.mark.parametrize("keyed_by_hash", [False, True])
def test_a_store_goes_on_when_the_key_of_its_model_changes(models, keyed_by_hash):
    Path("m1/wrong").touch()
    first = night(targets=[Job.of("./m1", [CUTTING])])
    if keyed_by_hash:  # as release 0.1.0 wrote it
        with closing(sqlite3.connect("store/campaign.sqlite")) as store, store:
            for table in ("visits", "findings", "lessons", "positions", "corpus", "reached"):
                store.execute(f"UPDATE {table} SET model = ?", [first.models[0].sha256])
            store.execute("UPDATE visits SET record = json_remove(record, '$.model.identity')")
    else:
        model_folder("m1", OTHER)
    second = night(targets=[Job.of("./m1", [CUTTING])], groups=[["other words"]])
    assert [(f.id, f.status) for f in second.findings] == [(first.findings[0].id, "still failing")]
    assert [one.name for one in second.models] == [first.models[0].name]
    assert rows("SELECT model FROM findings") == [(identity("m1"),)]


@pytest.mark.slow
def test_check_keeps_the_fault_of_each_model_and_the_first_keeps_its_id(tokspec, models):
    (alone,) = tokspec("check", "tokenizer.json", "--subject", PORT, bugs="nul").findings("fault")
    Path("tokspec.toml").write_text(f'models = ["./m1", "./m2"]\nsubjects = "{PORT}"')
    first, second = tokspec("check", bugs="nul").findings("fault")
    assert (first["id"] == alone["id"] != second["id"], first["model"] != second["model"]) == (1, 1)
    assert tokspec("replay", second["id"], bugs="nul").status == 1
    assert tokspec("check", "--baseline=b.json", "--write-baseline", bugs="nul").status == 0


def test_a_baseline_accepts_a_fault_of_chats_only_with_its_template(tokspec, models, monkeypatch):
    monkeypatch.setitem(sweeps.SWEEPS, "few", Sweep("few", lambda _: [Batch(["Hi"], (RENDER,))]))
    words = ["--subject", RENDERER, "--baseline=b.json"]
    assert tokspec("check", "./m2", *words, "--write-baseline").status == 0
    shutil.rmtree("m3"), model_folder("m3", OTHER + "{# the same prompts #}")
    assert [tokspec("check", model, *words).status for model in ("./m2", "./m3")] == [0, 1]


def test_replay_warns_of_another_template(tokspec, models):
    (fault,) = tokspec("check", "./m1", "--subject", PORT, bugs="nul").findings("fault")
    assert "other chat templates" not in tokspec("replay", fault["id"]).err
    assert "other chat templates" in tokspec("replay", fault["id"], "--model", "./m2").err


def test_fuzz_is_incomplete_if_no_engine_renders_the_given_template(models):
    result = night(targets=[Job.of("./m1", [CUTTING], chat_template=OTHER)])
    assert result.why_incomplete == ("A chat template was given, but no engine renders chats.",)
