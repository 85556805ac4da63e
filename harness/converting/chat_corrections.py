"""Work out the chat template and the stop tokens that a repaired GGUF should have."""

from tokspec.converting.corrections import Values
from tokspec.impl.definition import Definition, Source
from tokspec.impl.errors import UsageError
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf.keys import (
    CHAT_TEMPLATE,
    ROLE_KEYS,
    Keys,
    chat_template_values,
    full_key,
    to_values,
)
from tokspec.properties import stop_tokens
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.model_context import ModelContext


def with_templates(values: Values, source: Definition) -> Values:
    """Return the metadata with the source's chat templates in place of its own."""
    if not source.source.chat_templates:
        raise UsageError(
            f"{source.source.name} has no chat template; name the model's folder, or give "
            "--chat-template FILE"
        )
    if problem := facts_of(ModelContext(source)).problem:
        raise UsageError(f"{problem}; a server would not work with it")
    new = chat_template_values(source.source.chat_templates)
    return {
        key: value if key in values and values[key] == value else new.get(key, value)
        for key, value in (values | new).items()
        if key in new or not key.startswith(CHAT_TEMPLATE)
    }


def with_stop_tokens(values: Values, source: Definition) -> Values:
    """Return the metadata with `eot` and `eom` naming the stop tokens that EOS leaves."""
    target = gguf_reader.define(values, Source("GGUF"))
    eos, held = target.source.roles.get("eos"), Keys(values, "").roles
    ends = stop_tokens.turn_ends(ModelContext(target))
    by_name, declared = stop_tokens.known_by_name(target), stop_tokens.declared(source)
    # The source may be as wrong as the GGUF about the end of a turn, which the template settles.
    ending = [id for id in ends if id in declared or id == eos] or [
        id for id in ends if id in by_name
    ]
    wanted = sorted(
        dict.fromkeys([*ending[:1], *declared]), key=lambda id: (id not in ends, id in by_name)
    )
    wanted = [id for id in wanted if id != eos]
    sound = {
        *wanted,
        *ends,
        *by_name,
        *(source.special_ids if source.source.stop_ids is None else ()),
    }
    values = dict(values)
    for role in ("eot", "eom"):
        if role in held and held[role] not in {*sound, eos}:
            del values[full_key(ROLE_KEYS[role])], held[role]
    free = [role for role in ("eot", "eom") if held.get(role) in (None, eos)]
    # One that llama.cpp would stop at anyway gives up its key to one that it would not.
    free += [r for r in ("eom", "eot") if held.get(r) in by_name - {*wanted} and r not in free]
    unnamed = [id for id in wanted if id not in (held.get("eot"), held.get("eom"))]
    return values | to_values(
        {ROLE_KEYS[role]: id for role, id in zip(free, unnamed, strict=False)}
    )
