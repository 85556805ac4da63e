from dataclasses import replace

import pytest
from hypothesis import find

import tokspec
from support.planted import builtin_context
from tokspec import strategies
from tokspec.properties.inputs.chats import frames
from tokspec.properties.inputs.strategies import draw
from tokspec.properties.model_context import ModelContext

pytestmark = pytest.mark.slow

MODEL = tokspec.load("builtin:bytes.json")
ADDED = [token.content for token in MODEL.definition.added]


@pytest.mark.parametrize(
    ("strategy", "wanted"),
    [
        (strategies.unicode_characters(), lambda t: ord(t) > 0xFFFF),
        (strategies.control_characters(), lambda t: t == "\x85"),
        (strategies.whitespace_runs(), lambda t: "\u3000" in t),
        (strategies.marked_letters(), lambda t: t.endswith("\u0301")),
        (strategies.digit_runs(), lambda t: t.isdigit() and not t.isascii()),
        (strategies.contractions(), lambda t: "'LL" in t),
        (strategies.emoji(), lambda t: "\u200d" in t),
        (strategies.vocabulary_fragments(MODEL), lambda t: t.startswith("Ġ")),
        (strategies.added_tokens(MODEL), lambda t: t == "<think>"),
        (strategies.near_added_tokens(MODEL), lambda t: t == "<|im_"),
        (strategies.near_added_tokens(MODEL), lambda t: "＜" in t),
        (strategies.chat_prompts(MODEL), lambda t: t.startswith("<|im_start|>user\n")),
        (strategies.texts(MODEL), lambda t: sum(map(t.count, ADDED)) > 1),
    ],
)
def test_a_strategy_reaches_what_it_is_for(strategy, wanted):
    assert wanted(find(strategy, wanted))


def test_texts_with_added_tokens_always_have_one_and_are_unicode():
    texts = draw(strategies.texts_with_added_tokens(MODEL), 100, 0)
    assert len(texts) == 100
    assert all(text.encode() and any(token in text for token in ADDED) for text in texts)


def test_strategies_cope_with_a_model_that_has_no_added_tokens():
    bare = tokspec.Tokenizer(replace(MODEL.definition, added=()))
    assert len(draw(strategies.texts(bare), 30, 0)) == 30


def templated(template):
    definition = builtin_context().definition
    source = replace(definition.source, chat_template=template)
    return ModelContext(replace(definition, source=source))


def test_the_models_own_template_is_rendered():
    template = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"
    assert f"[system]{frames.SLOT}[user]{frames.SLOT}" in frames.rendered(templated(template))


@pytest.mark.parametrize(
    "template",
    [
        "{{ ''.__class__.__mro__[1].__subclasses__() }}",
        "{{ 'a' * 10 ** 11 }}",
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% broken",
    ],
    ids=["leaves the sandbox", "eats memory", "never ends", "is not Jinja"],
)
def test_a_template_that_misbehaves_gives_no_prompts(template):
    assert frames.rendered(templated(template)) == ()
    assert frames.SLOT in frames.frames(templated(template))[0]
