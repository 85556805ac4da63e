"""Fetch the real tokenizers and chat templates that tests/files.toml lists and a folder lacks.

python scripts/fetch_files.py MODELS

The templates go into the folder `templates` beside MODELS. The status is 1 unless every file is
there in the end, with its checksum. Archives are only read: nothing in them is run or unpacked.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

MANIFEST = Path(__file__).resolve().parents[1] / "tests/files.toml"
MANIFEST_VERSION = 1
TIMEOUT_SECONDS = 180


class FetchError(Exception):
    """A file or a source could not be had."""


FAILURES = (
    *(FetchError, OSError, HTTPException),
    *(EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error),
)


@dataclass(frozen=True)
class Source:
    """Where files are published: under a URL, or in the wheel or sdist of a Python package."""

    kind: str
    location: str  # the URL, or NAME==VERSION
    folder: str = ""  # what every path in the archive starts with


@dataclass(frozen=True)
class File:
    """One entry of the manifest. `name` starts with `models/` or `templates/`."""

    name: str
    source: Source
    path: str
    sha256: str
    licence: str

    def place(self, models: Path) -> Path:
        top, _, rest = self.name.partition("/")
        return (models if top == "models" else models.parent / top) / rest


def read_manifest(path: Path) -> list[File]:
    manifest = tomllib.loads(path.read_text(encoding="utf-8"))
    if (version := manifest.get("version")) != MANIFEST_VERSION:
        raise FetchError(f"{path} has version {version}; this script reads {MANIFEST_VERSION}")
    files = []
    for table in manifest["source"]:
        source = Source(table["kind"], table["location"], table.get("folder", ""))
        if source.kind not in READERS:
            raise FetchError(f"{path}: the kind {source.kind!r} is not one of {', '.join(READERS)}")
        for name, entry in table["files"].items():
            if not re.fullmatch(r"(models|templates)(/\w[\w.-]*)+", name):
                raise FetchError(f"{path}: {name!r} is not a path under models/ or templates/")
            files.append(File(name=name, source=source, **{"path": Path(name).name} | entry))
    return files


def pip(*arguments: str) -> str:
    command = [sys.executable, "-m", "pip", *arguments, "--no-input"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        errors = re.findall(r"(?m)^ERROR: (.*)", done.stderr) or [done.stderr.strip()]
        raise FetchError(f"pip {arguments[0]} failed: {errors[-1]}")
    return done.stdout


def download(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        return bytes(response.read())


def sdist_url(requirement: str) -> str:
    """Ask pip where an sdist is. `pip download` would run its build backend."""
    name, _, version = requirement.partition("==")
    log = pip("index", "versions", "-vv", "--ignore-requires-python", name)
    link = re.search(rf"Found link (\S+-{re.escape(version)}\.tar\.gz)[\s,#]", log)
    if not link:
        raise FetchError(f"pip knows no sdist of {requirement}")
    return link[1]


# A reader yields a function from a path to its bytes, which raises KeyError if an archive lacks it.
Read = Callable[[str], bytes]


@contextmanager
def under_url(source: Source) -> Iterator[Read]:
    yield lambda path: download(source.location + path)


@contextmanager
def in_wheel(source: Source) -> Iterator[Read]:
    with tempfile.TemporaryDirectory() as folder:
        options = ("--no-deps", "--only-binary", ":all:", "--ignore-requires-python")
        pip("download", *options, "--dest", folder, source.location)
        with zipfile.ZipFile(next(Path(folder).iterdir())) as archive:
            yield archive.read


@contextmanager
def in_sdist(source: Source) -> Iterator[Read]:
    with tempfile.TemporaryFile() as file:
        file.write(download(sdist_url(source.location)))
        file.seek(0)
        # One pass: going back in a compressed archive starts it over.
        with tarfile.open(fileobj=file, mode="r:gz") as archive:
            wanted = (one for one in archive if one.isfile() and one.name.startswith(source.folder))
            found = {one.name: data.read() for one in wanted if (data := archive.extractfile(one))}
    yield found.__getitem__


READERS = {"url": under_url, "wheel": in_wheel, "sdist": in_sdist}


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".fetching-") as folder:
        (partial := Path(folder, path.name)).write_bytes(data)
        partial.replace(path)


def mismatch(file: File, data: bytes) -> str:
    """Return how the data's checksum differs from the manifest's, or nothing."""
    sha256 = hashlib.sha256(data).hexdigest()
    return "" if sha256 == file.sha256 else f"has SHA-256 {sha256}, not {file.sha256}"


def fetch_file(file: File, read: Read, models: Path) -> None:
    path = file.source.folder + file.path
    try:
        data = read(path)
    except KeyError:
        raise FetchError(f"it has no {path}") from None
    if problem := mismatch(file, data):
        raise FetchError(f"its {path} {problem}")
    write_atomically(file.place(models), data)


def fetch(source: Source, files: list[File], models: Path) -> dict[File, str]:
    """Fetch files of one source, and return what went wrong for each that failed."""
    print(f"Fetching {len(files)} from {source.location}", flush=True)
    failed = f"could not be fetched from {source.location}"
    problems = {}
    with ExitStack() as stack:
        try:
            read = stack.enter_context(READERS[source.kind](source))
        except FAILURES as error:
            return dict.fromkeys(files, f"{failed}: {error}")
        for file in files:
            try:
                fetch_file(file, read, models)
            except FAILURES as error:
                problems[file] = f"{failed}: {error}"
    return problems


def complete(files: list[File], models: Path) -> dict[File, str]:
    """Fetch what is missing, and return the problem of each file that is still absent or wrong."""
    problems = {}
    absent: dict[Source, list[File]] = {}
    for file in files:
        if not os.path.lexists(place := file.place(models)):
            absent.setdefault(file.source, []).append(file)
            continue
        try:
            if problem := mismatch(file, place.read_bytes()):
                problems[file] = f"{problem}. It was left as it is; remove it to fetch it again"
        except OSError as error:
            problems[file] = f"cannot be read: {error.strerror}"
    for source, wanted in absent.items():
        problems |= fetch(source, wanted, models)
    return problems


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", type=Path, metavar="MODELS", help="the folder of the tokenizers")
    parser.add_argument("--manifest", type=Path, default=MANIFEST)
    options = parser.parse_args(arguments)
    try:
        files = read_manifest(options.manifest)
    except (FetchError, OSError, tomllib.TOMLDecodeError) as error:
        parser.error(str(error))
    models = options.models.resolve()
    problems = complete(files, models)
    for file, problem in problems.items():
        print(f"{file.place(models)} {problem}", file=sys.stderr)
    right = len(files) - len(problems)
    print(f"{right} of {len(files)} files are in {models} and {models.parent / 'templates'}")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
