"""The adapters in examples/ work, and `check` finds what is wrong with the ports behind them."""

import json
import shutil
import subprocess
import sys

import pytest

from support import ROOT, library, model_path, program, real, setting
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


@pytest.fixture(scope="module")
def node_folder(tmp_path_factory):
    setting("TOKSPEC_MODELS")  # only runs that have real models go online
    folder = tmp_path_factory.mktemp("node")
    shutil.copytree(EXAMPLES / "node", folder, dirs_exist_ok=True)
    subprocess.run([program("npm"), "install", "--no-audit"], cwd=folder, check=True)
    return folder


def test_the_node_adapter_works(node_folder):
    assert_smoke_passes("cmd:node adapter.mjs", "builtin:spm.json", node_folder)


def test_the_java_adapter_works():
    engine = command(program("java"), "Adapter.java")
    assert_smoke_passes(engine, real("openai/cl100k_base.tiktoken"), EXAMPLES / "java")


def test_the_kitoken_adapter_works(python_folder):
    library("kitoken")
    assert_smoke_passes("py:kitoken_adapter:Adapter", "builtin:bytes.json", python_folder)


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


def test_the_released_node_library_is_caught(node_folder):
    model = model_path("openai-community/gpt2")
    (text,) = faults("cmd:node adapter.mjs", model, node_folder).values()
    assert set(text) & {"\x85", "\ufeff"}
