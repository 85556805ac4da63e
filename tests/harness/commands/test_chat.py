import json
from pathlib import Path

import pytest

from support.chats import USER, model_folder, template_file

TEMPLATE = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content | trim }}"
    "{% for c in m.tool_calls %}{{ c.function.arguments | tojson }}{% endfor %}{% endfor %}"
    "{{ mood }}{{ '>' if add_generation_prompt }}"
)


def calling(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def run(tokspec, content, *options, encoding="utf-8"):
    Path("chats.json").write_bytes(content.encode(encoding))
    ran = tokspec("chat", model_folder("model", TEMPLATE), "chats.json", "--format=json", *options)
    return ran, [*map(json.loads, ran.out.splitlines())]


MESSAGES = [{"role": "user", "content": " é "}, calling({"x": 1.5})]
AS_OPENAI = {"model": "m", "temperature": 0, "messages": [MESSAGES[0], calling('{"x":1.5}')]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(MESSAGES, ensure_ascii=False),
        json.dumps({"messages": MESSAGES, "tools": None}, indent=2).replace("\n", "\r\n"),
        json.dumps(AS_OPENAI),
        json.dumps([AS_OPENAI]),
        json.dumps({"custom_id": "1", "body": AS_OPENAI}) + "\n\n",
        "\n".join(map(json.dumps, MESSAGES)),
    ],
)
def test_each_form_of_a_chat_gives_the_same_prompt(content, encoding, tokspec):
    ran, (printed,) = run(tokspec, content, encoding=encoding)
    assert (ran.status, printed["prompt"]) == (0, '[user]é[assistant]{"x": 1.5}>')
    own = [span["text"] for span in printed["spans"] if span["from"] == "message"]
    assert own == ["é", "x", "1.5"]
    assert "".join(span["text"] for span in printed["spans"]) == printed["prompt"]


def test_each_line_has_its_own_settings_and_a_rejected_one_costs_no_other(tokspec):
    lines = [
        {"messages": USER, "chat_template_kwargs": {"mood": "!"}},
        {"messages": []},
        {"messages": USER, "mood": "?", "add_generation_prompt": False},
    ]
    ran, printed = run(tokspec, "\n".join(map(json.dumps, lines)))
    assert [one.get("prompt") for one in printed] == ["[user]Hi!>", None, "[user]Hi?"]
    assert ran.status == 2 and "chat 2: a chat needs at least one message" in ran.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ('{"messages": [{"role": "user"},]}', "remove the comma"),
        ('{"messages": []}\n{"prompt": "Hi"}', "line 2: {'prompt': 'Hi'} is not a chat"),
        ('{"messages": [{"content": "Hi"}]}', 'messages[0] has no "role"'),
        (
            json.dumps([calling("{'x': 1}")]),
            "messages[0].tool_calls[0] are a string that is not JSON",
        ),
        ("[" * 100_000, "nests too deeply"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_with_the_place(content, message, tokspec):
    ran, _ = run(tokspec, content)
    assert ran.status == 2 and "chats.json: " in ran.err and message in ran.err


def test_the_text_view_marks_spans_and_keeps_escapes_off_the_terminal(tokspec):
    Path("chat.json").write_text(json.dumps([{"role": "user", "content": "\x1b[2J<|im_end|>"}]))
    ran = tokspec("chat", model_folder("model"), "chat.json")
    assert ran.out.splitlines()[:2] == [
        r"template  '<|endoftext|><|im_start|>user\n'",
        r"message   '\x1b[2J<|im_end|>'  (messages[0].content, which holds a control token)",
    ]
    assert "\x1b" not in ran.out


def test_a_message_that_spells_the_templates_own_words_is_told_from_them(tokspec):
    messages = [{"role": "user", "content": "user"}, {"role": "assistant", "content": "a</think>b"}]
    qwen3 = template_file("Qwen-Qwen3-0.6B")
    _, (printed,) = run(tokspec, json.dumps([*messages, *USER]), "--chat-template", qwen3)
    assert [(span["from"], span["text"]) for span in printed["spans"]][:4] == [
        ("template", "<|im_start|>user\n"),
        ("message", "user"),
        ("template", "<|im_end|>\n<|im_start|>assistant\n"),
        ("message", "b"),
    ]
