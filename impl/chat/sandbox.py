"""Run templates in a child process.

Jinja2's sandbox keeps a template from Python's internals, but not from looping for ever or filling
memory inside a single operation. Only a process can be stopped there.
"""

import atexit
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from tokspec.impl.chat.dialect import Dialect
from tokspec.impl.errors import ChatTemplateError, EncodeError
from tokspec.spec import implements

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from tokspec.impl.chat.sandbox_main import main; main()"
)
_LARGEST_CACHED_BYTES = 4000
_TIMER_STATUS = -signal.SIGPROF if hasattr(signal, "SIGPROF") else 1
"""The child's exit status when a template has used up its time."""
_OUT_OF_TIME = (
    "the chat template was stopped after seconds of work on one chat; look for a loop that does "
    "not end or a value that keeps growing"
)


class _Child:
    """The process, which starts on first use and again after a template has ended it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def exchange(self, *request: object) -> tuple[str, str]:
        with self._lock:
            try:
                process = self._running()
                assert process.stdin and process.stdout
                with suppress(BrokenPipeError):  # its exit status says why
                    process.stdin.write(pickle.dumps(request))
                    process.stdin.flush()
                line = process.stdout.readline()
            except BaseException:
                self.close()  # its next line would answer a request that nobody awaits
                raise
            if not line:
                status = process.wait()
                self.close()
                if status == _TIMER_STATUS:
                    return "unusable", _OUT_OF_TIME
                # Raised, so that it is not cached: the template may have had no part in it.
                how = f"by signal {-status}" if status < 0 else f"with status {status}"
                raise ChatTemplateError(f"the process that runs chat templates ended {how}")
        kind, text = json.loads(line)
        return kind, text

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.close()
            path = json.dumps([*map(os.fspath, sys.path)])
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        return self._process

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


@lru_cache(maxsize=1)
def _child_of(pid: int) -> _Child:
    """A forked process must not share its parent's."""
    child = _Child()
    atexit.register(lambda: child.close() if pid == os.getpid() else None)
    return child


def _exchange(*request: object) -> tuple[str, str]:
    return _child_of(os.getpid()).exchange(*request)


_cached_exchange = lru_cache(maxsize=16_384)(_exchange)


@implements("CHAT-11")
def render(dialect: Dialect, source: str, variables: dict[str, Any], now: datetime) -> str:
    """Raise `EncodeError` if the template rejects the chat, or else `ChatTemplateError`."""
    packed = pickle.dumps(variables)
    exchange = _cached_exchange if len(packed) <= _LARGEST_CACHED_BYTES else _exchange
    kind, text = exchange(dialect, source, packed, now)
    if kind == "unusable":
        raise ChatTemplateError(text)
    if kind == "rejected":
        raise EncodeError(f"the chat template rejects this chat: {text}")
    return text
