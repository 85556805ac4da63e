"""Start the engine that an `EngineSpec` names, and choose the oracles for a model."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from tokspec.impl.definition import Definition
from tokspec.impl.errors import UnsupportedError, UsageError, brief
from tokspec.impl.formats.folders import folder
from tokspec.oracles import entry_points, plain_copy
from tokspec.oracles.budget import DEFAULT_TIMEOUT_SECONDS
from tokspec.oracles.engine import Answer, EngineError, Failure, Role
from tokspec.oracles.engine_spec import (
    LIBRARY_MODULES,
    PLUGIN_GROUP,
    CommandSpec,
    EngineSpec,
    LibrarySpec,
    PluginSpec,
    PythonSpec,
    parse_engine,
    refuse_servers,
)
from tokspec.oracles.libraries import LIBRARIES, LibrarySetup, derived_hf
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.transport.base import Transport
from tokspec.oracles.transport.plugin_transport import PluginTransport
from tokspec.oracles.transport.protocol import start_fields
from tokspec.oracles.transport.protocol_engine import ProtocolEngine
from tokspec.oracles.transport.subprocess_transport import SubprocessTransport

CHAT_ORACLE = "transformers-chat"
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


def open_engine(
    spec: EngineSpec | str,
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
    spec = parse_engine(spec) if isinstance(spec, str) else spec
    given = plain_copy.for_oracles(definition) if role == "oracle" else definition
    start = start_fields(given)
    connect = _connector(spec, memory_bytes)
    engine = partial(
        ProtocolEngine,
        spec.text,
        connect,
        timeout_seconds=timeout_seconds,
        copied=given is not definition,
    )
    if isinstance(spec, LibrarySpec):
        opened = _open_library(spec, given, role, partial(engine, library=spec.library), start)
    elif definition.source.path is None:
        raise EngineError(f"{spec} needs a model file, and this tokenizer was not read from one")
    else:
        opened = engine(start)
    if opened.info.can_restart:
        again = partial(
            open_engine, spec, role=role, timeout_seconds=timeout_seconds, memory_bytes=memory_bytes
        )
        opened.info = replace(opened.info, ask_copy=partial(_ask_copy, again))
    return opened


def _ask_copy(
    start: Callable[[Definition], ProtocolEngine], definition: Definition, mode: Mode, input: Input
) -> Answer:
    try:
        with start(definition) as engine:
            return engine.ask(mode, [input])[0]
    except EngineError as error:
        return Failure("error", str(error))


def _connector(spec: EngineSpec, memory_bytes: int | None) -> Callable[[], Transport]:
    environment = {}
    match spec:
        case PluginSpec():
            connect = entry_points.load(PLUGIN_GROUP, spec.scheme)
            return partial(PluginTransport, partial(connect, spec.target))
        case LibrarySpec():
            adapter = str(_ADAPTERS / LIBRARIES[spec.library].adapter)
            command, environment = _served(spec.python, adapter, "load"), _ORACLE_ENVIRONMENT
        case PythonSpec():
            command = _served(spec.python, spec.module, spec.factory)
        case CommandSpec():
            program = os.path.expanduser(spec.words[0])
            command = (shutil.which(program) or program, *spec.words[1:])
        case _:
            refuse_servers(spec)
            raise UsageError(f"{brief(spec.text)} has no adapter; use it with `tokspec check`")
    return partial(SubprocessTransport, command, environment, memory_bytes)


def _served(python: str, module: str, factory: str) -> tuple[str, ...]:
    interpreter = os.path.expanduser(python) or sys.executable
    return interpreter, str(_ADAPTERS / "serve.py"), module, factory


def native_oracle(definition: Definition) -> str:
    """Return the library that reads the definition's format itself, installed or not."""
    source = definition.source
    return "transformers" if source.file_alone else _NATIVE[source.format]


def default_oracles(definition: Definition) -> tuple[list[str], list[str]]:
    """Return the installed oracles that apply, native first, and sentences on those left out."""
    native = native_oracle(definition) if definition.source.path else "hf"
    chosen: list[str] = []
    left_out: list[str] = []
    has_settings = definition.source.settings_files and definition.source.format in folder.FORMATS
    for name in dict.fromkeys([native, *["transformers"] * bool(has_settings), "hf", "tiktoken"]):
        library = LIBRARIES[name]
        if name == "transformers" and has_settings and not folder.is_predicted(definition):
            left_out.append("transformers reads this folder in a way that is not reproduced.")
            continue
        if name == "tiktoken" and not definition.byte_level:
            continue
        if find_spec(LIBRARY_MODULES[name]) is None:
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


def chat_oracles(definition: Definition) -> tuple[list[str], list[str]]:
    """As `default_oracles`, for the rendering of chats."""
    if not definition.source.chat_templates:
        return [], []
    if find_spec(LIBRARY_MODULES[CHAT_ORACLE]) is None:
        return [], ["Chats against their oracle; `pip install transformers` adds it."]
    return [CHAT_ORACLE], []


def _open_library(
    spec: LibrarySpec,
    definition: Definition,
    role: Role,
    engine: Callable[..., ProtocolEngine],
    start: dict[str, object],
) -> ProtocolEngine:
    name, library = spec.library, LIBRARIES[spec.library]
    if (alone := definition.source.file_alone) and role == "subject":
        if name == _NATIVE[alone.source.format]:  # a subject reads the user's own file if it can
            definition = alone
    install = f"{spec.python or 'python'} -m pip install {library.package}"
    not_installed = EngineError(f"{name} is not installed; run `{install}`")

    def started(make: Callable[[Definition], LibrarySetup]) -> ProtocolEngine:
        try:
            setup = make(definition)
        except UnsupportedError as reason:
            raise EngineError(f"{name} cannot take this tokenizer: {reason}") from None
        if not spec.python and find_spec(LIBRARY_MODULES[name]) is None:
            raise not_installed  # without the cost of a process
        request = {**start, "settings": setup.settings}
        return engine(request, reads=setup.reads, exclusions=setup.exclusions)

    try:
        return started(library.plan)
    except EngineError as error:
        if f"No module named '{LIBRARY_MODULES[name]}'" in str(error):
            raise not_installed from None
        if (name, role) == ("hf", "oracle") and "Unknown tokenizer version '2.0'" in str(error):
            return started(derived_hf)
        raise
