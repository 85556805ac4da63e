"""The errors tokspec raises on purpose. Each message is one line that names the cause."""


class TokspecError(Exception):
    """Base class: anything a user can put right, as opposed to a bug in tokspec."""


class UsageError(TokspecError):
    """An argument or setting is wrong."""


class LoadError(TokspecError):
    """A model could not be found or read."""


class UnsupportedError(LoadError):
    """A model is well formed but uses something that tokspec does not reproduce (LOAD-2)."""


class EncodeError(TokspecError):
    """The spec gives no ids for this text, no text for these ids, or no prompt for this chat."""


class ChatTemplateError(TokspecError):
    """A chat template is absent, does not parse, or takes too much time or memory."""


class TokspecWarning(UserWarning):
    """A model loaded, but probably does not say what its publisher meant."""


def brief(value: object, limit: int = 60) -> str:
    """Quote a value from a user's file so that it fits in a one-line message."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."
