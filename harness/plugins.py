"""What another package needs to add an engine. docs/plugins.md has an example."""

from tokspec.oracles.transport.base import Transport, TransportError

__all__ = ["Transport", "TransportError"]
