"""Turn an ENGINE argument into a running engine, and choose the oracles for a model."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path

from tokspec.impl.definition import Definition
from tokspec.impl.errors import UnsupportedError, UsageError, brief
from tokspec.oracles import plain_copy
from tokspec.oracles.engine import EngineError, Role
from tokspec.oracles.libraries import LIBRARIES, LibrarySetup, derived_hf
from tokspec.oracles.transport.protocol_engine import ProtocolEngine
from tokspec.oracles.transport.request_limits import default_memory_bytes
from tokspec.oracles.transport.subprocess_transport import DEFAULT_TIMEOUT_SECONDS, Launch

_ADAPTERS = Path(__file__).parent / "adapters"
_ORACLE_ENVIRONMENT = {
    "TOKENIZERS_PARALLELISM": "false",
    "RAYON_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "RUST_BACKTRACE": "0",
    "GGML_NO_BACKTRACE": "1",  # or an abort waits for a debugger to attach
    "HF_HUB_OFFLINE": "1",
    "TRANSFORMERS_VERBOSITY": "error",
}
_NATIVE = {
    "tokenizer.json": "hf",
    "tokenizer.json 2.0": "hf",
    "GGUF": "llama.cpp",
    "vocab.json": "transformers",
    "vocab.txt": "transformers",
    "rank file": "tiktoken",
    "tekken.json": "tiktoken",
    "SentencePiece": "sentencepiece",
}
_SHELL_WORDS = {"|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1", "2>/dev/null"}


def open_engine(
    spec: str,
    definition: Definition,
    *,
    role: Role = "oracle",
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    memory_bytes: int | None = None,
) -> ProtocolEngine:
    """Start the engine that `spec` names on the definition's model.

    A subject gets the user's file as it is, and an oracle a copy if it could not read that.
    `timeout_seconds` is for one short input; longer requests get more. Raises `UsageError` if
    `spec` is no ENGINE, and `EngineError` if the engine cannot take the model or cannot start.
    """
    given = plain_copy.for_oracles(definition) if role == "oracle" else definition
    copied = given is not definition
    start = {"model": str(given.source.path or "")}
    launch = Launch(spec, (), start, {}, timeout_seconds, memory_bytes or default_memory_bytes())
    if not spec.startswith(("cmd:", "py:")):
        return _open_library(launch, given, role, copied=copied)
    command = _command(spec) if spec.startswith("cmd:") else _python_subject(spec)
    if definition.source.path is None:
        raise EngineError(f"{spec} needs a model file, and this tokenizer was not read from one")
    return ProtocolEngine(replace(launch, command=command), copied=copied)


def native_oracle(definition: Definition) -> str:
    """Return the library that reads the definition's format itself, installed or not."""
    return _NATIVE[definition.source.format]


def default_oracles(definition: Definition) -> tuple[list[str], list[str]]:
    """Return the installed oracles that apply, native first, and sentences on those left out."""
    native = native_oracle(definition) if definition.source.path else "hf"
    chosen: list[str] = []
    left_out: list[str] = []
    for name in dict.fromkeys([native, "hf", "tiktoken"]):
        library = LIBRARIES[name]
        if name == "tiktoken" and not definition.byte_level:
            continue
        if find_spec(library.module) is None:
            left_out.append(f"{name} is not installed; `pip install {library.package}` adds it.")
            continue
        try:
            caveat = library.plan(definition).caveat
        except UnsupportedError as reason:
            left_out.append(f"{name} cannot take this tokenizer: {reason}.")
            continue
        if caveat and chosen:
            left_out.append(f"{name} would run an approximation of this tokenizer: {caveat}.")
        else:
            chosen.append(name)
    return chosen, left_out


def _open_library(
    launch: Launch, definition: Definition, role: Role, *, copied: bool
) -> ProtocolEngine:
    name, at, python = launch.spec.partition("@")
    if name not in LIBRARIES:
        raise UsageError(_unknown(launch.spec, name))
    library = LIBRARIES[name]
    command = _served(python if at else None, str(_ADAPTERS / library.adapter), "load")

    def started(make: Callable[[Definition], LibrarySetup]) -> ProtocolEngine:
        try:
            plan = make(definition)
        except UnsupportedError as reason:
            raise EngineError(f"{name} cannot take this tokenizer: {reason}") from None
        start = {**launch.start, "settings": plan.settings}
        ready = replace(launch, command=command, start=start, environment=_ORACLE_ENVIRONMENT)
        return ProtocolEngine(
            ready, library=name, reads=plan.reads, copied=copied, exclusions=plan.exclusions
        )

    try:
        return started(library.plan)
    except EngineError as error:
        if f"No module named '{library.module}'" in str(error):
            install = f"{python or 'python'} -m pip install {library.package}"
            raise EngineError(f"{name} is not installed; run `{install}`") from None
        if (name, role) == ("hf", "oracle") and "Unknown tokenizer version '2.0'" in str(error):
            return started(derived_hf)
        raise


def _unknown(spec: str, name: str) -> str:
    aliases = {library.module: known for known, library in LIBRARIES.items()}
    aliases |= {known: known for known in LIBRARIES}
    close = get_close_matches(name.lower(), aliases, n=1)
    hint = aliases[close[0]] if close else f"cmd:{spec}" if " " in spec or "/" in spec else ""
    return (
        f"{brief(spec)} is not an engine{f' (did you mean {brief(hint)}?)' if hint else ''}; give "
        f"one of {', '.join(LIBRARIES)} (with @PYTHON if you like), py:module:factory or "
        "'cmd:COMMAND LINE'"
    )


def _served(python: str | None, module: str, factory: str) -> tuple[str, ...]:
    if python == "":
        raise UsageError("nothing follows the @; name an interpreter, as in hf@.venv/bin/python")
    interpreter = os.path.expanduser(python) if python else sys.executable
    return interpreter, str(_ADAPTERS / "serve.py"), module, factory


def _python_subject(spec: str) -> tuple[str, ...]:
    target, at, python = spec.removeprefix("py:").partition("@")
    module, _, factory = target.rpartition(":")
    if not module or not all(part.isidentifier() for part in factory.split(".")):
        raise UsageError(
            f"{brief(spec)} names no factory; write py:module:factory, as in py:my_port:load"
        )
    return _served(python if at else None, module, factory)


def _command(spec: str) -> tuple[str, ...]:
    line = spec.removeprefix("cmd:")
    try:
        words = shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
    except ValueError as error:
        raise UsageError(f"{brief(spec)} cannot be split into words: {error}") from None
    if not words:
        raise UsageError("cmd: needs a command line, as in 'cmd:node adapter.mjs'")
    if operators := _SHELL_WORDS.intersection(line.split()).intersection(words):
        raise UsageError(
            f"{brief(spec)} holds {min(operators)!r}, but commands do not go through a shell; "
            "put it in a script and name that"
        )
    program = os.path.expanduser(words[0])
    return shutil.which(program) or program, *words[1:]
