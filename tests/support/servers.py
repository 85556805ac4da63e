"""Real servers on loopback, on tiny models that are built around any vocabulary."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support import program, setting
from tokspec.scoreboard import serving
from tokspec.scoreboard.serving import free_port
from tokspec.scoreboard.serving import is_up as is_up


def tiny_model(vocabulary, path, **changes):
    return serving.tiny_model(Path(vocabulary), Path(path), **changes)


@contextmanager
def _running(command, port, health, folder, **environment):
    url, log = f"http://127.0.0.1:{port}", Path(folder, f"server-{port}.log")
    with serving.running([*map(str, command)], url + health, log, os.environ | environment):
        yield url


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
