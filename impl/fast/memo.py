"""Dictionaries of bounded size that compute what they lack. A hit runs no Python code."""

from collections.abc import Callable
from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

MOST_ENTRIES = 100_000
LONGEST_KEY = 128


class Memo(dict[_Key, _Value]):
    """A cache that calls a function for a missing key."""

    def __init__(self, compute: Callable[[_Key], _Value]) -> None:
        self.compute = compute

    def __missing__(self, key: _Key) -> _Value:
        if len(self) >= MOST_ENTRIES:
            self.clear()
        value = self[key] = self.compute(key)
        return value


class TextMemo(Memo[str, _Value]):
    """Keeps nothing for a long text, which is unlikely to come again."""

    def __missing__(self, key: str) -> _Value:
        value = self.compute(key)
        if len(key) <= LONGEST_KEY:
            if len(self) >= MOST_ENTRIES:
                self.clear()
            self[key] = value
        return value
