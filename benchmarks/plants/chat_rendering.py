"""Mistakes in the template engine, in JSON, in the finished prompt, in ids and in kept state."""

import re
from decimal import Decimal

from jinja2 import nodes
from jinja2.filters import do_dictsort
from jinja2.visitor import NodeTransformer

from .chat_port import (
    ChatPort,
    assistant,
    chat_of,
    chat_with_call,
    plant,
    rebuild,
    system,
    tool_of,
    user,
)

CITY = {"type": "string", "description": "The city."}
JSON_STRING = r'"(?:[^"\\]|\\.)*"'


def replace_string_methods(env, **methods):
    """Make templates call the given functions in place of the string methods of those names."""
    lookup = env.getattr

    def find(value, name):
        if isinstance(value, str) and name in methods:
            return lambda *args, **kwargs: methods[name](value, *args, **kwargs)
        return lookup(value, name)

    env.getattr = find


@plant(
    template="google-gemma-2-2b-it.jinja",
    example=chat_of(user("\u3000こんにちは\u00a0")),
    changes_length=True,
)
class TrimKnowsOnlyAscii(ChatPort):
    """The `trim` filter removes only ASCII whitespace and leaves other Unicode spaces."""

    def configure(self, env):
        def trim(value, chars=None):
            return str(value).strip(" \t\n\r\v\f" if chars is None else chars)

        env.filters["trim"] = trim


@plant(
    template="google-gemma-4-31B-it.jinja",
    example=chat_with_call({"method": "GET", "URL": "/index"}),
    changes_length=True,
)
class DictsortIsCaseSensitive(ChatPort):
    """`dictsort` always compares keys by code point, though by default it should ignore case."""

    def configure(self, env):
        def dictsort(value, case_sensitive=False, by="key", reverse=False):
            return do_dictsort(value, True, by, reverse)

        env.filters["dictsort"] = dictsort


@plant(
    template="meta-llama-Llama-3.1-8B-Instruct.jinja",
    example=chat_with_call({"city": "Oslo"}, "Rain"),
    changes_length=True,
)
class StringsAreNotIterable(ChatPort):
    """The test `is iterable` is false for strings."""

    def configure(self, env):
        iterable = env.tests["iterable"]
        env.tests["iterable"] = lambda value: not isinstance(value, str) and iterable(value)


@plant(template="Qwen3-Coder.jinja", example=chat_with_call({"force": True}), changes_length=True)
class BooleansPrintedInLowerCase(ChatPort):
    """The `string` filter writes booleans as `true` and `false`, not `True` and `False`."""

    def configure(self, env):
        string = env.filters["string"]
        env.filters["string"] = lambda v: str(v).lower() if isinstance(v, bool) else string(v)


@plant(
    template="deepseek-ai-DeepSeek-V3.1.jinja",
    example=chat_of(
        user("Which tag ends the reasoning?"),
        assistant("<think>Easy.</think>The tag </think> ends it."),
        user("Thanks."),
    ),
    changes_length=True,
)
class SplitIgnoresItsLimit(ChatPort):
    """The string method `split` ignores `maxsplit` and splits at every separator."""

    def configure(self, env):
        replace_string_methods(env, split=lambda text, sep=None, maxsplit=-1: text.split(sep))


@plant(
    template="NVIDIA-Nemotron-Nano-v2.jinja",
    example=chat_of(user("/no_think Name a color. /no_think")),
    changes_length=True,
)
class ReplaceChangesFirstMatchOnly(ChatPort):
    """The string method `replace` changes only the first match, as JavaScript's does."""

    def configure(self, env):
        def replace(text, old, new, count=1):
            return text.replace(old, new, count)

        replace_string_methods(env, replace=replace)


@plant(
    template="Qwen-Qwen3-0.6B.jinja",
    example=chat_of(user("Next line of code?"), assistant("    return x"), prompt=False),
    changes_length=True,
)
class StripIgnoresItsArgument(ChatPort):
    """The string methods `strip`, `lstrip` and `rstrip` ignore the characters they are given
    and remove all whitespace."""

    def configure(self, env):
        replace_string_methods(
            env,
            strip=lambda text, chars=None: text.strip(),
            lstrip=lambda text, chars=None: text.lstrip(),
            rstrip=lambda text, chars=None: text.rstrip(),
        )


@plant(
    template="mistralai-Mistral-Nemo-Instruct-2407.jinja",
    example=chat_of(user("Go on."), assistant("Yes."), user("Go on."), tools=[tool_of(city=CITY)]),
    changes_length=True,
)
class MappingsComparedByIdentity(ChatPort):
    """`==` compares two mappings by identity, so separate messages with equal fields differ."""

    def configure(self, env):
        env.tests["same"] = lambda a, b: a is b if isinstance(a, dict) else a == b

    def parse(self, source):
        class Rewrite(NodeTransformer):
            def visit_Compare(self, node):
                self.generic_visit(node)
                if [operand.op for operand in node.ops] != ["eq"]:
                    return node
                other = [node.ops[0].expr]
                return nodes.Test(node.expr, "same", other, [], None, None, lineno=node.lineno)

        return Rewrite().visit(super().parse(source)).set_environment(self.env)


@plant(
    template="poolside-Laguna-S-2.1.jinja",
    example=chat_of(user("Hello."), enable_thinking=False),
    changes_length=True,
)
class DefaultReplacesFalseValues(ChatPort):
    """The `default` filter replaces every false value, not only an undefined one."""

    def configure(self, env):
        env.filters["default"] = lambda value, fallback="", boolean=False: value or fallback


@plant(
    template="Cohere2MoE.jinja",
    example=chat_with_call({"totals": {"all": 7, "2024": 4, "2023": 3}}),
    changes_length=True,
)
class IntegerKeysWrittenFirst(ChatPort):
    """`tojson` writes keys that look like array indexes first and in numeric order, as
    JavaScript objects hold them."""

    def tojson(self, value, *args, **kwargs):
        def rank(pair):
            key = str(pair[0])
            return (
                min(int(key), 2**32 - 1) if re.fullmatch(r"0|[1-9][0-9]{0,9}", key) else 2**32 - 1
            )

        def reorder(item):
            return dict(sorted(item.items(), key=rank)) if isinstance(item, dict) else item

        return super().tojson(rebuild(value, reorder), *args, **kwargs)


@plant(
    template="thinkingmachines-Inkling-2-Small.jinja",
    example=chat_with_call({"tolerance": 1e-05}),
    changes_length=True,
)
class SmallFloatsWithoutExponent(ChatPort):
    """`tojson` writes floats below 0.0001 in plain decimal notation: 0.00001 for 1e-05."""

    def tojson(self, value, *args, **kwargs):
        def expand(match):
            return format(Decimal(match[1]), "f") if match[1] else match[0]

        text = super().tojson(value, *args, **kwargs)
        return re.sub(JSON_STRING + r"|(\d(?:\.\d+)?e-\d+)", expand, text)


@plant(
    template="GigaChat3-10B-A1.8B.jinja",
    example=chat_with_call({"text": "One line\u2028and another"}),
    changes_length=True,
)
class LineSeparatorsEscaped(ChatPort):
    """`tojson` always escapes U+2028 and U+2029, as Go's encoder does even with HTML escaping
    turned off."""

    def tojson(self, value, *args, **kwargs):
        text = super().tojson(value, *args, **kwargs)
        return text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


@plant(
    template="meta-llama-Llama-3.3-70B-Instruct.jinja",
    example=chat_of(user("What time is it?"), tools=[tool_of("get_time", "Get the time.")]),
    changes_length=True,
)
class IndentedEmptyContainersSpaced(ChatPort):
    """With an indent, `tojson` writes empty objects and arrays as `{ }` and `[ ]`, as Jackson's
    pretty printer does."""

    def tojson(self, value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
        text = super().tojson(value, ensure_ascii, indent, separators, sort_keys)
        if indent is None:
            return text
        return re.sub(JSON_STRING + r"|(\{\}|\[\])", lambda m: " ".join(m[1] or [m[0]]), text)


@plant(
    template="inclusionai-ling-3.0-flash.jinja",
    example=chat_of(user("Explain this:\r\nHTTP/1.1 200 OK\r\n")),
    changes_length=True,
)
class PromptLineEndingsConverted(ChatPort):
    """The finished prompt passes through a text-mode stream that turns CRLF into LF."""

    def finish(self, prompt):
        return prompt.replace("\r\n", "\n")


@plant(
    template="Kimi-K3.jinja",
    example=chat_with_call({"command": "find . -print0"}, "./a.txt\0./b.txt\0"),
    changes_length=True,
)
class PromptEndsAtNul(ChatPort):
    """The finished prompt is returned as a C string, so it ends at the first NUL character."""

    def finish(self, prompt):
        return prompt.partition("\0")[0]


@plant(
    template="Qwen-Qwen2.5-7B-Instruct.jinja",
    example=chat_of(user("Summarize it. " + "The committee postponed its decision. " * 130)),
    changes_length=True,
    model="smollm2",
)
class LongPromptEncodedInBlocks(ChatPort):
    """The prompt is tokenized in separate blocks of 4,096 characters, so a token that spans the
    end of a block is broken up."""

    def encode(self, text):
        encode = super().encode
        return [i for at in range(0, len(text), 4096) for i in encode(text[at : at + 4096])]


@plant(
    template="microsoft-Phi-3.5-mini-instruct.jinja",
    example=chat_of(user("Well done \U0001f9ea")),
    changes_length=False,
)
class FourByteLeadBecomesUnknown(ChatPort):
    """The byte fallback table ends at 0xEF, so the first byte of a four-byte character gets the
    id of the unknown token."""

    def encode(self, text):
        find = self.tokenizer.token_to_id
        missing = {find(f"<0x{byte:02X}>") for byte in range(0xF0, 0x100)}
        unknown = find(self.roles.get("unk_token", "<unk>"))
        return [unknown if i in missing else i for i in super().encode(text)]


@plant(
    template="LFM2.5-Instruct.jinja",
    example=chat_of(user("Hello.")),
    changes_length=True,
    model="smollm2",
)
class RepeatedBosRemoved(ChatPort):
    """A guard against a double BOS drops the first id when the first two are both BOS, even
    though the template wrote both."""

    def encode(self, text):
        ids = super().encode(text)
        bos = self.tokenizer.token_to_id(self.roles.get("bos_token", ""))
        return ids[1:] if ids[:2] == [bos, bos] else ids


@plant(
    template="poolside-Laguna-XS-2.1.jinja",
    earlier=[chat_of(user("Weather?"), tools=[tool_of(city=CITY)])],
    example=chat_of(user("Weather?"), tools=[tool_of(city=CITY, days={"type": "integer"})]),
    changes_length=True,
)
class ToolsCachedByName(ChatPort):
    """Tool definitions are cached by function name, so a later chat that defines the same name
    differently gets the first definition."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.known = {}

    def tools(self, tools):
        if tools is None:
            return None
        names = [(tool.get("function") or {}).get("name") for tool in tools]
        found = [self.known.get(name, tool) for name, tool in zip(names, tools, strict=True)]
        self.known.update((name, tool) for name, tool in zip(names, found, strict=True) if name)
        return found


@plant(
    template="deepseek-ai-DeepSeek-V4-Flash-0731.jinja",
    earlier=[chat_of(user("Prove it."), enable_thinking=True)],
    example=chat_of(system("Be brief."), user("Hello.")),
    changes_length=True,
)
class VariablesOutliveTheirRequest(ChatPort):
    """A request's variables are merged into the instance's defaults in place, so they apply to
    later chats that do not set them."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.defaults = {}

    def variables(self, variables):
        self.defaults.update(variables)
        return self.defaults
