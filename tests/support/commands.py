"""Run the command line in this process, in an empty project, on few enough inputs to be quick."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import setting
from tokspec import cli, corpora
from tokspec.properties.diagnosis import growth
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.sweeps.base import EVERY_MODE, Batch, Sweep

PORT = "py:port:Port"
TEXTS = ["Hello world", " a", "a ", "a\0b", "<think>é", ""]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def result(self):
        return json.loads(Path("tokspec-out/result.json").read_text())

    def findings(self, severity):
        return [one for one in self.result["findings"] if one["severity"] == severity]


def slow():
    """Leave a test to the long run, which is the one that has real models."""
    setting("TOKSPEC_MODELS")


def make_project(folder, monkeypatch):
    (folder / ".git").mkdir()
    shutil.copy(Path(__file__).with_name("port.py"), folder)
    shutil.copy(corpora.builtin("bytes.json"), folder / "tokenizer.json")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TOKSPEC_CACHE", str(folder / ".cache"))
    monkeypatch.delenv("PORT_BUGS", raising=False)


def shorten(monkeypatch):
    """Leave one small sweep in every profile, and time nothing."""
    few = Sweep("few", lambda part: [Batch(TEXTS, EVERY_MODE)])
    monkeypatch.setitem(sweeps.SWEEPS, "few", few)
    monkeypatch.setattr(sweeps, "plan", lambda *_, **__: [sweeps.Unit("few")])
    monkeypatch.setattr(growth, "measure", lambda *_, **__: None)


@pytest.fixture
def tokspec(tmp_path, monkeypatch, capsys):
    shorten(monkeypatch)
    return _command_line(tmp_path, monkeypatch, capsys)


@pytest.fixture
def unshortened(tmp_path, monkeypatch, capsys):
    return _command_line(tmp_path, monkeypatch, capsys)


def _command_line(tmp_path, monkeypatch, capsys):
    make_project(tmp_path, monkeypatch)
    monkeypatch.setattr("tokspec.runner.pool.cores", lambda: 1)

    def run(*words, bugs=""):
        monkeypatch.setenv("PORT_BUGS", bugs)
        monkeypatch.setattr(sys, "argv", ["tokspec", *map(str, words)])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        return Ran(exit.value.code, *capsys.readouterr())

    return run
