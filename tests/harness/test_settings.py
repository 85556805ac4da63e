"""Settings are found, checked and rebased."""

from pathlib import Path

import pytest

from tokspec import UsageError, settings


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_no_file_and_no_table_are_no_settings(project):
    assert settings.load() == settings.Settings()
    (project / "pyproject.toml").write_text('[project]\ndependencies = ["tokspec"]')
    assert settings.load() == settings.Settings()
    (project / "pyproject.toml").write_text("not [ toml")
    assert settings.load() == settings.Settings()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tokspec_toml_goes_before_pyproject(project, encoding):
    (project / "pyproject.toml").write_text("[tool.tokspec]\nseed = 1\nfail-fast = true")
    assert (settings.load().seed, settings.load().fail_fast) == (1, True)
    (project / "tokspec.toml").write_bytes('seed = 2\r\nmodel = "a/b"\r\n'.encode(encoding))
    found = settings.load()
    assert (found.seed, found.fail_fast, found.models) == (2, None, ("a/b",))


def test_the_fuzz_table_inherits_what_it_leaves_out(project):
    (project / "tokspec.toml").write_text(
        'models = ["m"]\nsubject = "hf"\n[fuzz]\nmodels = ["n"]\nfor = "2h"\nstore = "nights"'
    )
    expected = settings.Fuzz(("n",), ("hf",), store=Path("nights"), duration="2h")
    assert settings.load().fuzz == expected


def test_paths_are_relative_to_the_file(project, monkeypatch):
    for folder in ("sub", "node", "models", "models/qwen", "venv"):
        (project / folder).mkdir()
    for file in ("my adapter.mjs", "port.py", "venv/python"):
        (project / file).touch()
    (project / "tokspec.toml").write_text("""
        models = ["models/qwen", "lost.gguf", "owner/name", "owner/name/a.gguf", "builtin:spm.json"]
        subjects = ["cmd:node 'my adapter.mjs'", "py:port:load", "py:pkg.mod:f", "hf@venv/python"]
        corpus = "texts"
        baseline = "/etc/known.json"
    """)
    monkeypatch.chdir("sub")
    found = settings.load()
    assert found.models == (
        *("../models/qwen", "../lost.gguf"),
        *("owner/name", "owner/name/a.gguf", "builtin:spm.json"),
    )
    assert found.subjects == (
        *("cmd:node '../my adapter.mjs'", "py:../port.py:load"),
        *("py:pkg.mod:f", "hf@../venv/python"),
    )
    assert (found.corpus, found.baseline) == ((Path("../texts"),), Path("/etc/known.json"))


def test_the_search_stays_in_the_repository_and_out_of_shared_folders(project):
    (project / "tokspec.toml").write_text("seed = 1")
    (project / "other/.git").mkdir(parents=True)
    (project / "mine").mkdir()
    assert settings.load(start=project / "other").seed is None
    assert settings.load(start=project / "mine").seed == 1
    project.chmod(0o1777)
    assert settings.load(start=project / "mine").seed is None


@pytest.mark.parametrize(
    "text, message",
    [
        ('profil = "deep"', "unknown key 'profil'; did you mean 'profile'"),
        ("[fuzz]\nzzz = 1", r"in \[fuzz\], unknown key 'zzz'; the keys are models"),
        ('profile = "fast"', 'profile should be "quick", "standard" or "deep", not .fast.'),
        ("seed = true", "seed should be a whole number, not True"),
        ("jobs = 0", "jobs should be a whole number from 1"),
        ("timeout = nan", "timeout should be a number of seconds"),
        ("subjects = [1]", "subjects should be an engine in quotes"),
        ('model = "models\\new.gguf"', "model should be a model in quotes"),
        ("fuzz = 1", "fuzz should be a table"),
        ('model = "a"\nmodels = ["b"]', "set twice"),
        ("seed = 1\n[tool.tokspec]\njobs = 1", "both in and outside"),
        ("seed = 1\nmodel = a", r"not valid TOML: .*line 2"),
        ("schema = 2", "upgrade tokspec"),
    ],
)
def test_a_mistake_is_named(project, text, message):
    (project / "tokspec.toml").write_text(text)
    with pytest.raises(UsageError, match=f"^tokspec.toml.*{message}"):
        settings.load()


def test_a_file_that_is_named_must_hold_settings(project):
    with pytest.raises(UsageError, match="cannot read the settings"):
        settings.load(Path("nope.toml"))
    (project / "pyproject.toml").touch()
    with pytest.raises(UsageError, match=r"no \[tool.tokspec\]"):
        settings.load(Path("pyproject.toml"))


def test_a_servers_login_and_query_are_kept_in_a_subfolder(project, monkeypatch):
    url = "https://user:secret@127.0.0.1/v1?api-version=1"
    (project / "tokspec.toml").write_text(f'subjects = "{url}"')
    (project / "sub").mkdir()
    monkeypatch.chdir(project / "sub")
    assert settings.load().subjects == (url,)
