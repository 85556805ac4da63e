"""Exchange protocol messages with a child process, as lines on its stdin and stdout."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from tokspec.impl.errors import brief
from tokspec.oracles.engine import EngineError
from tokspec.oracles.transport import protocol
from tokspec.oracles.transport.base import Transport, TransportError
from tokspec.oracles.transport.child_process import ChildProcess
from tokspec.oracles.transport.request_limits import RequestLimits, default_memory_bytes

_GRACE_SHARE = 0.03
_LINE_BYTES = 64 << 20
_LINE_BYTES_PER_REQUEST_BYTE = 200


class SubprocessTransport(Transport):
    """One run of an engine's process. Lines that are not replies are passed over as logs."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], memory_bytes: int | None
    ) -> None:
        """Start the process, or raise `EngineError`."""
        self.command, self.environment = command, environment
        self._memory_bytes = memory_bytes or default_memory_bytes()
        self.logged = b""
        """The last line of stdout that was not a reply."""
        self._wrong_shape: TransportError | None = None
        try:
            self.child = ChildProcess(command, environment)
        except (OSError, ValueError) as error:
            raise EngineError(f"could not be run: {_why(error, command[0])}") from None

    def exchange(self, request: Mapping[str, Any], seconds: float) -> dict[str, Any]:
        try:
            return self._exchange(request["op"], protocol.line_of(request), seconds)
        except TransportError as error:
            if request["op"] != "start":
                raise
            advice = self._why_silent() if error.kind == "timeout" else ""
            self.abort()
            gist = _gist(self.log())
            said = f"; its stderr says: {gist}" if gist else ""
            raise TransportError(error.kind, error.message + advice + said) from None

    def _why_silent(self) -> str:
        if self.child.unfinished_line.rstrip().endswith(b"}"):
            return "; end each reply with a newline"
        self.child.end_input()
        with suppress(TransportError):
            self._await("start", self._request_limits(2, 0))
            return "; it replies only once its input ends, so read by line and flush every reply"
        return '; read a line from stdin and reply with {"name": ..., "can": [...]} on one line'

    def _exchange(self, op: str, line: bytes, seconds: float) -> dict[str, Any]:
        for early in self.child.waiting_lines() if op != "start" else ():
            if self._reply_in(early, op) is not None:
                raise TransportError("malformed", f"replied twice: {protocol.quoted(early)}")
        self.child.send(line)
        earlier = self.logged
        try:
            return self._await(op, self._request_limits(seconds, len(line)))
        except TransportError as error:
            if error.kind == "malformed" or self.logged is earlier:
                raise
            message = f"{error.message}, having printed {protocol.quoted(self.logged)}"
            raise TransportError(error.kind, message) from None

    def _request_limits(self, seconds: float, size: int) -> RequestLimits:
        line_bytes = _LINE_BYTES + _LINE_BYTES_PER_REQUEST_BYTE * size
        return RequestLimits(seconds, self._memory_bytes, line_bytes)

    def _await(self, op: str, request_limits: RequestLimits) -> dict[str, Any]:
        self._wrong_shape = None
        grace = None
        while True:
            try:
                line = self.child.read_line(grace or request_limits)
            except TransportError as error:
                raise self._wrong_shape or error from None
            if (reply := self._reply_in(line, op)) is not None:
                return reply
            if self._wrong_shape and not request_limits.exceeded(self.child.process.pid):
                grace = self._request_limits(request_limits.seconds * _GRACE_SHARE, 0)
            elif self._wrong_shape:
                raise self._wrong_shape

    def _reply_in(self, line: bytes, op: str) -> dict[str, Any] | None:
        try:
            reply = protocol.reply_in(line, op)
        except protocol.WrongShape as wrong_shape:
            reply, self._wrong_shape = None, wrong_shape
        if reply is None and line.strip():
            self.logged = line[:400]
        return reply

    def close(self) -> None:
        self.end()

    def abort(self) -> None:
        self.child.kill()

    def log(self) -> str:
        return self.child.stderr()

    def end(self, seconds: float = 1.0) -> bool:
        """End the process; say whether the end of its input was enough."""
        try:
            self.child.end_input()
            return self.child.exit_status(seconds) is not None
        finally:
            self.child.kill()


def _why(error: Exception, program: str) -> str:
    program = repr(program)
    if isinstance(error, FileNotFoundError):
        return f"there is no program {program}; give its path (commands do not go through a shell)"
    if isinstance(error, PermissionError):
        return f"{program} is not executable; put its interpreter first, or chmod +x it"
    return f"{program}: {getattr(error, 'strerror', None) or error}"


def _gist(stderr: str) -> str:
    """Return the line that most likely names the trouble: runtimes end with frames or a banner."""
    stderr = stderr.partition("Fatal Python error:")[0].strip()  # it only repeats the signal
    lines = [line.strip() for line in stderr.splitlines() if line.strip() and line[0] not in " \t"]
    telling = [line for line in lines if re.search("(?i)error|exception|panic|assert", line)]
    return brief((telling or lines)[-1], 240) if lines else ""
