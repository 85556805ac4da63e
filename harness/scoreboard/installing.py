"""Install pinned packages into a folder of their own."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from tokspec.impl.errors import TokspecError
from tokspec.scoreboard.folders import Install

PYTHON = "env/bin/python"
_STAMP = "installed.txt"
_LONGEST_SECONDS = 1800


class InstallError(TokspecError):
    """A package manager or a build failed."""


def environment(folder: Path) -> dict[str, str]:
    """Return the variables with which the programs that are installed in a folder come first."""
    programs = [str(folder.absolute() / name / "bin") for name in ("env", "conda")]
    own = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return own | {"PATH": os.pathsep.join([*programs, own.get("PATH", "")])}


def install(wanted: Install, folder: Path) -> None:
    """Packages are kept while their versions stay the same. A build is always done again."""
    commands, stamp = [*_commands(wanted)], folder / _STAMP
    if not stamp.exists() or stamp.read_text() != repr((folder, commands)):
        stamp.unlink(missing_ok=True)
        for name in ("env", "conda", "node_modules"):
            shutil.rmtree(folder / name, ignore_errors=True)
        for command in commands:
            run(command, folder)
        stamp.write_text(repr((folder, commands)))
    if wanted.build:
        run(wanted.build, folder)


def _commands(wanted: Install) -> Iterator[list[str]]:
    if wanted.pip:
        yield [sys.executable, "-m", "venv", "env"]
        yield [PYTHON, "-m", "pip", "install", "--quiet", *wanted.pip]
    if wanted.npm:
        quiet = ("--no-save", "--no-package-lock", "--no-audit", "--ignore-scripts")
        yield ["npm", "install", "--prefix", ".", *quiet, *wanted.npm]
    if wanted.conda:
        yield ["micromamba", "create", "-qy", "-p", "./conda", "-c", "conda-forge", *wanted.conda]


def for_users(wanted: Install) -> list[str]:
    """Return the commands with which a maintainer gets the same packages."""
    managers = {"pip install": wanted.pip, "npm install": wanted.npm}
    managers["conda install -c conda-forge"] = wanted.conda
    return [f"{command} {shlex.join(pins)}" for command, pins in managers.items() if pins]


def run(command: Sequence[str], folder: Path, variables: dict[str, str] | None = None) -> None:
    name = shlex.join([Path(command[0]).name, *command[1:]])
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=variables or environment(folder),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_LONGEST_SECONDS,
        )
    except FileNotFoundError:
        raise InstallError(f"{command[0]} is not on the path") from None
    except subprocess.TimeoutExpired:
        raise InstallError(f"`{name}` did not end in {_LONGEST_SECONDS} s") from None
    if done.returncode:
        (folder / "install.log").write_bytes(done.stdout)
        # What a package manager prints can hold the address and the login of a private index.
        raise InstallError(
            f"`{name}` failed; its output is in install.log, in its folder under work/"
        )
