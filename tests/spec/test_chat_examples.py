"""Every example on chats, on the reference and on transformers."""

import json

import pytest
import tokenizers

import tokspec
from support import checks, library
from tokspec.properties import stop_tokens
from tokspec.spec import clauses

TOKENS = ["<s>", "</s>", "a", "<end>", "<unk>"]
EXAMPLES = pytest.mark.parametrize(
    "body",
    [
        pytest.param(example.body, id=f"{example.clause}/{example.name}")
        for clause in clauses().values()
        for example in clause.examples
        if "config" in example.body
    ],
)


def write(body, folder):
    vocabulary = {token: id for id, token in enumerate(TOKENS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    tokenizer.add_special_tokens(["<s>", "</s>", "<end>"])
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A", None, [("<s>", 0)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    config = body["config"] | {"tokenizer_class": "PreTrainedTokenizerFast"}
    for name, text in (
        body.get("files", {}) | {"tokenizer_config.json": json.dumps(config)}
    ).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def answers(function, pairs, errors):
    for chat, _ in pairs:
        chat = {"messages": chat} if isinstance(chat, list) else chat
        messages = chat.get("messages", [{"role": "user", "content": "a"}])
        try:
            yield function(messages, tools=chat.get("tools"), **chat.get("variables", {}))
        except errors:
            yield None


def assert_answers(body, render, encode, errors):
    prompts, tokens = body.get("prompts", []), body.get("chat_tokens", [])
    assert [*answers(render, prompts, errors)] == [prompt for _, prompt in prompts]
    assert [*answers(encode, tokens, errors)] == [[*map(TOKENS.index, one)] for _, one in tokens]


@checks("CHAT-1", "CHAT-2", "CHAT-3", "CHAT-4", "CHAT-5", "CHAT-6", "CHAT-7", "CHAT-8")
@checks("CHAT-9", "CHAT-10", "CHAT-11", "CHAT-12")
@EXAMPLES
def test_the_reference_gives_the_answer(body, tmp_path):
    model = tokspec.load(write(body, tmp_path))
    assert body.keys() & {"prompts", "chat_tokens", "stop_tokens"}
    assert_answers(body, model.render_chat, model.encode_chat, tokspec.EncodeError)
    if "stop_tokens" in body:
        assert [TOKENS[id] for id in stop_tokens.declared(model.definition)] == body["stop_tokens"]


@EXAMPLES
def test_the_authority_gives_the_answer(body, tmp_path):
    transformers = library("transformers")
    model = transformers.AutoTokenizer.from_pretrained(write(body, tmp_path))

    def applying(**options):
        return lambda messages, **more: model.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False, **options, **more
        )

    assert_answers(body, applying(tokenize=False), applying(tokenize=True), Exception)
    if "stop_tokens" in body:
        listed = transformers.GenerationConfig.from_pretrained(tmp_path).eos_token_id
        assert {TOKENS[id] for id in (model.eos_token_id, *listed)} == set(body["stop_tokens"])
