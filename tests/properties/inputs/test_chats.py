"""The chats that are derived from a template, and the reference's prompts for them."""

import pytest
from hypothesis import find, given, settings

import tokspec
from support import library, real
from support.chats import CHATML
from tokspec import strategies
from tokspec.loading import GivenTemplates, read_model
from tokspec.oracles.operations import RENDER
from tokspec.oracles.operations.chat_form import is_well_formed
from tokspec.oracles.registry import open_engine
from tokspec.properties.chat_engine import ChatEngine
from tokspec.properties.inputs import sweeps
from tokspec.properties.model_context import ModelContext


def context_for(template, model="builtin:spm.model"):
    return ModelContext(read_model(model, templates=GivenTemplates.of(template)))


def chats_of(context, profile="quick"):
    units = sweeps.plan(context, profile, 0, can=["render"])
    return [chat for unit in units for batch in unit.batches(context) for chat in batch.inputs]


@pytest.mark.slow
@pytest.mark.parametrize("number", range(50))
def test_the_reference_renders_a_real_template_as_transformers_does(number):
    library("transformers")
    context = context_for(sorted(real("../templates").glob("*.jinja"))[number])
    chats = [*dict.fromkeys(chats_of(context))]
    assert len(chats) >= 200 and all(is_well_formed(chat.data) for chat in chats)
    with open_engine("transformers-chat", context.definition) as oracle:
        prompts = ChatEngine(context, oracle).ask(RENDER, chats)
    assert [c for c, p in zip(chats, prompts, strict=True) if p != context.prompt(c)] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "condition",
    [
        "m.role == 'narrator'",
        "m.mood is defined and m.mood == 'wry'",
        "m.get('flags') and 'loud' in m.flags",
        "m.content is string and m.content.endswith('/quiet')",
        "m.content is not string and m.content and m.content[0].type == 'hologram'",
        "(level | default('low')) == 'extreme' and tools",
        "budget is defined and budget == 31337",
        "tools and tools[0].function.get('cost')",
    ],
)
def test_a_branch_is_reached_through_what_the_template_tests(condition):
    template = f"{{% for m in messages %}}{{% if {condition} %}}@#@{{% endif %}}{{% endfor %}}"
    context = context_for(template)
    assert {"@#@" in context.prompt(chat) for chat in chats_of(context)} == {True, False}


def test_a_variable_that_is_looped_over_is_only_given_lists():
    context = context_for("{% for one in notes %}{{ one }}{% endfor %}")
    values = [chat.data["variables"].get("notes") for chat in chats_of(context)]
    assert any(isinstance(value, list) and value for value in values)
    assert not any(isinstance(value, str | int) for value in values)


def test_a_template_that_needs_tools_gets_them():
    context = context_for("{{ tools[0].function.name.upper() }}" + CHATML)
    assert len(set(chats_of(context))) >= 200


MODEL = tokspec.load("builtin:bytes.json", chat_template=CHATML)


@settings(max_examples=25)
@given(strategies.chats(MODEL))
def test_a_drawn_chat_is_one_that_the_template_accepts(chat):
    variables = chat.pop("variables")
    assert chat["messages"][0]["content"] in MODEL.render_chat(**chat, **variables)


@pytest.mark.slow
def test_drawn_chats_shrink_and_reach_tool_calls():
    simplest = find(strategies.chats(MODEL), lambda chat: True)
    assert simplest["messages"] == [{"role": "user", "content": "a"}]
    assert find(strategies.chats(MODEL), lambda chat: chat["messages"][-1]["role"] == "tool")
