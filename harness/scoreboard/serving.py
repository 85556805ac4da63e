"""Run a server on loopback, on a tiny model that is built around any vocabulary."""

import shlex
import shutil
import socket
import struct
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

import psutil
import requests

from tokspec.impl.formats.gguf import container
from tokspec.impl.formats.gguf.container import Type, Value
from tokspec.impl.formats.gguf.keys import to_values
from tokspec.oracles.engine import EngineError
from tokspec.scoreboard import installing
from tokspec.scoreboard.folders import ServerCommand

_MODEL = "model.gguf"
_WIDTH = 32
_NORMS = ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")
_MATRICES = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
_SIZES = {"context_length": 4096, "block_count": 1, "attention.head_count": 1}
_SIZES |= {"embedding_length": _WIDTH, "feed_forward_length": _WIDTH}
_LONGEST_START_SECONDS = 600


def tiny_model(vocabulary: Path, path: Path, **changes: Any) -> Path:
    """Write a one-layer llama with the tokenizer of a GGUF, and these keys changed."""
    own = container.read_metadata(vocabulary).values
    values = {k: v for k, v in own.items() if k.startswith("tokenizer.") or k == "general.name"}
    values |= to_values({"general.architecture": "llama", **changes})
    values |= {f"llama.{key}": Value(Type.UINT32, size) for key, size in _SIZES.items()}
    values["llama.attention.layer_norm_rms_epsilon"] = Value(Type.FLOAT32, 1e-5)
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(_NORMS, (_WIDTH,))
    shapes["token_embd"] = (_WIDTH, len(values["tokenizer.ggml.tokens"].data))
    shapes |= {f"blk.0.{matrix}": (_WIDTH, _WIDTH) for matrix in _MATRICES}
    head = [container.pack_header(len(shapes), len(values))]
    head += [container.pack_entry(key, value) for key, value in values.items()]
    size = 0
    for name, shape in shapes.items():
        label, is_half = f"{name}.weight".encode(), len(shape) == 2
        layout = f"<Q{len(label)}sI{len(shape)}QIQ"
        head.append(struct.pack(layout, len(label), label, len(shape), *shape, is_half, size))
        size += _WIDTH * (2 * shape[1] if is_half else 4)
    data = b"".join(head)
    path.write_bytes(data + bytes(-len(data) % container.DEFAULT_ALIGNMENT + size))
    return path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_up(url: str) -> bool:
    with suppress(requests.RequestException), requests.Session() as session:
        session.trust_env = False  # a proxy cannot reach loopback
        return session.get(url, timeout=30).ok
    return False


@contextmanager
def running(
    command: Sequence[str], ready_url: str, log: Path, environment: Mapping[str, str]
) -> Iterator[None]:
    """Enter once the server answers, and then end it with all that it started."""
    if not shutil.which(command[0], path=environment.get("PATH")):
        raise EngineError(f"{command[0]} is not on the path")
    with log.open("wb") as output:
        process = psutil.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment
        )
    try:
        deadline = time.monotonic() + _LONGEST_START_SECONDS
        while not is_up(ready_url):
            if process.poll() is not None or time.monotonic() > deadline:
                last = log.read_text(errors="replace").strip()[-500:]
                raise EngineError(f"the server did not start: {last}")
            time.sleep(0.1)
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in (*process.children(recursive=True), process):
                member.kill()
        process.wait()


@dataclass(frozen=True)
class Subject:
    """An engine that is ready to be checked."""

    spec: str
    setup: tuple[str, ...] = ()
    """The lines with which a maintainer starts it in the same way."""


@contextmanager
def served(
    server: ServerCommand, spec: str, vocabulary: Path, chat_template: str | None
) -> Iterator[Subject]:
    """Serve a vocabulary from the working folder, which is the engine's own."""
    keys = {"tokenizer.chat_template": chat_template} if chat_template else {}
    tiny_model(vocabulary, Path(_MODEL), **keys)
    port = free_port()

    def filled(text: str) -> str:
        return Template(text).safe_substitute(port=port, folder=Path.cwd())

    command, own = [*map(filled, server.command)], server.environment
    environment = installing.environment(Path.cwd()) | {name: filled(own[name]) for name in own}
    setup = (
        f"# {_MODEL} is any model with that tokenizer{' and template' * bool(keys)}",
        *(f"export {name}={filled(value)}" for name, value in own.items() if "$port" in value),
        f"{shlex.join(command)} &",
        *[shlex.join(server.then)] * bool(server.then),
    )
    with running(
        command, f"http://127.0.0.1:{port}{server.ready}", Path("server.log"), environment
    ):
        if server.then:
            installing.run(server.then, Path.cwd(), environment)
        yield Subject(filled(spec), setup)
