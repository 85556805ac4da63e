"""Faults in which template is used, and in what becomes of the finished prompt."""

from collections.abc import Callable, Iterator
from itertools import product

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from tokspec.impl.chat.record import Json
from tokspec.impl.chat.renderer import special_tokens
from tokspec.impl.definition import Definition
from tokspec.properties.cases import differing_parts, first_difference
from tokspec.properties.faults.chat.altered import (
    HOLE,
    LONGEST_PARAMETER,
    Request,
    fault,
    filled_in,
)
from tokspec.properties.faults.chat.jinja_port import JinjaPort
from tokspec.properties.faults.chat.strings import CHANGES, SIDES, WHITESPACE
from tokspec.properties.faults.registry import Evidence, Params, each
from tokspec.properties.inputs.chats.template_facts import facts_of

_MOST_USES = 12
_AS_RENDERED = "Use the prompt exactly as the template wrote it."
_OWN_TEMPLATE = "Render the model's own template, and not a built-in format or an edited copy."


@fault.hook(
    "template",
    2,
    "named-template-ignored",
    "CHAT-1",
    "One template is used for every chat, though the model has several",
    "Use tool_use when there are tools, and default otherwise.",
    variants=each("default", "tool_use"),
    detail="{0}",
)
def _one_template(source: str, definition: Definition, name: str) -> str:
    return definition.source.chat_templates.get(name, source)


@fault.prompt(
    "prompt-trimmed",
    "CHAT-10",
    "Whitespace is trimmed from the prompt",
    _AS_RENDERED,
    variants=[
        *product(
            reversed(SIDES), ("Python's whitespace", "ASCII whitespace", "line feeds", "spaces")
        )
    ],
    detail="at {0}: {1}",
)
def _trimmed(prompt: str, _: Request, side: str, what: str) -> str:
    return SIDES[side](prompt, WHITESPACE[what])


@fault.prompt(
    "prompt-rewritten",
    "CHAT-10",
    "The whole prompt is rewritten",
    _AS_RENDERED,
    variants=each(*CHANGES),
    detail="{0}",
)
def _rewritten(prompt: str, _: Request, how: str) -> str:
    return CHANGES[how](prompt)


_TOKENS: dict[str, Callable[[str, str, str], str]] = {
    "BOS is put in front": lambda prompt, bos, eos: bos + prompt,
    "BOS is put in front if it is not there": lambda p, bos, eos: bos + p.removeprefix(bos),
    "a leading BOS is taken off": lambda prompt, bos, eos: prompt.removeprefix(bos),
    "every BOS is taken out": lambda prompt, bos, eos: prompt.replace(bos, ""),
    "EOS is put at the end": lambda prompt, bos, eos: prompt + eos,
    "a final EOS is taken off": lambda prompt, bos, eos: prompt.removesuffix(eos),
}


@fault.prompt(
    "prompt-bos-or-eos-changed",
    "CHAT-10",
    "BOS or EOS is added to the prompt's text, or taken from it",
    "Leave both to the template, and encode its prompt with nothing added.",
    variants=each(*_TOKENS),
    detail="{0}",
)
def _tokens_changed(prompt: str, request: Request, how: str) -> str:
    return _TOKENS[how](prompt, *(request.tokens.get(f"{one}_token", "") for one in ("bos", "eos")))


_WHEN = {"always": (False, True), "with a generation prompt": (True,), "without one": (False,)}


@fault.prompt(
    "last-assistant-turn-left-open",
    "CHAT-10",
    "A last message from the assistant is left open, to be continued",
    "Close the turn as the template does, unless the request asks to continue it.",
    variants=each(*_WHEN),
    detail="{0}",
)
def _left_open(prompt: str, request: Request, when: str) -> str:
    *earlier, last = request.data["messages"] or [{}]
    is_text = last.get("role") == "assistant" and isinstance(last.get("content"), str)
    if not is_text or request.data["add_generation_prompt"] not in _WHEN[when]:
        return prompt
    messages = [*earlier, last | {"content": last["content"] + HOLE + " "}]
    marked = request.render(request.data | {"messages": messages, "add_generation_prompt": False})
    before, found, after = marked.rpartition(HOLE)
    return (before if after.startswith(" ") else before.rstrip()) if found else prompt


def before_last_answer(request: Request, *, opens: bool = False, **variables: bool) -> str:
    """Return the prompt of the chat without its last message."""
    data = request.data
    fewer = {"messages": data["messages"][:-1], "add_generation_prompt": opens}
    return request.render(data | fewer | {"variables": data["variables"] | variables})


def last_answer(request: Request) -> str | None:
    """Return the text of the last message, if that is the assistant's and follows another."""
    *earlier, last = request.data["messages"]
    if not earlier or last.get("role") != "assistant":
        return None
    content = last.get("content") or ""
    parts = content if isinstance(content, list) else [{"text": content}]
    return "".join(str(part.get("text", "")) for part in parts if isinstance(part, dict))


@fault.prompt(
    "last-message-continued-after-other-text",
    "CHAT-10",
    "A last message from the assistant is continued, in a turn that the template does not write",
    "Close the turn as the template does; llama-server has --no-prefill-assistant for that.",
    variants=[("<think></think>",)],
    guess=lambda evidence: filled_in(
        evidence, "last-message-continued-after-other-text", [(HOLE,)]
    ),
    detail="it opens with {0!r}",
)
def _continued_otherwise(prompt: str, request: Request, opening: str) -> str:
    return (
        before_last_answer(request) + opening + text if (text := last_answer(request)) else prompt
    )


@fault.prompt(
    "empty-last-message-leaves-no-turn",
    "CHAT-10",
    "After an empty last message from the assistant, the prompt does not open the assistant's turn",
    "Write the generation prompt; llama-server does with --no-prefill-assistant.",
)
def _no_turn(prompt: str, request: Request) -> str:
    has_more = request.data["messages"][-1].keys() & {"tool_calls", "reasoning_content"}
    return before_last_answer(request) if last_answer(request) == "" and not has_more else prompt


@fault.prompt(
    "messages-rendered-one-by-one",
    "CHAT-2",
    "Each message is rendered by itself, and the results are joined",
    "Render the whole chat at once: a template may write a turn according to the others.",
)
def _one_by_one(prompt: str, request: Request) -> str:
    data, last = request.data, len(request.data["messages"]) - 1
    return "".join(
        request.render(
            data
            | {"messages": [one], "tools": None if at else data["tools"]}
            | {"add_generation_prompt": data["add_generation_prompt"] and at == last}
        )
        for at, one in enumerate(data["messages"])
    )


def _text(content: Json) -> str:
    if isinstance(content, list):
        return "".join(str(one.get("text", "")) for one in content if isinstance(one, dict))
    return content if isinstance(content, str) else ""


_FORMATS = {
    "ChatML": ("<|im_start|>{role}\n{text}<|im_end|>\n", "<|im_start|>assistant\n"),
    "Llama 3's": (
        "<|start_header_id|>{role}<|end_header_id|>\n\n{text}<|eot_id|>",
        "<|start_header_id|>assistant<|end_header_id|>\n\n",
    ),
    "a line for each message": ("{role}: {text}\n", "assistant:"),
    "the texts alone": ("{text}", ""),
}


@fault.prompt(
    "built-in-format-used",
    "CHAT-1",
    "A built-in format is used in place of the model's template",
    _OWN_TEMPLATE,
    variants=each(*_FORMATS),
    detail="{0}",
)
def _built_in(prompt: str, request: Request, name: str) -> str:
    turn, opening = _FORMATS[name]
    turns = (
        turn.format(role=one.get("role"), text=_text(one.get("content")))
        for one in request.data["messages"]
    )
    return "".join(turns) + opening * bool(request.data["add_generation_prompt"])


def _ends(evidence: Evidence) -> Iterator[Params]:
    expected, actual = evidence.expected_prompt, evidence.actual_prompt
    if 0 < len(actual) - len(expected) <= LONGEST_PARAMETER:
        yield from [(actual[: len(actual) - len(expected)], "")] * actual.endswith(expected)
        yield from [("", actual[len(expected) :])] * actual.startswith(expected)


@fault.prompt(
    "text-added-to-prompt",
    "CHAT-10",
    "Text is put before or after every prompt",
    _AS_RENDERED,
    variants=[("Note: ", "")],
    guess=_ends,
    detail=lambda before, after: f"{before!r} before" if before else f"{after!r} after",
    narrow=True,
)
def _text_added(prompt: str, _: Request, before: str, after: str) -> str:
    return before + prompt + after


def _edits(evidence: Evidence) -> Iterator[Params]:
    """Yield each fixed text that holds the place where the prompts differ, as the engine has it."""
    expected, actual = evidence.expected_prompt, evidence.actual_prompt
    (old, new), start = differing_parts(expected, actual), first_difference(expected, actual)
    end, facts = start + len(old), facts_of(evidence.context)
    tokens = special_tokens(evidence.definition)
    texts = {one: one for one in facts.strings} | {
        k: v for k, v in tokens.items() if k in facts.names
    }
    for name, text in texts.items() if len(new) <= LONGEST_PARAMETER else ():
        for at in range(max(end - len(text), 0), start + 1):
            if expected.startswith(text, at):
                written = expected[at:start] + new + expected[end : at + len(text)]
                uses = sum(len(_uses(tree, name)) for tree in facts.trees)
                numbers = range(uses + 1 if 1 < uses <= _MOST_USES else 1)
                yield from ((name, written, number) for number in numbers)


def _uses(tree: nodes.Template, text: str) -> list[nodes.Node]:
    """Return the literals that are this text, or the uses of the token that it names."""
    fields = {nodes.Const: "value", nodes.TemplateData: "data", nodes.Name: "name"}
    kinds = (nodes.Name,) if text.endswith("_token") else (nodes.Const, nodes.TemplateData)
    return [one for one in tree.find_all(kinds) if getattr(one, fields[type(one)]) == text]


def _write_otherwise(tree: nodes.Template, old: str, new: str, number: int) -> None:
    chosen = {*map(id, _uses(tree, old)[slice(number - 1, number) if number else slice(None)])}

    class Replacing(NodeTransformer):
        def generic_visit(self, node: nodes.Node, *args: object, **kwargs: object) -> nodes.Node:
            return nodes.Const(new) if id(node) in chosen else super().generic_visit(node)

    Replacing().visit(tree)


@fault.jinja(
    "template-text-differs",
    "CHAT-1",
    "A fixed text of the template is written otherwise",
    _OWN_TEMPLATE,
    plant=lambda context: [
        (text, text + "!", 0) for text in facts_of(context).strings if text.startswith("<")
    ][:8],
    guess=lambda evidence: [*dict.fromkeys(_edits(evidence))][: 2 * _MOST_USES],
    detail=lambda old, new, number: f"{old!r} becomes {new!r}" + f" in use {number}" * bool(number),
    narrow=True,
)
def _text_differs(port: JinjaPort, old: str, new: str, number: int) -> None:
    port.rewrites.append((_write_otherwise, (old, new, number)))
