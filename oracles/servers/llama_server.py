"""llama.cpp's server."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from tokspec.impl.chat.record import Json
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.servers import chat_requests
from tokspec.oracles.servers.base import Server
from tokspec.oracles.servers.client import Broken, Rejected
from tokspec.oracles.servers.curl import Post, Step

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
        return self.send(_tokenize(text, parse_special=parse_special, add_special=add_special))

    def decode(self, ids: Sequence[int], skip_special: bool) -> Any:
        return self.send(_detokenize(ids))

    def render(self, chat: dict[str, Json]) -> Any:
        return self._before + self.send(_apply_template(chat)) + self._after

    def chat(self, chat: dict[str, Json]) -> Any:
        return self.encode(self.send(_apply_template(chat)), add_special=True)

    def steps(self, op: str, input: Json, options: Mapping[str, Any]) -> list[Step]:
        if op == "render":
            parts = (json.dumps(self._before), ".prompt", json.dumps(self._after))
            return [Step(_apply_template(input), " + ".join(one for one in parts if one != '""'))]
        if op == "chat":
            model = f"model: {json.dumps(self.model)}, " * bool(self.model)
            body = f"{{{model}content: .prompt, parse_special: true, add_special: true}}"
            return [Step(_apply_template(input), body), Step.of(_tokenize(""))]
        return [Step.of(_tokenize(input, **options) if op == "encode" else _detokenize(input))]


def _tokenize(content: Json, **options: bool) -> Post:
    return Post("/tokenize", "tokens", list, {"content": content, **options})


def _detokenize(ids: Sequence[int]) -> Post:
    return Post("/detokenize", "content", str, {"tokens": ids})


def _apply_template(chat: dict[str, Json]) -> Post:
    return Post("/apply-template", "prompt", str, chat_requests.extended_body_of(chat))
