"""A child process that is spoken to in lines, and that cannot hang, flood or outlive us."""

import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue, SimpleQueue
from typing import IO

import psutil

from tokspec.oracles.engine_spec import KEY_VARIABLE
from tokspec.oracles.transport.base import TransportError
from tokspec.oracles.transport.request_limits import TICK_SECONDS, RequestLimits, family

STDERR_TAIL_BYTES = 4000
_CHUNK_BYTES = 1 << 16
_POSIX = os.name == "posix"
# Leads the child's process group, and ends the group when our end of its stdin closes. The
# kernel closes that however we die, and the group holds whatever the child has started.
_GUARD = "import os; os.read(0, 1); os.killpg(0, 9)"


class ChildProcess:
    """A running program. Each pipe has a thread, so that none can fill up and block either side."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._inbox: Queue[bytes] = Queue(maxsize=256)
        self._lines: deque[bytes] = deque()
        self._partial = bytearray()
        self._tail = bytearray()
        self._ended = False
        self._started: list[subprocess.Popen[bytes]] = []
        over = threading.Event()
        self.kill = weakref.finalize(
            self, _kill, os.getpid(), self._started, self._outbox, self._inbox, over
        )
        try:
            self.process = self._spawn(command, environment)
        except BaseException:
            self.kill()
            raise
        _ALIVE.add(self)
        self._threads = [
            threading.Thread(target=target, args=arguments, daemon=True)
            for target, arguments in (
                (_feed, (self.process.stdin, self._outbox)),
                (_collect, (self.process.stdout, self._inbox, over)),
                (_keep_tail, (self.process.stderr, self._tail)),
            )
        ]
        for thread in self._threads:
            thread.start()

    def _spawn(
        self, command: Sequence[str], environment: Mapping[str, str]
    ) -> subprocess.Popen[bytes]:
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        if _POSIX:
            guard = [sys.executable, "-I", "-S", "-c", _GUARD]
            self._started.append(
                subprocess.Popen(guard, stdin=pipe, stdout=nowhere, stderr=nowhere, process_group=0)
            )
        process = subprocess.Popen(
            command,
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env={k: v for k, v in (os.environ | dict(environment)).items() if k != KEY_VARIABLE},
            process_group=self._started[0].pid if _POSIX else None,
        )
        self._started.append(process)
        with suppress(OSError):  # if Linux runs out of memory, it should end the child and not us
            Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")
        return process

    def send(self, line: bytes) -> None:
        self._outbox.put(line)

    def end_input(self) -> None:
        self._outbox.put(None)

    def waiting_lines(self) -> list[bytes]:
        """Take the lines that have arrived, without waiting for any."""
        for _ in range(self._inbox.qsize()):
            self._take(self._inbox.get())
        lines = list(self._lines)
        self._lines.clear()
        return lines

    def read_line(self, request_limits: RequestLimits) -> bytes:
        """Return the next line of stdout, or raise `TransportError`."""
        while True:
            if excess := request_limits.exceeded(self.process.pid):
                raise TransportError(*excess)
            if self._lines:
                return self._lines.popleft()
            if self._ended:
                raise TransportError("crash", self._describe_exit())
            if len(self._partial) > request_limits.line_bytes:
                raise TransportError(
                    "malformed", f"wrote {len(self._partial):,} bytes with no line end"
                )
            # After it has exited, a process that it started may still hold the pipe open.
            exited = self.process.poll() is not None
            try:
                self._take(self._inbox.get(timeout=2 if exited else TICK_SECONDS))
            except Empty:
                self._ended = exited

    def _take(self, chunk: bytes) -> None:
        self._ended = self._ended or not chunk
        self._partial += chunk
        if b"\n" in chunk:
            *lines, rest = bytes(self._partial).split(b"\n")
            self._lines += lines
            self._partial = bytearray(rest)

    @property
    def unfinished_line(self) -> bytes:
        return bytes(self._partial)

    def exit_status(self, seconds: float) -> int | None:
        """Return the status, or None if the child is still running after `seconds`."""
        with suppress(subprocess.TimeoutExpired):
            return self.process.wait(seconds)
        return None

    def _describe_exit(self) -> str:
        status = self.exit_status(5)
        when = "in the middle of a reply" if self._partial.strip() else "without replying"
        if status is None:
            return f"closed its stdout {when}"
        if status >= 0:
            return f"exited with status {status} {when}"
        names = {int(number): number.name for number in signal.Signals}
        return f"was killed by {names.get(-status, f'signal {-status}')} {when}"

    def stderr(self) -> str:
        """Return the end of what it has logged; all of that only once it has been killed."""
        if not self.kill.alive:
            self._threads[-1].join(1)
        return bytes(self._tail).decode(errors="replace").strip()


def _feed(pipe: IO[bytes], outbox: SimpleQueue[bytes | None]) -> None:
    with suppress(OSError, ValueError), pipe:
        while (line := outbox.get()) is not None:
            rest = memoryview(line)
            while rest:
                rest = rest[pipe.write(rest) :]


def _collect(pipe: IO[bytes], inbox: Queue[bytes], over: threading.Event) -> None:
    with pipe:
        while not over.is_set():
            inbox.put(chunk := pipe.read(_CHUNK_BYTES))
            if not chunk:
                return


def _keep_tail(pipe: IO[bytes], tail: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(_CHUNK_BYTES):
            tail[:] = (tail + chunk)[-STDERR_TAIL_BYTES:]
            if len(chunk) == _CHUNK_BYTES:
                time.sleep(0.001)  # a flood must not take the interpreter from the main thread


def _kill(
    owner: int,
    started: list[subprocess.Popen[bytes]],
    outbox: SimpleQueue[bytes | None],
    inbox: Queue[bytes],
    over: threading.Event,
) -> None:
    if owner != os.getpid() or not started:
        return
    # The family includes those that have left the group; the group, those whose parent is gone.
    relatives = family(started[-1].pid) if started[-1].poll() is None else []
    if _POSIX:
        with suppress(OSError):
            os.killpg(started[0].pid, signal.SIGKILL)
    for relative in relatives:
        with suppress(psutil.Error):
            relative.kill()
    for process in started:
        process.wait()
    if _POSIX and started[0].stdin:
        started[0].stdin.close()
    over.set()
    outbox.put(None)
    with suppress(Empty):
        while True:
            inbox.get_nowait()


def _disown() -> None:
    """In a forked copy of us, let go of the pipes whose closing tells children that we are gone."""
    for child in _ALIVE:
        child.kill.detach()
        for process in child._started:
            if process.stdin:
                process.stdin.close()


_ALIVE: weakref.WeakSet[ChildProcess] = weakref.WeakSet()
if _POSIX:
    os.register_at_fork(after_in_child=_disown)
