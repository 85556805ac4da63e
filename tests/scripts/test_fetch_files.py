"""`make files`, on packages and a loopback server that the tests set up, and its manifest."""

import functools
import hashlib
import http.server
import importlib.util
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
import threading
import tomllib
import zipfile
from pathlib import Path

import pytest

from support import HUB_MODELS, ROOT, program, real

found = importlib.util.spec_from_file_location("fetch_files", ROOT / "scripts/fetch_files.py")
script = importlib.util.module_from_spec(found)
found.loader.exec_module(script)

DATA = b"a 0\nb 1\n"
SHA256 = hashlib.sha256(DATA).hexdigest()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A server of the folder `site.folder`, which is also the only index that pip knows."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.asked.append(self.path)

        def log_error(self, *_):
            pass

    (folder := tmp_path / "site").mkdir()
    (folder / "ranks").write_bytes(DATA)
    handler = functools.partial(Handler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.folder, server.asked = folder, []
        server.url = f"http://127.0.0.1:{server.server_port}/"
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", server.url)
        monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
        monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def source(kind, location, files, folder=""):
    """Return a source's table. `files` maps names to paths, and each is to hold DATA."""
    head = f'[[source]]\nkind = "{kind}"\nlocation = "{location}"\nfolder = "{folder}"\n'
    entry = '{} = {{ path = "{}", licence = "unknown", sha256 = "{}" }}\n'
    entries = (entry.format(json.dumps(name), path, SHA256) for name, path in files.items())
    return f"{head}[source.files]\n{''.join(entries)}"


@pytest.fixture
def fetch(tmp_path):
    def fetch(*sources, version=1):
        (manifest := tmp_path / "files.toml").write_text(f"version = {version}\n{''.join(sources)}")
        return script.main([str(tmp_path / "out/mine"), "--manifest", str(manifest)])

    return fetch


def written(tmp_path):
    out = tmp_path / "out"
    return {str(p.relative_to(out)): p.read_bytes() for p in out.rglob("*") if p.is_file()}


def publish_sdist(site, version, files):
    (site.folder / "toy").mkdir(exist_ok=True)
    with tarfile.open(site.folder / f"toy/toy-{version}.tar.gz", "w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"toy-{version}/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def test_only_what_is_missing_is_fetched(tmp_path, site, fetch, capsys):
    files = source("url", site.url, {"models/a/x": "ranks", "templates/t.jinja": "ranks"})
    assert fetch(files) == 0
    assert written(tmp_path) == {"mine/a/x": DATA, "templates/t.jinja": DATA}
    assert (fetch(files), len(site.asked)) == (0, 2)
    (tmp_path / "out/mine/a/x").unlink()
    assert (fetch(files), len(site.asked), len(written(tmp_path))) == (0, 3, 2)
    assert "2 of 2 files are in" in capsys.readouterr().out


def test_a_file_that_differs_is_reported_and_left(tmp_path, site, fetch, capsys):
    (tmp_path / "out/mine").mkdir(parents=True)
    (tmp_path / "out/mine/x").write_bytes(b"edited")
    assert fetch(source("url", site.url, {"models/x": "ranks"})) == 1
    assert (written(tmp_path), site.asked) == ({"mine/x": b"edited"}, [])
    assert re.search(f"mine/x has SHA-256 .* not {SHA256}. It was left", capsys.readouterr().err)


def test_each_failure_is_reported_and_the_rest_is_fetched(tmp_path, site, fetch, capsys):
    (site.folder / "other").write_bytes(b"other")
    files = {"models/gone": "absent", "models/changed": "other", "models/good": "ranks"}
    assert fetch(source("url", site.url, files)) == 1
    assert written(tmp_path) == {"mine/good": DATA}
    out, err = capsys.readouterr()
    gone, changed = err.splitlines()
    assert f"gone could not be fetched from {site.url}: HTTP Error 404" in gone
    assert f"changed could not be fetched from {site.url}: its other has SHA-256" in changed
    assert "1 of 3 files" in out


def test_a_write_that_fails_halfway_leaves_nothing(tmp_path, site, fetch, monkeypatch, capsys):
    def fill_the_disk(path, data):
        path.write_text("a")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    assert fetch(source("url", site.url, {"models/x": "ranks"})) == 1
    assert list((tmp_path / "out/mine").iterdir()) == []
    assert "No space left" in capsys.readouterr().err


def test_the_pinned_sdist_is_read_and_not_built(tmp_path, site, fetch, capsys):
    setup = f"open({str(tmp_path / 'built')!r}, 'w')".encode()
    backend = b"[build-system]\nrequires = []\nbuild-backend = 'setup'\nbackend-path = ['.']"
    publish_sdist(site, "1.0", {"setup.py": setup, "pyproject.toml": backend, "data/ranks": DATA})
    publish_sdist(site, "11.0", {"data/ranks": b"newer"})
    files = {"models/x": "ranks", "models/y": "absent"}
    assert fetch(source("sdist", "toy==1.0", files, "toy-1.0/data/")) == 1
    assert (written(tmp_path), (tmp_path / "built").exists()) == ({"mine/x": DATA}, False)
    assert "from toy==1.0: it has no toy-1.0/data/absent" in capsys.readouterr().err


@pytest.mark.slow
def test_a_wheel_is_read_without_its_dependencies(tmp_path, site, fetch):
    (site.folder / "toy").mkdir()
    with zipfile.ZipFile(site.folder / "toy/toy-1.0-py3-none-any.whl", "w") as wheel:
        metadata = "Metadata-Version: 2.1\nName: toy\nVersion: 1.0\nRequires-Dist: absent\n"
        wheel.writestr("toy-1.0.dist-info/METADATA", metadata)
        wheel.writestr("toy-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        wheel.writestr("toy/ranks", DATA)
    assert fetch(source("wheel", "toy==1.0", {"models/x": "ranks"}, "toy/")) == 0
    assert written(tmp_path) == {"mine/x": DATA}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "location", "said"),
    [
        ("wheel", "toy==1.0", "pip download failed: No matching distribution"),
        ("sdist", "toy==2.0", "pip knows no sdist of toy==2.0"),
        ("sdist", "absent==1.0", "pip index failed: No matching distribution"),
        ("sdist", "toy==1.0", "not a gzip file"),
    ],
)
def test_a_package_that_cannot_be_had_is_named(tmp_path, site, fetch, capsys, kind, location, said):
    (site.folder / "toy").mkdir()
    (site.folder / "toy/toy-1.0.tar.gz").write_bytes(b"no archive")
    good = source("url", site.url, {"models/good": "ranks"})
    assert fetch(source(kind, location, {"models/x": "ranks"}), good) == 1
    assert written(tmp_path) == {"mine/good": DATA}
    assert f"x could not be fetched from {location}: {said}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "name", "version", "said"),
    [
        ("url", "models/x", 2, "has version 2"),
        ("ftp", "models/x", 1, "the kind 'ftp'"),
        ("url", "models/../../x", 1, "is not a path under"),
        ("url", "x", 1, "is not a path under"),
    ],
)
def test_a_bad_manifest_is_refused(site, fetch, capsys, kind, name, version, said):
    with pytest.raises(SystemExit, match="2"):
        fetch(source(kind, site.url, {name: "ranks"}), version=version)
    assert (said in capsys.readouterr().err, site.asked) == (True, [])


@pytest.mark.parametrize(
    ("beside", "given", "folder"),
    [
        ("other", "", "checkout/.files/models"),
        ("shared/models", "", "shared/models"),
        ("shared/models", "my models", "checkout/my models"),
    ],
)
def test_make_picks_the_folder(tmp_path, beside, given, folder):
    (tmp_path / beside).mkdir(parents=True)
    (checkout := tmp_path / "checkout").mkdir()
    shutil.copy(ROOT / "Makefile", checkout)
    for name in ("python", "pytest"):
        (checkout / name).write_text('#!/bin/sh\necho "$TOKSPEC_MODELS"')
        (checkout / name).chmod(0o755)
    environment = {"PATH": os.environ["PATH"]} | ({"TOKSPEC_MODELS": given} if given else {})

    def seen_by(target):
        command = [program("make"), "-s", "--old-file=install", "BIN=.", target]
        return subprocess.check_output(command, cwd=checkout, env=environment, text=True).strip()

    assert (checkout / seen_by("files")).resolve() == (tmp_path / folder).resolve()
    assert seen_by("test-full").splitlines() == [seen_by("files")] * 2
    assert seen_by("test") == given


def test_every_entry_of_the_manifest_is_pinned_and_has_a_licence():
    manifest = tomllib.loads(script.MANIFEST.read_text(encoding="utf-8"))
    files = script.read_manifest(script.MANIFEST)
    assert len({file.name for file in files}) == len(files)
    assert {file.licence for file in files} == {"unknown", *manifest["licences"]}
    assert set(HUB_MODELS) <= manifest["hub"].keys()
    for file in files:
        assert re.fullmatch("[0-9a-f]{64}", file.sha256)
        assert re.fullmatch(r"https://\S+/|[\w-]+==[\d.]+", file.source.location)


def test_the_manifest_covers_and_matches_the_real_folder():
    models = real(".")
    listed = {file.place(models): file.sha256 for file in script.read_manifest(script.MANIFEST)}
    there = [*models.glob("*/*"), *models.parent.glob("templates/*.jinja")]
    assert {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in there} == listed
