from support.commands import tokspec, unshortened  # noqa: F401
