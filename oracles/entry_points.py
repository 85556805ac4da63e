"""Find what other installed packages add to tokspec."""

from functools import cache
from importlib import metadata
from typing import Any

from tokspec.impl.errors import UsageError


@cache
def names(group: str) -> list[str]:
    return sorted(metadata.entry_points(group=group).names)


def load(group: str, name: str) -> Any:
    point = metadata.entry_points(group=group)[name]
    try:
        return point.load()
    except Exception as error:
        raise UsageError(
            f"the plugin {point.value} could not be loaded ({error!r}); mend or uninstall it"
        ) from None
