"""Rules on the chat template, and on the tokens at which an answer ends."""

from collections.abc import Iterator

from tokspec.impl.chat.record import Chat
from tokspec.impl.errors import ChatTemplateError, brief
from tokspec.linting.rules import Problem
from tokspec.oracles.operations import RENDER
from tokspec.properties import stop_tokens
from tokspec.properties.inputs.chats import parts, structures
from tokspec.properties.inputs.chats.frames import SLOT
from tokspec.properties.inputs.chats.template_facts import TemplateFacts, facts_of
from tokspec.properties.model_context import ModelContext


def check(context: ModelContext) -> Iterator[Problem]:
    facts = facts_of(context)
    if not facts.sources:
        return
    try:
        _ = facts.trees
        facts.accepted(structures.everyday())  # each template, and its loops over tools, has a turn
    except ChatTemplateError as error:
        yield Problem("chat-template-unusable", f"{_sentence(str(error))}.")
        return
    ordinary = parts.chat(parts.user(SLOT))
    accepted = facts.accepted([ordinary, parts.chat(parts.user(parts.text_parts(SLOT)))])
    if not facts.problem and any(SLOT in (context.prompt(chat) or "") for chat in accepted):
        yield from _turn_end(context, facts)
        return
    detail = _sentence(facts.problem or "the prompt does not hold the user's message")
    yield Problem("chat-template-renders-nothing", f"{detail}.", Chat.of(ordinary), RENDER)


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:].rstrip(".")


def _turn_end(context: ModelContext, facts: TemplateFacts) -> Iterator[Problem]:
    definition = context.definition
    ends, stops = stop_tokens.turn_ends(context), stop_tokens.declared(definition)
    if not ends or not {*ends}.isdisjoint(stops):
        return

    def listed(ids: list[int]) -> str:
        return ", ".join(f"{brief(definition.tokens[id])} (id {id})" for id in ids)

    excuse = ""
    if not stops:
        excuse = "no settings beside the file name any stop token"
    elif not stop_tokens.known_by_name(definition).isdisjoint(ends):
        excuse = "llama.cpp knows it by its text and stops there, though other programs may not"
    where = "eos_token_id of generation_config.json"
    if definition.source.format == "GGUF":
        where = "tokenizer.ggml.eos_token_id or eot_token_id"
    answered = parts.chat(parts.user(), parts.assistant(), opens=False)
    yield Problem(
        rule="turn-end-not-a-stop-token",
        detail=f"It is {listed(ends[:1])}, and the model stops at {listed(stops) or 'nothing'}.",
        input=next(iter(facts.accepted([answered])), None),
        mode=RENDER,
        excuse=excuse,
        fix=f"Put {ends[0]} in {where}.",
    )
