"""The example adapters work, and `check` finds what is wrong with the ports behind them."""

import json
import shutil
import subprocess
import sys

import pytest

from support import ROOT, model_path, program, real
from support.adapters import node_adapter, python_adapter
from support.engines import command

EXAMPLES = ROOT / "examples"


def tokspec(*arguments, cwd):
    line = [sys.executable, "-m", "tokspec", *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, capture_output=True, text=True)


def assert_smoke_passes(engine, model, cwd):
    done = tokspec("smoke", engine, model, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ok    plain words" in done.stdout


@pytest.fixture
def python_folder(tmp_path):
    """A copy, as a run writes into its working directory."""
    return shutil.copytree(EXAMPLES / "python", tmp_path / "python")


@pytest.fixture
def node_engine(tmp_path_factory):
    return node_adapter("huggingface-tokenizers-js", tmp_path_factory)


def test_the_node_adapter_works(node_engine, tmp_path):
    assert_smoke_passes(node_engine, "builtin:spm.json", tmp_path)


def test_the_java_adapter_works():
    engine = command(program("java"), "Adapter.java")
    assert_smoke_passes(engine, real("openai/cl100k_base.tiktoken"), EXAMPLES / "java")


def test_the_kitoken_adapter_works(python_folder):
    assert_smoke_passes(python_adapter("kitoken"), "builtin:bytes.json", python_folder)


def faults(engine, model, folder):
    """Return the cause and the input of each fault that a quick check finds."""
    options = ("--profile", "quick", "--jobs", 1, "--json", folder / "result.json")
    done = tokspec("check", model, "--subject", engine, *options, cwd=folder)
    findings = json.loads((folder / "result.json").read_text(encoding="utf-8"))["findings"]
    found = [finding for finding in findings if finding["severity"] == "fault"]
    assert done.returncode == bool(found), done.stdout + done.stderr
    return {(finding["cause"] or {}).get("id"): finding["text"] for finding in found}


@pytest.mark.slow
def test_the_bugs_of_the_naive_port_are_found_and_named(python_folder):
    found = faults("py:naive_port:Port", "builtin:bytes.json", python_folder)
    assert set(found) == {"user-defined-not-atomic", "wrong-regex-class", "tokens-decoded-alone"}
    assert found["user-defined-not-atomic"] == "<think>"


def test_tokenizers_as_a_command_has_no_fault(python_folder):
    engine, model = command(sys.executable, "tokenizers_adapter.py"), real("llama2/tokenizer.json")
    assert faults(engine, model, python_folder) == {}


def test_the_released_node_library_is_caught(node_engine, tmp_path):
    model = model_path("openai-community/gpt2")
    found = faults(node_engine, model, tmp_path)
    assert set(found.pop("wrong-regex-class")) & {"\x85", "\ufeff"}
    assert found == {"unidentified-in-decode": ""}  # it throws on an empty list of ids
