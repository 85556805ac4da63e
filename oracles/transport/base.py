"""The interface through which protocol requests reach an engine."""

from collections.abc import Mapping
from typing import Any, Literal


class TransportError(Exception):
    """An engine gave no usable reply, and this connection to it cannot be used again."""

    def __init__(self, kind: Literal["crash", "timeout", "malformed"], message: str) -> None:
        super().__init__(message)
        self.kind, self.message = kind, message


class Transport:
    """One connection to an engine. Its first request is `start`."""

    can_restart = True
    """Whether a new connection reaches an engine that has forgotten every earlier call."""

    def exchange(self, request: Mapping[str, Any], seconds: float) -> Mapping[str, Any]:
        """Return the reply to one request within `seconds`, or raise `TransportError`."""
        raise NotImplementedError

    def close(self) -> None:
        """End the connection, and free what it holds."""

    def abort(self) -> None:
        """As `close`, without waiting for the engine."""
        self.close()

    def log(self) -> str:
        """Return the end of what the engine has logged, for a finding on a failure."""
        return ""
