"""Any endpoint with OpenAI's API for chat completions."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tokspec.impl.chat.record import Json
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.servers import chat_requests
from tokspec.oracles.servers.base import Server
from tokspec.oracles.servers.client import Broken, Rejected
from tokspec.oracles.servers.curl import Post, Step

MOST_REQUESTS = 300
_LARGEST_INPUT = 6000


class OpenAiEndpoint(Server):
    """It tells only how many tokens a prompt had, and has to generate one to do so."""

    kind, name = "openai", "endpoint"
    can: tuple[str, ...] = ("count_chat",)
    checks = "only the number of tokens in a chat, from the usage of its OpenAI-compatible API"
    default_inputs, generates = MOST_REQUESTS, True
    _limit = "max_tokens"
    _is_extended = False
    """Whether it heeds the fields that llama-server and vLLM add to the API."""

    def start(self) -> str:
        self.choose_model(self.greeting)
        try:
            count = self.control()
        except Rejected as error:
            if "max_completion_tokens" not in str(error):
                raise
            self._limit = "max_completion_tokens"
            count = self.control()
        with suppress(Broken, Rejected):
            closed = self.plain_chat | {"add_generation_prompt": False}
            self._is_extended = self.counted(self._completion(closed, True)) != count
        return ""

    def control(self) -> object:
        return self.count_chat(self.plain_chat)

    def why_excluded(self, mode: Mode, input: Input) -> str | None:
        if len(input) > _LARGEST_INPUT:
            return "it computes or charges for each token, so long ones are left out"
        if mode.takes_chat:
            chat = input.data
            *earlier, last = roles = [one.get("role") for one in chat["messages"]]
            if not self._is_extended and (chat["variables"] or not chat["add_generation_prompt"]):
                return "its API has no template variables, and always adds the generation prompt"
            if "developer" in roles and "developer" not in self.model_template:
                return "its API leaves open whether a developer message is a system message"
            is_answer = earlier and chat["messages"][-1].get("content")
            if last == "assistant" and not (self._is_extended and is_answer):
                return "its API leaves open whether a last message from the assistant is continued"
        return super().why_excluded(mode, input)

    def count_chat(self, chat: dict[str, Json]) -> int:
        return self.counted(self._completion(chat, self._is_extended))

    def steps(self, op: str, input: Json, options: Mapping[str, Any]) -> list[Step]:
        return [Step.of(self._completion(input, self._is_extended))]

    def _completion(self, chat: dict[str, Json], is_extended: bool) -> Post:
        write = chat_requests.extended_body_of if is_extended else chat_requests.body_of
        return Post(self.completions, "usage.prompt_tokens", int, write(chat) | {self._limit: 1})

    def counted(self, post: Post) -> int:
        """Send a request that generates one token, and return the length of its prompt."""
        count: int = self.send(post)
        self.client.usage.tokens += count + 1
        return count

    @property
    def completions(self) -> str:
        return f"{self.address.api}/chat/completions"
