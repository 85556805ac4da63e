"""Causes that can be told from the number of ids alone."""

from collections.abc import Iterator

from tokspec.impl.chat.record import Chat
from tokspec.impl.chat.renderer import Encode
from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties.faults.chat.altered import Request
from tokspec.properties.faults.chat.altered import fault as chat_fault
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params
from tokspec.spec.plurals import counted

_USER, _SYSTEM = ({"role": role, "content": "a"} for role in ("user", "system"))


def _resized(ids: list[int], by: int) -> list[int]:
    return ids + [0] * by if by >= 0 else ids[:by]


def _tokens(by: int) -> str:
    return f"{counted(abs(by), 'token')} {'fewer' if by < 0 else 'more'}"


def _chat_overheads(evidence: Evidence) -> Iterator[Params]:
    chats = [Chat.of({"messages": messages}) for messages in ([_USER], [_SYSTEM, _USER])]
    plain, with_system = (evidence.excess(chat) for chat in chats)
    if plain:
        yield plain, plain if with_system is None else with_system


def _chat_detail(plain: int, with_system: int) -> str:
    if plain == with_system:
        return f"every chat has {_tokens(plain)}"
    other = _tokens(with_system) if with_system else "the right number"
    return f"a chat without a system message has {_tokens(plain)}, and one with it {other}"


@chat_fault.ids(
    "chat-count-off-by-a-constant",
    "CHAT-10",
    "The count of a chat is off by a number that does not depend on its text",
    "More tokens suggest a hidden system prompt or a second BOS, and fewer a lost default system "
    "prompt or BOS. Compare the server's template with the model's.",
    variants=(),
    guess=_chat_overheads,
    detail=_chat_detail,
    of_counts=True,
)
def _chat_overhead(
    ids: list[int], prompt: str, encode: Encode, request: Request, plain: int, with_system: int
) -> list[int]:
    has_system = any(one.get("role") == "system" for one in request.data["messages"][:1])
    return _resized(ids, with_system if has_system else plain)


@FaultRegistry("template").encode(
    "count-off-by-a-constant",
    "TPL-1",
    "The count of a text is off by a number that does not depend on it",
    "Count BOS and EOS only when add_special is on.",
    variants=(),
    guess=lambda evidence: [(by,)] if (by := evidence.excess("a")) else [],
    detail=lambda by: f"every text has {_tokens(by)}",
    of_counts=True,
)
def _text_overhead(inner: Tokenizer, text: str, parse: bool, add: bool, by: int) -> list[int]:
    return inner.encode(text, parse, add) if add else _resized(inner.encode(text, parse), by)
