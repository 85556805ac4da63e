"""The tokens at which an answer is meant to end, and those that the template writes there."""

from contextlib import suppress

from tokspec.impl.definition import Definition
from tokspec.impl.errors import ChatTemplateError
from tokspec.impl.formats.gguf.token_types import ENDS_BY_NAME
from tokspec.properties.inputs.chats import parts
from tokspec.properties.inputs.chats.frames import SLOT
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.model_context import ModelContext
from tokspec.spec import implements

STOP_ROLES = ("eos", "eot", "eom")
_NEXT = "NEXT-QUESTION"


@implements("CHAT-12")
def declared(definition: Definition) -> list[int]:
    """Return the ids that the model's files name as ending an answer."""
    named = (definition.role_id(role) for role in STOP_ROLES)
    ids = dict.fromkeys([*named, *(definition.source.stop_ids or ())])
    return [id for id in ids if id is not None and id in definition.tokens]


def known_by_name(definition: Definition) -> set[int]:
    """Return the further ids at which llama.cpp stops with a GGUF, because of their text."""
    added = definition.added if definition.source.format == "GGUF" else ()
    return {token.id for token in added if token.special and token.content in ENDS_BY_NAME}


def turn_ends(context: ModelContext) -> list[int]:
    """Return the control tokens that follow an assistant's text, where it ends the chat or a turn.

    A model is trained to write them, so it stops only if one of them is a stop token.
    """
    answer = parts.assistant(SLOT)
    drafts = [
        parts.chat(parts.user(), answer, opens=False),
        parts.chat(parts.user(), answer, parts.user(_NEXT)),
    ]
    found: list[int] = []
    with suppress(ChatTemplateError):
        for chat in facts_of(context).accepted(drafts):
            _, written, after = (context.prompt(chat) or "").rpartition(SLOT)
            between = context.ids(after.partition(_NEXT)[0]) if written else []
            controls = [id for id in between if id in context.added_ids]
            found += controls[:1] if chat.data["add_generation_prompt"] else controls
    return [*dict.fromkeys(found)]
