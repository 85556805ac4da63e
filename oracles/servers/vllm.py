"""vLLM's server, and its front end alone."""

from collections.abc import Mapping, Sequence
from typing import Any

from tokspec.impl.chat.record import Json
from tokspec.oracles.servers import chat_requests
from tokspec.oracles.servers.base import Server
from tokspec.oracles.servers.curl import Post, Step


class Vllm(Server):
    """It takes one input in each request, and always parses special tokens."""

    kind, name = "vllm", "vLLM"
    can = ("encode", "add_special", "decode", "chat")
    checks = "encoding, decoding and the ids of chats"
    default_inputs = 4000

    def start(self) -> str:
        self.choose_model(self.greeting)
        self.control()
        return str(self.client.probe(f"{self.address.root}/version").get("version", ""))

    def control(self) -> object:
        return self.encode("a", True, False)

    def encode(self, text: str, parse_special: bool, add_special: bool) -> Any:
        return self.send(_request("encode", text, add_special))

    def decode(self, ids: Sequence[int], skip_special: bool) -> Any:
        return self.send(_request("decode", ids))

    def chat(self, chat: dict[str, Json]) -> Any:
        return self.send(_request("chat", chat))

    def steps(self, op: str, input: Json, options: Mapping[str, Any]) -> list[Step]:
        return [Step.of(_request(op, input, options.get("add_special", False)))]


def _request(op: str, input: Json, add_special: bool = False) -> Post:
    if op == "decode":
        return Post("/detokenize", "prompt", str, {"tokens": input})
    if op == "chat":
        return Post("/tokenize", "tokens", list, chat_requests.extended_body_of(input))
    return Post("/tokenize", "tokens", list, {"prompt": input, "add_special_tokens": add_special})
