"""The public calls, the sandbox's limits, and the places where models keep templates."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import gguf
import pytest

import tokspec
from support import ggufs
from support.chats import CHATML, USER, model_folder
from tokspec.impl.chat import sandbox
from tokspec.impl.chat.dialect import Dialect


def loaded(template):
    return tokspec.load("builtin:bytes.json", chat_template=template)


def test_a_chat_gives_its_prompt_and_the_prompts_ids(tmp_path):
    model = tokspec.load(model_folder(tmp_path))
    prompt = "<|endoftext|><|im_start|>user\nHi<|im_end|>\n"
    assert model.render_chat(USER, add_generation_prompt=False) == prompt
    assert model.render_chat(USER) == prompt + "<|im_start|>assistant\n"
    assert model.encode_chat(USER, None, False) == model.encode(prompt)


def test_the_callers_prompt_has_todays_date():
    before, written = date.today(), loaded("{{ strftime_now('%Y-%m-%d') }}").render_chat(USER)
    assert written in (before.isoformat(), date.today().isoformat())


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "stopped",
        ),
        ("{{ 7 ** (7 ** 77) }}", "stopped|needs more than"),
        ("{{ 'a' * 10 ** 11 }}", "needs more than 1,024 MB"),
        ("{{ 'a'.ljust(messages | length * 10 ** 10) }}", "needs more than 1,024 MB"),
        ("{{ 'a' * 10 ** 7 }}", "writes more than"),
        ("{{ 1 }}\n{% if %}", "does not parse at line 2"),
        ("{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}", "nests too deeply"),
        ("{{ [1, 2] | random }}", "random"),
        ("{{ 1 }}" + "a" * 1_000_000, "the limit is 1,000,000"),
    ],
    ids=range(9),
)
def test_a_template_past_a_limit_gets_an_error_and_the_next_one_works(template, message):
    with pytest.raises(tokspec.ChatTemplateError, match=message):
        loaded(template).render_chat(USER)
    assert loaded("{{ messages[0].content }}").render_chat(USER) == "Hi"


@pytest.mark.parametrize(
    "template",
    [
        "{{ lipsum.__globals__.os.system('touch @') }}",
        "{{ raise_exception.__globals__.json.codecs.open('@', 'w') }}",
        "{{ strftime_now.__self__.__class__.__base__.__subclasses__() }}",
        "{{ '{0.__class__.__mro__}'.format(1).x.y }}",
        "{% include '/etc/passwd' %}",
        "{{ messages[0].items }}",
    ],
)
def test_a_template_reaches_nothing_outside_its_variables(template, tmp_path):
    with pytest.raises(tokspec.EncodeError):
        loaded(template.replace("@", str(tmp_path / "made"))).render_chat(USER)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"messages": "Hi"}, "messages should be a list"),
        ({"messages": ["Hi"]}, r"messages\[0\] should be an object"),
        ({"messages": USER, "tools": [print]}, "only JSON values"),
        ({"messages": [{"role": "user", "content": "\ud800"}]}, "lone surrogate U.D800"),
        ({"messages": USER, "continue_final_message": True}, "continue_final_message"),
        ({"messages": USER, "x": json.loads("[" * 80 + "]" * 80)}, "nests more than 64"),
    ],
)
def test_what_is_no_chat_is_refused(arguments, message):
    with pytest.raises(tokspec.TokspecError, match=message):
        loaded(CHATML).render_chat(**arguments)


def test_a_model_without_a_template_says_how_to_give_one():
    with pytest.raises(tokspec.ChatTemplateError, match="--chat-template"):
        tokspec.load("builtin:spm.json").render_chat(USER)


def test_threads_get_their_own_prompts():
    model, texts = loaded("{{ messages[0].content }}"), [*map(str, range(200))]
    with ThreadPoolExecutor(4) as pool:
        prompts = pool.map(lambda text: model.render_chat([{"content": text}]), texts)
    assert [*prompts] == texts


def test_named_templates_are_read_from_a_gguf_as_its_own_writer_names_them(tmp_path):
    fields, writer = ggufs.byte_level(), gguf.GGUFWriter(tmp_path / "a.gguf", "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(fields["tokens"])
    writer.add_token_merges(fields["merges"])
    named = {"default": "D{{ bos_token is defined }}", "tool_use": "T", "rag": "R"}
    writer.add_chat_template([{"name": name, "template": text} for name, text in named.items()])
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.close()
    tokspec.convert(tmp_path / "a.gguf", tmp_path / "b.gguf", native=False)
    for name in ("a.gguf", "b.gguf"):
        render = tokspec.load(tmp_path / name).render_chat
        assert [render(USER), render(USER, []), render(USER, chat_template="rag")] == [
            "DFalse",
            "T",
            "R",
        ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["t.jinja", "t.txt", "chat_template.json"])
def test_a_template_file_gives_the_same_prompt_however_it_was_saved(name, encoding, tmp_path):
    source = "é\r\n{% if true %}\r\n{{ 'a\r\nb' }}{% endif %}\r\n"
    text = json.dumps({"chat_template": source}) if name.endswith(".json") else source
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert loaded(tmp_path / name).render_chat(USER) == "é\na\nb"


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "empty"), ("<!DOCTYPE html><html>", "HTML page"), ("Entry not found", "error message")],
)
def test_a_failed_download_is_not_taken_for_a_template(content, message, tmp_path):
    (tmp_path / "t.jinja").write_text(content)
    with pytest.raises(tokspec.LoadError, match=message):
        loaded(tmp_path / "t.jinja")


@pytest.mark.parametrize(
    ("program", "message"),
    [("raise SystemExit(3)", "with status 3"), ("import os; os.kill(os.getpid(), 9)", "signal 9")],
)
def test_a_process_that_dies_is_not_remembered_as_the_templates_fault(
    program, message, monkeypatch
):
    request = (Dialect(), message, {}, datetime(2025, 1, 1))
    sandbox._child_of(os.getpid()).close()
    with monkeypatch.context() as patch:
        patch.setattr(sandbox, "_START", program)
        with pytest.raises(tokspec.ChatTemplateError, match=message):
            sandbox.render(*request)
    assert sandbox.render(*request) == message
