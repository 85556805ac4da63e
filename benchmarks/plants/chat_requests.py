"""Mistakes in reading the request, in the template's variables and in handling message text."""

import json
import re
import unicodedata

from .chat_port import (
    ChatPort,
    assistant,
    call,
    chat_of,
    chat_with_call,
    edit_text,
    functions_called,
    plant,
    rebuild,
    result,
    system,
    tool_of,
    user,
)

CITY = {"type": "string", "description": "The city."}
OSLO = call("get_weather", {"city": "Oslo"})
LIMA = call("get_weather", {"city": "Lima"}, "call00002")


@plant(
    template="GLM-4.6.jinja",
    example=chat_of(user([{"type": "text", "text": "Read"}, {"type": "text", "text": " this."}])),
    changes_length=True,
)
class TextPartsJoinedWithNewline(ChatPort):
    """A content list that holds only text parts is flattened into one string, with a newline
    between the parts, before the template sees it."""

    def message(self, message):
        parts = message.get("content")
        if isinstance(parts, list) and parts:
            texts = [part.get("text") if isinstance(part, dict) else None for part in parts]
            if all(isinstance(text, str) for text in texts):
                message["content"] = "\n".join(texts)
        return super().message(message)


@plant(
    template="LFM2.5-VL.jinja",
    example=chat_of(user("Weather in Oslo?"), assistant(None, tool_calls=[OSLO]), result("Rain")),
    changes_length=True,
)
class AbsentContentBecomesEmpty(ChatPort):
    """Null or missing content reaches the template as an empty string instead of undefined."""

    def message(self, message):
        if message.get("content") is None:
            message["content"] = ""
        return super().message(message)


@plant(
    template="microsoft-Phi-3.5-mini-instruct.jinja",
    example=chat_of(user("Hello."), user("Are you there?")),
    changes_length=True,
)
class AdjacentUserMessagesMerged(ChatPort):
    """Consecutive user messages with string content are merged, with a blank line between."""

    def messages(self, messages):
        def plain(message):
            return message.get("role") == "user" and isinstance(message.get("content"), str)

        merged = []
        for message in messages:
            if merged and plain(merged[-1]) and plain(message):
                merged[-1]["content"] += "\n\n" + message["content"]
            else:
                merged.append(message)
        return super().messages(merged)


@plant(
    template="Qwen-Qwen2.5-7B-Instruct.jinja",
    example=chat_of(user("Forecast?"), tools=[tool_of(days={"type": "integer", "minimum": 1})]),
    changes_length=True,
)
class UnknownSchemaKeywordsDropped(ChatPort):
    """Each parameter of a tool is read into a fixed structure, which loses every schema keyword
    but type, description, enum, items, properties and required."""

    known = ("type", "description", "enum", "items", "properties", "required")

    def tool(self, tool):
        parameters = (tool.get("function") or {}).get("parameters") or {}
        properties = parameters.get("properties") or {}
        for name, schema in properties.items():
            if isinstance(schema, dict):
                properties[name] = {k: v for k, v in schema.items() if k in self.known}
        return tool


@plant(
    template="ibm-granite-granite-4.0.jinja",
    example=chat_of(user("Weather?"), tools=[tool_of(city={"type": ["string", "null"]})]),
    changes_length=True,
)
class TypeListKeepsFirstEntry(ChatPort):
    """A schema's `type` is stored as one string, so a list of types keeps only its first entry."""

    def tool(self, tool):
        def narrow(value):
            if isinstance(value, dict) and isinstance(value.get("type"), list) and value["type"]:
                value["type"] = value["type"][0]
            return value

        return rebuild(tool, narrow)


@plant(
    template="moonshotai-Kimi-K2.jinja",
    example=chat_with_call({}, call_id="chatcmpl-tool-5b1f0c7e9a3d4e62b8c4d7a1f09e3c55"),
    changes_length=True,
)
class CallIdsCutAtFortyCharacters(ChatPort):
    """The ids in tool calls and tool results are cut to 40 characters, another API's limit."""

    def message(self, message):
        places = [(entry, "id") for entry in message.get("tool_calls") or ()]
        for holder, key in [*places, (message, "tool_call_id")]:
            if isinstance(holder.get(key), str):
                holder[key] = holder[key][:40]
        return super().message(message)


@plant(
    template="MiMo-VL.jinja",
    example=chat_of(
        user("Weather in Oslo and Lima?"),
        assistant("", tool_calls=[OSLO, LIMA]),
        result("Sun", "call00002"),
        result("Rain"),
    ),
    changes_length=True,
)
class ResultsSortedIntoCallOrder(ChatPort):
    """The tool results after an assistant message are put in the order of its calls instead of
    staying in the order in which they were sent."""

    def messages(self, messages):
        for index, message in enumerate(messages):
            order = {c.get("id"): n for n, c in enumerate(message.get("tool_calls") or ())}
            start = end = index + 1
            while end < len(messages) and messages[end].get("role") == "tool":
                end += 1
            results = messages[start:end]
            if all(m.get("tool_call_id") in order for m in results):
                messages[start:end] = sorted(results, key=lambda m: order[m.get("tool_call_id")])
        return super().messages(messages)


@plant(
    template="Spark2.5.jinja",
    example=chat_with_call({"post_id": 1790123456789012345}),
    changes_length=True,
)
class LargeIntegersRounded(ChatPort):
    """Numbers in call arguments are parsed as doubles, so integers above 2**53 lose digits."""

    def message(self, message):
        def as_double(value):
            if isinstance(value, int) and 2**53 < abs(value) < 2**1023:
                return int(float(value))
            return value

        for function in functions_called(message):
            function.update(rebuild(function, as_double))
        return super().message(message)


@plant(
    template="deepseek-ai-DeepSeek-V4.jinja",
    example=chat_with_call({"city": "Oslo", "unit": None}),
    changes_length=True,
)
class NullArgumentsDropped(ChatPort):
    """The removal of null message fields is recursive, so it also removes null values from
    nested objects such as the arguments of a tool call."""

    def message(self, message):
        def prune(value):
            if isinstance(value, dict):
                return {key: item for key, item in value.items() if item is not None}
            return value

        return super().message(rebuild(message, prune))


@plant(
    template="Qwen-QwQ-32B.jinja",
    example=chat_of(user("Weather?"), assistant("Let me check.", tool_calls=[OSLO]), result("Sun")),
    changes_length=True,
)
class TextBesideCallsLost(ChatPort):
    """An assistant message is taken to be either text or tool calls, so the text of a message
    that has both is emptied."""

    def message(self, message):
        if message.get("tool_calls") and message.get("content"):
            message["content"] = ""
        return super().message(message)


@plant(
    template="LFM2-8B-A1B.jinja",
    example=chat_of({"role": "developer", "content": "Be brief."}, user("Hello.")),
    changes_length=True,
)
class DeveloperRoleRenamed(ChatPort):
    """The role `developer` is rewritten to `system` before the template sees it."""

    def message(self, message):
        if message.get("role") == "developer":
            message["role"] = "system"
        return super().message(message)


@plant(
    template="NousResearch-Hermes-2-Pro-Llama-3-8B-tool_use.jinja",
    example=chat_of(user("Weather?"), tools=[tool_of("weather.current", city=CITY)]),
    changes_length=True,
)
class ToolNamesSanitized(ChatPort):
    """In the names of declared and called functions, each character other than an ASCII letter,
    a digit, `_` or `-` is replaced with `_`."""

    def clean(self, function):
        if isinstance(function.get("name"), str):
            function["name"] = re.sub(r"[^A-Za-z0-9_-]", "_", function["name"])

    def tool(self, tool):
        self.clean(tool.get("function") or {})
        return tool

    def message(self, message):
        for function in functions_called(message):
            self.clean(function)
        return super().message(message)


@plant(
    template="MiniMax-M1.jinja",
    example=chat_with_call({"city": "Oslo"}, '{"temperature":4,"sky":"rain"}'),
    changes_length=True,
)
class JsonResultsReformatted(ChatPort):
    """A tool result whose text is a JSON object or array is parsed and written again, which
    replaces its original spacing and escapes."""

    def message(self, message):
        def reformat(text):
            try:
                value = json.loads(text)
            except (ValueError, RecursionError):
                return text
            return self.tojson(value) if isinstance(value, dict | list) else text

        if message.get("role") == "tool":
            edit_text(message, reformat)
        return super().message(message)


@plant(
    template="MiniMax-M3.jinja",
    example=chat_of(user([{"type": "text", "text": "What is this?"}, {"type": "image"}])),
    changes_length=True,
)
class ImagesMovedBeforeText(ChatPort):
    """A message's images are kept apart from its other parts and put back in front of them."""

    def message(self, message):
        def is_image(part):
            return isinstance(part, dict) and part.get("type") in ("image", "image_url")

        if isinstance(message.get("content"), list):
            message["content"].sort(key=is_image, reverse=True)
        return super().message(message)


@plant(
    template="StepFun3.5-Flash.jinja",
    example=chat_of(
        user("Weather?"),
        assistant("", reasoning="I need the tool.", tool_calls=[OSLO]),
        result("Sun"),
    ),
    changes_length=True,
)
class ReasoningFieldNotCopied(ChatPort):
    """Reasoning sent in the field `reasoning` is not copied to `reasoning_content` and
    `thinking`; the other two names are handled correctly."""

    reasoning_names = ("reasoning_content", "thinking")


@plant(
    template="ByteDance-Seed-OSS.jinja",
    example=chat_of(user("Hello."), thinking_budget=0),
    changes_length=True,
)
class ZeroVariablesOmitted(ChatPort):
    """A template variable whose value is the number zero is taken as unset and left out."""

    def variables(self, variables):
        return {k: v for k, v in variables.items() if isinstance(v, bool) or v != 0}


@plant(
    template="ibm-granite-granite-3.3-2B-Instruct.jinja",
    example=chat_of(
        system("Use the documents."),
        user("When does it open?"),
        documents=[{"doc_id": 1, "title": "Hours", "text": "It opens at nine."}],
    ),
    changes_length=True,
)
class DocumentsOverwritten(ChatPort):
    """The default `documents=None` is applied after the request's variables and replaces the
    documents given there."""

    def context(self, chat):
        return super().context(chat) | {"documents": None}


@plant(
    template="meta-llama-Llama-3.3-70B-Instruct.jinja",
    example=chat_of(user("Hello."), tools=[]),
    changes_length=True,
)
class EmptyToolListBecomesNull(ChatPort):
    """An empty list of tools reaches the template as none."""

    def tools(self, tools):
        return super().tools(tools) or None


@plant(
    template="deepseek-ai-DeepSeek-R1-Distill-Qwen-32B.jinja",
    example=chat_of(user("Hello."), assistant("Hi.")),
    changes_length=True,
)
class NoGenerationPromptAfterAssistant(ChatPort):
    """`add_generation_prompt` is forced to false when the last message is the assistant's."""

    def context(self, chat):
        if chat["messages"][-1].get("role") == "assistant":
            chat["add_generation_prompt"] = False
        return super().context(chat)


@plant(
    template="tencent-Hy3.jinja",
    example=chat_of(user("Open cafe\u0301.txt")),
    changes_length=True,
)
class MessageTextComposed(ChatPort):
    """Message text is normalized to NFC, which composes letters with their combining marks."""

    def message(self, message):
        return super().message(edit_text(message, lambda s: unicodedata.normalize("NFC", s)))
