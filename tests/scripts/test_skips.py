"""The suite's own rule: a skip says how to get what it needs, and CI allows none."""

import pytest

from support import ROOT

SKIPPING = """
import pytest, support

def test_runs(): pass
def test_call(): pytest.skip("by a call")
def test_import(): pytest.importorskip("no_such_module")
def test_library(): support.library("no_such_module")
def test_program(): support.program("ollama")
def test_model(): support.real("gpt2/vocab.gguf")
@pytest.mark.skipif(True, reason="by a mark")
def test_mark(): pass
@pytest.mark.slow
def test_slow(): pass
@pytest.fixture
def absent(): support.setting("TOKSPEC_VLLM")
def test_fixture(absent): pass
"""


@pytest.fixture
def run(pytester, monkeypatch):
    for name in ("TOKSPEC_MODELS", "TOKSPEC_VLLM", "TOKSPEC_REQUIRE_ALL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(pytester.path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makeconftest((ROOT / "tests/conftest.py").read_text(encoding="utf-8"))
    pytester.makepyfile(
        test_each=SKIPPING, test_module="import pytest\npytest.importorskip('no_such_module')"
    )
    return lambda: pytester.runpytest_subprocess("-rs", "--continue-on-collection-errors")


def test_a_skip_says_what_it_needs_and_how_to_get_it(run):
    outcome = run()
    outcome.assert_outcomes(passed=1, skipped=9)
    assert outcome.ret == 0
    for line in (
        "needs the module no_such_module: run `pip install '.[test]'`",
        "needs ollama on PATH: install conda-forge's ollama",
        "needs the variable TOKSPEC_MODELS: run `make test-full`",
        "needs more time than the offline suite has: run `make test-full`",
        "needs the variable TOKSPEC_VLLM: run `bash scripts/install_vllm.sh FOLDER`",
    ):
        assert line in outcome.stdout.str()


def test_every_kind_of_skip_fails_when_all_tests_are_required(run, monkeypatch):
    monkeypatch.setenv("TOKSPEC_REQUIRE_ALL", "1")
    outcome = run()
    outcome.assert_outcomes(passed=1, failed=5, errors=4, skipped=0)
    assert outcome.ret == 1
    outcome.stdout.fnmatch_lines(["*by a mark", "TOKSPEC_REQUIRE_ALL allows no skip."])
