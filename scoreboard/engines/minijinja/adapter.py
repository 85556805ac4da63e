"""Checks minijinja: `tokspec check MODEL --subject py:adapter.py:Adapter`."""

from datetime import datetime
from importlib.metadata import version

import minijinja


def raise_exception(message):
    raise minijinja.TemplateError(message)


def prepared(message):
    """CHAT-3 is the caller's work and not the library's, so it is done here."""
    kept = {key: value for key, value in message.items() if value is not None}
    for name in ("reasoning_content", "thinking", "reasoning"):
        if name in kept:
            return {"thinking": kept[name], **kept, "reasoning_content": kept[name]}
    return kept


class Adapter:
    """A factory is given `chat_template` and `roles` if it has parameters of those names."""

    name = "minijinja"
    version = version("minijinja")

    def __init__(self, model_path, chat_template, roles):
        self.environment = minijinja.Environment(
            templates={"chat": chat_template},
            trim_blocks=True,
            lstrip_blocks=True,
            pycompat=True,
            globals={
                "raise_exception": raise_exception,
                "strftime_now": lambda format: datetime.now().strftime(format),
                "documents": None,
                **roles,
            },
        )

    def render_chat(self, messages, **variables):
        messages = [prepared(message) for message in messages]
        return self.environment.render_template("chat", messages=messages, **variables)
