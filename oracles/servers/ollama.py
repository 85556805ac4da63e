"""Ollama's server."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar

from tokspec.impl.chat.record import Json
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.servers import chat_requests
from tokspec.oracles.servers.curl import Post, Step
from tokspec.oracles.servers.openai import OpenAiEndpoint


class Ollama(OpenAiEndpoint):
    """It gives no ids, but it shows a rendered chat and counts a raw prompt."""

    kind, name = "ollama", "Ollama"
    can = ("render", "count_chat", "count", "add_special")
    checks = "the text of chats, and the number of tokens in a text or a chat"
    always: ClassVar = {"add_special": True}

    def start(self) -> str:
        self.choose_model(self.client.probe(f"{self.address.api}/models"))
        shown = self.send(Post("/api/show", "", dict, {}))
        template, facts = str(shown.get("template", "")), shown.get("model_info")
        if "{%" not in template:
            self.state(own_template=template)
            self.checks += "; it formats chats in its own way, not with the model's Jinja template"
        if isinstance(facts, dict) and isinstance(pre := facts.get("tokenizer.ggml.pre"), str):
            self.state(pre=pre)
        # It adds BOS to the ids and not to the text, which has to get that too.
        self._bos = self.roles.get("bos_token", "") * (self.count("a") > 1)
        loaded = self.client.probe(f"{self.address.root}/api/ps").get("models") or ()
        lengths = (one.get("context_length") for one in loaded if isinstance(one, dict))
        self.state(context_length=min(filter(None, lengths), default=None))
        return str(self.greeting.get("version", ""))

    def why_excluded(self, mode: Mode, input: Input) -> str | None:
        return super().why_excluded(mode, input) if input else "an empty prompt only loads a model"

    def count(self, text: str, **_: bool) -> Any:
        return self.counted(_generate(text))

    def render(self, chat: dict[str, Json]) -> Any:
        shown = self.send(self._render_only(chat))
        return self._bos + str(shown.get("rendered_template", "")).removeprefix(self._bos)

    def steps(self, op: str, input: Json, options: Mapping[str, Any]) -> list[Step]:
        if op == "render":
            bos, text = json.dumps(self._bos), '._debug_info.rendered_template // ""'
            with_bos = f"{bos} + ({text} | ltrimstr({bos}))" if self._bos else text
            return [Step(self._render_only(input), with_bos)]
        return [Step.of(_generate(input))] if op == "count" else super().steps(op, input, options)

    def _render_only(self, chat: dict[str, Json]) -> Post:
        body = chat_requests.body_of(chat) | {"max_tokens": 1, "_debug_render_only": True}
        return Post(self.completions, "_debug_info", dict, body)


def _generate(text: str) -> Post:
    body = {"prompt": text, "raw": True, "stream": False, "options": {"num_predict": 1}}
    return Post("/api/generate", "prompt_eval_count", int, body)
