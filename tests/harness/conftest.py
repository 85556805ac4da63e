from support.commands import tokspec  # noqa: F401
