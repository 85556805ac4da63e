from . import chat_mistakes_a, chat_mistakes_b  # noqa: F401

TRUE_CAUSES = {}
