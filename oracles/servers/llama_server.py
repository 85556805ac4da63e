"""llama.cpp's server."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tokspec.impl.chat.record import Json
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.servers import chat_requests
from tokspec.oracles.servers.base import Server
from tokspec.oracles.servers.client import Broken, Rejected

_SEPARATOR = -1
"""`/tokenize` copies an integer among its texts to the reply, which divides their ids."""
_TEXTS_AT_ONCE = 50


class LlamaServer(Server):
    """Its ids for a chat are those of `/apply-template`'s prompt, with BOS and EOS added."""

    kind = name = "llama-server"
    can = ("encode", "plain", "add_special", "decode", "render", "chat")
    checks = "encoding, decoding, the text and the ids of chats, and its BOS and EOS"
    default_inputs = 4000

    def start(self) -> str:
        if self.greeting.get("role") == "router":
            self.choose_model(self.client.probe(f"{self.address.api}/models"))
            self.greeting = self.client.probe(f"{self.address.root}/props", model=self.model)
        props = {key: value for key, value in self.greeting.items() if isinstance(value, str)}
        tokens = {name: props[name] for name in ("bos_token", "eos_token") if name in props}
        self.state(chat_template=props.get("chat_template"), tokens=tokens)
        plain, wrapped = self.encode("a"), self.encode("a", add_special=True)
        # It takes off the prompt what it will add to the ids, so the text has to get that back.
        self._before = props.get("bos_token", "") * (wrapped[:1] != plain[:1])
        self._after = props.get("eos_token", "") * (wrapped[-1:] != plain[-1:])
        self._takes_batches = False
        with suppress(Broken, Rejected):
            self._takes_batches = self._encode_all(["a", "", "a"], True) == [plain, [], plain]
        return props.get("build_info", "")

    def control(self) -> object:
        return self.encode("a")

    def why_excluded(self, mode: Mode, input: Input) -> str | None:
        *earlier, last = input.data["messages"] if mode.takes_chat else [{}]
        if last.get("role") == "assistant" and (not earlier or last.get("reasoning_content")):
            return "it would continue a message that is their only one, or that has reasoning"
        return super().why_excluded(mode, input)

    def answer_all(self, op: str, inputs: Sequence[Json], options: dict[str, Any]) -> list[Any]:
        if op != "encode" or options["add_special"] or not self._takes_batches:
            return super().answer_all(op, inputs, options)
        answers: list[Any] = []
        for at in range(0, len(inputs), _TEXTS_AT_ONCE):
            texts, found = inputs[at : at + _TEXTS_AT_ONCE], []
            try:
                found = self._encode_all(texts, options["parse_special"])
            except Broken as error:
                self.require_alive(error)
            except Rejected:
                pass  # such as for its size, and then each may still be taken
            answers += found if len(found) == len(texts) else super().answer_all(op, texts, options)
        return answers

    def _encode_all(self, texts: Sequence[str], parse_special: bool) -> list[list[Any]]:
        content = [part for text in texts for part in (text, _SEPARATOR)][:-1]
        found: list[list[Any]] = [[]]
        for id in self.encode(content, parse_special):
            if id == _SEPARATOR:
                found.append([])
            else:
                found[-1].append(id)
        return found

    def encode(self, text: Json, parse_special: bool = True, add_special: bool = False) -> Any:
        options = {"parse_special": parse_special, "add_special": add_special}
        return self.post("/tokenize", "tokens", list, content=text, **options)

    def decode(self, ids: Sequence[int], skip_special: bool) -> Any:
        return self.post("/detokenize", "content", str, tokens=ids)

    def _prompt(self, chat: dict[str, Json]) -> Any:
        return self.post("/apply-template", "prompt", str, **chat_requests.extended_body_of(chat))

    def render(self, chat: dict[str, Json]) -> Any:
        return self._before + self._prompt(chat) + self._after

    def chat(self, chat: dict[str, Json]) -> Any:
        return self.encode(self._prompt(chat), add_special=True)
