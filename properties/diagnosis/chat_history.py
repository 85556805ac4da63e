"""Shrink a pair of chats of which the first spoils the second, and name what is kept between."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from tokspec.impl.chat.record import Chat, changed
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.operations import CHAT, ENCODE, RENDER
from tokspec.oracles.operations.chat_form import is_well_formed
from tokspec.oracles.operations.chat_shrinking import edits
from tokspec.properties.cases import Case, first_difference, predict
from tokspec.properties.faults.registry import id_list
from tokspec.properties.inputs.chats.parts import Data
from tokspec.spec.causes import Cause

Pair = tuple[Chat, Chat]
_MOST_TRIES = 400
_STALE, _LEFTOVER, _PREFIX = CAUSES = [
    Cause(id, "chat", title, fix=fix, clause="PROP-5")
    for id, title, fix in (
        (
            "stale-prompt",
            "The prompt of an earlier chat is given again",
            "Key the cache by the messages, the tools, the variables and add_generation_prompt.",
        ),
        (
            "earlier-chat-leaks",
            "A part of an earlier chat is used in this one",
            "Build the template's variables anew for each chat.",
        ),
        (
            "chat-prefix-reused",
            "What an earlier chat gave is kept as the start of a longer one",
            "Render and encode the whole chat, and only then look for the prefix that is cached.",
        ),
    )
]


def shrunk(pair: Pair, fails: Callable[[Pair], bool]) -> Pair:
    """Make each edit in both chats, which keeps what they have in common."""
    seen = {pair}
    while len(seen) < _MOST_TRIES:
        fresh = (one for one in _simpler(pair) if one not in seen and len(seen) < _MOST_TRIES)
        if (found := next((one for one in fresh if seen.add(one) or fails(one)), None)) is None:  # type: ignore[func-returns-value]
            break
        pair = found
    return pair


def _simpler(pair: Pair) -> Iterator[Pair]:
    first, second = (chat.data for chat in pair)
    for path, change in edits(second):
        with suppress(LookupError, TypeError, AttributeError):  # the first has no such place
            both = changed(first, path, change), changed(second, path, change)
            yield from [(Chat.of(both[0]), Chat.of(both[1]))] * all(map(is_well_formed, both))


def cause(predictor: Tokenizer, earlier: Chat, case: Case) -> Cause | None:
    old, new = earlier.data, case.input.data

    def gives_it(data: Data) -> bool:
        return bool(predict(predictor, case.mode, Chat.of(data)) == case.actual)

    differing = [key for key in new if Chat.of(new | {key: old[key]}) != case.input]
    if gives_it(old) and differing:
        # A cache and a value that lingers look alike where only that value differs.
        may_linger = differing in (["tools"], ["variables"]) and not new[differing[0]]
        if not may_linger:
            return replace(_STALE, detail=f"they differ in {' and '.join(differing)}", instances=())
    mixtures = {
        "its tools": new | {"tools": old["tools"]},
        "its variables": new | {"variables": old["variables"] | new["variables"]},
        "its messages": new | {"messages": old["messages"] + new["messages"]},
        "its first message": new | {"messages": old["messages"][:1] + new["messages"]},
        "its first message, in place of this one's": new
        | {"messages": old["messages"][:1] + new["messages"][1:]},
    }
    if name := next((name for name, data in mixtures.items() if gives_it(data)), None):
        return replace(_LEFTOVER, detail=name, instances=(name,))
    return _PREFIX if _starts_with_earlier(predictor, earlier, case) else None


def _starts_with_earlier(predictor: Tokenizer, earlier: Chat, case: Case) -> bool:
    """Say whether the answer is the earlier prompt, or its ids, and then the rest of this one."""
    old, new = earlier.data, case.input.data
    count, prompt = len(old["messages"]), predict(predictor, RENDER, case.input)
    if not isinstance(prompt, str) or count > len(new["messages"]):
        return False
    for opens in (old["add_generation_prompt"], False):
        start = predict(predictor, RENDER, Chat.of(old | {"add_generation_prompt": opens}))
        if not isinstance(start, str):
            continue
        if case.mode == CHAT and prompt.startswith(start):
            ids = (predict(predictor, ENCODE, part) for part in (start, prompt[len(start) :]))
            if [id for part in ids for id in id_list(part)] == case.actual:
                return True
        if case.mode == RENDER and first_difference(start, prompt) < len(start):
            if case.actual.startswith(start) and prompt.endswith(case.actual[len(start) :]):
                return True
    return False
