"""Mistakes of every stage, from reading the request to the ids and the state kept between calls."""

import json
import re

from jinja2 import Undefined, nodes

from . import chat_port
from .chat_port import ChatPort, assistant, call, chat_of, chat_with_call, system, tool_of, user

HELLO = chat_of(user("Hello."))
CALLS = [call("get_weather", {"city": "Oslo"}), call("get_weather", {"city": "Lima"}, "call00002")]
CLOCK = tool_of("get_time", "Get the time.", zone={"type": "string"})
BARE_TOOL = {"type": "function", "function": {"name": "ping", "parameters": {"type": "object"}}}
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def fault(template, example, **options):
    return chat_port.plant(
        template=f"{template}.jinja", example=example, changes_length=True, **options
    )


@fault("Qwen-Qwen2.5-7B-Instruct", chat_with_call({"city": "Oslo"}))
class ArgumentsLeftAsJsonText(ChatPort):
    """Call arguments reach the template as JSON text, their form on the wire, not as an object."""

    def message(self, message):
        for function in chat_port.functions_called(message):
            if isinstance(function.get("arguments"), dict):
                function["arguments"] = self.tojson(function["arguments"])
        return super().message(message)


@fault("Kimi-K2-Instruct", chat_of(user("Hello.") | {"name": "maria"}))
class ParticipantNameDropped(ChatPort):
    """The field `name` is read only on tool results and is lost on all other messages."""

    def message(self, message):
        if message.get("role") != "tool":
            message.pop("name", None)
        return super().message(message)


@fault("Spark2.5", chat_of(user("Hello."), assistant("Hi."), system("Be brief."), user("Why?")))
class SystemMessagesMovedToFront(ChatPort):
    """All system messages are moved, in their order, in front of the other messages."""

    def messages(self, messages):
        return super().messages(sorted(messages, key=lambda m: m.get("role") != "system"))


@fault("inclusionai-ling-3.0-flash", chat_with_call({"command": "touch a"}, ""))
class EmptyResultGetsPlaceholder(ChatPort):
    """A tool result that is an empty string is replaced with the text `(no output)`."""

    def message(self, message):
        if message.get("role") == "tool" and message.get("content") == "":
            message["content"] = "(no output)"
        return super().message(message)


@fault("MiMo-VL", chat_of(user("Weather?"), assistant("", tool_calls=CALLS), prompt=False))
class ParallelCallsSplitIntoTurns(ChatPort):
    """Each tool call after a message's first is moved into an assistant message of its own."""

    def messages(self, messages):
        turns = []
        for message in messages:
            calls = message.get("tool_calls") or []
            turns.append(message | {"tool_calls": calls[:1]} if calls else message)
            turns.extend(assistant("", tool_calls=[entry]) for entry in calls[1:])
        return super().messages(turns)


@fault("LFM2.5-Instruct", chat_of(user("2+2?"), assistant("<think>Add.</think>4"), user("Sure?")))
class ThinkBlocksCutFromHistory(ChatPort):
    """A leading `<think>` block is cut from assistant text before the template can decide."""

    def message(self, message):
        if message.get("role") == "assistant":
            chat_port.edit_text(message, lambda s: re.sub(r"(?s)^<think>.*?</think>\s*", "", s))
        return super().message(message)


@fault("StepFun3.5-Flash", chat_of(user([{"type": "text", "text": "What is this?"}, PICTURE])))
class ImageUrlPartsRewritten(ChatPort):
    """Each content part of type `image_url` is replaced with the part `{"type": "image"}`."""

    def message(self, message):
        parts = message.get("content")
        for index, part in enumerate(parts if isinstance(parts, list) else ()):
            if isinstance(part, dict) and part.get("type") == "image_url":
                parts[index] = {"type": "image"}
        return super().message(message)


@fault("GLM-4.6", chat_of(user("Is it up?"), tools=[BARE_TOOL]))
class MissingDescriptionBecomesEmpty(ChatPort):
    """A function declared without a description gets an empty one, as its last field."""

    def tool(self, tool):
        (tool.get("function") or {}).setdefault("description", "")
        return tool


@fault("ibm-granite-granite-4.0", chat_of(user("Go."), tools=[tool_of("reset", "Start again.")]))
class EmptyRequiredListOmitted(ChatPort):
    """An empty `required` list is left out of a tool's parameters, as with Go's `omitempty`."""

    def tool(self, tool):
        parameters = (tool.get("function") or {}).get("parameters") or {}
        if parameters.get("required") == []:
            del parameters["required"]
        return tool


@fault("MiniMax-M3", chat_of(user("Time and weather?"), tools=[tool_of(), CLOCK]))
class ToolsSortedByName(ChatPort):
    """Tools reach the template sorted by function name instead of in the order of the request."""

    def tools(self, tools):
        return tools and sorted(tools, key=lambda t: (t.get("function") or {}).get("name") or "")


@fault("Qwen-QwQ-32B", HELLO)
class ThinkingEnabledByDefault(ChatPort):
    """`enable_thinking` is set to true, not left undefined, when the request does not give it."""

    def variables(self, variables):
        return {"enable_thinking": True} | variables


@fault("mistralai-Mistral-Nemo-Instruct-2407", chat_of(user("Hi."), assistant("Hi."), user("So?")))
class EosTokenVariableEmpty(ChatPort):
    """The template gets an empty string as `eos_token`, as if the token had no printable text."""

    def context(self, chat):
        return super().context(chat) | {"eos_token": ""}


@fault("meta-llama-Llama-3.1-8B-Instruct", chat_of(user("Hello."), date_string="02 Mar 2025"))
class UnknownVariablesIgnored(ChatPort):
    """Only four variables that the server knows are passed on to the template; others are lost."""

    def variables(self, variables):
        known = ("enable_thinking", "thinking", "reasoning_effort", "documents")
        return {name: value for name, value in variables.items() if name in known}


@fault("deepseek-ai-DeepSeek-V4", chat_with_call({"zone": "UTC"}) | {"tools": [CLOCK]})
class ToolsWithheldAfterResult(ChatPort):
    """The template gets no tools when the last message is a tool result."""

    def context(self, chat):
        if chat["messages"][-1].get("role") == "tool":
            chat["tools"] = None
        return super().context(chat)


@fault("GLM-4.6", HELLO)
class BlockIndentationKept(ChatPort):
    """`lstrip_blocks` is off, so spaces and tabs before a block tag are written to the prompt."""

    def configure(self, env):
        env.lstrip_blocks = False


@fault("Qwen-Qwen3-0.6B", chat_of(user("Hello."), tools=[]))
class EmptyContainersAreTrue(ChatPort):
    """An `if` whose whole condition is an empty list or mapping is taken, as in JavaScript."""

    def parse(self, source):
        self.env.tests["truthy"] = lambda value: isinstance(value, list | dict) or bool(value)
        tree = super().parse(source)
        for node in list(tree.find_all((nodes.If, nodes.CondExpr))):
            node.test = nodes.Test(node.test, "truthy", [], [], None, None, lineno=node.lineno)
        return tree.set_environment(self.env)


@fault("Qwen3-Coder", chat_with_call({"city": "Oslo"}))
class LoopHasNoPreviousItem(ChatPort):
    """`loop.previtem` is not implemented and is always undefined."""

    def configure(self, env):
        find = env.getattr
        env.getattr = lambda value, name: Undefined() if name == "previtem" else find(value, name)


@fault("Apriel-1.6-15b-Thinker-fixed", chat_of(user("Time?"), tools=[CLOCK]))
class ContainersPrintedAsJson(ChatPort):
    """The `string` filter writes lists and mappings as JSON instead of in Python's notation."""

    def configure(self, env):
        text = env.filters["string"]
        env.filters["string"] = lambda v: self.tojson(v) if isinstance(v, list | dict) else text(v)


@fault("poolside-Laguna-XS-2.1", chat_with_call({"path": "a.txt", "content": "Hello."}))
class ItemsComeInKeyOrder(ChatPort):
    """The `items` method and filter give a mapping's entries sorted by key, not in their order."""

    def configure(self, env):
        find, items = env.getattr, env.filters["items"]

        def ordered(value):
            return sorted(items(value), key=lambda pair: str(pair[0]))

        def attribute(value, name):
            if isinstance(value, dict) and name == "items":
                return lambda: ordered(value)
            return find(value, name)

        env.getattr, env.filters["items"] = attribute, ordered


@fault("moonshotai-Kimi-K2", chat_with_call({"amount": 20.0}))
class WholeFloatsLoseTheirPoint(ChatPort):
    """`tojson` writes a whole float below 1e21 as an integer, 20 for 20.0, as JavaScript does."""

    def tojson(self, value, *args, **kwargs):
        def whole(v):
            return int(v) if isinstance(v, float) and v.is_integer() and abs(v) < 1e21 else v

        return super().tojson(chat_port.rebuild(value, whole), *args, **kwargs)


@fault("deepseek-ai-DeepSeek-V3.1", chat_with_call({"path": "src/main.c"}))
class SlashesEscapedInJson(ChatPort):
    """`tojson` puts a backslash before every slash, as Swift's encoder does by default."""

    def tojson(self, value, *args, **kwargs):
        return super().tojson(value, *args, **kwargs).replace("/", "\\/")


@fault("Cohere2MoE", chat_with_call({"command": "make && ./run > log"}))
class HtmlCharactersEscapedInJson(ChatPort):
    """`tojson` writes `<`, `>` and `&` as Unicode escapes, as Go's encoder does by default."""

    def tojson(self, value, *args, **kwargs):
        text = super().tojson(value, *args, **kwargs)
        return re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", text)


@fault("thinkingmachines-Inkling-2-Small", chat_with_call({"sizes": [1, 2]}))
class SeparatorsArgumentIgnored(ChatPort):
    """`tojson` accepts the argument `separators` but always uses the default separators."""

    def tojson(self, value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
        return super().tojson(value, ensure_ascii, indent, None, sort_keys)


@fault("tencent-Hy3", chat_of(user("She is a \U0001f469\u200d\U0001f52c.")))
class ZeroWidthCharactersRemoved(ChatPort):
    """A sanitizer removes U+200B to U+200D, U+2060 and U+FEFF from message text."""

    def message(self, message):
        table = dict.fromkeys((0x200B, 0x200C, 0x200D, 0x2060, 0xFEFF))
        return super().message(chat_port.edit_text(message, lambda text: text.translate(table)))


@fault("google-gemma-2-2b-it", chat_of(user("What does <s>old</s> mean in HTML?")))
class SpecialTokensCutFromUserText(ChatPort):
    """A guard against injection deletes the text of the BOS and EOS tokens from user messages."""

    def message(self, message):
        pattern = "|".join(re.escape(self.roles.get(n, "")) for n in ("bos_token", "eos_token"))
        if message.get("role") == "user":
            chat_port.edit_text(message, lambda text: re.sub(pattern, "", text))
        return super().message(message)


@fault("ByteDance-Seed-OSS", HELLO)
class PromptEndTrimmed(ChatPort):
    """Whitespace is removed from the end of the finished prompt."""

    def finish(self, prompt):
        return prompt.rstrip()


@fault("LFM2-8B-A1B", HELLO, model="smollm2")
class WhitespaceAfterEosSwallowed(ChatPort):
    """The tokenizer treats the EOS token as if it had `rstrip` set and drops whitespace after it;
    the prompt text is correct."""

    def encode(self, text):
        eos = self.roles.get("eos_token")
        return super().encode(re.sub(f"({re.escape(eos)})\\s+", r"\1", text) if eos else text)


@fault("microsoft-Phi-3.5-mini-instruct", chat_of(user("Sum up. " + "The vote was close. " * 450)))
class IdsCutToDefaultContext(ChatPort):
    """Only the last 2,048 ids are kept, because a default context size silently applies."""

    def encode(self, text):
        return super().encode(text)[-2048:]


@fault(
    "unsloth-Apriel-1.5", chat_of(user("Hello."), assistant("Hi."), user("So?")), earlier=[HELLO]
)
class ContinuedPromptEncodedSeparately(ChatPort):
    """When a prompt extends the previous one, the previous ids are reused and only the new text
    is tokenized, on its own, so the ids can be wrong where the two meet."""

    previous = ("", ())

    def encode(self, text):
        start, ids = self.previous if text.startswith(self.previous[0]) else ("", ())
        self.previous = (text, (*ids, *super().encode(text[len(start) :])))
        return list(self.previous[1])


@fault("poolside-Laguna-S-2.1", chat_of(user("Hello."), prompt=False), earlier=[HELLO])
class CacheKeyOmitsGenerationPrompt(ChatPort):
    """Prompts are cached under a key that covers the whole request but `add_generation_prompt`."""

    def render(self, chat):
        cache = vars(self).setdefault("cache", {})
        key = json.dumps([chat["messages"], chat.get("tools"), chat.get("variables") or {}])
        if key not in cache:
            cache[key] = super().render(chat)
        return cache[key]
