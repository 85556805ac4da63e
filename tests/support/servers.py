"""Real servers on loopback, on tiny models that are built around any vocabulary."""

import json
import os
import socket
import struct
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import requests

from support import program, setting
from tokspec.impl.formats.gguf import container
from tokspec.impl.formats.gguf.container import Type, Value
from tokspec.impl.formats.gguf.keys import to_values

WIDTH = 32
_NORMS = ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")
_MATRICES = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
_SIZES = {"context_length": 4096, "block_count": 1, "attention.head_count": 1}
_SIZES |= {"embedding_length": WIDTH, "feed_forward_length": WIDTH}


def tiny_model(vocabulary, path, **changes):
    """Write a one-layer llama with the tokenizer of a GGUF, and these keys changed."""
    own = container.read_metadata(Path(vocabulary)).values
    values = {k: v for k, v in own.items() if k.startswith("tokenizer.") or k == "general.name"}
    values |= to_values({"general.architecture": "llama", **changes})
    values |= {f"llama.{key}": Value(Type.UINT32, size) for key, size in _SIZES.items()}
    values["llama.attention.layer_norm_rms_epsilon"] = Value(Type.FLOAT32, 1e-5)
    shapes = {"token_embd": (WIDTH, len(values["tokenizer.ggml.tokens"].data))}
    shapes |= dict.fromkeys(_NORMS, (WIDTH,)) | {f"blk.0.{m}": (WIDTH, WIDTH) for m in _MATRICES}
    head = [container.pack_header(len(shapes), len(values))]
    head += [container.pack_entry(key, value) for key, value in values.items()]
    size = 0
    for name, shape in shapes.items():
        label, is_half = f"{name}.weight".encode(), len(shape) == 2
        layout = f"<Q{len(label)}sI{len(shape)}QIQ"
        head.append(struct.pack(layout, len(label), label, len(shape), *shape, is_half, size))
        size += WIDTH * (2 * shape[1] if is_half else 4)
    data = b"".join(head)
    Path(path).write_bytes(data + bytes(-len(data) % container.DEFAULT_ALIGNMENT + size))
    return Path(path)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _running(command, port, health, folder, **environment):
    """Yield the URL of a server once it answers, and end it with all that it started."""
    url, log = f"http://127.0.0.1:{port}", Path(folder, f"server-{port}.log")
    with log.open("wb") as output:
        process = psutil.Popen(
            [*map(str, command)], stdout=output, stderr=output, env=os.environ | environment
        )
    try:
        while not is_up(url + health):
            assert process.poll() is None, log.read_text(errors="replace")[-2000:]
            time.sleep(0.1)
        yield url
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in (*process.children(recursive=True), process):
                member.kill()
        process.wait()


def is_up(url):
    with suppress(requests.ConnectionError):
        return requests.get(url, timeout=30).ok
    return False


def llama_server(model, *flags):
    port, quiet = free_port(), ("--offline", "--no-ui", "--no-warmup", "-fit", "off")
    command = [program("llama-server"), "-m", model, "--host", "127.0.0.1", "--port", port, *quiet]
    return _running([*command, "-np", 1, "-t", 1, *flags], port, "/health", Path(model).parent)


@contextmanager
def ollama(folder, **modelfiles):
    """Yield the URL of an Ollama that has one model for each Modelfile."""
    port, binary = free_port(), program("ollama")
    environment = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    environment["OLLAMA_MODELS"] = str(Path(folder, "models"))
    with _running([binary, "serve"], port, "/api/version", folder, **environment) as url:
        for name, text in modelfiles.items():
            (file := Path(folder, f"{name}.Modelfile")).write_text(text)
            command = [binary, "create", name, "-f", file]
            subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
        yield url


def vllm(folder):
    """Run vLLM's front end on the tokenizer in a folder, with no weights."""
    config = {"architectures": ["Qwen2ForCausalLM"], "model_type": "qwen2", "num_hidden_layers": 1}
    Path(folder, "config.json").write_text(json.dumps(config))
    port, tools = free_port(), ("--enable-auto-tool-choice", "--tool-call-parser", "hermes")
    command = [setting("TOKSPEC_VLLM"), "launch", "render", folder, "--host", "127.0.0.1"]
    return _running(
        [*command, "--port", port, *tools],
        *(port, "/version", Path(folder).parent),
        VLLM_TARGET_DEVICE="cpu",
        CUDA_VISIBLE_DEVICES="",
        VLLM_HOST_IP="127.0.0.1",
        VLLM_NO_USAGE_STATS="1",
        HF_HUB_OFFLINE="1",
    )
