"""Hypothesis strategies for chats. Those that take a `model` accept what `tokspec.load` returns."""

from hypothesis import strategies as st

from tokspec.impl.chat.record import Chat, Json
from tokspec.impl.chat.renderer import REASONING_FIELDS
from tokspec.impl.errors import ChatTemplateError
from tokspec.properties.inputs import strategies
from tokspec.properties.inputs.chats import parts, text_chats
from tokspec.properties.inputs.chats.branch_tracing import well_typed
from tokspec.properties.inputs.chats.parts import Data
from tokspec.properties.inputs.chats.template_facts import USUAL_ROLES, TemplateFacts, facts_of
from tokspec.properties.inputs.strategies import Model, Texts, context_of

_NAMES = st.sampled_from(["find", "add", "get_weather"])
_KEYS = st.sampled_from(["city", "b", "a", "2", "1", *parts.KEYS])


def json_values(strings: Texts | None = None) -> st.SearchStrategy[Json]:
    """Any JSON value, and often one that JSON libraries disagree on."""
    floats = st.floats(allow_nan=False, allow_infinity=False)
    strings = st.text(strategies.unicode_characters(), max_size=8) if strings is None else strings
    return st.recursive(
        st.one_of(strings, st.sampled_from(parts.VALUES), st.integers(), floats),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
        max_leaves=5,
    )


def tools(strings: Texts | None = None) -> st.SearchStrategy[Data]:
    """One tool's definition, with the JSON Schema keywords that real tools use."""
    properties = st.dictionaries(_KEYS, st.sampled_from(parts.SCHEMAS), max_size=3)
    description = st.just("Look up") if strings is None else strings
    return st.builds(parts.tool, properties, _NAMES, description=description)


def chats(model: Model) -> st.SearchStrategy[Data]:
    """A chat that the model's template accepts, as a dict in the protocol's form."""
    return accepted_chats(facts_of(context_of(model))).map(lambda chat: chat.data)


def accepted_chats(facts: TemplateFacts) -> st.SearchStrategy[Chat]:
    if facts.problem:
        raise ChatTemplateError(facts.problem)
    return _drafts(facts).map(lambda draft: _accepted_part(facts, draft))


def _accepted_part(facts: TemplateFacts, draft: Data) -> Chat:
    """Cut a draft back until the template takes it. Filtering would leave a strict one few."""
    messages = draft["messages"]
    for settings in (draft, parts.chat()):
        for end in range(len(messages), 0, -1):
            if found := well_typed(
                facts, facts.accepted([settings | {"messages": messages[:end]}])
            ):
                return found[0]
    return facts.accepted([parts.chat(parts.user())])[0]


def _drafts(facts: TemplateFacts) -> st.SearchStrategy[Data]:
    awkward = st.lists(st.sampled_from(text_chats.awkward_strings(facts)), max_size=3).map("".join)
    choices = st.just("a") | awkward | strategies.plain_texts(facts.context)

    @st.composite
    def texts(draw: st.DrawFn) -> str:
        """Hide the choices, which Hypothesis would describe anew in each strategy that has them."""
        return draw(choices)

    strings = texts()
    listed = st.lists(strings, max_size=3).map(lambda texts: parts.text_parts(*texts))
    contents = st.one_of(strings, strings.map(str), strings.map("a{}".format), listed)
    thoughts = st.dictionaries(st.sampled_from(REASONING_FIELDS), strings, max_size=1)
    answers = st.builds(lambda text, more: parts.assistant(text, **more), contents, thoughts)
    arguments = st.dictionaries(_KEYS, json_values(strings), max_size=3)
    uses = st.lists(st.tuples(arguments, _NAMES, strings), min_size=1, max_size=2)
    steps = st.builds(_tool_step, uses, st.just("") | st.none() | strings)
    odd = st.builds(parts.message, st.sampled_from([*USUAL_ROLES, *facts.roles]), contents)
    question = contents.map(parts.user)
    turns = st.tuples(st.just([]) | steps, answers, question).map(lambda t: [*t[0], *t[1:]])
    variables: st.SearchStrategy[Data] = st.just({})
    if facts.variables:
        values = st.booleans() | st.sampled_from(facts.strings[:200] or ["a"]) | strings
        variables |= st.dictionaries(st.sampled_from(facts.variables), values, max_size=2)
    opening = st.lists(contents.map(parts.system), max_size=1)
    ending = st.one_of(st.just(list[Data]()), steps, st.lists(answers | odd, max_size=2))
    offered = st.none() | st.lists(tools(strings), max_size=3)

    @st.composite
    def drafts(draw: st.DrawFn) -> Data:
        messages = [*draw(opening), draw(question)]
        messages += [one for turn in draw(st.lists(turns, max_size=3)) for one in turn]
        opens = draw(st.sampled_from([True, False]))
        draft = parts.chat(*messages, *draw(ending), tools=draw(offered), opens=opens)
        return draft | {"variables": draw(variables)}

    return drafts()


def _tool_step(uses: list[tuple[Data, str, str]], content: str | None) -> list[Data]:
    calls = [parts.call(arguments, name, at) for at, (arguments, name, _) in enumerate(uses)]
    results = [parts.result(answer, name, at) for at, (_, name, answer) in enumerate(uses)]
    return [parts.calling(*calls, content=content), *results]
