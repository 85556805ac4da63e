"""A correct chat-template renderer, and a registry of subclasses that each make one mistake."""

import copy
import json
from datetime import datetime

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

CHAT_PLANTS: dict[str, type["ChatPort"]] = {}


def plant(*, template, example, changes_length, earlier=(), model="llama2"):
    """Register a faulty renderer under its class name.

    The fault shows with `template` and the tokenizer of `model` on the chat `example`, after the
    same instance has handled the chats in `earlier`. `changes_length` says whether the fault can
    change the number of ids on some chat.
    """

    def register(cls):
        if cls.__name__ in CHAT_PLANTS:
            raise ValueError(f"{cls.__name__} is already registered")
        cls.template = template
        cls.example = example
        cls.changes_length = changes_length
        cls.earlier = tuple(earlier)
        cls.model = model
        CHAT_PLANTS[cls.__name__] = cls
        return cls

    return register


class GenerationTag(Extension):
    """Renders the body of a `generation` block unchanged, in a scope of its own."""

    tags = frozenset({"generation"})

    def parse(self, parser):
        line = parser.stream.expect("name:generation").lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


def refuse(message):
    raise TemplateError(message)


class ChatPort:
    """Turns a chat into a prompt and into ids, as `apply_chat_template` in transformers does."""

    reasoning_names = ("reasoning_content", "thinking", "reasoning")

    def __init__(self, template: str, roles: dict[str, str], tokenizer: Tokenizer):
        self.roles = dict(roles)
        self.tokenizer = tokenizer
        self.env = self.environment()
        self.compiled = self.env.from_string(self.parse(template))

    # The template engine

    def environment(self):
        env = ImmutableSandboxedEnvironment(
            extensions=["jinja2.ext.loopcontrols", GenerationTag],
            lstrip_blocks=True,
            trim_blocks=True,
        )
        env.globals.update(raise_exception=refuse, strftime_now=self.now)
        env.filters.update(tojson=self.tojson)
        self.configure(env)
        return env

    def configure(self, env):
        """Change the environment before the template is compiled."""

    def parse(self, source):
        return self.env.parse(source)

    def now(self, format):
        return format and f"{datetime.now():{format}}"

    def tojson(self, value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
        encoder = json.JSONEncoder(
            sort_keys=sort_keys, separators=separators, indent=indent, ensure_ascii=ensure_ascii
        )
        return encoder.encode(value)

    # The request. These methods get parts of a private copy of the chat and may change them.

    def messages(self, messages):
        return [self.message(message) for message in messages]

    def message(self, message):
        fields = {name: value for name, value in message.items() if value is not None}
        return self.share_reasoning(fields)

    def share_reasoning(self, message):
        """Offer the reasoning as `reasoning_content`, and as `thinking` unless that is set."""
        for name in self.reasoning_names:
            if name in message:
                shared = {"thinking": message[name]} | message
                shared["reasoning_content"] = message[name]
                return shared
        return message

    def tools(self, tools):
        return None if tools is None else [self.tool(tool) for tool in tools]

    def tool(self, tool):
        return tool

    def variables(self, variables):
        return variables

    def context(self, chat):
        """Return everything that the template can read."""
        return {
            "documents": None,
            **self.roles,
            **self.variables(chat.get("variables") or {}),
            "messages": self.messages(chat["messages"]),
            "tools": self.tools(chat.get("tools")),
            "add_generation_prompt": chat.get("add_generation_prompt", False),
        }

    # The prompt and its ids

    def render(self, chat) -> str:
        if not chat["messages"]:
            raise ValueError("a chat needs at least one message")
        return self.finish(self.compiled.render(self.context(copy.deepcopy(chat))))

    def finish(self, prompt):
        return prompt

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def chat(self, chat) -> list[int]:
        return self.encode(self.render(chat))


# Helpers for faults


def functions_called(message):
    """Return the `function` objects of a message's tool calls."""
    found = (c.get("function") for c in message.get("tool_calls") or () if isinstance(c, dict))
    return [function for function in found if isinstance(function, dict)]


def rebuild(value, change):
    """Copy a JSON value, passing each value in it through `change`, innermost first."""
    if isinstance(value, dict):
        value = {key: rebuild(item, change) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        value = [rebuild(item, change) for item in value]
    return change(value)


def edit_text(message, change):
    """Pass a message's text through `change`, whether it is a string or a list of parts."""
    content = message.get("content")
    if isinstance(content, str):
        message["content"] = change(content)
    elif isinstance(content, list):
        for part in content:
            if isinstance(part, dict) and isinstance(part.get("text"), str):
                part["text"] = change(part["text"])
    return message


# Helpers for examples


def chat_of(*messages, tools=None, prompt=True, **variables):
    return {
        "messages": list(messages),
        "tools": tools,
        "add_generation_prompt": prompt,
        "variables": variables,
    }


def system(content):
    return {"role": "system", "content": content}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def result(content, call_id="call00001"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def call(name, arguments, call_id="call00001"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_of(name="get_weather", description="Get the weather.", **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def chat_with_call(arguments, answer="done", call_id="call00001"):
    return chat_of(
        user("Go ahead."),
        assistant("", tool_calls=[call("run", arguments, call_id)]),
        result(answer, call_id),
    )
