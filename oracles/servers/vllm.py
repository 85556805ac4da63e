"""vLLM's server, and its front end alone."""

from collections.abc import Sequence
from typing import Any

from tokspec.impl.chat.record import Json
from tokspec.oracles.servers import chat_requests
from tokspec.oracles.servers.base import Server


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
        return self.post("/tokenize", "tokens", list, prompt=text, add_special_tokens=add_special)

    def decode(self, ids: Sequence[int], skip_special: bool) -> Any:
        return self.post("/detokenize", "prompt", str, tokens=ids)

    def chat(self, chat: dict[str, Json]) -> Any:
        return self.post("/tokenize", "tokens", list, **chat_requests.extended_body_of(chat))
