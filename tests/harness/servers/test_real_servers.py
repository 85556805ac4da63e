"""llama-server, Ollama and vLLM, started on loopback on tiny models."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import pytest

import tokspec
from support import real, servers
from support.chats import CHATML, template_file
from support.planted import about_port
from tokspec.oracles.servers.llama_server import LlamaServer
from tokspec.reports import html, markdown

pytestmark = pytest.mark.slow
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FEW = {"max_inputs": 1200}


def faults(result):
    return {f.cause and f.cause.id: f for f in about_port(result) if f.severity == "fault"}


def notes(result):
    return {one.cause.id for one in about_port(result) if one.severity == "note"}


def on_text(result):
    return [one for one in faults(result).values() if one.call and one.call.chat is None]


def assert_reproduced(found):
    """Each reproducer is a curl command that prints the server's answer and fails."""
    for one in (one for one in found if one.call):
        done = subprocess.run(["sh", "-c", one.reproducer.code], capture_output=True, text=True)
        printed, tokens = json.loads(done.stdout), one.actual.tokens or ()
        ids = [token.id for token in tokens][: len(printed)] if isinstance(printed, list) else None
        assert printed in (one.actual.text, one.actual.count, ids), (one.reproducer.code, printed)
        assert ("not the right answer" in done.stderr, done.returncode > 0) == (True, True)


def converted(model, folder):
    tokspec.convert(model, folder / "vocab.gguf", accept_loss=True, native=False)
    return folder / "vocab.gguf"


@pytest.fixture(scope="module")
def smol(tmp_path_factory):
    return converted(SMOL, tmp_path_factory.mktemp("smol"))


@contextmanager
def serving(vocabulary, folder, *flags, **keys):
    keys = {f"tokenizer.{key.replace('__', '.')}": value for key, value in keys.items()}
    model = servers.tiny_model(vocabulary, folder / "tiny.gguf", **keys)
    with servers.llama_server(model, *flags) as url:
        yield url


def test_the_default_run_on_llama_server(tmp_path):
    with serving(converted(real("qwen2.5"), tmp_path), tmp_path) as url:
        # The default inputs, without the default limit on time, which a busy machine reaches.
        most = LlamaServer.default_inputs
        result = tokspec.check(real("qwen2.5"), subjects=[url + "/v1"], max_inputs=most)
        assert servers.is_up(url + "/health")
        assert_reproduced(faults(result).values())
    assert (on_text(result), result.complete) == ([], True)
    assert {"tojson-rounds-floats", "role-renamed", "tools-rebuilt"} <= faults(result).keys()
    assert faults(result)["tojson-rounds-floats"].fix_in == "server code"
    assert {"gguf-limit", "server-continues-last-message"} <= notes(result)
    assert any("--risky-inputs" in one for one in result.not_checked)
    for view in (html, markdown):
        assert "It lets us check" in view.render(result)


@pytest.mark.parametrize("name", ["llama2", "bert-bge", "phi-3"])
def test_a_faithful_gguf_of_another_kind_has_no_fault_on_text(tmp_path, name):
    with serving(real(f"{name}/vocab.gguf"), tmp_path) as url:
        result = tokspec.check(real(f"{name}/vocab.gguf"), subjects=[url], **FEW)
    assert (on_text(result), result.engines[0].agreed > 400) == ([], True)


@pytest.mark.parametrize("pre", ["default", "llama-bpe", "falcon"])
def test_a_wrong_pre_is_named(tmp_path, smol, pre):
    with serving(smol, tmp_path, ggml__pre=pre) as url:
        finding = faults(tokspec.check(SMOL, subjects=[url], **FEW))["wrong-split-pattern"]
        assert_reproduced([finding])
    assert finding.fix_in == "model file"


def test_another_template_and_another_eos_are_named(tmp_path, smol):
    template = CHATML.replace("{{ bos_token }}", "")
    with serving(smol, tmp_path, chat_template=template, ggml__eos_token_id=198) as url:
        found = faults(tokspec.check(SMOL, subjects=[url], max_inputs=300))
    assert found["server-has-another-template"].fix_in == "model file"
    assert (found["eos-differs"].expected.text, found["eos-differs"].actual.text) == (
        "<|im_end|>",
        "\n",
    )


def test_the_date_that_it_fills_in_hides_no_other_fault(tmp_path):
    template, vocabulary = (
        template_file("meta-llama-Llama-3.1-8B-Instruct"),
        real("llama2/vocab.gguf"),
    )
    with serving(vocabulary, tmp_path, chat_template=template.read_text()) as url:
        most = LlamaServer.default_inputs
        result = tokspec.check(vocabulary, subjects=[url], chat_template=template, max_inputs=most)
    assert faults(result)["variable-filled-in"].cause.params[0]["name"] == "date_string"
    assert "tools-rebuilt" in faults(result)


def test_llama_server_passes_through_counts_alone(tmp_path, smol):
    with serving(smol, tmp_path) as url:
        result = tokspec.check(SMOL, subjects=[f"openai:{url}"])
    (engine,) = result.engines
    assert (result.verdict, engine.can, engine.requests <= 300) == ("pass", ("count_chat",), True)


def test_a_reproducer_names_the_key_and_does_not_hold_it(tmp_path, smol, monkeypatch):
    monkeypatch.setenv("TOKSPEC_API_KEY", "a-key")
    with serving(smol, tmp_path, "--api-key", "a-key", ggml__pre="falcon") as url:
        finding = faults(tokspec.check(SMOL, subjects=[url], **FEW))["wrong-split-pattern"]
        assert_reproduced([finding])
    assert "a-key" not in finding.reproducer.code
    # The server is gone by now, which must not look like a fix.
    assert subprocess.run(["sh", "-c", finding.reproducer.code], capture_output=True).returncode


def test_the_key_is_sent_to_llama_server(tmp_path, smol, monkeypatch):
    with serving(smol, tmp_path, "--api-key", "a-key") as url:
        with pytest.raises(tokspec.TokspecError, match="put the key in TOKSPEC_API_KEY"):
            tokspec.check(SMOL, subjects=[url])
        monkeypatch.setenv("TOKSPEC_API_KEY", "a-key")
        assert tokspec.check(SMOL, subjects=[url], max_inputs=5).engines[0].agreed == 5


@pytest.mark.parametrize("risky", [False, True])
def test_a_run_that_would_end_the_server_is_sent_only_when_asked(tmp_path, smol, risky):
    (corpus := tmp_path / "digits.txt").write_text("1" * 200_000)
    with serving(smol, tmp_path, ggml__pre="default") as url:
        options = {"corpus": [corpus], "risky_inputs": risky, "max_inputs": 60}
        result = tokspec.check(tmp_path / "tiny.gguf", subjects=[url], **options)
        assert servers.is_up(url + "/health") != risky
    assert (result.verdict, faults(result)) == ("inconclusive" if risky else "pass", {})
    assert ('/tokenize {"content": ["111' in "".join(result.why_incomplete)) == risky


GO_TEMPLATE = '''TEMPLATE """{{ range $i, $m := .Messages }}
{{- if and (eq $i 0) (ne .Role "system") }}<|im_start|>system
You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>
{{ end }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""'''


def test_ollama(tmp_path, smol):
    right = servers.tiny_model(smol, tmp_path / "right.gguf")
    wrong = servers.tiny_model(smol, tmp_path / "wrong.gguf", **{"tokenizer.ggml.pre": "default"})
    with servers.ollama(tmp_path, bare=f"FROM {right}", pre=f"FROM {wrong}\n{GO_TEMPLATE}") as url:
        with pytest.raises(tokspec.TokspecError, match=r"bare:latest.*--served-model"):
            tokspec.check(SMOL, subjects=[url])
        bare, pre = (tokspec.check(SMOL, subjects=[url], served_model=m) for m in ("bare", "pre"))
        assert_reproduced([*faults(bare).values(), *faults(pre).values()])
    assert [*faults(bare)] == ["chat-template-not-used"]
    assert (bare.engines[0].requests <= 300, bare.engines[0].tokens > 0) == (True, True)
    assert "chat-template-not-used" not in faults(pre)
    assert "`default`" in faults(pre)["wrong-split-pattern"].cause.detail


def test_vllm(tmp_path):
    shutil.copytree(real("qwen2.5"), folder := tmp_path / "model", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    with servers.vllm(folder) as url:
        result = tokspec.check(real("qwen2.5"), subjects=[url])
        assert_reproduced(faults(result).values())
    assert (on_text(result), result.engines[0].name) == ([], "vLLM")
    assert {"tools-rebuilt", "developer-messages-merged"} <= faults(result).keys()
