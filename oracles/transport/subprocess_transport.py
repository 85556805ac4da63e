"""One run of an engine's process: the handshake, then requests, until something breaks."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tokspec.impl.errors import brief
from tokspec.oracles.engine import Answer, EngineError, Failure, Input, Mode
from tokspec.oracles.transport import protocol
from tokspec.oracles.transport.child_process import ChildProcess, TransportError
from tokspec.oracles.transport.request_limits import RequestLimits, default_memory_bytes

DEFAULT_TIMEOUT_SECONDS = 10.0
_START_FACTOR = 6
_SHORTEST_START_SECONDS = 5.0
_GRACE_SHARE = 0.03
_LINE_BYTES = 64 << 20
_LINE_BYTES_PER_CHARACTER = 200


@dataclass(frozen=True)
class Launch:
    """Everything that it takes to start an engine again."""

    spec: str
    command: tuple[str, ...]
    start: Mapping[str, object] = field(repr=False)
    """The fields of the `start` request, other than `op` and `protocol`."""
    environment: Mapping[str, str] = field(default_factory=dict)
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    memory_bytes: int = field(default_factory=default_memory_bytes)


def size_of(inputs: Sequence[Input]) -> int:
    """Return the work in a request, in characters or ids; an input costs something when empty."""
    return sum(map(len, inputs)) + 20 * len(inputs)


class SubprocessTransport:
    def __init__(self, launch: Launch) -> None:
        """Start the process and greet it, or raise `EngineError`."""
        self.launch = launch
        self.requests = 0
        self.logged = b""
        """The last line of stdout that was not a reply."""
        self._misshapen: TransportError | None = None
        try:
            self.child = ChildProcess(launch.command, launch.environment)
        except (OSError, ValueError) as error:
            raise EngineError(f"{launch.spec} could not be run: {_why(error, launch)}") from None
        try:
            self.greeting = self._greet()
        except BaseException:
            self.child.kill()
            raise

    def _greet(self) -> dict[str, Any]:
        launch = self.launch
        line = protocol.line_of({"op": "start", "protocol": protocol.VERSION, **launch.start})
        seconds = max(_START_FACTOR * launch.timeout_seconds, _SHORTEST_START_SECONDS)
        try:
            reply = self._exchange("start", line, seconds, 0)
        except TransportError as broken:
            advice = self._why_silent() if broken.kind == "timeout" else ""
            self.child.kill()
            said = _gist(self.child.stderr())
            raise EngineError(
                f"{launch.spec} could not start: it {broken.message}{advice}"
                + (f"; its stderr says: {said}" if said else "")
            ) from None
        if refused := protocol.refusal(reply):
            raise EngineError(f"{launch.spec} could not start: {' '.join(refused.message.split())}")
        can = reply.get("can", [])
        if not isinstance(can, list) or not all(isinstance(name, str) for name in can):
            raise EngineError(f'{launch.spec} could not start: "can" must be a list of strings')
        return reply

    def _why_silent(self) -> str:
        if self.child.unfinished_line.rstrip().endswith(b"}"):
            return "; end each reply with a newline"
        self.child.end_input()
        with suppress(TransportError):
            self._await("start", self._request_limits(2, 0))
            return "; it replies only once its input ends, so read by line and flush every reply"
        return '; read a line from stdin and reply with {"name": ..., "can": [...]} on one line'

    def ask(self, mode: Mode, inputs: Sequence[Input], seconds: float) -> list[Answer] | Failure:
        """Return the answers, or the engine's refusal of the whole request."""
        self.requests += 1
        reply = self._exchange(mode.op, protocol.request(mode, inputs), seconds, size_of(inputs))
        if protocol.REPLY_KEYS[mode.op] not in reply and (refused := protocol.refusal(reply)):
            return refused
        return protocol.answers(reply, mode, inputs)

    def _exchange(self, op: str, line: bytes, seconds: float, size: int) -> dict[str, Any]:
        for early in self.child.waiting_lines() if op != "start" else ():
            if self._reply_in(early, op) is not None:
                raise TransportError("malformed", f"replied twice: {protocol.quoted(early)}")
        self.child.send(line)
        earlier = self.logged
        try:
            return self._await(op, self._request_limits(seconds, size))
        except TransportError as broken:
            if broken.kind == "malformed" or self.logged is earlier:
                raise
            message = f"{broken.message}, having printed {protocol.quoted(self.logged)}"
            raise TransportError(broken.kind, message) from None

    def _request_limits(self, seconds: float, size: int) -> RequestLimits:
        line_bytes = _LINE_BYTES + _LINE_BYTES_PER_CHARACTER * size
        return RequestLimits(seconds, self.launch.memory_bytes, line_bytes)

    def _await(self, op: str, request_limits: RequestLimits) -> dict[str, Any]:
        self._misshapen = None
        grace = None
        while True:
            try:
                line = self.child.read_line(grace or request_limits)
            except TransportError as broken:
                raise self._misshapen or broken from None
            if (reply := self._reply_in(line, op)) is not None:
                return reply
            if self._misshapen and not request_limits.exceeded(self.child.process.pid):
                grace = self._request_limits(request_limits.seconds * _GRACE_SHARE, 0)
            elif self._misshapen:
                raise self._misshapen

    def _reply_in(self, line: bytes, op: str) -> dict[str, Any] | None:
        try:
            reply = protocol.reply_in(line, op)
        except protocol.WrongShape as misshapen:
            reply, self._misshapen = None, misshapen
        if reply is None and line.strip():
            self.logged = line[:400]
        return reply

    def close(self, patience_seconds: float = 1.0) -> bool:
        """End the process; say whether the end of its input was enough."""
        try:
            self.child.end_input()
            return self.child.exit_status(patience_seconds) is not None
        finally:
            self.child.kill()


def _why(error: Exception, launch: Launch) -> str:
    program = repr(launch.command[0])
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
