"""The adapters in examples/ work, and `check` finds what is wrong with the ports behind them."""

import shutil
import subprocess
import sys

import pytest

from support import ROOT, library, program, real, setting
from support.engines import command

EXAMPLES = ROOT / "examples"


def tokspec(*arguments, cwd):
    line = [sys.executable, "-m", "tokspec", *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, capture_output=True, text=True)


def assert_smoke_passes(engine, model, cwd):
    done = tokspec("smoke", engine, model, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ok    plain words" in done.stdout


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


def test_the_kitoken_adapter_works():
    library("kitoken")
    assert_smoke_passes("py:kitoken_adapter:Adapter", "builtin:bytes.json", EXAMPLES / "python")
