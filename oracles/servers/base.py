"""What the transports for all kinds of server share."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from textwrap import shorten
from typing import Any, ClassVar

from tokspec.impl.chat.record import Json
from tokspec.impl.errors import brief
from tokspec.oracles.engine import EngineError, Failure, ServerInfo
from tokspec.oracles.engine_spec import ServerSpec
from tokspec.oracles.operations import Input, Mode, operations
from tokspec.oracles.servers import chat_requests, curl
from tokspec.oracles.servers.client import Broken, Client, Rejected, ServerLost
from tokspec.oracles.servers.curl import Post, Step
from tokspec.oracles.transport.base import Transport

_NAMES_LISTED = 12


@dataclass(frozen=True)
class Address:
    """Where a server's routes are."""

    root: str
    api: str
    """Of the routes that are OpenAI's."""

    @classmethod
    def of(cls, spec: ServerSpec) -> "Address":
        url = re.sub("(/chat/completions|/models)?/*$", "", spec.url, count=1)
        has_version = re.search(r"://.+/v\d\w*(/|$)", url)
        return cls(url.removesuffix("/v1"), url if has_version else f"{url}/v1")


class Server(Transport):
    """Turns requests of the protocol into a server's own. Each operation is a method."""

    can_restart = False
    kind: ClassVar[str]
    name: ClassVar[str]
    can: tuple[str, ...]
    checks: str
    """What it lets us check, in words."""
    default_inputs: ClassVar[int]
    generates: ClassVar[bool] = False
    always: ClassVar[Mapping[str, bool]] = {}

    def __init__(self, spec: ServerSpec, client: Client, greeting: Mapping[str, Any]) -> None:
        """`greeting` is the reply by which this kind was recognised."""
        self.spec, self.client, self.greeting = spec, client, greeting
        self.address, self.model = Address.of(spec), spec.model
        self.plain_chat = chat_requests.PLAIN_CHATS[0]
        self.info = ServerInfo(
            self.kind, client.usage, self.default_inputs, self.generates, curl=self.curl
        )

    def start(self) -> str:
        """Learn what the other methods need, and return the server's version."""
        raise NotImplementedError

    def control(self) -> object:
        """Make a request that any working server answers."""
        raise NotImplementedError

    def why_excluded(self, mode: Mode, input: Input) -> str | None:
        if mode.takes_chat and not chat_requests.fits(input.data):
            return "the API for chat completions cannot express these chats"
        return None

    def choose_model(self, listing: Mapping[str, Any]) -> Mapping[str, Any]:
        """Settle on a model of `/v1/models`, and return its entry."""
        rows = listing.get("data") if isinstance(listing.get("data"), list) else []
        entries = {str(row.get("id")): row for row in rows or () if isinstance(row, dict)}
        if not self.model and len(entries) > 1:
            names = ", ".join(
                self.client.hidden(brief(name)) for name in [*entries][:_NAMES_LISTED]
            )
            more = " and more" * (len(entries) > _NAMES_LISTED)
            raise EngineError(f"serves {names}{more}; choose one with --served-model NAME")
        self.model = self.model or next(iter(entries), "")
        return entries.get(self.model, {})

    def send(self, post: Post) -> Any:
        """Return what the reply holds under the keys, which must be of that kind."""
        found: Any = self.client.post(*self._addressed(post))
        for key in filter(None, post.keys.split(".")):
            found = found.get(key) if isinstance(found, dict) else None
        if type(found) is not post.kind:
            raise ServerLost(f"gave a reply without {post.keys} to POST {post.route}")
        return found

    def _addressed(self, post: Post) -> tuple[str, dict[str, Any]]:
        url = self.address.root * post.route.startswith("/") + post.route
        return url, ({"model": self.model} if self.model else {}) | dict(post.body)

    def steps(self, op: str, input: Json, options: Mapping[str, Any]) -> list[Step]:
        """Return the requests that an operation's method makes, as `curl` is to make them."""
        raise NotImplementedError

    def curl(self, mode: Mode, input: Input) -> str:
        steps = self.steps(mode.op, mode.operation.to_json(input), mode.options)
        commands = [
            curl.command(url, None if at else body, with_key=self.client.has_key)
            for at, (url, body) in enumerate(self._addressed(step.post) for step in steps)
        ]
        return curl.pipeline(commands, steps)

    def exchange(self, request: Mapping[str, Any], seconds: float) -> Mapping[str, Any]:
        self.client.seconds = seconds * (3 if self.generates else 1)
        if (op := request["op"]) == "start":
            return self._greet(request)
        operation = operations()[op]
        options = {name: request[name] for name in operation.defaults}
        return {operation.answers_key: self.answer_all(op, request[operation.inputs_key], options)}

    def _greet(self, request: Mapping[str, Any]) -> Mapping[str, Any]:
        self.roles, self.model_template = request["roles"], request["chat_template"] or ""
        try:
            version = self.start()
        except Rejected as error:
            advice = "; name its model with --served-model NAME" * (not self.spec.model)
            raise EngineError(f"refuses a plain request ({error}){advice}") from None
        except ServerLost as error:
            raise EngineError(str(error)) from None
        serving = f", serving {brief(self.model, 80)}" if self.model else ""
        described = f"{self.name} {version}".strip() + f" at {self.spec.url}{serving}"
        self.state(description=self.client.hidden(f"{described}. It lets us check {self.checks}."))
        return {"name": self.name, "version": self.client.hidden(version), "can": [*self.can]}

    def state(self, **facts: Any) -> None:
        self.info = replace(self.info, **facts)

    def answer_all(self, op: str, inputs: Sequence[Json], options: dict[str, Any]) -> list[Any]:
        return [self._answer(partial(getattr(self, op), one, **options), one) for one in inputs]

    def _answer(self, ask: Callable[[], Any], input: Json) -> Any:
        """An input is blamed only if it fails twice, and the server works in between and after."""
        try:
            for is_last in (False, True):
                try:
                    return ask()
                except Broken as error:
                    self.require_alive(error)
                    if is_last and error.said is not None:
                        return Failure("error", f"HTTP 500: {error.said}")
                    if is_last:
                        raise
        except Rejected as error:
            return _rejection(input, str(error))

    def require_alive(self, error: Broken) -> None:
        try:
            self.control()
        except (ServerLost, Rejected):
            raise ServerLost(f"{error}, and then failed on a plain request too") from None

    def close(self) -> None:
        self.client.close()


def _rejection(input: Json, said: str) -> Failure:
    """Refusing an unusual chat gives the model no wrong prompt, and does not bar a pass."""
    if isinstance(input, dict) and not chat_requests.is_plain(input):
        reason = "it refuses them (" + shorten(re.sub(r"\d{4,}", "N", said), 80) + ")"
        return Failure("unsupported", reason, excluded=True, was_sent=True)
    return Failure("unsupported", said)
