"""Hold another package's transport to the protocol's timeouts and types."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from tokspec.impl.errors import brief
from tokspec.oracles.transport.base import Transport, TransportError


class PluginTransport(Transport):
    """Connects and exchanges in a thread, so that a call which never returns is a timeout."""

    def __init__(self, connect: Callable[[], Transport]) -> None:
        self._connect, self._inner, self._log = connect, Transport(), ""

    def exchange(self, request: Mapping[str, Any], seconds: float) -> Mapping[str, Any]:
        replies: SimpleQueue[object] = SimpleQueue()

        def run() -> None:
            try:
                if request["op"] == "start":
                    self._inner = self._connect()
                    self.can_restart = self._inner.can_restart
                reply = self._inner.exchange(json.loads(json.dumps(request)), seconds)
                replies.put(json.loads(json.dumps(reply)))
            except TransportError as error:
                replies.put(error)
            except BaseException as error:
                replies.put(TransportError("crash", f"raised {error!r:.300}"))

        Thread(target=run, daemon=True).start()
        try:
            reply = replies.get(timeout=seconds)
        except Empty:
            raise TransportError("timeout", f"gave no reply within {seconds:.3g} s") from None
        if isinstance(reply, TransportError):
            raise reply
        if not isinstance(reply, dict):
            raise TransportError("malformed", f"replied {brief(reply)}, which is not an object")
        return reply

    def close(self) -> None:
        # A broken connection must not cost the finding on it.
        with suppress(Exception):
            self._log = str(self._inner.log())
        with suppress(Exception):
            self._inner.close()

    def log(self) -> str:
        return self._log
